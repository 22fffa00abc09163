"""Redacted conversation that waits for a model. It is kept here because the client deletes old transcripts."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from sqlalchemy import Connection, func, select

from memdesk.model.talk import Turn
from memdesk.queue.tables import excerpts

_c = excerpts.c


@dataclass(frozen=True, slots=True, kw_only=True)
class Excerpt:
    id: int = 0
    """Zero until it is kept."""
    earlier: Sequence[Turn] = ()
    """What came just before. It has been distilled already."""
    turns: Sequence[Turn] = ()
    attempts: int = 0
    """How often a model was paid for it and gave no usable answer."""

    @property
    def characters(self) -> int:
        return sum(len(turn.text) + len(turn.command) for turn in self.turns)


def keep(db: Connection, session: str, excerpt: Excerpt) -> None:
    row = asdict(excerpt) | {"id": None, "session": session, "characters": excerpt.characters}
    db.execute(excerpts.insert(), row)


def oldest(db: Connection, session: str) -> Excerpt | None:
    row = db.execute(select(excerpts).where(_c.session == session).order_by(_c.id).limit(1)).first()
    if row is None:
        return None
    earlier, turns = ([Turn(**turn) for turn in part] for part in (row.earlier, row.turns))
    return Excerpt(id=row.id, earlier=earlier, turns=turns, attempts=row.attempts)


def count_attempt(db: Connection, excerpt: int) -> None:
    db.execute(excerpts.update().where(_c.id == excerpt).values(attempts=_c.attempts + 1))


def remove(db: Connection, excerpt: int) -> None:
    db.execute(excerpts.delete().where(_c.id == excerpt))


def waiting(db: Connection) -> dict[str, int]:
    """The characters kept, for each session that has some."""
    return {row[0]: row[1] for row in db.execute(select(_c.session, func.sum(_c.characters)).group_by(_c.session))}
