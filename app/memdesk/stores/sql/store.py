"""The store protocol on SQLAlchemy Core."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from sqlalchemy import Connection, bindparam, select

from memdesk.db.migrations import Transactional
from memdesk.model.codec import from_row, to_row
from memdesk.model.errors import ConflictError
from memdesk.model.records import Changes, Record
from memdesk.stores.protocol import Ability
from memdesk.stores.sql.tables import clock, feed, records, versions

_BATCH = 500
_CLOCK = select(clock)
_CHANGES = (
    select(feed.c.id.label("changed"), feed.c.position, records)
    .outerjoin_from(feed, records, feed.c.id == records.c.id)
    .where(feed.c.position > bindparam("after"))
    .order_by(feed.c.position)
    .limit(bindparam("limit"))
)


class Backend(Transactional, Protocol):
    def erase(self) -> None: ...

    def close(self) -> None: ...


class SqlStore:
    def __init__(
        self, backend: Backend, *, name: str, identity: str, abilities: frozenset[Ability], poll_seconds: float
    ) -> None:
        self.backend = backend
        self.name, self.identity, self.abilities, self.poll_seconds = name, identity, abilities, poll_seconds

    def create(self, record: Record) -> Record:
        self.load([[record]])
        return self.get(record.id) or record

    def get(self, record_id: str) -> Record | None:
        with self.backend.read() as db:
            return _get(db, record_id)

    def update(self, record: Record) -> Record:
        with self.backend.write() as db:
            old = _get(db, record.id)
            if old is None or old.version != record.version:
                raise ConflictError(f"Record {record.id} was changed or removed meanwhile. Look at it again.")
            new = replace(record, version=old.version + 1, created_at=old.created_at, updated_at=_now())
            db.execute(records.update().where(records.c.id == record.id).values(to_row(new)))
            db.execute(versions.insert(), _version_row(old))
            _announce(db, [record.id])
        return new

    def history(self, record_id: str) -> list[Record]:
        query = select(versions.c.record).where(versions.c.id == record_id).order_by(versions.c.version)
        with self.backend.read() as db:
            return [from_row(row) for row in db.scalars(query)]

    def load(self, histories: Sequence[Sequence[Record]]) -> int:
        added = 0
        for start in range(0, len(histories), _BATCH):
            fresh = {history[-1].id: history for history in reversed(histories[start : start + _BATCH])}
            with self.backend.write() as db:
                for known in db.scalars(select(records.c.id).where(records.c.id.in_(list(fresh)))).all():
                    del fresh[known]
                if fresh:
                    db.execute(records.insert(), [to_row(_dated(history[-1])) for history in reversed(fresh.values())])
                    if earlier := [_version_row(old) for history in fresh.values() for old in history[:-1]]:
                        db.execute(versions.insert(), earlier)
                    _announce(db, list(reversed(fresh)))
            added += len(fresh)
        return added

    def purge(self, record_ids: Sequence[str], *, thorough: bool = False) -> None:
        for start in range(0, len(record_ids), _BATCH):
            ids = list(dict.fromkeys(record_ids[start : start + _BATCH]))
            with self.backend.write() as db:
                db.execute(versions.delete().where(versions.c.id.in_(ids)))
                db.execute(records.delete().where(records.c.id.in_(ids)))
                _announce(db, ids)
        if thorough:
            self.backend.erase()

    def changes(self, cursor: str, limit: int) -> Changes:
        birth, _, position = cursor.partition(":")
        after = int(position) if position.isdecimal() else 0
        with self.backend.read() as db:
            now = db.execute(_CLOCK).one()
            # A position from the future means that the database was restored from a backup.
            reset = bool(cursor) and (birth != now.birth or after > now.position)
            after = 0 if reset else after
            fetch = after < now.position
            rows = db.execute(_CHANGES, {"after": after, "limit": limit}).mappings().all() if fetch else []
        return Changes(
            records=tuple(from_row(row) for row in rows if row["id"] is not None),
            removed=tuple(row["changed"] for row in rows if row["id"] is None),
            cursor=f"{now.birth}:{rows[-1]['position'] if rows else after}",
            more=len(rows) == limit,
            reset=reset,
        )

    def check(self) -> list[str]:
        self.changes("", 1)
        return []

    def close(self) -> None:
        self.backend.close()


def _now() -> float:
    return round(time.time(), 3)


def _dated(record: Record) -> Record:
    created = record.created_at or record.updated_at or _now()
    return replace(record, created_at=created, updated_at=record.updated_at or created)


def _get(db: Connection, record_id: str) -> Record | None:
    row = db.execute(select(records).where(records.c.id == record_id)).mappings().first()
    return from_row(row) if row else None


def _version_row(record: Record) -> dict[str, object]:
    return {"id": record.id, "version": record.version, "record": to_row(record)}


def _announce(db: Connection, ids: Sequence[str]) -> None:
    """The clock's row stays locked until the commit, so positions become visible in order."""
    last = db.execute(clock.update().values(position=clock.c.position + len(ids)).returning(clock.c.position)).one()[0]
    db.execute(feed.delete().where(feed.c.id.in_(ids)))
    db.execute(feed.insert(), [{"id": id, "position": at} for at, id in enumerate(ids, last - len(ids) + 1)])
