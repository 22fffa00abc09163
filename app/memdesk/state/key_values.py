"""Small named values, which may expire."""

from typing import Any

from sqlalchemy import Connection, bindparam, func, or_, select

from memdesk.state.database import reads, writes
from memdesk.state.tables import marks

_GET = select(marks.c.value).where(
    marks.c.key == bindparam("key"), or_(marks.c.expires_at.is_(None), marks.c.expires_at > bindparam("now"))
)


@reads
def get(db: Connection, key: str, now: float) -> Any:
    """Return the value, or None if it is missing or has expired."""
    return db.scalar(_GET, {"key": key, "now": now})


@writes
def put(db: Connection, key: str, value: object, expires_at: float | None = None) -> None:
    db.execute(marks.insert().prefix_with("OR REPLACE"), {"key": key, "value": value, "expires_at": expires_at})


@writes
def remove(db: Connection, key: str) -> None:
    db.execute(marks.delete().where(marks.c.key == key))


@writes
def swap(db: Connection, key: str, now: float) -> float:
    """Save `now` under `key` and return the time saved before. The first call returns `now`."""
    before = get(db, key, now) or now
    put(db, key, now)
    return float(before)


@reads
def is_due(db: Connection, key: str, now: float, every: float) -> bool:
    """Whether `every` seconds lie between now and the time under `key`, either way, as clocks can be set back."""
    last = get(db, key, now)
    return last is None or bool(abs(now - last) >= every)


@writes
def put_within_limit(
    db: Connection, key: str, value: str, expires_at: float, *, prefix: str, limit: int, now: float
) -> bool:
    """Put the value, unless `limit` other unexpired keys start with `prefix`. Return whether it was put."""
    others = marks.c.key.between(prefix, f"{prefix}~") & (marks.c.key != key)
    full = (db.scalar(select(func.count()).where(others)) or 0) >= limit
    if full and not db.execute(marks.delete().where(others, marks.c.expires_at <= now)).rowcount:
        return False
    put(db, key, value, expires_at)
    return True
