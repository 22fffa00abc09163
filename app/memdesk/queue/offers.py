"""Offers of candidates at a session's start, counted by day for the orphan cap."""

from sqlalchemy import ColumnElement, Connection, case, func, select

from memdesk.queue.candidates import change_where
from memdesk.queue.sessions import are_over
from memdesk.queue.tables import candidates, day_of, sessions

_c, _s = candidates.c, sessions.c


def left_behind(project: str, but: str, now: float, idle_seconds: float) -> ColumnElement[bool]:
    """Pending candidates of the project's other sessions that are over."""
    ended = select(_s.id).where(_s.project == project, _s.id != but, are_over(now, idle_seconds))
    return (_c.status == "pending") & (_c.project == project) & _c.session.in_(ended)


def count(db: Connection, which: ColumnElement[bool]) -> int:
    return db.scalar(select(func.count()).where(which)) or 0


def offer(db: Connection, which: ColumnElement[bool], at: float) -> None:
    """Many offers in one day count once. One that a wrong clock dated in the future is taken back."""
    today = day_of(at)
    days = case((_c.offered_on > today, func.max(_c.offered_days - 1, 0)), else_=_c.offered_days + 1)
    change_where(db, which & _c.offered_on.is_distinct_from(today), offered_on=today, offered_days=days)
