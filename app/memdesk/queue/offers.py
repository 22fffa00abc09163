"""Offers of candidates at a session's start, counted by day for the orphan cap."""

from sqlalchemy import ColumnElement, Connection, func, or_, select

from memdesk.queue.candidates import change_where
from memdesk.queue.tables import candidates, day_of, sessions

_c, _s = candidates.c, sessions.c


def left_behind(project: str, but: str, idle_since: float) -> ColumnElement[bool]:
    """Pending candidates of the project's other sessions that have ended, or fell idle without saying so."""
    ended = select(_s.id).where(
        _s.project == project, _s.id != but, or_(_s.ended_at.is_not(None), _s.seen_at < idle_since)
    )
    return (_c.status == "pending") & (_c.project == project) & _c.session.in_(ended)


def count(db: Connection, which: ColumnElement[bool]) -> int:
    return db.scalar(select(func.count()).where(which)) or 0


def offer(db: Connection, which: ColumnElement[bool], at: float) -> None:
    """Many offers in one day count once."""
    today = day_of(at)
    change_where(db, which & _c.offered_on.is_distinct_from(today), offered_on=today, offered_days=_c.offered_days + 1)
