"""This home's copy of each team store: what the store says now, and which versions the user stands behind."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, select

from memdesk.db import batches
from memdesk.model.records import Record, from_row, to_row
from memdesk.state.database import reads, writes
from memdesk.state.tables import build, team_records, values

_c = team_records.c


@dataclass(slots=True, kw_only=True)
class Entry:
    record: str
    """The record's id."""
    latest: Record | None = None
    """What the team store has."""
    shown: Record | None = None
    """The version that the rest of memdesk sees."""
    known: tuple[Record, ...] = ()
    """The versions that this home wrote or trusted. Those that the user accepted are stored candidates."""
    own: bool = False
    """This home put the record in the team store."""
    waiting: bool = False
    """`latest` is active, and is not the version that is shown."""
    writing: Record | None = None
    """A write that has begun, and has not been read back."""
    position: int = 0


@reads
def get_all(db: Connection, store: str, ids: Collection[str]) -> dict[str, Entry]:
    return {one.record: one for some in batches(ids) for one in _where(db, store, _c.record.in_(some))}


@reads
def changed(db: Connection, store: str, after: int, limit: int | None = None) -> list[Entry]:
    query = select(team_records).where(_c.store == store, _c.position > after).order_by(_c.position).limit(limit)
    return list(map(_from_row, db.execute(query).mappings()))


@reads
def waiting(db: Connection, store: str) -> list[Entry]:
    return _where(db, store, _c.waiting)


@reads
def being_written(db: Connection, store: str) -> list[Entry]:
    return _where(db, store, _c.writing.is_not(None))


@reads
def position(db: Connection, store: str) -> int:
    return db.scalar(select(func.max(_c.position)).where(_c.store == store)) or 0


@writes
def save(db: Connection, store: str, entries: Iterable[Entry]) -> None:
    rows = [
        values(team_records, one, store=store, position=at, known=list(map(to_row, one.known)))
        | {name: (record := getattr(one, name)) and to_row(record) for name in ("latest", "shown", "writing")}
        for at, one in enumerate(entries, position(db, store) + 1)
    ]
    if rows:
        db.execute(team_records.insert().prefix_with("OR REPLACE"), rows)


def _where(db: Connection, store: str, condition: ColumnElement[bool]) -> list[Entry]:
    return list(map(_from_row, db.execute(select(team_records).where(_c.store == store, condition)).mappings()))


def _from_row(row: Any) -> Entry:
    records = {name: row[name] and from_row(row[name]) for name in ("latest", "shown", "writing")}
    return build(Entry, row, known=tuple(map(from_row, row["known"])), **records)
