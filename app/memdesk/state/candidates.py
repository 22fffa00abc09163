"""Candidates on the queue."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, and_, bindparam, case, func, select

from memdesk.model.candidates import SCRIPT_SUFFIX, TEAM, Candidate, CandidateStatus, CandidateSummary
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Record, day_of, from_row, to_row
from memdesk.state.database import reads, writes
from memdesk.state.sessions import is_backfilled, is_over
from memdesk.state.tables import build, candidates, claims, dispositions, sessions, values

_c = candidates.c
_PENDING = _c.status == "pending"
_SCRIPTED = _c.source.endswith(SCRIPT_SUFFIX)
_BROUGHT_IN = _c.source.in_(("import", "vectros")) | is_backfilled(_c.session)
_SEEN = _c.edited | select(dispositions.c.id).where(dispositions.c.candidate == _c.id).exists()
_OWN = _c.source != TEAM
_WAITS_EVERYWHERE = ~_OWN & _c.draft["project"].as_string().is_(None)
_MAY_EXPIRE = (~_BROUGHT_IN | _SEEN) & _OWN
"""Imports and backfills come in hundreds, so the orphan cap leaves them alone until a reviewer has dealt with them."""
_NEXT_REVISION = select(func.coalesce(func.max(candidates.alias().c.revision), 0) + 1).scalar_subquery()
_ADD = candidates.insert().values(revision=_NEXT_REVISION)
_NEXT_NUMBER = (
    sessions.update()
    .where(sessions.c.id == bindparam("session"))
    .values(last_number=sessions.c.last_number + 1)
    .returning(sessions.c.last_number)
)
_BETWEEN_KEYS = select(candidates).where(_c.key > bindparam("low"), _c.key < bindparam("high")).order_by(_c.id)


@writes
def add(db: Connection, candidate: Candidate) -> Candidate:
    """Insert the candidate, with a new id and its session's next number. The session must exist."""
    number = db.execute(_NEXT_NUMBER, {"session": candidate.session}).scalar_one()
    row = values(candidates, candidate, number=number, **_draft_columns(candidate.draft))
    return replace(candidate, id=db.execute(_ADD, row).lastrowid, number=number)


@writes
def change(db: Connection, /, candidate: int, **fields: Any) -> None:
    if "draft" in fields:
        fields |= _draft_columns(fields["draft"])
    change_where(db, _c.id == candidate, **fields)


@writes
def withdraw(db: Connection, outdated: Iterable[Candidate]) -> None:
    """Take teammates' records off the queue, text and all. The record's id stays, for `teammates_changed`."""
    for one in outdated:
        blank = Record(id=one.draft.id, title="(withdrawn)", body="(withdrawn)")
        change(db, one.id, status="replaced", key=None, draft=blank, evidence="")


@reads
def teammates_changed(db: Connection, after: int) -> tuple[set[str], int]:
    """Return the ids of the teammates' records whose candidates changed after a revision, and the last revision."""
    rows = db.execute(select(_c.draft["id"].as_string(), _c.revision).where(_c.revision > after, ~_OWN)).all()
    return {row[0] for row in rows}, max((row[1] for row in rows), default=after)


def change_where(db: Connection, condition: ColumnElement[bool], **fields: Any) -> int:
    return db.execute(candidates.update().where(condition).values(revision=_NEXT_REVISION, **fields)).rowcount


@reads
def get(db: Connection, candidate: int) -> Candidate | None:
    return next(iter(_where(db, _c.id == candidate)), None)


@reads
def get_all(db: Connection, ids: Collection[int]) -> list[Candidate]:
    return _where(db, _c.id.in_(ids))


@reads
def require(db: Connection, candidate: int) -> Candidate:
    if found := get(db, candidate):
        return found
    raise MemdeskError("That candidate is no longer on the queue.")


@reads
def by_number(db: Connection, session: str, number: int) -> Candidate | None:
    return next(iter(_where(db, _c.session == session, _c.number == number)), None)


@reads
def with_key(db: Connection, key: str) -> Candidate | None:
    return next(iter(_where(db, _c.key == key)), None)


@reads
def pending(
    db: Connection,
    *,
    project: str | None = None,
    session: str | None = None,
    title: str | None = None,
    workflow: str | None = None,
    newest: int | None = None,
) -> list[Candidate]:
    """List the pending candidates, oldest first and scripts' last. With `newest`, only that many, newest first."""
    conditions = [_c[name] == value for name, value in _given(session=session, title=title).items()]
    if project is not None:
        conditions.append((_c.project == project) | _WAITS_EVERYWHERE)
    if workflow is not None:
        conditions.append(_c.draft["workflow"].as_string() == workflow)
    found = _where(db, _PENDING, *conditions, newest=newest)
    return found if newest else sorted(found, key=lambda candidate: candidate.scripted)


@reads
def pending_from_teammates(db: Connection) -> list[Candidate]:
    return _where(db, _PENDING, ~_OWN)


@reads
def count_from_teammates(db: Connection, project: str) -> int:
    return db.scalar(select(func.count()).where(_PENDING, ~_OWN, (_c.project == project) | _WAITS_EVERYWHERE)) or 0


@reads
def pending_from_scripts(db: Connection) -> set[int]:
    return set(db.scalars(select(_c.id).where(_PENDING, _SCRIPTED)))


@reads
def count_pending(db: Connection, *, project: str | None = None, session: str | None = None) -> int:
    filters = _given(project=project, session=session)
    return db.scalar(_count_pending_query(*filters), filters) or 0


@reads
def count_by_status(db: Connection, *, project: str | None = None, session: str | None = None) -> dict[str, int]:
    query = select(_c.status, func.count()).filter_by(**_given(project=project, session=session)).group_by(_c.status)
    return {status: number for status, number in db.execute(query)}  # noqa: C416 (a result is not a mapping)


@reads
def stored(db: Connection) -> list[Candidate]:
    return _where(db, _c.status == "stored")


@reads
def has_stored_import(db: Connection, since: float) -> bool:
    """Whether an imported candidate has been stored since that time."""
    latest = select(dispositions).order_by(dispositions.c.id.desc()).limit(1000).subquery()
    stored = select(latest.c.candidate).where(latest.c.outcome == "stored", latest.c.at >= since)
    return bool(db.scalar(select(select(_c.id).where(_c.id.in_(stored), _c.source == "import").exists())))


@reads
def with_title(db: Connection, project: str, title: str, newest: int) -> list[Candidate]:
    return _where(db, _c.project == project, _c.status != "replaced", _c.title == title, _OWN, newest=newest)


@reads
def with_key_prefix(db: Connection, prefix: str) -> list[Candidate]:
    return [_from_row(row) for row in db.execute(_BETWEEN_KEYS, {"low": prefix, "high": f"{prefix}~"}).mappings()]


@reads
def with_remote(db: Connection, *, after: int = 0) -> list[Candidate]:
    """List the candidates that have a copy in a remote store, and that changed after the given revision."""
    return _where(db, _c.remote.is_not(None), _c.revision > after)


@reads
def recent_bodies(db: Connection, project: str, limit: int) -> dict[int, str]:
    """Return the body of each of the project's newest candidates, by id. Replaced and teammates' are left out."""
    query = select(_c.id, _c.draft["body"].as_string()).where(_c.project == project, _c.status != "replaced")
    return {row[0]: row[1] for row in db.execute(query.where(_OWN).order_by(_c.id.desc()).limit(limit))}


@reads
def summaries(db: Connection, *, after: int = 0, statuses: Collection[CandidateStatus] = ()) -> list[CandidateSummary]:
    """List the candidates that changed after the given revision, in no order."""
    query = select(*(_c[name] for name in CandidateSummary._fields))
    if after:
        query = query.where(_c.revision > after)
    if statuses:
        query = query.where(_c.status.in_(statuses))
    return list(map(CandidateSummary._make, db.execute(query)))


@reads
def count_orphans(db: Connection, project: str, session: str, now: float, idle_seconds: float) -> int:
    """Count the pending candidates that the project's finished sessions left, apart from `session`."""
    return db.scalar(select(func.count()).where(_is_left_behind(project, session, now, idle_seconds))) or 0


@writes
def mark_orphans_offered(db: Connection, project: str, session: str, now: float, idle_seconds: float) -> None:
    """Count today as a day on which the candidates of `count_orphans` were offered.

    An offer dated in the future came from a wrong clock, so it is subtracted instead.
    """
    today = day_of(now)
    days = case((_c.offered_on > today, func.max(_c.offered_days - 1, 0)), else_=_c.offered_days + 1)
    which = _is_left_behind(project, session, now, idle_seconds) & _c.offered_on.is_distinct_from(today)
    change_where(db, which & _MAY_EXPIRE, offered_on=today, offered_days=days)


@reads
def overdue(db: Connection, days: int, now: float) -> list[Candidate]:
    """List the pending candidates that were offered on at least `days` days."""
    return _where(db, _is_overdue(days, now))


@reads
def still_overdue(db: Connection, ids: Collection[int], days: int, now: float) -> set[int]:
    return {id for id, due in db.execute(select(_c.id, _is_overdue(days, now)).where(_c.id.in_(ids))) if due}


def _draft_columns(draft: Record) -> dict[str, Any]:
    return {"draft": to_row(draft), "title": draft.title, "kind": draft.kind}


def _is_left_behind(project: str, session: str, now: float, idle_seconds: float) -> ColumnElement[bool]:
    ended = select(sessions.c.id).where(sessions.c.id != session, is_over(now, idle_seconds))
    return _PENDING & _OWN & (_c.project == project) & _c.session.in_(ended)


def _where(db: Connection, *conditions: ColumnElement[bool], newest: int | None = None) -> list[Candidate]:
    query = select(candidates).where(*conditions).order_by(_c.id.desc() if newest else _c.id).limit(newest)
    return [_from_row(row) for row in db.execute(query).mappings()]


@cache
def _count_pending_query(*columns: str) -> Select[int]:
    """Build the statement once for each set of filters: every prompt runs it, and building costs more than running."""
    return select(func.count()).where(_PENDING, *(_c[name] == bindparam(name) for name in columns))


def _is_overdue(days: int, now: float) -> ColumnElement[bool]:
    unclaimed = _c.id.not_in(select(claims.c.candidate).where(claims.c.candidate > 0))
    not_in_future = _c.offered_on.is_(None) | (_c.offered_on <= day_of(now))
    return and_(_PENDING, _c.offered_days >= days, not_in_future, unclaimed, _MAY_EXPIRE)


def _from_row(row: Mapping[Any, Any]) -> Candidate:
    return build(Candidate, row, draft=from_row(row["draft"]))


def _given(**filters: str | None) -> dict[str, str]:
    return {name: value for name, value in filters.items() if value is not None}
