"""Which session a client is in now, and which folder its agent works in. Hooks are told both, and MCP tools neither.

A client starts its MCP server once, so the server's environment names the first session even after `/clear`.
"""

from dataclasses import replace
from functools import partial

from memdesk.config.caller import Caller
from memdesk.events.hook_call import HookCall
from memdesk.model.records import digest
from memdesk.runtime.repositories import working_in
from memdesk.runtime.runtime import Runtime
from memdesk.state import key_values, sessions
from memdesk.state.database import Queue
from memdesk.text.strings import storable
from memdesk.workspace import Workspace
from memdesk_hooks.paths import HOST

_KEPT_SECONDS = 30 * 86_400
_CLEAR_SECONDS = 10
"""The most time between the end of a session and the start of the one that replaces it."""


def note_whereabouts(call: HookCall) -> None:
    """Save the client's session, and the agent's folder while it is elsewhere. Only a change is written."""
    if call.event.kind not in ("session_start", "prompt", "tool") or call.event.subagent:
        return
    has_moved = call.event.cwd not in ("", str(call.workspace.folder))
    values = {f"folder {call.session.id}": call.event.cwd if has_moved else None}
    if call.event.kind != "tool" and (client := _client_key(call.workspace.caller)):
        values[client] = call.session.id
    now = call.runtime.now()
    for key, value in values.items():
        if key_values.get(call.runtime.queue, key, now) != value:
            call.writes.append(partial(key_values.put, key=key, value=value, expires_at=now + _KEPT_SECONDS))


def follow_agent(runtime: Runtime, workspace: Workspace, folder: str = "") -> Workspace:
    """Move a tool's workspace to the client's current session, and under the rule of the agent's current folder."""
    caller, queue, now = workspace.caller, runtime.queue, runtime.now()
    client = _client_key(caller)
    session = client and key_values.get(queue, client, now)
    if session := session or (caller.session and _latest_successor(queue, storable(caller.session))):
        if session != caller.session:
            workspace = replace(workspace, caller=caller.in_session(session))
        folder = folder or key_values.get(queue, f"folder {session}", now) or ""
    rule = workspace.rule_inside(folder)
    if folder and not rule.off:
        workspace = working_in(workspace, folder)
    if rule == workspace.rule:
        return workspace
    if rule.off:
        return workspace.at(workspace.folder / folder)
    if rule.local and not workspace.rule.local:
        workspace = workspace.at(workspace.folder / folder, workspace.project)
    return replace(workspace, settings=replace(workspace.settings, capture=rule.capture, recall=rule.recall))


def _client_key(caller: Caller) -> str:
    """Claude Code gives its hooks and servers the same socket and token. Containers may share the socket's name.

    Another agent's server is taken to be in the session that last had a prompt in its folder.
    """
    if HOST in caller.env:
        return f"client {digest((storable(caller.host), storable(str(caller.cwd))), 32)}"
    socket, token = (caller.env.get(f"CLAUDE_CODE_MESSAGING_{name}", "") for name in ("SOCKET", "TOKEN"))
    return f"client {digest((storable(socket), storable(token)), 32)}" if socket else ""


def _latest_successor(queue: Queue, id: str) -> str:
    """For a client that does not identify itself, an ended session gives way to the one that began as it ended."""
    session = sessions.get(queue, id)
    if session is None or session.ended_at is None:
        return id
    others = [one for one in sessions.list_recent(queue, session.project, 200) if one.folder == session.folder]
    while (ended := session.ended_at) is not None:
        began = max(session.started_at, session.seen_at)
        near = [
            one
            for one in others
            if one.transcript and began < one.started_at and abs(one.started_at - ended) < _CLEAR_SECONDS
        ]
        if not near:
            break
        # The end is recorded in the background, so it may be dated just after the next start.
        session = min(near, key=lambda one: (one.started_at < ended, abs(one.started_at - ended)))
    return session.id
