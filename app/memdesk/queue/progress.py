"""What capture knows of a session beyond its offset, and the transcript lines that it has dealt with."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from sqlalchemy import Connection, select

from memdesk.db.batching import batches
from memdesk.queue.tables import lines, progress, sightings


@dataclass(frozen=True, slots=True, kw_only=True)
class Progress:
    scanned: int = 0
    """How far the transcript has been looked at, which can be past the session's offset."""
    gathered: int = 0
    """The characters of talk between the two."""
    open_turns: list[str] = field(default_factory=list)
    """The latest turns that the rules have read. What is said next can change their lessons."""
    made: dict[str, tuple[str, int | None]] = field(default_factory=dict)
    """For each of those lessons, by a hash of its quote: its turn, and the candidate that it became."""
    displaced: dict[str, int] = field(default_factory=dict)
    """By the same hash, the older candidate whose place the lesson took."""
    was_paused: bool = False
    """Whether any of it was passed over, in a pause or by a folder rule."""
    route: str = ""
    """Names the endpoint and the credential that the session itself would use."""


def get(db: Connection, session: str) -> Progress:
    return Progress(**db.scalar(select(progress.c.state).where(progress.c.session == session)) or {})


def change(db: Connection, session: str, **fields: Any) -> None:
    state = replace(get(db, session), **fields)
    db.execute(progress.insert().prefix_with("OR REPLACE"), {"session": session, "state": asdict(state)})


def known_lines(db: Connection, uuids: Sequence[str]) -> dict[str, bool]:
    """Those that were dealt with, each with whether it was skipped."""
    found: dict[str, bool] = {}
    for batch in batches(uuids):
        names = {_number(uuid): uuid for uuid in batch}
        found |= {names[row.line]: row.skipped for row in db.execute(select(lines).where(lines.c.line.in_(names)))}
    return found


def add_lines(db: Connection, session: str, uuids: Iterable[str], *, skipped: bool) -> None:
    if rows := [{"line": _number(uuid), "skipped": skipped} for uuid in uuids]:
        db.execute(lines.insert().prefix_with("OR IGNORE"), rows)
        if skipped:
            change(db, session, was_paused=True)


def add_sighting(db: Connection, candidate: int, session: str) -> bool:
    """Whether it is the first in that session."""
    row = {"candidate": candidate, "session": session}
    return bool(db.execute(sightings.insert().prefix_with("OR IGNORE"), row).rowcount)


def _number(uuid: str) -> int:
    return int.from_bytes(hashlib.blake2b(uuid.encode(), digest_size=8).digest(), signed=True)
