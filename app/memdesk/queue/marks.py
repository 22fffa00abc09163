"""Small named values, which may expire."""

from typing import Any

from sqlalchemy import Connection, bindparam, or_, select

from memdesk.queue.tables import marks

_GET = select(marks.c.value).where(
    marks.c.key == bindparam("key"), or_(marks.c.expires_at.is_(None), marks.c.expires_at > bindparam("now"))
)


def get(db: Connection, key: str, now: float) -> Any:
    """None when there is none, or it has expired."""
    return db.scalar(_GET, {"key": key, "now": now})


def put(db: Connection, key: str, value: object, expires_at: float | None = None) -> None:
    db.execute(marks.insert().prefix_with("OR REPLACE"), {"key": key, "value": value, "expires_at": expires_at})


def remove(db: Connection, key: str) -> None:
    db.execute(marks.delete().where(marks.c.key == key))


def swap(db: Connection, key: str, now: float) -> float:
    """Put the time under `key`, and give the one that was there. At first, that is the same."""
    before = get(db, key, now) or now
    put(db, key, now)
    return float(before)


def is_due(db: Connection, key: str, now: float, every: float) -> bool:
    """Whether the time put under `key` is `every` seconds away. It may be in the future, if the clock was set back."""
    last = get(db, key, now)
    return last is None or bool(abs(now - last) >= every)
