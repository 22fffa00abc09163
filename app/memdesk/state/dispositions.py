"""The append-only log of dispositions, and the claims that mark dispositions in progress."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, fields, replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, exists, func, literal_column, select

from memdesk.model.candidates import TEAM, CandidateStatus, Disposition, Effect, FileChange, RecordChange
from memdesk.model.records import from_row, to_row
from memdesk.state import candidates
from memdesk.state.database import reads, writes
from memdesk.state.tables import build, claims, dispositions
from memdesk.state.tables import candidates as candidate_rows

_c = dispositions.c
_ADD = dispositions.insert()
_FIELDS = tuple(field.name for field in fields(Disposition) if field.name != "id")
_undo = dispositions.alias("undo")
IN_EFFECT = (_c.outcome != "undone") & ~exists().where(_undo.c.undoes == _c.id)
"""True of a disposition that is not an undo and has not been undone."""


@writes
def settle(db: Connection, disposition: Disposition) -> Disposition:
    """Log the disposition and update its candidate's status."""
    id = db.execute(_ADD, _to_row(disposition)).lastrowid
    if disposition.candidate is not None:
        status = _status_after(db, disposition)
        recount = {"offered_days": 0, "offered_on": None} if disposition.outcome == "reopened" else {}
        candidates.change(db, disposition.candidate, status=status, **recount)
    return replace(disposition, id=id)


@writes
def settle_ignored(db: Connection, ignored: Sequence[Disposition]) -> None:
    """Do what `settle` does for many ignored candidates, in two statements."""
    if ignored:
        db.execute(_ADD, list(map(_to_row, ignored)))
        candidates.change_where(db, candidate_rows.c.id.in_([one.candidate for one in ignored]), status="ignored")


def where(db: Connection, *conditions: ColumnElement[bool], limit: int | None = None) -> list[Disposition]:
    """List the matching dispositions, newest first."""
    query = select(dispositions).where(*conditions).order_by(_c.id.desc()).limit(limit)
    return [_from_row(row) for row in db.execute(query).mappings()]


@reads
def get_all(db: Connection, ids: Collection[int]) -> list[Disposition]:
    return where(db, _c.id.in_(ids))


@reads
def if_in_effect(db: Connection, disposition: int) -> list[Disposition]:
    return where(db, _c.id == disposition, IN_EFFECT)


@reads
def latest(db: Connection, candidate: int) -> int:
    """Return the id of the candidate's latest disposition, even an undone one, or zero."""
    return db.scalar(select(func.max(_c.id)).where(_c.candidate == candidate)) or 0


@reads
def in_effect(db: Connection, candidate: int) -> list[Disposition]:
    """List the candidate's dispositions that have not been undone, newest first."""
    return where(db, _c.candidate == candidate, IN_EFFECT)


@reads
def verdict(db: Connection, candidate: int) -> Disposition | None:
    """Return the disposition that gave the candidate its current status."""
    return next(iter(in_effect(db, candidate)), None)


def rewrite_effects(db: Connection, disposition: Disposition) -> None:
    """Overwrite a disposition's effects. The log is otherwise append-only, but `purge` must erase them."""
    db.execute(dispositions.update().where(_c.id == disposition.id).values(effects=_to_row(disposition)["effects"]))


@reads
def last_batch(db: Connection, skip: int = 0) -> list[Disposition]:
    """List what `undo` reverts."""
    last = _last_undoable(db, skip)
    return where(db, IN_EFFECT, _c.batch == last.batch) if last else []


@reads
def last_action(db: Connection) -> tuple[Disposition, int] | None:
    """Return the first of `last_batch` and how many it has, without reading the others."""
    if last := _last_undoable(db, 0):
        return last, db.scalar(select(func.count(_c.id)).where(IN_EFFECT, _c.batch == last.batch)) or 0
    return None


def _last_undoable(db: Connection, skip: int) -> Disposition | None:
    """Find the last disposition by a person or an agent, except verdicts imported from Vectros."""
    undoable = [IN_EFFECT, _c.actor.in_(("person", "agent")), ~_c.batch.startswith("vectros:")]
    while (last := where(db, *undoable, limit=1)) and skip:
        undoable.append(_c.batch != last[0].batch)
        skip -= 1
    return last[0] if last else None


@writes
def claim(db: Connection, by_key: Mapping[str, Disposition]) -> None:
    rows = [{"key": key, "candidate": one.candidate, "disposition": _to_row(one)} for key, one in by_key.items()]
    db.execute(claims.insert(), rows)


@writes
def release(db: Connection, keys: Collection[str]) -> None:
    db.execute(claims.delete().where(claims.c.key.in_(keys)))


@reads
def claimed(db: Connection) -> dict[str, Disposition]:
    """Return the dispositions in progress by key, oldest first."""
    rows = db.execute(select(claims).order_by(literal_column("rowid")))
    return {row.key: _from_row(row.disposition) for row in rows}


@reads
def last_stored(db: Connection, candidate: int) -> Disposition | None:
    """Return the latest disposition that stored the candidate, even if it was undone."""
    return next(iter(where(db, _c.candidate == candidate, _c.outcome == "stored", limit=1)), None)


@reads
def by_people(db: Connection, project: str, limit: int) -> list[Disposition]:
    """List what people last decided about the project's candidates, newest first."""
    ours = exists().where(candidate_rows.c.id == _c.candidate, candidate_rows.c.project == project)
    ours = ours.where(candidate_rows.c.source != TEAM)  # A model is shown these.
    return where(db, IN_EFFECT, _c.actor == "person", ours, limit=limit)


def _status_after(db: Connection, disposition: Disposition) -> CandidateStatus:
    if disposition.outcome == "undone":
        return where(db, _c.id == disposition.undoes)[0].previous
    return disposition.outcome if disposition.outcome in ("stored", "documented", "ignored") else "pending"


def _to_row(disposition: Disposition) -> dict[str, Any]:
    effects = [
        asdict(one)
        if isinstance(one, FileChange)
        else {"before": one.before and to_row(one.before), "after": to_row(one.after)}
        for one in disposition.effects
    ]
    return {name: getattr(disposition, name) for name in _FIELDS} | {"effects": effects}


def _from_row(row: Mapping[Any, Any]) -> Disposition:
    return build(Disposition, row, effects=tuple(map(_effect_from_row, row["effects"])))


def _effect_from_row(data: Mapping[str, Any]) -> Effect:
    if "path" in data:
        return FileChange(**data)
    return RecordChange(before=data["before"] and from_row(data["before"]), after=from_row(data["after"]))
