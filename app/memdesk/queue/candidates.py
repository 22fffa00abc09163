"""Candidates on the queue."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, func, select

from memdesk.model.candidates import Candidate, Headline, Standing
from memdesk.model.codec import from_row, to_row
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Record
from memdesk.queue.rows import build, values
from memdesk.queue.tables import candidates, sessions

_c = candidates.c
_PENDING = _c.status == "pending"
_NEXT_REVISION = select(func.coalesce(func.max(candidates.alias().c.revision), 0) + 1).scalar_subquery()
_ADD = candidates.insert().values(revision=_NEXT_REVISION)
_COUNT_OWN = select(func.count()).where(_PENDING, _c.session == bindparam("session"))
_COUNT = (
    sessions.update()
    .where(sessions.c.id == bindparam("session"))
    .values(last_number=sessions.c.last_number + 1)
    .returning(sessions.c.last_number)
)


def add(db: Connection, candidate: Candidate) -> Candidate:
    """Give it an id and its session's next number. The session must be known."""
    number = db.execute(_COUNT, {"session": candidate.session}).scalar_one()
    row = values(candidates, candidate, number=number, **_draft_columns(candidate.draft))
    return replace(candidate, id=db.execute(_ADD, row).lastrowid, number=number)


def change(db: Connection, candidate: int, **fields: Any) -> None:
    if "draft" in fields:
        fields |= _draft_columns(fields["draft"])
    change_where(db, _c.id == candidate, **fields)


def change_where(db: Connection, condition: ColumnElement[bool], **fields: Any) -> int:
    return db.execute(candidates.update().where(condition).values(revision=_NEXT_REVISION, **fields)).rowcount


def get(db: Connection, candidate: int) -> Candidate | None:
    return next(iter(where(db, _c.id == candidate)), None)


def require(db: Connection, candidate: int) -> Candidate:
    if found := get(db, candidate):
        return found
    raise MemdeskError("That candidate is no longer on the queue.")


def labelled(db: Connection, session: str, number: int) -> Candidate | None:
    return next(iter(where(db, _c.session == session, _c.number == number)), None)


def with_key(db: Connection, key: str) -> Candidate | None:
    return next(iter(where(db, _c.key == key)), None)


def pending(db: Connection, *, project: str | None = None, session: str | None = None) -> list[Candidate]:
    return where(db, _PENDING, *_within(project, session))


def count_pending(db: Connection, *, project: str | None = None, session: str | None = None) -> int:
    if session is not None and project is None:  # Every prompt asks this, and building a query costs more than it.
        return db.scalar(_COUNT_OWN, {"session": session}) or 0
    return db.scalar(select(func.count()).where(_PENDING, *_within(project, session))) or 0


def where(db: Connection, *conditions: ColumnElement[bool], newest: int | None = None) -> list[Candidate]:
    """Oldest first, or the `newest` few, newest first."""
    query = select(candidates).where(*conditions).order_by(_c.id.desc() if newest else _c.id).limit(newest)
    return [_candidate(row) for row in db.execute(query).mappings()]


def headlines(db: Connection, *, after: int = 0, statuses: Collection[Standing] = ()) -> list[Headline]:
    """Those that changed after a revision, in no order."""
    query = select(*(_c[name] for name in Headline._fields))
    if after:
        query = query.where(_c.revision > after)
    if statuses:
        query = query.where(_c.status.in_(statuses))
    return list(map(Headline._make, db.execute(query)))


def _within(project: str | None, session: str | None) -> list[ColumnElement[bool]]:
    return [column == value for column, value in ((_c.project, project), (_c.session, session)) if value is not None]


def _draft_columns(draft: Record) -> dict[str, Any]:
    return {"draft": to_row(draft), "title": draft.title, "kind": draft.kind}


def _candidate(row: Mapping[Any, Any]) -> Candidate:
    return build(Candidate, row, draft=from_row(row["draft"]))
