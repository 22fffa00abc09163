"""Captures, model calls and what they cost, with totals by day that outlive `reap`."""

from datetime import datetime, timedelta, tzinfo
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, func, select

from memdesk.model.activity import Capture, ModelCall
from memdesk.model.records import day_of
from memdesk.state import sessions
from memdesk.state.database import reads, writes
from memdesk.state.tables import captures, days, model_calls, values

_MAX_DAY_SECONDS = 25 * 3600
"""A day has 25 hours when summer time ends."""

COUNTERS = tuple(column.name for column in days.c if column.name != "day")
_TODAY = days.c.day == bindparam("today")
_COUNT_DAY = days.update().where(_TODAY).values({name: days.c[name] + bindparam(f"more_{name}") for name in COUNTERS})


@writes
def add_capture(db: Connection, capture: Capture) -> None:
    db.execute(captures.insert(), values(captures, capture))
    add_to_day(db, capture.at, captures=1, proposed=capture.proposed)


@writes
def add_call(db: Connection, call: ModelCall) -> None:
    db.execute(model_calls.insert(), values(model_calls, call))
    sessions.increment(db, call.session, spend=call.cost)
    add_to_day(db, call.at, calls=1, input_tokens=call.input_tokens, output_tokens=call.output_tokens, spend=call.cost)


@reads
def max_cost_today(db: Connection, now: float) -> float | None:
    """Return the cost of today's most expensive call, or None if none has succeeded or cost anything."""
    c = model_calls.c
    near_now = c.at.between(now - _MAX_DAY_SECONDS, now + _MAX_DAY_SECONDS)
    costs = db.execute(select(c.at, c.cost).where(c.ok | (c.cost > 0), near_now).order_by(c.cost.desc()))
    return next((cost for at, cost in costs.all() if day_of(at) == day_of(now)), None)


@reads
def spent_today(db: Connection, now: float, zone: tzinfo | None = None) -> float:
    return float(day_totals(db, now, zone)["spend"])


def add_to_day(db: Connection, at: float, **more: float) -> None:
    day = day_of(at)
    if not db.execute(_COUNT_DAY, {"today": day} | {f"more_{name}": more.get(name, 0) for name in COUNTERS}).rowcount:
        db.execute(days.insert(), {"day": day, **more})


@reads
def day_totals(db: Connection, at: float, zone: tzinfo | None = None) -> dict[str, Any]:
    """Model calls are summed by their times, since those who made them may have had another date."""
    row = db.execute(select(days).where(_TODAY), {"today": day_of(at)}).mappings().first()
    c = model_calls.c
    sums = (func.coalesce(func.sum(column), 0) for column in (c.input_tokens, c.output_tokens))
    calls = db.execute(select(func.count(), *sums, func.total(c.cost)).where(_same_day(at, zone))).one()
    totals = {name: row[name] if row else 0 for name in COUNTERS}
    return totals | dict(zip(("calls", "input_tokens", "output_tokens", "spend"), calls, strict=True))


def _same_day(at: float, zone: tzinfo | None) -> ColumnElement[bool]:
    midnight = datetime.fromtimestamp(at, zone).replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
    return (model_calls.c.at >= midnight.timestamp()) & (model_calls.c.at < (midnight + timedelta(1)).timestamp())
