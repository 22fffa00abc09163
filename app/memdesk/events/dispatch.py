"""The one entry point of every hook, in the service or out of it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from memdesk.events import prompt, session_start, stop, tool
from memdesk.events.hook_call import HookCall, Write, hook_call
from memdesk.events.whereabouts import note_whereabouts
from memdesk.hosts.protocol import Event, EventKind, Host
from memdesk.hosts.senders import sender
from memdesk.model.conversation import Turn
from memdesk.model.errors import DamagedError
from memdesk.runtime.runtime import Runtime
from memdesk.state import sessions
from memdesk.workspace import Workspace
from memdesk_hooks.paths import PROBE

SILENT_EVENTS: tuple[EventKind, ...] = ("stop", "compaction", "session_end")
"""Their handlers never print."""

_EXCHANGE_BYTES = 2**20

_HANDLERS: dict[EventKind, Callable[[HookCall], None]] = {
    "session_start": session_start.on_session_start,
    "subagent_start": session_start.on_subagent_start,
    "prompt": prompt.on_prompt,
    "command": tool.on_command,
    "tool": tool.on_tool,
    "stop": stop.on_stop,
    "compaction": stop.on_compaction,
    "session_end": stop.on_session_end,
}


def handle(runtime: Runtime, workspace: Workspace, host: Host, name: str, payload: bytes, deadline: float) -> str:
    """Handle one of the host's events, and return what the hook prints. If this raises, the launcher spools it."""
    with replying(runtime, workspace, host, name, payload, deadline) as reply:
        return reply


@contextmanager
def replying(
    runtime: Runtime, workspace: Workspace, host: Host, name: str, payload: bytes, deadline: float
) -> Iterator[str]:
    """Yield what the hook prints, and then record what happened, so that the agent need not wait for that."""
    if name not in host.events or not (actual := sender(host, payload, workspace.caller)):
        yield ""
        return
    host = actual
    event = host.parse(name, payload, workspace.caller)
    workspace = workspace.at(event.folder)
    try:
        if PROBE in workspace.caller.env:
            runtime.indexed(workspace).sync_briefly()
            runtime.queue.data_version()
            yield workspace.caller.env[PROBE]
            return
        if workspace.rule.off:
            if writes := _track_pause(workspace, host, event):
                runtime.write_soon(*writes)
            yield ""
            return
        if event.kind == "stop" and _is_reply_withheld(workspace, host, event):
            event = replace(event, reply="")
        with hook_call(runtime, workspace, host, event, deadline) as call:
            call.writes += _track_pause(workspace, host, event)
            call.after_reply.append(partial(note_whereabouts, call))
            # A silent event only starts capture, which applies the folder rule to each turn itself.
            if event.kind in (*SILENT_EVENTS, "session_start") or not call.rule.off:
                _HANDLERS[event.kind](call)
            if event.kind in ("prompt", "tool") and call.rule.recall and call.working is not call.workspace:
                session_start.on_other_repository(call)
            call.close_reply()
            if event.kind == "session_start":  # It tells the user of faults, such as a disk that takes no write.
                call.record()
            yield host.reply(event, "\n".join(call.contexts), "\n".join(call.messages))
    except DamagedError:
        runtime.check_queue()
        raise


def _is_reply_withheld(workspace: Workspace, host: Host, event: Event) -> bool:
    """A Stop keeps the reply for the next prompt's search, so it is asked about as capture would."""
    if not workspace.has_stricter_folders:
        return False
    turns = host.tail_turns(Path(event.transcript), _EXCHANGE_BYTES)
    prompts = [place for place, turn in enumerate(turns) if turn.role == "user" and not turn.interrupted]
    reply = Turn(role="assistant", text=event.reply, uuid="reply", cwd=event.cwd)
    return not prompts or reply.uuid in workspace.withheld([*turns[prompts[-1] :], reply])


def _track_pause(workspace: Workspace, host: Host, event: Event) -> list[Write]:
    """Record where in the transcript a pause of capture begins or ends. A tool call shows one within a turn."""
    if event.kind not in ("prompt", "stop") and (event.kind != "tool" or workspace.rule.capture):
        return []
    size = host.size(Path(event.transcript)) if event.transcript else 0
    capturing, is_prompt = workspace.rule.capture, event.kind == "prompt"
    return [partial(sessions.track_pause, session=event.session, size=size, capturing=capturing, prompt=is_prompt)]
