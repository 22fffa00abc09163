"""A tool call has ended."""

from pathlib import Path

from memdesk.events.hook_call import HookCall


def on_tool(call: HookCall) -> None:
    event = call.event
    if not call.rule.recall or event.interrupted:
        return
    if not event.failed:
        file = Path(event.cwd or call.workspace.folder, event.file) if event.file else None
        call.inject(call.recaller.for_tool(file, call.room))
    elif event.command and event.error.strip():
        call.inject(call.recaller.for_failure(event.command, event.error, call.room, call.recent_turns()))

    # A second pass runs once per interval. The first waits too, since the prompt's own recall is still fresh.
    settings, session, now = call.workspace.settings, call.session, call.runtime.now()
    if abs(now - max(session.second_pass_at, session.started_at)) >= settings.second_pass_seconds:
        call.change_session(second_pass_at=now, seen_at=now)
        if settings.second_pass and settings.distiller != "rules" and not (call.rule.local or session.muted):
            call.enqueue("second pass", session.id)
