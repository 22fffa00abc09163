"""Reminders of pending candidates. They carry a count and a command, never a candidate's text."""

from functools import partial

from memdesk.events.hook_call import HookCall
from memdesk.model.session_ids import short_id
from memdesk.state import candidates, sessions
from memdesk.text.strings import count


def nudge_this_session(call: HookCall) -> None:
    """Nudge when the session's own pending candidates reach the threshold, and again at each multiple of it."""
    settings, session = call.workspace.settings, call.session
    if not settings.nudges:
        return
    pending, step = candidates.count_pending(call.runtime.queue, session=session.id), settings.nudge_threshold
    if pending // step > session.nudged // step:
        _nudge(
            call, f"{count(pending, 'candidate')} from this session", f"memdesk dispose {short_id(session.id)} --list"
        )
    if pending // step != session.nudged // step:
        call.writes_if_delivered.append(partial(sessions.change, session=session.id, nudged=pending))


def nudge_earlier_sessions(call: HookCall) -> None:
    """Nudge about what the project's finished sessions left. The orphan cap counts this as an offer of each."""
    settings = call.workspace.settings
    if not settings.nudges:
        return
    if waiting := candidates.count_from_teammates(call.runtime.queue, call.workspace.project.id):
        call.messages.append(
            f"memdesk: {count(waiting, 'record')} from teammates to review. Run `memdesk` in a terminal."
        )
    which = (call.workspace.project.id, call.session.id, call.runtime.now(), settings.sweep_after_seconds)
    if pending := candidates.count_orphans(call.runtime.queue, *which):
        _nudge(call, f"{count(pending, 'candidate')} from earlier sessions", "memdesk pending")
        if call.event.attended:
            call.writes_if_delivered.append(lambda transaction: candidates.mark_orphans_offered(transaction, *which))


def _nudge(call: HookCall, what: str, command: str) -> None:
    call.messages.append(f"memdesk: {what} to review. Run `memdesk` in a terminal.")
    call.writes_if_delivered.append(partial(sessions.increment, session=call.session.id, nudges=1))
    line = f"<memdesk-nudge>{what} to review. At a pause in the work, `{command}` lists them.</memdesk-nudge>"
    if call.workspace.settings.agent_review and len(line) <= call.room:
        call.contexts.append(line)
