"""The store protocol on SQLAlchemy Core."""

import json
import secrets
from abc import abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Double,
    Insert,
    Integer,
    MetaData,
    Table,
    Text,
    bindparam,
    cast,
    exists,
    select,
    true,
)
from sqlalchemy.dialects.sqlite import insert

from memdesk.db import batches
from memdesk.db.migrations import Schema, Transactional, migrate
from memdesk.db.sqlite import Database
from memdesk.model.errors import MemdeskError
from memdesk.model.records import FIELDS, KINDS, LISTS, Changes, Record, from_row, to_row
from memdesk.stores.protocol import Ability, Store, conflict, next_version, times_of
from memdesk.text.strings import one_line

metadata = MetaData()

records = Table(
    "memdesk_records",
    metadata,
    Column("id", Text, primary_key=True),
    Column("title", Text, nullable=False),
    Column("body", Text, nullable=False),
    Column("kind", Text, nullable=False),
    *(Column(name, JSON, nullable=False) for name in ("tags", "files", "links", "cues")),
    Column("project", Text),
    Column("visibility", Text, nullable=False),
    Column("pinned", Boolean, nullable=False),
    *(Column(name, Text) for name in ("author", "agent", "workflow", "session", "origin")),
    Column("status", Text, nullable=False),
    Column("superseded_by", Text),
    Column("version", Integer, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
)

versions = Table(
    "memdesk_versions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("record", JSON, nullable=False),
)

feed = Table(
    "memdesk_feed",
    metadata,
    Column("id", Text, primary_key=True),
    Column("position", BigInteger, nullable=False, unique=True),
)
"""Each record's latest change. The row of a purged record stays, to tell readers that it is gone."""

clock = Table(
    "memdesk_clock",
    metadata,
    Column("birth", Text, primary_key=True),
    Column("position", BigInteger, nullable=False),
)
"""One row. `birth` tells this database's cursors from another's."""

_CLOCK = select(clock)
_COLUMNS = [cast(records.c[name], Text) if name in LISTS else records.c[name] for name in FIELDS]
_UPDATE = records.update().where(records.c.id == bindparam("changed"))
_HAS_RECORD = exists().where(records.c.id == versions.c.id)


def version_row(record: Record) -> dict[str, object]:
    return {"id": record.id, "version": record.version, "record": to_row(record)}


def create(connection: Connection) -> None:
    metadata.create_all(connection)
    connection.execute(clock.insert().values(birth=secrets.token_hex(6), position=0))
    if connection.dialect.name == "postgresql":
        rules = Path(__file__).with_name("sharing.sql").read_text("utf-8")
        connection.exec_driver_sql(rules, execution_options={"no_parameters": True})


SCHEMA = Schema("store", create)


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


class SqlStore(Store):
    abilities: frozenset[Ability] = frozenset(("history", "purge", "privacy"))

    def __init__(self, backend: Backend, insert_new: Insert, reach: Reach) -> None:
        """`insert_new` inserts into `records` and passes over ids that exist, which each dialect spells its own way."""
        self.backend, self._reach = backend, reach
        self._insert_new = insert_new.returning(records.c.id)
        self._get = select(*_COLUMNS).where(records.c.id.in_(bindparam("ids")), reach.readable)
        self._lock = self._get.order_by(records.c.id).with_for_update()
        self._changes = (
            select(*_COLUMNS, feed.c.id.label("changed"), feed.c.position)
            .outerjoin_from(feed, records, (feed.c.id == records.c.id) & reach.readable)
            .where(feed.c.position > bindparam("after"))
            .order_by(feed.c.position)
            .limit(bindparam("limit"))
        )

    @abstractmethod
    def _log(self, db: Connection, ids: Sequence[str], replaced: Sequence[Record] = ()) -> None:
        """Put changed records on the feed, and the versions that updates replaced in the history."""

    def get_all(self, record_ids: Collection[str]) -> dict[str, Record]:
        with self.backend.read() as db:
            return _by_id(row for ids in batches(record_ids) for row in db.execute(self._get, {"ids": ids}))

    def update_all(self, records: Sequence[Record]) -> list[Record]:
        return [stored for batch in batches(records) for stored in self._update(batch)]

    def history(self, record_id: str) -> list[Record]:
        query = select(versions.c.record).where(versions.c.id == record_id, self._reach.past)
        with self.backend.read() as db:
            return [from_row(row) for row in db.scalars(query.order_by(versions.c.version))]

    def load(self, histories: Sequence[Sequence[Record]]) -> int:
        return sum(map(self._load, batches(histories)))

    def purge(self, record_ids: Sequence[str], *, thorough: bool = False) -> None:
        pieces = list(batches(dict.fromkeys(record_ids)))
        for ids in pieces:
            with self.backend.read() as db:
                if foreign := _among(db, ids, self._reach.readable, ~self._reach.owned):
                    raise MemdeskError(
                        f"Record {min(foreign)} belongs to another member, who alone can erase it. Archive it instead."
                    )
        for ids in pieces:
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
            rows = db.execute(self._changes, {"after": after, "limit": limit}).all() if fetch else []
        more = len(rows) == limit
        # Positions become visible in order, so the last page also passes those that are other members' business.
        reached = max(rows[-1].position if rows else after, after if more else now.position)
        changed = {row[-2]: row for row in rows}
        return Changes(
            records=tuple(_record(row) for row in changed.values() if row[0] is not None),
            removed=tuple(id for id, row in changed.items() if row[0] is None),
            cursor=f"{now.birth}:{reached}",
            more=more,
            reset=reset,
        )

    def check(self) -> list[str]:
        self.changes("", 1)
        return []

    def close(self) -> None:
        self.backend.close()

    def _update(self, batch: Sequence[Record]) -> list[Record]:
        ids = [record.id for record in batch]
        with self.backend.write() as db:
            present = _by_id(db.execute(self._lock, {"ids": ids}))
            replaced, rows = [], []
            for record in batch:
                if (old := present.pop(record.id, None)) is None or old.version != record.version:
                    raise conflict(record)
                replaced.append(old)
                rows.append(to_row(next_version(old, record)) | {"changed": record.id})
            db.execute(_UPDATE, rows)
            self._log(db, ids, replaced)
            stored = _by_id(db.execute(self._get, {"ids": ids}))
        return [stored[id] for id in ids]

    def _load(self, histories: Sequence[Sequence[Record]]) -> int:
        given: dict[str, Sequence[Record]] = {}
        for history in histories:
            given.setdefault(history[-1].id, history)
        rows = [to_row(history[-1]) | times_of(history[-1]) for history in given.values()]
        with self.backend.write() as db:
            added = set(db.scalars(self._insert_new, rows))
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


def _by_id(rows: Iterable[Sequence[Any]]) -> dict[str, Record]:
    return {record.id: record for record in map(_record, rows)}


def _record(row: Sequence[Any]) -> Record:
    """From a row that begins with `_COLUMNS`. Most lists are empty, and parsing those is a third of the cost."""
    values = dict(zip(FIELDS, row, strict=False))
    for name in LISTS:
        values[name] = () if values[name] == "[]" else tuple(json.loads(values[name]))
    if values["kind"] not in KINDS:  # The server does not check it, and a teammate can write any word.
        values["kind"] = "fact"
    return Record(**values)


class SqliteStore(SqlStore):
    name = identity = "sqlite"
    poll_seconds = 0.0

    def _log(self, db: Connection, ids: Sequence[str], replaced: Sequence[Record] = ()) -> None:
        if replaced:
            db.execute(versions.insert(), [version_row(old) for old in replaced])
        tick = clock.update().values(position=clock.c.position + len(ids)).returning(clock.c.position)
        first = db.execute(tick).scalar_one() - len(ids) + 1
        db.execute(feed.delete().where(feed.c.id.in_(ids)))
        db.execute(feed.insert(), [{"id": id, "position": at} for at, id in enumerate(ids, first)])


def open_sqlite(path: Path) -> SqliteStore:
    database = Database(path, durable=True)
    migrate(database, SCHEMA)
    return SqliteStore(database, insert(records).on_conflict_do_nothing(), Reach())
