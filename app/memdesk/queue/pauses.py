"""The bytes of each transcript that were written while capture was off.

Hooks note them as they happen, so it does not matter how late capture comes, or under which settings.
"""

from sqlalchemy import Connection, bindparam, select

from memdesk.queue.tables import pauses, sessions

_s, _p = sessions.c, pauses.c
_THIS = _s.id == bindparam("session")
_HEAR = sessions.update().where(_THIS, ~_s.muted).values(heard=bindparam("size"))


def hear(db: Connection, session: str, size: int, *, capturing: bool, prompt: bool) -> None:
    """At each prompt and each Stop, with the transcript's size. A turn that touches a pause is part of it."""
    if not capturing:
        db.execute(sessions.update().where(_s.id == session).values(muted=True))
    elif not db.execute(_HEAR, {"session": session, "size": size}).rowcount and prompt:
        for start in db.scalars(select(_s.heard).where(_s.id == session)).all():
            db.execute(pauses.insert().prefix_with("OR REPLACE"), {"session": session, "start": start, "end": size})
        db.execute(sessions.update().where(_s.id == session).values(muted=False, heard=size))


def unmarked(db: Connection, session: str, size: int) -> list[tuple[int, int]]:
    """The start and end of each whose lines capture has yet to mark. One that still lasts ends at `size`."""
    # In this order, a pause that ends between the two is seen twice and not missed.
    lasting = db.scalars(select(_s.heard).where(_s.id == session, _s.muted, _s.heard < size)).all()
    ended = db.execute(select(_p.start, _p.end).where(_p.session == session).order_by(_p.start))
    return [*((start, end) for start, end in ended), *((start, size) for start in lasting)]


def marked(db: Connection, session: str, start: int, end: int) -> None:
    """Its lines between the two have been marked."""
    this = sessions.update().where(_s.id == session)
    db.execute(pauses.delete().where(_p.session == session, _p.start == start, _p.end <= end))
    db.execute(this.where(_s.muted, _s.heard == start).values(heard=end))
    db.execute(this.where(_s.offset.between(start, end)).values(offset=end))
