"""Taking in what the launcher left when a hook failed."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from memdesk.config.caller import Caller
from memdesk.db.locks import hold
from memdesk.desk import Desk
from memdesk.model.activity import Fault
from memdesk.model.errors import MemdeskError
from memdesk.model.text import storable
from memdesk.queue import faults, sessions
from memdesk.review.intake import new_session
from memdesk_hooks.places import SESSIONS_OWN

_UNWRITTEN = "A hook failed and could not write down why. Check that the disk has room."
_MOST_AT_ONCE = 100


def drain_spool(desk: Desk) -> None:
    """Each entry becomes a fault, and its session becomes known, for the sweep to capture."""
    for path in sorted((desk.home / "spool").glob("*.json"))[:_MOST_AT_ONCE]:
        with suppress(FileNotFoundError), hold(desk.home / "run" / "spool.lock", 60):
            _take(desk, path)
            path.unlink()


def _take(desk: Desk, path: Path) -> None:
    at = path.stat().st_mtime
    try:
        entry = {key: storable(str(value)) for key, value in json.loads(path.read_bytes()).items()}
    except (ValueError, AttributeError):
        entry = {}
    session = None
    if entry.get("session_id") and entry.get("transcript_path") and entry.get("folder"):
        with suppress(MemdeskError, OSError):  # Its folder is off.
            env = {name: value for name, value in desk.caller.env.items() if name not in SESSIONS_OWN}
            env |= {name: entry[name] for name in SESSIONS_OWN if name in entry}
            theirs = Desk.open(Caller(env, Path(entry["folder"])), desk.resources, for_hook=True)
            session = new_session(theirs, entry["session_id"], entry["transcript_path"], at=at)
            session = replace(session, muted=not theirs.rule.capture)
    # The launcher has told the user of a failure at session start.
    fault = Fault(area="hook", message=entry.get("cause", _UNWRITTEN), told=entry.get("event") == "SessionStart", at=at)
    with desk.queue.write() as db:
        faults.add(db, fault)
        if session:
            sessions.add(db, session)
        if session and session.muted:  # The hook that failed could not note the pause.
            sessions.change(db, session.id, muted=True)
