"""What the queue knows about the records that need tidying."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from memdesk.model.tidy import Item
from memdesk.state import tables
from memdesk.state.database import reads
from memdesk.state.dispositions import IN_EFFECT

_OFTEN = 2


@reads
def without_kept(db: Connection, items: Sequence[Item]) -> list[Item]:
    """Leave out what a person chose to keep. That is read from the log of dispositions, so an undo takes it back."""
    if not items:
        return []
    c = tables.dispositions.c
    kept = set(db.scalars(select(c.reason).where(c.candidate.is_(None), c.outcome == "kept", IN_EFFECT)))
    return [item for item in items if not kept or item.id not in kept]


@reads
def often_noise(db: Connection) -> dict[str, int]:
    """Count the noise marks of each record that has several, and more of them than helpful ones. Most first."""
    c = tables.served_records.c
    query = select(c.record, c.noise).where(c.noise >= _OFTEN, c.noise > c.helpful).order_by(c.noise.desc())
    return {row.record: row.noise for row in db.execute(query)}
