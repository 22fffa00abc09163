"""Work that hooks start now and then: the routine jobs, reading the spool, and CodeGraph's index."""

import os
import time
from collections.abc import Mapping
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from memdesk.config.caller import Caller
from memdesk.db.files import hold_lock, make_private_folder
from memdesk.events.hook_call import HookCall
from memdesk.hosts import get_host
from memdesk.model.activity import Fault
from memdesk.model.errors import MemdeskError
from memdesk.repo.folders import folder_id
from memdesk.runtime.jobs import Job, JobName
from memdesk.runtime.log import write_log
from memdesk.runtime.processes import spawn
from memdesk.runtime.repositories import working_in
from memdesk.runtime.runtime import Runtime
from memdesk.state import faults, key_values, sessions
from memdesk.state.database import Queue
from memdesk.text.strings import storable
from memdesk.threads import in_thread
from memdesk.workspace import Workspace
from memdesk_hooks import spool
from memdesk_hooks.paths import DEFAULT_HOST, HOST, SESSION_VARIABLES, namespace

_DAY = 86_400
_KEPT_FOR_OTHERS = 30 * _DAY
"""How long a note in the spool waits for the container that it is from."""
_WRITTEN_WITHIN = 60
"""A note that has only some of its files may still be being written, for this many seconds."""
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
        # Each checkout has its own refresh.
        workspace = working_in(call.workspace, call.event.cwd) if job == "refresh" else call.workspace
        key = f"ran refresh {folder_id(workspace.root)} {workspace.root}" if job == "refresh" else f"ran {job}"
        if key_values.is_due(call.runtime.queue, key, now, seconds):
            call.writes.append(partial(key_values.put, key=key, value=now, expires_at=now + _DAY))
            call.jobs.append(Job(job, workspace))


def drain_spool(runtime: Runtime, caller: Caller) -> None:
    """Record a fault for each hook that failed, and add its session so that the sweep captures it."""
    with suppress(OSError):  # Once the disk is full, it is too late to make the folder.
        make_private_folder(runtime.home / "spool")
    if not spool.list_notes(str(runtime.home)):
        return
    with hold_lock(runtime.home / "run" / "spool.lock", 60):
        for files in spool.list_notes(str(runtime.home)):
            entry, at = {key: storable(value) for key, value in spool.read(files).items()}, os.path.getmtime(files[0])
            age = abs(time.time() - at)
            if _is_from_elsewhere(entry):
                if age < _KEPT_FOR_OTHERS:
                    continue
            elif entry or age > _WRITTEN_WITHIN or files[0].endswith(".json"):
                _record_failure(runtime, caller, entry, at)
            else:
                continue
            for file in files:
                os.unlink(file)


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


def _is_from_elsewhere(entry: Mapping[str, str]) -> bool:
    """Whether the hook failed in another container, and its path names another folder here."""
    if entry.get("namespace") in (None, namespace()) or not os.path.isdir(entry.get("folder", "")):
        return False
    return str(os.stat(entry["folder"]).st_ino) != entry.get("inode")


def _record_failure(runtime: Runtime, caller: Caller, entry: Mapping[str, str], at: float) -> None:
    session, muted = None, False
    if entry.get("session_id") and entry.get("folder"):
        with suppress(MemdeskError, OSError):  # Its folder is off.
            env = {name: value for name, value in caller.env.items() if name not in SESSION_VARIABLES}
            env |= {name: entry[name] for name in SESSION_VARIABLES if name in entry}
            theirs = runtime.for_folder(Caller(env, Path(entry["folder"])), hook=True)
            id, host = entry["session_id"], get_host(entry.get(HOST, DEFAULT_HOST))
            if transcript := entry.get("transcript_path") or host.find_transcript(caller, id):
                session = replace(theirs.new_session(id, at, transcript), host=host.name)
            muted = not theirs.rule.capture
    cause = entry.get("cause", "A hook failed and could not write down why. Check that the disk has room.")
    # The launcher has already told the user of a failure at a session's start.
    fault = Fault(area="hook", message=cause, told=entry.get("event") == "SessionStart", at=at)
    with runtime.queue.transaction() as transaction:
        faults.add(transaction, fault)
        if session:
            sessions.add(transaction, session)
            if "ended" in entry:
                sessions.change(transaction, session.id, ended_at=at)
            if muted:  # The hook that failed could not record the pause.
                sessions.change(transaction, session.id, muted=True)
    write_log(runtime.home, "spool", fault.message)
