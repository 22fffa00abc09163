"""Claude Code sessions, and how far capture has read each."""

import os
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, func, or_, select

from memdesk.model.activity import Session
from memdesk.model.errors import MemdeskError
from memdesk.queue.rows import build, values
from memdesk.queue.tables import sessions

_GET = select(sessions).where(sessions.c.id == bindparam("session"))
_CHANGE = sessions.update().where(sessions.c.id == bindparam("session"))
_COUNTERS = ("epoch", "prompts", "injections", "hits", "nudges", "spend")
_COUNT = _CHANGE.values({name: sessions.c[name] + bindparam(f"more_{name}") for name in _COUNTERS})
_ADD = sessions.insert().prefix_with("OR IGNORE")


def get(db: Connection, session: str) -> Session | None:
    row = db.execute(_GET, {"session": session}).mappings().first()
    return build(Session, row) if row else None


def add(db: Connection, session: Session) -> None:
    """One that is already known stays as it is."""
    db.execute(_ADD, values(sessions, session, id=session.id))


def change(db: Connection, session: str, **fields: Any) -> None:
    db.execute(_CHANGE, {"session": session, **fields})


def count(db: Connection, session: str, **more: float) -> None:
    """Add to the session's counters."""
    db.execute(_COUNT, {"session": session} | {f"more_{name}": more.get(name, 0) for name in _COUNTERS})


def resolve(db: Connection, prefix: str) -> Session:
    """The session with that id, or the only one whose id starts so."""
    if exact := get(db, prefix):
        return exact
    query = select(sessions).where(sessions.c.id.startswith(prefix, autoescape=True)).order_by(sessions.c.id).limit(5)
    found = [build(Session, row) for row in db.execute(query).mappings()] if prefix else []
    if not found:
        raise MemdeskError(f'No session starts with "{prefix}". `memdesk report --sessions --all` lists them.')
    if len(found) > 1:
        raise MemdeskError(
            f'Several sessions start with "{prefix}": {", ".join(s.id for s in found)}. Give more of it.'
        )
    return found[0]


def are_over(now: float, idle_seconds: float) -> ColumnElement[bool]:
    """Ended, or fallen idle without saying so. One that a wrong clock dated in the future is idle too."""
    return or_(sessions.c.ended_at.is_not(None), func.abs(sessions.c.seen_at - now) > idle_seconds)


def transcript_size(path: str) -> int:
    """Zero for one that is not there, or not yet."""
    try:
        return os.path.getsize(path)
    except OSError:
        return 0


def listed(
    db: Connection, project: str | None = None, limit: int | None = None, *conditions: ColumnElement[bool]
) -> list[Session]:
    """The most recently active first."""
    query = select(sessions).where(*conditions).order_by(sessions.c.seen_at.desc()).limit(limit)
    if project is not None:
        query = query.where(sessions.c.project == project)
    return [build(Session, row) for row in db.execute(query).mappings()]
