"""Captures and model calls, as they are made."""

from sqlalchemy import Connection

from memdesk.model.activity import Capture, ModelCall
from memdesk.queue import sessions, totals
from memdesk.queue.rows import values
from memdesk.queue.tables import captures, model_calls


def add_capture(db: Connection, capture: Capture) -> None:
    db.execute(captures.insert(), values(captures, capture))
    totals.count(db, capture.at, captures=1, proposed=capture.proposed)


def add_call(db: Connection, call: ModelCall) -> None:
    db.execute(model_calls.insert(), values(model_calls, call))
    sessions.count(db, call.session, spend=call.cost)
    totals.count(
        db, call.at, calls=1, input_tokens=call.input_tokens, output_tokens=call.output_tokens, spend=call.cost
    )


def spent_today(db: Connection, now: float) -> float:
    return float(totals.on(db, now)["spend"])
