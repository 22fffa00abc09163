"""The end of a turn, a context or a session. These only start background jobs, and never inject anything."""

from functools import partial

from memdesk.events.history import follow_history
from memdesk.events.hook_call import HookCall
from memdesk.events.maintenance import schedule_maintenance
from memdesk.recall.select import redacted_excerpt
from memdesk.search.query import encode, exchange

_REPLY_CHARS = 1200


def on_stop(call: HookCall) -> None:
    call.runtime.briefs.pop(call.session.id, None)  # Of a compaction that was cancelled.
    reply = redacted_excerpt(call.event.reply, _REPLY_CHARS, call.recent_turns) if call.may_carry_over else ""
    call.change_session(last_reply=reply, seen_at=call.runtime.now())
    call.enqueue("capture", call.session.id)
    follow_history(call)
    schedule_maintenance(call)
    if call.session.last_prompt and call.rule.recall and call.runtime.jobs.in_process:
        call.after_reply.append(partial(_read_exchange, call))


def _read_exchange(call: HookCall) -> None:
    """Embed the exchange that has just ended, since a prompt such as "ok, do that" is searched with it."""
    if embedder := call.runtime.embedder(call.workspace.settings):
        encode(embedder, exchange(call.session.last_exchange))


def on_compaction(call: HookCall) -> None:
    """Read the brief now, while the model writes its summary, so that the start which follows need not."""
    call.enqueue("capture all", call.session.id)
    if call.workspace.rule.recall and call.runtime.jobs.in_process:
        call.runtime.briefs[call.session.id] = call.read_brief()


def on_session_end(call: HookCall) -> None:
    call.change_session(ended_at=call.runtime.now())
    call.enqueue("capture all", call.session.id)
    follow_history(call)
