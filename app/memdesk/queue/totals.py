"""Each day's totals, which outlive the activity that they count."""

from typing import Any

from sqlalchemy import Connection, bindparam, select

from memdesk.queue.tables import day_of, days

COUNTERS = tuple(column.name for column in days.c if column.name != "day")
_TODAY = days.c.day == bindparam("today")
_COUNT = days.update().where(_TODAY).values({name: days.c[name] + bindparam(f"more_{name}") for name in COUNTERS})


def count(db: Connection, at: float, **more: float) -> None:
    day = day_of(at)
    if not db.execute(_COUNT, {"today": day} | {f"more_{name}": more.get(name, 0) for name in COUNTERS}).rowcount:
        db.execute(days.insert(), {"day": day, **more})


def on(db: Connection, at: float) -> dict[str, Any]:
    row = db.execute(select(days).where(_TODAY), {"today": day_of(at)}).mappings().first()
    return {name: row[name] if row else 0 for name in COUNTERS}
