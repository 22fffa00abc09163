"""The store protocol on SQLAlchemy Core."""

import json
import secrets
from collections.abc import Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from memdesk.db import batches
from memdesk.db.migrations import Schema, migrate
from memdesk.db.sqlite import Database
from memdesk.model.errors import MemdeskError
from memdesk.model.records import FIELDS, KINDS, LISTS, Changes, Record, from_row, to_row
from memdesk.stores.protocol import (
    Ability,
    IdsTakenError,
    Store,
    conflict_error,
    initial_times,
    next_version,
    read_cursor,
)

metadata = sa.MetaData()

records = sa.Table(
    "memdesk_records",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("title", sa.Text, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    *(sa.Column(name, sa.JSON, nullable=False) for name in ("tags", "files", "links", "cues")),
    sa.Column("project", sa.Text),
    sa.Column("visibility", sa.Text, nullable=False),
    sa.Column("pinned", sa.Boolean, nullable=False),
    *(sa.Column(name, sa.Text) for name in ("author", "agent", "workflow", "session", "origin")),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("superseded_by", sa.Text),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("updated_at", sa.Double, nullable=False),
    *(sa.Column(name, sa.JSON, nullable=False, server_default="[]") for name in ("commands", "errors")),
    sa.Column("guard", sa.Boolean, nullable=False, server_default=sa.false()),
)

versions = sa.Table(
    "memdesk_versions",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True),
    sa.Column("record", sa.JSON, nullable=False),
)

feed = sa.Table(
    "memdesk_feed",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("position", sa.BigInteger, nullable=False, unique=True),
)
"""Each record's latest change. The row of a purged record stays, to tell readers that it is gone."""

clock = sa.Table(
    "memdesk_clock",
    metadata,
    sa.Column("birth", sa.Text, primary_key=True),
    sa.Column("position", sa.BigInteger, nullable=False),
)
"""One row. `birth` is a random id that tells this database's cursors from another's."""

_CLOCK = sa.select(clock)
_COLUMNS = [sa.cast(records.c[name], sa.Text) if name in LISTS else records.c[name] for name in FIELDS]
_UPDATE = records.update().where(records.c.id == sa.bindparam("changed"))
_HAS_RECORD = sa.exists().where(records.c.id == versions.c.id)
_CHECK_TRIGGER_LISTS = """
    ALTER TABLE memdesk_records ADD CHECK (NOT jsonb_path_exists(
        jsonb_build_array(commands, errors), 'strict $[*][*] ? (@.type() != "string")'))
"""
"""As sharing.sql checks the other lists: one row that memdesk cannot read would stop every member's feed."""


def _create_tables(connection: sa.Connection) -> None:
    metadata.create_all(connection)
    connection.execute(clock.insert().values(birth=secrets.token_hex(6), position=0))
    if connection.dialect.name == "postgresql":
        rules = Path(__file__).with_name("sharing.sql").read_text("utf-8")
        connection.exec_driver_sql(rules, execution_options={"no_parameters": True})
        connection.exec_driver_sql(_CHECK_TRIGGER_LISTS)


def _add_trigger_columns(connection: sa.Connection) -> None:
    for column in ("commands JSON NOT NULL DEFAULT '[]'", "errors JSON NOT NULL DEFAULT '[]'"):
        connection.exec_driver_sql(f"ALTER TABLE memdesk_records ADD COLUMN {column}")
    connection.exec_driver_sql("ALTER TABLE memdesk_records ADD COLUMN guard BOOLEAN NOT NULL DEFAULT FALSE")
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(_CHECK_TRIGGER_LISTS)


SCHEMA = Schema("store", _create_tables, (_add_trigger_columns,))


class Backend(Protocol):
    def read(self) -> AbstractContextManager[sa.Connection]: ...
    def write(self) -> AbstractContextManager[sa.Connection]: ...
    def erase(self) -> None: ...
    def close(self) -> None: ...


class SqlStore(Store):
    abilities: frozenset[Ability] = frozenset(("history", "purge", "privacy"))
    # In a database with several users: the records that this one may read and erase, and the versions it may read.
    _readable: sa.ColumnElement[bool] = sa.true()
    _owned: sa.ColumnElement[bool] = sa.true()
    _readable_versions: sa.ColumnElement[bool] = sa.true()
    _insert_new: sa.Executable
    """Inserts into `records` and skips ids that exist. Each dialect has its own syntax for that."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._get = sa.select(*_COLUMNS).where(records.c.id.in_(sa.bindparam("ids")), self._readable)
        self._lock = self._get.order_by(records.c.id).with_for_update()
        self._changes = (
            sa.select(*_COLUMNS, feed.c.id.label("changed"), feed.c.position)
            .outerjoin_from(feed, records, (feed.c.id == records.c.id) & self._readable)
            .where(feed.c.position > sa.bindparam("after"))
            .order_by(feed.c.position)
            .limit(sa.bindparam("limit"))
        )

    def _log_changes(self, db: sa.Connection, ids: Sequence[str], replaced: Sequence[Record] = ()) -> None:
        """Update the feed and the history. On PostgreSQL triggers do it, as members cannot be trusted with either."""

    def get_all(self, record_ids: Collection[str]) -> dict[str, Record]:
        with self.backend.read() as db:
            return _by_id(row for ids in batches(record_ids) for row in db.execute(self._get, {"ids": ids}))

    def update_all(self, records: Sequence[Record]) -> list[Record]:
        return [stored for batch in batches(records) for stored in self._update(batch)]

    def history(self, record_id: str) -> list[Record]:
        query = sa.select(versions.c.record).where(versions.c.id == record_id, self._readable_versions)
        with self.backend.read() as db:
            return [from_row(row) for row in db.scalars(query.order_by(versions.c.version))]

    def load(self, histories: Sequence[Sequence[Record]]) -> int:
        return sum(map(self._load, batches(histories)))

    def purge(self, record_ids: Sequence[str], *, thorough: bool = False) -> None:
        id_batches = list(batches(dict.fromkeys(record_ids)))
        for ids in id_batches:
            with self.backend.read() as db:
                if theirs := _select_ids(db, ids, self._readable, ~self._owned):
                    raise MemdeskError(
                        f"Record {min(theirs)} belongs to another member, who alone can erase it. Archive it instead."
                    )
        for ids in id_batches:
            with self.backend.write() as db:
                db.execute(records.delete().where(records.c.id.in_(ids), self._owned))
                db.execute(versions.delete().where(versions.c.id.in_(ids), ~_HAS_RECORD))
                self._log_changes(db, ids)
        if thorough:
            self.backend.erase()

    def changes(self, cursor: str, limit: int) -> Changes:
        with self.backend.read() as db:
            now = db.execute(_CLOCK).one()
            after, reset = read_cursor(cursor, now.birth, now.position)
            rows = db.execute(self._changes, {"after": after, "limit": limit}).all() if after < now.position else []
        more = len(rows) == limit
        # Positions become visible in order, so the last page can skip those of other members' private records.
        reached = max(rows[-1].position if rows else after, after if more else now.position)
        changed = {row[-2]: row for row in rows}
        return Changes(
            records=tuple(_to_record(row) for row in changed.values() if row[0] is not None),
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
            current = _by_id(db.execute(self._lock, {"ids": ids}))
            replaced, rows = [], []
            for record in batch:
                if (old := current.pop(record.id, None)) is None or old.version != record.version:
                    raise conflict_error(record)
                replaced.append(old)
                rows.append(to_row(next_version(old, record)) | {"changed": record.id})
            db.execute(_UPDATE, rows)
            self._log_changes(db, ids, replaced)
            stored = _by_id(db.execute(self._get, {"ids": ids}))
        return [stored[id] for id in ids]

    def _load(self, histories: Sequence[Sequence[Record]]) -> int:
        given: dict[str, Sequence[Record]] = {}
        for history in histories:
            given.setdefault(history[-1].id, history)
        rows = [to_row(history[-1]) | initial_times(history[-1]) for history in given.values()]
        with self.backend.write() as db:
            added = set(db.scalars(self._insert_new, rows))
            if (known := given.keys() - added) and (hidden := known - _select_ids(db, known, self._readable)):
                raise IdsTakenError(hidden)
            new_ids = [id for id in given if id in added]
            if earlier := [_version_row(old) for id in new_ids for old in given[id][:-1]]:
                db.execute(versions.insert(), earlier)
            if new_ids:
                self._log_changes(db, new_ids)
        return len(new_ids)


class SqliteStore(SqlStore):
    name = identity = "sqlite"
    poll_seconds = 0.0
    _insert_new = insert(records).on_conflict_do_nothing().returning(records.c.id)

    def _log_changes(self, db: sa.Connection, ids: Sequence[str], replaced: Sequence[Record] = ()) -> None:
        if replaced:
            db.execute(versions.insert(), [_version_row(old) for old in replaced])
        tick = clock.update().values(position=clock.c.position + len(ids)).returning(clock.c.position)
        first = db.execute(tick).scalar_one() - len(ids) + 1
        db.execute(feed.delete().where(feed.c.id.in_(ids)))
        db.execute(feed.insert(), [{"id": id, "position": at} for at, id in enumerate(ids, first)])


def open_sqlite(path: Path) -> SqliteStore:
    database = Database(path, durable=True)
    migrate(database, SCHEMA)
    return SqliteStore(database)


def _version_row(record: Record) -> dict[str, object]:
    return {"id": record.id, "version": record.version, "record": to_row(record)}


def _select_ids(db: sa.Connection, ids: Iterable[str], *conditions: sa.ColumnElement[bool]) -> set[str]:
    return set(db.scalars(sa.select(records.c.id).where(records.c.id.in_(ids), *conditions)))


def _by_id(rows: Iterable[Sequence[Any]]) -> dict[str, Record]:
    return {record.id: record for record in map(_to_record, rows)}


def _to_record(row: Sequence[Any]) -> Record:
    """Convert a row that begins with `_COLUMNS`. Empty lists are not parsed, which saves a third of the time."""
    values = dict(zip(FIELDS, row, strict=False))
    for name in LISTS:
        values[name] = () if values[name] == "[]" else tuple(json.loads(values[name]))
    if values["kind"] not in KINDS:  # The server does not check it, and a teammate can write any word.
        values["kind"] = "fact"
    return Record(**values)
