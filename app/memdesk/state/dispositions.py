"""The append-only log of dispositions, and the claims of those under way."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, fields, replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, exists, func, literal_column, select

from memdesk.model.candidates import CandidateStatus, Disposition, Effect, FileChange, RecordChange
from memdesk.model.records import from_row, to_row
from memdesk.state import candidates
from memdesk.state.database import reads, writes
from memdesk.state.tables import build, claims, dispositions
from memdesk.state.tables import candidates as table

_c = dispositions.c
_ADD = dispositions.insert()
_FIELDS = tuple(field.name for field in fields(Disposition) if field.name != "id")
_undo = dispositions.alias("undo")
STANDS = (_c.outcome != "undone") & ~exists().where(_undo.c.undoes == _c.id)
"""True of a disposition that is not an undo and has not been undone."""


@writes
def settle(db: Connection, disposition: Disposition) -> Disposition:
    """Log it and move its candidate, in the caller's transaction."""
    id = db.execute(_ADD, _row(disposition)).lastrowid
    if disposition.candidate is not None:
        status = _status_after(db, disposition)
        recount = {"offered_days": 0, "offered_on": None} if disposition.outcome == "reopened" else {}
        candidates.change(db, disposition.candidate, status=status, **recount)
    return replace(disposition, id=id)


@writes
def settle_ignored(db: Connection, several: Sequence[Disposition]) -> None:
    """As `settle` for each, in two statements."""
    if several:
        db.execute(_ADD, list(map(_row, several)))
        candidates.change_where(db, table.c.id.in_([one.candidate for one in several]), status="ignored")


def where(db: Connection, *conditions: ColumnElement[bool], limit: int | None = None) -> list[Disposition]:
    """Newest first."""
    query = select(dispositions).where(*conditions).order_by(_c.id.desc()).limit(limit)
    return [_disposition(row) for row in db.execute(query).mappings()]


@reads
def if_standing(db: Connection, disposition: int) -> list[Disposition]:
    return where(db, _c.id == disposition, STANDS)


@reads
def latest(db: Connection, candidate: int) -> int:
    """The id of its latest disposition of any kind, or zero."""
    return db.scalar(select(func.max(_c.id)).where(_c.candidate == candidate)) or 0


@reads
def standing(db: Connection, candidate: int) -> list[Disposition]:
    """A candidate's dispositions that have not been undone, newest first."""
    return where(db, _c.candidate == candidate, STANDS)


@reads
def verdict(db: Connection, candidate: int) -> Disposition | None:
    """The one that its present status comes from."""
    return next(iter(standing(db, candidate)), None)


def change_effects(db: Connection, disposition: Disposition) -> None:
    """The one exception to the log being append-only, for erasing."""
    db.execute(dispositions.update().where(_c.id == disposition.id).values(effects=_row(disposition)["effects"]))


@reads
def last_batch(db: Connection, skip: int = 0) -> list[Disposition]:
    """What `undo` takes back: the latest action of a person or an agent. Imported verdicts were made elsewhere."""
    undoable = [STANDS, _c.actor.in_(("person", "agent")), ~_c.batch.startswith("vectros:")]
    while (last := where(db, *undoable, limit=1)) and skip:
        undoable.append(_c.batch != last[0].batch)
        skip -= 1
    return where(db, STANDS, _c.batch == last[0].batch) if last else []


@writes
def claim(db: Connection, by_key: Mapping[str, Disposition]) -> None:
    rows = [{"key": key, "candidate": one.candidate, "disposition": _row(one)} for key, one in by_key.items()]
    db.execute(claims.insert(), rows)


@writes
def release(db: Connection, keys: Collection[str]) -> None:
    db.execute(claims.delete().where(claims.c.key.in_(keys)))


@reads
def claimed(db: Connection) -> dict[str, Disposition]:
    """In the order in which they were made."""
    rows = db.execute(select(claims).order_by(literal_column("rowid")))
    return {row.key: _disposition(row.disposition) for row in rows}


def _status_after(db: Connection, disposition: Disposition) -> CandidateStatus:
    match disposition.outcome:
        case "stored" | "documented" | "ignored" as settled:
            return settled
        case "undone":
            before: CandidateStatus = db.execute(select(_c.previous).where(_c.id == disposition.undoes)).one()[0]
            return before
        case _:
            return "pending"


def _row(disposition: Disposition) -> dict[str, Any]:
    effects = [
        asdict(one)
        if isinstance(one, FileChange)
        else {"before": one.before and to_row(one.before), "after": to_row(one.after)}
        for one in disposition.effects
    ]
    return {name: getattr(disposition, name) for name in _FIELDS} | {"effects": effects}


def _disposition(row: Mapping[Any, Any]) -> Disposition:
    return build(Disposition, row, effects=tuple(map(_effect, row["effects"])))


def _effect(data: Mapping[str, Any]) -> Effect:
    if "path" in data:
        return FileChange(**data)
    return RecordChange(before=data["before"] and from_row(data["before"]), after=from_row(data["after"]))


@reads
def get_all(db: Connection, ids: Collection[int]) -> list[Disposition]:
    return where(db, _c.id.in_(ids))


@reads
def last_stored(db: Connection, candidate: int) -> Disposition | None:
    """Return the latest disposition that stored the candidate, even if it was undone."""
    return next(iter(where(db, _c.candidate == candidate, _c.outcome == "stored", limit=1)), None)


@reads
def by_people(db: Connection, project: str, limit: int) -> list[Disposition]:
    """List what people last decided about the project's candidates, newest first."""
    ours = exists().where(table.c.id == _c.candidate, table.c.project == project)
    return where(db, STANDS, _c.actor == "person", ours, limit=limit)
