"""Work that hooks start now and then: the routine jobs, reading the spool, and CodeGraph's index."""

import json
import os
from concurrent.futures import wait
from contextlib import suppress
from functools import partial
from pathlib import Path

from memdesk.config.caller import Caller
from memdesk.db.files import hold_lock
from memdesk.events.hook_call import HookCall
from memdesk.model.activity import Fault
from memdesk.model.errors import MemdeskError
from memdesk.runtime.jobs import JobName
from memdesk.runtime.log import write_log
from memdesk.runtime.processes import spawn
from memdesk.runtime.runtime import Runtime
from memdesk.state import faults, key_values, sessions
from memdesk.state.database import Queue
from memdesk.text.strings import storable
from memdesk.threads import in_thread
from memdesk.workspace import Workspace
from memdesk_hooks.paths import SESSION_VARIABLES

_DAY = 86_400
_MAX_SPOOL_FILES = 100
_CODEGRAPH_SECONDS = 3
"""How long to wait for CodeGraph to fail at start-up. Its indexing goes on unwatched."""


def schedule_maintenance(call: HookCall, *, starting: bool = False) -> None:
    """Start the routine jobs that are due. A session's start refreshes and sweeps sooner than the end of a turn."""
    settings, now = call.workspace.settings, call.runtime.now()
    intervals: dict[JobName, int] = {"refresh": 2, "sweep": 2} if starting else {"refresh": 60, "sweep": 600}
    if settings.orphan_cap and not starting:
        intervals["orphan cap"] = 3600
    if settings.reap and not starting:
        intervals["reap"] = _DAY
    for job, seconds in intervals.items():
        key = f"ran refresh {call.workspace.root}" if job == "refresh" else f"ran {job}"  # Each checkout has its own.
        if key_values.is_due(call.runtime.queue, key, now, seconds):
            call.writes.append(partial(key_values.put, key=key, value=now, expires_at=now + _DAY))
            call.enqueue(job)


def drain_spool(runtime: Runtime, caller: Caller) -> None:
    """Record a fault for each hook that failed, and add its session so that the sweep captures it."""
    for path in sorted((runtime.home / "spool").glob("*.json"))[:_MAX_SPOOL_FILES]:
        with suppress(FileNotFoundError), hold_lock(runtime.home / "run" / "spool.lock", 60):
            _read_spool_file(runtime, caller, path)
            path.unlink()


def codegraph_is_due(queue: Queue, workspace: Workspace) -> bool:
    if os.path.lexists(workspace.root / ".codegraph") or not workspace.caller.which("codegraph"):
        return False
    return key_values.get(queue, _codegraph_key(workspace), 0) is None


def start_codegraph(runtime: Runtime, workspace: Workspace) -> None:
    """Start CodeGraph's index of the repository, once for each project."""
    program, key = workspace.caller.which("codegraph"), _codegraph_key(workspace)
    with runtime.queue.transaction() as transaction:
        if not program or key_values.get(transaction, key, 0):
            return
        key_values.put(transaction, key, runtime.now())
    process = spawn([program, "init", "-i"], workspace.caller.env, workspace.root)
    wait([in_thread(process.wait)], _CODEGRAPH_SECONDS)
    if process.returncode:
        raise MemdeskError(f"`codegraph init -i` failed in {workspace.root}. Run it there to see why.")


def _codegraph_key(workspace: Workspace) -> str:
    return f"codegraph {workspace.project.id}"


def _read_spool_file(runtime: Runtime, caller: Caller, path: Path) -> None:
    at = path.stat().st_mtime
    try:
        entry = {key: storable(str(value)) for key, value in json.loads(path.read_bytes()).items()}
    except (ValueError, AttributeError):
        entry = {}
    session, muted = None, False
    if entry.get("session_id") and entry.get("transcript_path") and entry.get("folder"):
        with suppress(MemdeskError, OSError):  # Its folder is off.
            env = {name: value for name, value in caller.env.items() if name not in SESSION_VARIABLES}
            env |= {name: entry[name] for name in SESSION_VARIABLES if name in entry}
            theirs = runtime.for_folder(Caller(env, Path(entry["folder"])), hook=True)
            session = theirs.new_session(entry["session_id"], at, entry["transcript_path"])
            muted = not theirs.rule.capture
    cause = entry.get("cause", "A hook failed and could not write down why. Check that the disk has room.")
    # The launcher has already told the user of a failure at a session's start.
    fault = Fault(area="hook", message=cause, told=entry.get("event") == "SessionStart", at=at)
    with runtime.queue.transaction() as transaction:
        faults.add(transaction, fault)
        if session:
            sessions.add(transaction, session)
            if muted:  # The hook that failed could not record the pause.
                sessions.change(transaction, session.id, muted=True)
    write_log(runtime.home, "spool", fault.message)
