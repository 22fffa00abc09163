"""The figures behind `report` and the console's dashboards. Each comes from totals, so it is quick at any age."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select

from memdesk.model.activity import Capture, Fault, ModelCall, Recall, Session
from memdesk.model.candidates import Disposition
from memdesk.queue import dispositions, projects, servings, sessions, tables
from memdesk.queue.rows import build
from memdesk.queue.tables import day_of
from memdesk.queue.totals import COUNTERS

Happening = Recall | Capture | ModelCall | Disposition | Fault


class Served(NamedTuple):
    record: str
    title: str
    servings: int
    sessions: int
    tokens: int
    helpful: int
    noise: int
    last_at: float


@dataclass(frozen=True, slots=True, kw_only=True)
class SessionReport:
    session: Session
    project_name: str
    outcomes: Mapping[str, int]
    """Its candidates, counted by status."""
    undistilled: int
    """Bytes of transcript."""


def served(db: Connection) -> list[Served]:
    """Every record that was ever served, the most often first."""
    c = tables.served_records.c
    query = select(*(c[name] for name in Served._fields)).order_by(c.servings.desc(), c.last_at.desc())
    return list(map(Served._make, db.execute(query)))


def recent_servings(db: Connection, records: list[str], now: float) -> dict[str, list[int]]:
    """For sparklines: each record's servings on each of the last days, oldest first."""
    c = tables.served_records.c
    days = _last_days(now, servings.RECENT_DAYS)
    rows = db.execute(select(c.record, c.recent).where(c.record.in_(records)))
    return {row.record: [row.recent.get(day, 0) for day in days] for row in rows}


def daily(db: Connection, now: float, days: int) -> list[dict[str, Any]]:
    """The totals of each of the last days, oldest first."""
    wanted = _last_days(now, days)
    rows = {row["day"]: row for row in db.execute(select(tables.days).where(tables.days.c.day >= wanted[0])).mappings()}
    return [dict(rows.get(day) or {"day": day} | dict.fromkeys(COUNTERS, 0)) for day in wanted]


def all_time(db: Connection) -> dict[str, Any]:
    sums = (func.coalesce(func.sum(tables.days.c[name]), 0).label(name) for name in COUNTERS)
    return dict(db.execute(select(*sums)).mappings().one())


def session_reports(db: Connection, project: str | None = None, limit: int | None = None) -> list[SessionReport]:
    """The most recently active first."""
    c = tables.candidates.c
    outcomes: dict[str, dict[str, int]] = defaultdict(dict)
    for status, session, number in db.execute(
        select(c.status, c.session, func.count()).group_by(c.status, c.project, c.session)
    ):
        outcomes[session][status] = outcomes[session].get(status, 0) + number
    names = projects.names(db)
    return [
        SessionReport(
            session=session,
            project_name=names.get(session.project, ""),
            outcomes=outcomes[session.id],
            undistilled=undistilled(session),
        )
        for session in sessions.listed(db, project, limit)
    ]


def undistilled(session: Session) -> int:
    try:
        return max(os.path.getsize(session.transcript) - session.offset, 0)
    except OSError:
        return 0


def verdicts(db: Connection, project: str | None = None) -> dict[str, Counter[str]]:
    """How often each actor chose each outcome for a candidate, leaving out what was undone."""
    d, c = tables.dispositions.c, tables.candidates.c
    query = select(d.actor, d.outcome, func.count()).join(tables.candidates, c.id == d.candidate)
    query = query.where(dispositions.STANDS, *([c.project == project] if project else [])).group_by(d.actor, d.outcome)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for actor, outcome, number in db.execute(query):
        counts[actor][outcome] = number
    return dict(counts)


def timeline(db: Connection, session: str | None = None, limit: int = 500) -> list[Happening]:
    """The latest happenings, of one session or of all, oldest first."""

    def latest(table: Any, kind: Any) -> list[Any]:
        query = select(table).order_by(table.c.id.desc()).limit(limit)
        rows = db.execute(query if session is None else query.where(table.c.session == session))
        return [build(kind, row) for row in rows.mappings()]

    own = select(tables.candidates.c.id).where(tables.candidates.c.session == session)
    happenings: list[Happening] = [
        *servings.recalls_where(db, *([tables.recalls.c.session == session] if session else []), limit=limit),
        *latest(tables.captures, Capture),
        *latest(tables.model_calls, ModelCall),
        *dispositions.where(db, *([tables.dispositions.c.candidate.in_(own)] if session else []), limit=limit),
        *(latest(tables.faults, Fault) if session is None else ()),
    ]
    return sorted(happenings, key=lambda happening: (happening.at, happening.id))[-limit:]


def _last_days(now: float, days: int) -> list[str]:
    today = date.fromisoformat(day_of(now))
    return [(today - timedelta(days=back)).isoformat() for back in reversed(range(days))]
