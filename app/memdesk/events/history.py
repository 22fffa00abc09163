"""What hooks do for history: keep its index up to date, and tell the user of it once. They never read it."""

from functools import partial

from memdesk.events.hook_call import HookCall
from memdesk.history.notice import TOLD, notice
from memdesk.state import key_values


def follow_history(call: HookCall) -> None:
    """An index that is turned off still obeys the retention and the folder rules."""
    if call.workspace.settings.history or (call.runtime.home / "history.db").exists():
        call.enqueue("history")


def tell_of_history(call: HookCall) -> None:
    settings = call.workspace.settings
    if settings.history and call.event.attended and not key_values.get(call.runtime.queue, TOLD, 0):
        call.messages.append(notice(settings))
        call.writes_if_delivered.append(partial(key_values.put, key=TOLD, value=True))
