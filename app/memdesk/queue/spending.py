"""Captures and model calls, as they are made."""

from sqlalchemy import Connection, select

from memdesk.model.activity import Capture, ModelCall
from memdesk.queue import sessions, totals
from memdesk.queue.rows import values
from memdesk.queue.tables import captures, day_of, model_calls

_DAY = 25 * 3600
"""The longest, when summer time ends."""


def add_capture(db: Connection, capture: Capture) -> None:
    db.execute(captures.insert(), values(captures, capture))
    totals.count(db, capture.at, captures=1, proposed=capture.proposed)


def add_call(db: Connection, call: ModelCall) -> None:
    db.execute(model_calls.insert(), values(model_calls, call))
    sessions.count(db, call.session, spend=call.cost)
    totals.count(
        db, call.at, calls=1, input_tokens=call.input_tokens, output_tokens=call.output_tokens, spend=call.cost
    )


def dearest_today(db: Connection, now: float) -> float | None:
    """None until one of the day's calls has been answered."""
    c = model_calls.c
    near = db.execute(select(c.at, c.cost).where(c.ok, c.at.between(now - _DAY, now + _DAY)).order_by(c.cost.desc()))
    return next((cost for at, cost in near.all() if day_of(at) == day_of(now)), None)


def spent_today(db: Connection, now: float) -> float:
    return float(totals.on(db, now)["spend"])
