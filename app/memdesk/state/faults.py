"""Failures in background work, saved so that they can be shown to the user later."""

from sqlalchemy import Connection, select

from memdesk.model.activity import Fault
from memdesk.redact.redaction import redact
from memdesk.state.database import reads, writes
from memdesk.state.tables import build, faults, values
from memdesk.text.strings import one_line

_c = faults.c
_UNCLEARED = select(faults).where(~_c.cleared).order_by(_c.at.desc())


@writes
def add(db: Connection, fault: Fault) -> None:
    """Save the fault, or add to the count of an uncleared one with the same message."""
    message = clean_message(fault.message)
    same = faults.update().where(_c.area == fault.area, _c.message == message, ~_c.cleared)
    if not db.execute(same.values(count=_c["count"] + fault.count, at=fault.at, told=_c.told | fault.told)).rowcount:
        db.execute(faults.insert(), values(faults, fault, message=message, first_at=fault.at))


@reads
def uncleared(db: Connection) -> list[Fault]:
    """List the faults that have not been cleared, newest first."""
    return [build(Fault, row) for row in db.execute(_UNCLEARED).mappings()]


@writes
def clear(db: Connection, *areas: str) -> None:
    """Mark the areas as working again. A fault that the user has not yet seen is still shown once."""
    db.execute(faults.update().where(_c.area.in_(areas), ~_c.cleared).values(cleared=True))


@reads
def unshown(db: Connection) -> list[Fault]:
    """List the faults that the user has not yet been shown, newest first."""
    query = select(faults).where(~_c.told, ~_c.quiet).order_by(_c.at.desc())
    return [build(Fault, row) for row in db.execute(query).mappings()]


@writes
def mark_shown(db: Connection, told: list[Fault]) -> None:
    db.execute(faults.update().where(_c.id.in_([fault.id for fault in told])).values(told=True))


def clean_message(message: str) -> str:
    """Shorten a fault's message to one line, without secrets."""
    return one_line(redact(message[:4000]), 600)
