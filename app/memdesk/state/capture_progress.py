"""Capture's progress in each session, the transcript lines it has handled, and the excerpts waiting for a model."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from sqlalchemy import Connection, func, select

from memdesk.db import batches
from memdesk.model.conversation import Excerpt, Turn
from memdesk.state.database import reads, writes
from memdesk.state.tables import build, excerpts, lines, progress, sightings

_c = excerpts.c


@dataclass(frozen=True, slots=True, kw_only=True)
class Progress:
    scanned: int = 0
    """The byte offset up to which the transcript was scanned. It can be past the session's `offset`."""
    gathered: int = 0
    """The characters of conversation between `offset` and `scanned`."""
    open_turns: list[str] = field(default_factory=list)
    """The latest turns that the rules have read. What is said next can change their lessons."""
    made: dict[str, tuple[str, int | None]] = field(default_factory=dict)
    """For each of those lessons, by a hash of its quote: its turn, and the candidate that it became."""
    displaced: dict[str, int] = field(default_factory=dict)
    """By the same hash, the older candidate whose place the lesson took."""
    was_paused: bool = False
    """Whether part of the session was skipped, because of a pause or a folder rule."""
    route: str = ""
    """Names the endpoint and the credential that the session itself would use."""
    size: int = 0
    ending: str = ""
    """The transcript's size when capture last looked, and a hash of its last bytes then. They show a rewrite."""


@reads
def get(db: Connection, session: str) -> Progress:
    return Progress(**db.scalar(select(progress.c.state).where(progress.c.session == session)) or {})


@writes
def change(db: Connection, /, session: str, **fields: Any) -> None:
    state = replace(get(db, session), **fields)
    db.execute(progress.insert().prefix_with("OR REPLACE"), {"session": session, "state": asdict(state)})


@reads
def known_lines(db: Connection, uuids: Sequence[str]) -> dict[str, bool]:
    """Map each uuid that capture has already handled to whether its line was skipped."""
    found: dict[str, bool] = {}
    for batch in batches(uuids):
        names = {_hash_uuid(uuid): uuid for uuid in batch}
        found |= {names[row.line]: row.skipped for row in db.execute(select(lines).where(lines.c.line.in_(names)))}
    return found


@writes
def add_lines(db: Connection, session: str | None, uuids: Iterable[str], *, skipped: bool) -> None:
    if rows := [{"line": _hash_uuid(uuid), "skipped": skipped} for uuid in uuids]:
        db.execute(lines.insert().prefix_with("OR IGNORE"), rows)
        if skipped and session:
            change(db, session, was_paused=True)


@writes
def add_sighting(db: Connection, candidate: int, session: str) -> bool:
    """Note that the candidate came up in the session. Return whether this is the first time."""
    row = {"candidate": candidate, "session": session}
    return bool(db.execute(sightings.insert().prefix_with("OR IGNORE"), row).rowcount)


@writes
def keep_excerpt(db: Connection, session: str, excerpt: Excerpt) -> None:
    """Keep a redacted excerpt until a model can take it. The host may have deleted the transcript by then."""
    row: dict[str, Any] = asdict(excerpt) | {"id": None, "session": session, "characters": excerpt.characters}
    del row["from_start"]
    for turn in (*row["earlier"], *row["turns"]):
        del turn["tool_kind"]  # It follows from the tool's name.
        del turn["arguments"], turn["called_in"], turn["parent"]  # They have been used, and are not redacted.
        if not turn["scripted"]:
            del turn["scripted"]
    db.execute(excerpts.insert(), row)


@reads
def oldest_excerpt(db: Connection, session: str) -> Excerpt | None:
    row = db.execute(select(excerpts).where(_c.session == session).order_by(_c.id).limit(1)).mappings().first()
    if row is None:
        return None
    return build(Excerpt, row, **{part: [Turn(**turn) for turn in row[part]] for part in ("earlier", "turns")})


@writes
def count_attempt(db: Connection, excerpt: int) -> None:
    db.execute(excerpts.update().where(_c.id == excerpt).values(attempts=_c.attempts + 1))


@writes
def remove_excerpt(db: Connection, excerpt: int) -> None:
    db.execute(excerpts.delete().where(_c.id == excerpt))


@reads
def waiting_characters(db: Connection) -> dict[str, int]:
    """Return the total size of each session's waiting excerpts."""
    return {row[0]: row[1] for row in db.execute(select(_c.session, func.sum(_c.characters)).group_by(_c.session))}


def _hash_uuid(uuid: str) -> int:
    return int.from_bytes(hashlib.blake2b(uuid.encode(), digest_size=8).digest(), signed=True)
