"""The figures behind `report` and the console's dashboards. Each comes from totals, so it is quick at any age."""

from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import date, timedelta
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, exists, func, select

from memdesk.model.activity import Capture, Fault, ModelCall, Recall, Served, Session, SessionReport
from memdesk.model.candidates import Actor, Disposition, Outcome
from memdesk.model.records import day_of
from memdesk.state import capture_progress, dispositions, projects, servings, sessions, tables
from memdesk.state.database import reads
from memdesk.state.spend import COUNTERS
from memdesk.state.tables import build
from memdesk.text.strings import storable

Activity = Recall | Capture | ModelCall | Disposition | Fault


class DispositionSummary(NamedTuple):
    """A line of the log of dispositions."""

    id: int
    candidate: int | None
    outcome: Outcome
    actor: Actor
    title: str
    reason: str
    target: str
    verified: str
    at: float
    undone: bool
    latest: bool
    """Whether it is what its candidate's present status comes from."""
    session: str | None
    number: int | None
    project: str | None


@reads
def latest_changes(db: Connection) -> tuple[int, int]:
    """The candidates' highest revision, and the last disposition's id."""
    revision, settled = (
        db.scalar(select(func.max(c))) for c in (tables.candidates.c.revision, tables.dispositions.c.id)
    )
    return revision or 0, settled or 0


@reads
def settled(
    db: Connection, *, capped: bool = False, words: str = "", limit: int | None = None
) -> list[DispositionSummary]:
    """Newest first. With `capped`, only what the orphan cap took and still holds."""
    d, c, later = tables.dispositions.c, tables.candidates.c, tables.dispositions.alias("later").c
    undo = tables.dispositions.alias("taking_back").c
    stands = (later.outcome != "undone") & ~exists().where(undo.undoes == later.id)
    overruled = exists().where(later.candidate == d.candidate, later.id > d.id, stands)
    latest = dispositions.STANDS & (func.coalesce(c.status, "") == d.outcome) & ~overruled
    columns = (
        *(d[name] for name in DispositionSummary._fields[:9]),
        ~dispositions.STANDS,
        latest,
        c.session,
        c.number,
        c.project,
    )
    query = select(*columns).outerjoin_from(tables.dispositions, tables.candidates, c.id == d.candidate)
    query = query.where(d.outcome != "undone", *([d.actor == "orphan cap", latest] if capped else []))
    project = _project_name(c.project)
    query = query.where(*_holding(words, d.outcome, d.title, d.actor, d.reason, d.target, _short(c.session), project))
    return list(map(DispositionSummary._make, db.execute(query.order_by(d.id.desc()).limit(limit))))


@reads
def served(db: Connection, record: str | None = None) -> list[Served]:
    """Every record that was ever served, the most often first; or that one."""
    c = tables.served_records.c
    query = select(*(c[name] for name in Served._fields)).order_by(c.servings.desc(), c.last_at.desc())
    return list(map(Served._make, db.execute(query if record is None else query.where(c.record == record))))


@reads
def most_served(db: Connection, order: str, words: str, limit: int) -> tuple[list[Served], int]:
    """Those highest in a column of `Served`, and how many there are. By `noise`, only those that have any."""
    c = tables.served_records.c
    conditions = [*_holding(words, c.title, c.record), *([c.noise > 0] if order == "noise" else [])]
    query = select(*(c[name] for name in Served._fields)).where(*conditions)
    rows = db.execute(query.order_by(c[order].desc(), c.servings.desc(), c.last_at.desc()).limit(limit)).all()
    counting = select(func.count()).select_from(tables.served_records).where(*conditions)
    return list(map(Served._make, rows)), len(rows) if len(rows) < limit else db.scalar(counting) or 0


@reads
def ever_served(db: Connection) -> set[str]:
    return set(db.scalars(select(tables.served_records.c.record)))


@reads
def recent_servings(db: Connection, records: list[str], now: float) -> dict[str, list[int]]:
    """For sparklines: each record's servings on each of the last days, oldest first."""
    c = tables.served_records.c
    days = _last_days(now, servings.RECENT_DAYS)
    rows = db.execute(select(c.record, c.recent).where(c.record.in_(records)))
    return {row.record: [row.recent.get(day, 0) for day in days] for row in rows}


@reads
def session_projects(db: Connection, ids: Collection[str]) -> dict[str, str]:
    """The name of each session's project."""
    s, p = tables.sessions.c, tables.projects.c
    query = select(s.id, p.name).join_from(tables.sessions, tables.projects, s.project == p.id).where(s.id.in_(ids))
    return {row.id: row.name for row in db.execute(query)}


@reads
def daily(db: Connection, now: float, days: int) -> list[dict[str, Any]]:
    """The totals of each of the last days, oldest first."""
    wanted = _last_days(now, days)
    rows = {row["day"]: row for row in db.execute(select(tables.days).where(tables.days.c.day >= wanted[0])).mappings()}
    return [dict(rows.get(day) or {"day": day} | dict.fromkeys(COUNTERS, 0)) for day in wanted]


@reads
def all_time(db: Connection) -> dict[str, Any]:
    sums = (func.coalesce(func.sum(tables.days.c[name]), 0).label(name) for name in COUNTERS)
    return dict(db.execute(select(*sums)).mappings().one())


@reads
def session_reports(
    db: Connection, project: str | None = None, limit: int | None = None, words: str = ""
) -> list[SessionReport]:
    """The most recently active first."""
    c, s = tables.candidates.c, tables.sessions.c
    outcomes: dict[str, dict[str, int]] = defaultdict(dict)
    listed = sessions.listed(db, project, limit, *_holding(words, s.id, s.last_prompt, _project_name(s.project)))
    counts = select(c.status, c.session, func.count())
    if len(listed) <= 2000:
        counts = counts.where(c.session.in_([session.id for session in listed])).group_by(c.session, c.status)
    else:  # In the order of an index, which is quicker than looking up so many.
        counts = counts.group_by(c.status, c.project, c.session)
    for status, session, number in db.execute(counts):
        outcomes[session][status] = outcomes[session].get(status, 0) + number
    names, kept = projects.names(db), capture_progress.waiting_characters(db)
    return [
        SessionReport(
            session=session,
            project_name=names.get(session.project, ""),
            outcomes=outcomes[session.id],
            undistilled=undistilled(session) + kept.get(session.id, 0),
        )
        for session in listed
    ]


def undistilled(session: Session) -> int:
    return max(sessions.transcript_size(session.transcript) - session.offset, 0)


@reads
def verdicts(db: Connection, project: str | None = None) -> dict[str, Counter[str]]:
    """How often each actor chose each outcome for a candidate, leaving out what was undone."""
    d, c = tables.dispositions.c, tables.candidates.c
    query = select(d.actor, d.outcome, func.count()).join(tables.candidates, c.id == d.candidate)
    query = query.where(dispositions.STANDS, *([c.project == project] if project else [])).group_by(d.actor, d.outcome)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for actor, outcome, number in db.execute(query):
        counts[actor][outcome] = number
    return dict(counts)


@reads
def timeline(db: Connection, now: float, session: str | None, limit: int) -> list[Activity]:
    """The latest happenings, of one session or of all, oldest first. Captures that found nothing are left out."""

    def latest(table: Any, kind: Any, *conditions: Any) -> list[Any]:
        query = select(table).where(*conditions).order_by(table.c.id.desc()).limit(limit)
        rows = db.execute(query if session is None else query.where(table.c.session == session))
        return [build(kind, row) for row in rows.mappings()]

    found = tables.captures.c
    own = select(tables.candidates.c.id).where(tables.candidates.c.session == session)
    happenings: list[Activity] = [
        *servings.recalls_where(db, *([tables.recalls.c.session == session] if session else []), limit=limit),
        *latest(tables.captures, Capture, found.proposed + found.folded + found.dropped > 0),
        *latest(tables.model_calls, ModelCall),
        *dispositions.where(db, *([tables.dispositions.c.candidate.in_(own)] if session else []), limit=limit),
        *(latest(tables.faults, Fault) if session is None else ()),
    ]
    # What a wrong clock dated in the future would stand in for the newest from then on.
    return sorted(happenings, key=lambda one: (one.at < now + 60, one.at, one.id))[-limit:]


def _holding(words: str, *columns: ColumnElement[Any]) -> list[ColumnElement[bool]]:
    """Each word is in one of the columns, in either case. SQLite knows the cases of ASCII alone."""

    def pattern(letter: str) -> str:
        if letter.isascii():
            return f"[{letter}]" if letter in "*?[" else letter.lower()
        return f"[{letter}{letter.lower()}{letter.upper()}]"

    text = func.lower(func.printf("%s " * len(columns), *columns))
    return [text.bool_op("GLOB")(f"*{''.join(map(pattern, word))}*") for word in storable(words[:1000]).split()]


def _project_name(id: ColumnElement[str]) -> ColumnElement[str]:
    return select(tables.projects.c.name).where(tables.projects.c.id == id).scalar_subquery()


def _short(session: ColumnElement[str]) -> ColumnElement[str]:
    return func.substr(session, 1, 8)


def _last_days(now: float, days: int) -> list[str]:
    today = date.fromisoformat(day_of(now))
    return [(today - timedelta(days=back)).isoformat() for back in reversed(range(days))]
