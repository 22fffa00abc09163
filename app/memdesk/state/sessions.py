"""Sessions, and the parts of their transcripts that were written while capture was paused."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, func, literal, or_, select

from memdesk.db import batches
from memdesk.model.activity import Session
from memdesk.model.errors import MemdeskError
from memdesk.model.records import digest
from memdesk.model.session_ids import SHORT
from memdesk.state import key_values
from memdesk.state.database import reads, writes
from memdesk.state.tables import build, marks, pauses, sessions, values

_s, _p = sessions.c, pauses.c
_GET = select(sessions).where(_s.id == bindparam("session"))
_CHANGE = sessions.update().where(_s.id == bindparam("session"))
_COUNTERS = ("epoch", "prompts", "injections", "hits", "nudges", "spend")
_COUNT = _CHANGE.values({name: sessions.c[name] + bindparam(f"more_{name}") for name in _COUNTERS})
_ADD = sessions.insert().prefix_with("OR IGNORE")
_SET_HEARD = _CHANGE.where(~_s.muted).values(heard=bindparam("size"))
_BACKFILLED = "backfilled "
_BEGUN_OFF = "begun off "
"""A session in an `off` folder has no row, only a key with a hash of its id. The value is its `heard`."""


@reads
def get(db: Connection, session: str) -> Session | None:
    row = db.execute(_GET, {"session": session}).mappings().first()
    return build(Session, row) if row else None


@writes
def add(db: Connection, session: Session) -> None:
    """Insert the session, unless it exists already. One that began while its folder was off starts in a pause."""
    if key_values.get(db, _off_key(session.id), 0) is not None:
        key_values.remove(db, _off_key(session.id))
        session = replace(session, muted=True)
    db.execute(_ADD, values(sessions, session, id=session.id))


@writes
def add_backfilled(db: Connection, session: Session) -> None:
    """Insert a session from before memdesk. One that it knows keeps its row, and only takes a higher prompt count."""
    if known := get(db, session.id):
        prompts = max(known.prompts, session.prompts)
        change(db, session.id, host=session.host, transcript=session.transcript, prompts=prompts)
    else:
        add(db, session)
        key_values.put(db, _BACKFILLED + session.id, True)


def is_backfilled(session: ColumnElement[str]) -> ColumnElement[bool]:
    return select(marks.c.key).where(marks.c.key == literal(_BACKFILLED) + session).exists()


@writes
def change(db: Connection, /, session: str, **fields: Any) -> None:
    db.execute(_CHANGE, {"session": session, **fields})


@writes
def increment(db: Connection, /, session: str, **more: float) -> None:
    """Add to the session's counters."""
    db.execute(_COUNT, {"session": session} | {f"more_{name}": more.get(name, 0) for name in _COUNTERS})


@reads
def resolve(db: Connection, prefix: str) -> Session:
    """Return the session with that id, or the only one whose id starts with it or is shown as it."""
    if exact := get(db, prefix):
        return exact
    named = _s.id.startswith(prefix, autoescape=True) | (func.substr(_s.id, -SHORT) == prefix)
    query = select(sessions).where(named).order_by(_s.id).limit(5)
    found = [build(Session, row) for row in db.execute(query).mappings()] if prefix else []
    if not found:
        raise MemdeskError(f'No session starts with "{prefix}". `memdesk report --sessions --all` lists them.')
    if len(found) > 1:
        ids = ", ".join(session.id for session in found)
        raise MemdeskError(f'Several sessions start with "{prefix}": {ids}. Give more of the id.')
    return found[0]


def is_over(now: float, idle_seconds: float) -> ColumnElement[bool]:
    """Match the sessions that have ended or gone idle. One dated in the future by a wrong clock counts as idle."""
    return or_(_s.ended_at.is_not(None), func.abs(_s.seen_at - now) > idle_seconds)


@reads
def list_recent(
    db: Connection, project: str | None = None, limit: int | None = None, *conditions: ColumnElement[bool]
) -> list[Session]:
    """List the sessions, most recently active first."""
    query = select(sessions).where(*conditions).order_by(_s.seen_at.desc()).limit(limit)
    if project is not None:
        query = query.where(_s.project == project)
    return [build(Session, row) for row in db.execute(query).mappings()]


@writes
def track_pause(db: Connection, session: str, size: int, *, capturing: bool, prompt: bool) -> None:
    """Note where pauses start and end. Called at each prompt and Stop, with the transcript's size.

    A pause ends only at a prompt, so a turn that was partly paused is skipped whole.
    """
    if not capturing:
        if not db.execute(_CHANGE, {"session": session, "muted": True}).rowcount:
            key_values.put(db, _off_key(session), 0)
    elif not db.execute(_SET_HEARD, {"session": session, "size": size}).rowcount and prompt:
        for start in db.scalars(select(_s.heard).where(_s.id == session)).all():
            db.execute(pauses.insert().prefix_with("OR REPLACE"), {"session": session, "start": start, "end": size})
        change(db, session, muted=False, heard=size)


@reads
def unmarked_pauses(db: Connection, session: str, size: int) -> list[tuple[int, int]]:
    """List the byte ranges of the pauses whose lines capture has yet to mark. An ongoing pause ends at `size`."""
    # In this order, a pause that ends between the two queries is seen twice, rather than missed.
    ongoing = db.scalars(select(_s.heard).where(_s.id == session, _s.muted, _s.heard < size)).all()
    if (heard := key_values.get(db, _off_key(session), 0)) is not None and heard < size:
        return [(heard, size)]
    ended = db.execute(select(_p.start, _p.end).where(_p.session == session).order_by(_p.start))
    return [*((start, end) for start, end in ended), *((start, size) for start in ongoing)]


@writes
def pause_marked(db: Connection, session: str, start: int, end: int) -> None:
    """Note that capture has marked the paused lines from `start` to `end` as skipped."""
    update = sessions.update().where(_s.id == session)
    db.execute(pauses.delete().where(_p.session == session, _p.start == start, _p.end <= end))
    db.execute(update.where(_s.muted, _s.heard == start).values(heard=end))
    db.execute(update.where(_s.offset.between(start, end)).values(offset=end))
    if key_values.get(db, _off_key(session), 0) is not None:
        key_values.put(db, _off_key(session), end)


@reads
def paused_among(db: Connection, ids: Collection[str]) -> list[str]:
    """List those of the sessions that may have paused lines which capture has yet to mark."""
    paused = {*db.scalars(select(_s.id).where(_s.muted)), *db.scalars(select(_p.session))}
    begun_off = set(db.scalars(select(marks.c.key).where(marks.c.key.between(_BEGUN_OFF, f"{_BEGUN_OFF}~"))))
    return [id for id in ids if id in paused or (begun_off and _off_key(id) in begun_off)]


@writes
def start_over(db: Connection, session: str, size: int) -> None:
    """Read a rewritten transcript from its start. Unmarked pauses can no longer be placed, so they cover all of it."""
    if db.execute(pauses.delete().where(_p.session == session)).rowcount:
        db.execute(pauses.insert(), {"session": session, "start": 0, "end": size})
    db.execute(sessions.update().where(_s.id == session, _s.muted).values(heard=0))
    db.execute(sessions.update().where(_s.id == session, _s.heard > size).values(heard=size))
    change(db, session, offset=0)


@reads
def offsets(
    db: Connection, project: str | None, now: float, idle_seconds: float
) -> list[tuple[str, str, str, int, bool]]:
    """List each session's id, host, transcript, offset and whether it is over. The most recently active comes first."""
    query = select(_s.id, _s.host, _s.transcript, _s.offset, is_over(now, idle_seconds)).order_by(_s.seen_at.desc())
    if project is not None:
        query = query.where(_s.project == project)
    return [(id, host, path, offset, over) for id, host, path, offset, over in db.execute(query)]


@reads
def hosts_of(db: Connection, ids: Collection[str]) -> dict[str, str]:
    """Map each of the sessions that is a conversation to its agent. Notes and imports have none."""
    query = select(_s.id, _s.host).where(_s.transcript != "")
    return {id: host for batch in batches(ids) for id, host in db.execute(query.where(_s.id.in_(batch)))}


def _off_key(session: str) -> str:
    return _BEGUN_OFF + digest(session, 16)
