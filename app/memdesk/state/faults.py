"""Failures that nobody was there to see."""

from sqlalchemy import Connection, select

from memdesk.model.activity import Fault
from memdesk.redact.redaction import redact
from memdesk.state.database import reads, writes
from memdesk.state.tables import build, faults, values
from memdesk.text.strings import one_line

_c = faults.c
_OPEN = select(faults).where(~_c.cleared).order_by(_c.at.desc())


@writes
def add(db: Connection, fault: Fault) -> None:
    message = as_kept(fault.message)
    same = faults.update().where(_c.area == fault.area, _c.message == message, ~_c.cleared)
    if not db.execute(same.values(count=_c["count"] + fault.count, at=fault.at, told=_c.told | fault.told)).rowcount:
        db.execute(faults.insert(), values(faults, fault, message=message, first_at=fault.at))


@reads
def uncleared(db: Connection) -> list[Fault]:
    """Newest first."""
    return [build(Fault, row) for row in db.execute(_OPEN).mappings()]


@writes
def clear(db: Connection, *areas: str) -> None:
    """What failed there works again. A fault that the user has yet to hear of is still told."""
    db.execute(faults.update().where(_c.area.in_(areas), ~_c.cleared).values(cleared=True))


@reads
def untold(db: Connection) -> list[Fault]:
    """Newest first."""
    query = select(faults).where(~_c.told, ~_c.quiet).order_by(_c.at.desc())
    return [build(Fault, row) for row in db.execute(query).mappings()]


@writes
def mark_told(db: Connection, told: list[Fault]) -> None:
    db.execute(faults.update().where(_c.id.in_([fault.id for fault in told])).values(told=True))


def as_kept(message: str) -> str:
    """Shorten a fault's message to one line, without secrets."""
    return one_line(redact(message[:4000]), 600)
