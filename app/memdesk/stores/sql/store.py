"""The store protocol on SQLAlchemy Core."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

from sqlalchemy import ColumnElement, Connection, Insert, bindparam, exists, select, true

from memdesk.db.migrations import Transactional
from memdesk.model.codec import from_row, to_row
from memdesk.model.errors import ConflictError, MemdeskError
from memdesk.model.records import Changes, Record
from memdesk.model.text import one_line
from memdesk.stores.protocol import Ability
from memdesk.stores.sql.tables import clock, feed, records, version_row, versions

T = TypeVar("T")

_BATCH = 500
_CLOCK = select(clock)
_HAS_RECORD = exists().where(records.c.id == versions.c.id)


class IdsTakenError(MemdeskError):
    """Records that the writer cannot see have these ids. Nothing of that batch was written."""

    def __init__(self, ids: set[str]) -> None:
        super().__init__(
            f"The id {one_line(min(ids), 60)} is taken by a record that another member keeps private, "
            "so yours was not written. Give it another id."
        )
        self.ids = ids


class Backend(Transactional, Protocol):
    def erase(self) -> None: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Reach:
    """The rows that are this user's business, where a database has several users."""

    readable: ColumnElement[bool] = true()
    owned: ColumnElement[bool] = true()
    past: ColumnElement[bool] = true()
    """Of `versions`."""


class SqlStore(ABC):
    abilities: frozenset[Ability] = frozenset(("history", "purge", "privacy"))

    def __init__(self, backend: Backend, insert_new: Insert, reach: Reach) -> None:
        """`insert_new` inserts into `records` and passes over ids that exist, which each dialect spells its own way."""
        self.backend, self._reach = backend, reach
        self._insert_new = insert_new.returning(records.c.id)
        self._get = select(records).where(records.c.id == bindparam("id"), reach.readable)
        self._changes = (
            select(feed.c.id.label("changed"), feed.c.position, records)
            .outerjoin_from(feed, records, (feed.c.id == records.c.id) & reach.readable)
            .where(feed.c.position > bindparam("after"))
            .order_by(feed.c.position)
            .limit(bindparam("limit"))
        )

    @abstractmethod
    def _log(self, db: Connection, ids: Sequence[str], replaced: Record | None = None) -> None:
        """Put changed records on the feed, and the version that an update replaced in the history."""

    def create(self, record: Record) -> Record:
        self.load([[record]])
        return self.get(record.id) or record

    def get(self, record_id: str) -> Record | None:
        with self.backend.read() as db:
            row = db.execute(self._get, {"id": record_id}).mappings().first()
        return from_row(row) if row else None

    def update(self, record: Record) -> Record:
        with self.backend.write() as db:
            row = db.execute(self._get.with_for_update(), {"id": record.id}).mappings().first()
            if row is None or row["version"] != record.version:
                raise ConflictError(f"Record {record.id} was changed or removed meanwhile. Look at it again.")
            new = replace(record, version=record.version + 1, created_at=row["created_at"], updated_at=_now())
            change = records.update().where(records.c.id == record.id).values(to_row(new)).returning(records)
            stored = from_row(db.execute(change).mappings().one())
            self._log(db, [record.id], from_row(row))
        return stored

    def history(self, record_id: str) -> list[Record]:
        query = select(versions.c.record).where(versions.c.id == record_id, self._reach.past)
        with self.backend.read() as db:
            return [from_row(row) for row in db.scalars(query.order_by(versions.c.version))]

    def load(self, histories: Sequence[Sequence[Record]]) -> int:
        return sum(map(self._load, _batches(histories)))

    def purge(self, record_ids: Sequence[str], *, thorough: bool = False) -> None:
        batches = _batches(list(dict.fromkeys(record_ids)))
        for ids in batches:
            with self.backend.read() as db:
                if foreign := _among(db, ids, self._reach.readable, ~self._reach.owned):
                    raise MemdeskError(
                        f"Record {min(foreign)} belongs to another member, who alone can erase it. Archive it instead."
                    )
        for ids in batches:
            with self.backend.write() as db:
                db.execute(records.delete().where(records.c.id.in_(ids), self._reach.owned))
                db.execute(versions.delete().where(versions.c.id.in_(ids), ~_HAS_RECORD))
                self._log(db, ids)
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
            rows = db.execute(self._changes, {"after": after, "limit": limit}).mappings().all() if fetch else []
        more = len(rows) == limit
        # Positions become visible in order, so the last page also passes those that are other members' business.
        reached = max(rows[-1]["position"] if rows else after, after if more else now.position)
        changed = {row["changed"]: row for row in rows}
        return Changes(
            records=tuple(from_row(row) for row in changed.values() if row["id"] is not None),
            removed=tuple(id for id, row in changed.items() if row["id"] is None),
            cursor=f"{now.birth}:{reached}",
            more=more,
            reset=reset,
        )

    def check(self) -> list[str]:
        self.changes("", 1)
        return []

    def close(self) -> None:
        self.backend.close()

    def _load(self, histories: Sequence[Sequence[Record]]) -> int:
        given: dict[str, Sequence[Record]] = {}
        for history in histories:
            given.setdefault(history[-1].id, history)
        with self.backend.write() as db:
            added = set(db.scalars(self._insert_new, [_dated_row(history[-1]) for history in given.values()]))
            if (known := given.keys() - added) and (hidden := known - _among(db, known, self._reach.readable)):
                raise IdsTakenError(hidden)
            fresh = [id for id in given if id in added]
            if earlier := [version_row(old) for id in fresh for old in given[id][:-1]]:
                db.execute(versions.insert(), earlier)
            if fresh:
                self._log(db, fresh)
        return len(fresh)


def _among(db: Connection, ids: Iterable[str], *conditions: ColumnElement[bool]) -> set[str]:
    return set(db.scalars(select(records.c.id).where(records.c.id.in_(ids), *conditions)))


def _batches(items: Sequence[T]) -> list[Sequence[T]]:
    return [items[start : start + _BATCH] for start in range(0, len(items), _BATCH)]


def _now() -> float:
    return round(time.time(), 3)


def _dated_row(record: Record) -> dict[str, object]:
    created = record.created_at or record.updated_at or _now()
    return to_row(record) | {"created_at": created, "updated_at": record.updated_at or created}
