"""The searchable copy of every record. It is derived from its sources, and may be deleted at any time."""

import json
import math
import os
import re
import sqlite3
import threading
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar, cast

from sqlalchemy import Connection

from memdesk.db.files import hold
from memdesk.db.sqlite import WAIT, Database
from memdesk.model.errors import DamagedError
from memdesk.model.records import Changes, Record, Scope
from memdesk.search import embeddings, tables
from memdesk.search.cache import Mirror, View
from memdesk.search.embeddings import Embedder
from memdesk.search.passages import file_key, name_key
from memdesk.text.strings import storable

T = TypeVar("T")
Job = Callable[[sqlite3.Connection], T]

_SIGNS_OF_DAMAGE = ("no such", "vtable constructor", "Could not decode", "invalid fts5 file", "malformed")
"""How SQLite's messages begin for damage that it does not call corruption."""

STORE = "store"

_DISTINCTIVE_NAME = re.compile(r"[^\W_][-_.][^\W_].*\.|[a-z][A-Z]")
_MOST_FOUND = 50
_EMBEDDING_THREADS = min(max((os.cpu_count() or 1) // 2, 1), 4)


class IndexFile:
    """Runs a job in a transaction. If the file turns out to be damaged, the job runs again on an empty one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._database: Database | None = None
        self.read(lambda sql: tables.meta(sql, "life"))

    def read(self, job: Job[T]) -> T:
        def run(database: Database) -> T:
            with database.read() as connection:
                return job(_driver(connection, begin=True))

        return self._mending(run)

    def write(self, job: Job[T]) -> T:
        def run(database: Database) -> T:
            with database.write() as connection:
                return job(_driver(connection))

        return self._mending(run)

    def erase(self) -> None:
        self._mending(Database.erase)

    def close(self) -> None:
        database, self._database = self._database, None
        if database:
            database.close()

    def _mending(self, run: Callable[[Database], T], *, again: bool = True) -> T:
        if self._database and self._database.replaced():
            self.close()
        database = self._database = self._database or Database(self.path)
        try:
            return run(database)
        except (DamagedError, sqlite3.OperationalError) as error:
            if not again or not (isinstance(error, DamagedError) or str(error).startswith(_SIGNS_OF_DAMAGE)):
                raise
        except _OtherLayoutError:
            with database.write() as connection:
                if _layout(sql := cast(sqlite3.Connection, connection.connection.driver_connection)) != tables.LAYOUT:
                    tables.create(sql)
            return run(database)
        with hold(self.path.with_name(f"{self.path.name}.mending"), WAIT):
            if not database.replaced():
                self.close()
                for suffix in ("-wal", "-shm", ""):
                    self.path.with_name(self.path.name + suffix).unlink(missing_ok=True)
        return self._mending(run, again=False)


class _OtherLayoutError(Exception):
    pass


def _driver(connection: Connection, *, begin: bool = False) -> sqlite3.Connection:
    sql = cast(sqlite3.Connection, connection.connection.driver_connection)
    if begin:
        sql.execute("BEGIN")
    if _layout(sql) != tables.LAYOUT:
        raise _OtherLayoutError
    return sql


def _layout(sql: sqlite3.Connection) -> int:
    return int(sql.execute("PRAGMA user_version").fetchone()[0])


class Index:
    """Safe to share between threads, and its file between processes."""

    def __init__(self, path: Path, embedder: Embedder | None) -> None:
        self.path, self.embedder = path, embedder
        self.synced_at = -math.inf
        """When this process last asked the store for its changes, by `time.monotonic`."""
        self._file = IndexFile(path)
        self._mirror = Mirror()
        self._searching = threading.Lock()
        self._cursor_lives: dict[str, str] = {}

    def cursor(self, source: str) -> str:
        """Where the source's change feed was left. It is "" at first, and again once the index has begun afresh."""
        life, cursor = self._file.read(lambda sql: (tables.meta(sql, "life"), tables.meta(sql, f"cursor:{source}")))
        self._cursor_lives[source] = life if cursor else ""
        return cursor

    def apply(self, source: str, changes: Changes) -> None:
        """Take in a page of changes and its cursor, in one transaction."""

        def job(sql: sqlite3.Connection) -> None:
            life = tables.meta(sql, "life")
            whole = changes.reset or self._cursor_lives.get(source, "") in ("", life)
            tables.apply(sql, source, changes)
            if whole:
                self._cursor_lives[source] = life
            else:  # The earlier pages went with the old file, so the feed has to be read from its start.
                tables.set_meta(sql, f"cursor:{source}", "")

        self._file.write(job)
        self._keep_warm()

    def embed_pending(self, limit: int) -> int:
        """Embed up to `limit` passages, newest first, and say how many still wait."""
        if not (embedder := self.embedder):
            return self.waiting()

        def state(sql: sqlite3.Connection) -> tuple[str, str]:
            return tables.meta(sql, "life"), tables.meta(sql, "model")

        def save(sql: sqlite3.Connection) -> None:
            if state(sql) == (life, embedder.name):
                tables.save_vectors(sql, found)

        life, model = self._file.read(state)
        if model != embedder.name:
            self._file.write(lambda sql: tables.adopt_model(sql, embedder.name))
        newest = "SELECT passage, text FROM waiting CROSS JOIN passages USING (passage) ORDER BY waiting.passage DESC"
        if rows := self._file.read(lambda sql: sql.execute(f"{newest} LIMIT ?", (limit,)).fetchall()):
            texts = list({text for _, text in rows})
            with ThreadPoolExecutor(_EMBEDDING_THREADS) as pool:
                packed = dict(zip(texts, map(embeddings.pack, pool.map(embedder.encode, texts)), strict=True))
            found = [(passage, packed[text]) for passage, text in rows]
            self._file.write(save)
            self._keep_warm()
        return self.waiting()

    def waiting(self) -> int:
        """How many passages have no vector from the present model. A short record is one passage."""

        def job(sql: sqlite3.Connection) -> int:
            other = self.embedder and self.embedder.name != tables.meta(sql, "model")
            return int(sql.execute(f"SELECT count(*) FROM {'passages' if other else 'waiting'}").fetchone()[0])

        return self._file.read(job)

    def get(self, id: str) -> Record | None:
        return next(iter(self._select(("id = ?", [storable(id)]))), None)

    def find(self, reference: str, scope: Scope) -> list[Record]:
        """The store's record with this id; else those with this title; else those whose id begins so."""
        reference = storable(reference.strip())
        ways: list[tables.Clause] = [
            ("id = ?", [reference]),
            ("name = ?", [name_key(reference)]),
            ("id > ? AND id < ?", [reference, reference + "\U0010ffff"]),
        ]
        found = (self._select(tables.both(way, tables.admitted(scope, [STORE])), _MOST_FOUND) for way in ways)
        return next(filter(None, found), []) if reference else []

    def records(self, scope: Scope, *, source: str = STORE, limit: int | None = None, offset: int = 0) -> list[Record]:
        """Newest first."""
        return self._select(tables.admitted(scope, [source]), limit, offset)

    def spelling(self, letters: str, scope: Scope, limit: int, offset: int) -> list[Record]:
        """Newest first: the store's records with these ASCII letters and digits in any field, in either case."""
        return self._select(
            tables.both(tables.admitted(scope, [STORE]), ("data LIKE ?", [f"%{letters}%"])), limit, offset
        )

    def titles(self, scope: Scope) -> list[tuple[str, str]]:
        """The id and title of each of the store's records, oldest first."""
        condition, values = tables.admitted(scope, [STORE])
        statement = f"SELECT id, {tables.TITLE} FROM records WHERE {condition} ORDER BY created_at, id"
        return self._file.read(lambda sql: sql.execute(statement, values).fetchall())

    def count(self, scope: Scope, source: str = STORE) -> int:
        condition, values = tables.admitted(scope, [source], by_shelf=not scope.pinned)
        statement = f"SELECT count(*) FROM records WHERE {condition}"
        return int(self._file.read(lambda sql: sql.execute(statement, values).fetchone()[0]))

    def tally(self, scope: Scope) -> list[tuple[str, str | None, list[str], int]]:
        """How many of the store's records have each combination of kind, project and tags."""
        condition, values = tables.admitted(scope, [STORE], by_shelf=True)
        groups = f"SELECT shelf, kind, tags, count(*) AS number FROM records WHERE {condition} GROUP BY 1, 2, 3"
        statement = f"SELECT kind, project, tags, number FROM ({groups}) JOIN shelves USING (shelf)"
        rows = self._file.read(lambda sql: sql.execute(statement, values).fetchall())
        return [(kind, project, json.loads(tags), number) for kind, project, tags, number in rows]

    def for_file(self, path: str, scope: Scope) -> list[Record]:
        """The store's records that name this path, or enough of its end to tell it from others. Newest first."""
        parts = storable(path).replace("\\", "/").split("/")
        ends = len(parts) if _DISTINCTIVE_NAME.search(parts[-1]) else max(len(parts) - 1, 1)
        keys, values = tables.among("key", (file_key("/".join(parts[start:])) for start in range(ends)))
        mentioning = (f"record IN (SELECT record FROM mentions WHERE {keys})", values)
        return self._select(tables.both(mentioning, tables.admitted(scope, [STORE])), _MOST_FOUND)

    def superseded_by(self, id: str) -> list[Record]:
        """Newest first."""
        retired = tables.admitted(Scope(owner=True, statuses=frozenset({"superseded"})), [STORE], by_shelf=True)
        naming: tables.Clause = ("instr(data, ?)", [json.dumps(storable(id), ensure_ascii=False)])
        return [record for record in self._select(tables.both(retired, naming)) if record.superseded_by == id]

    def search(self, scope: Scope, sources: Collection[str] | None, job: Callable[[View, View], T]) -> T:
        """Run `job` on the store's passages and on the documents'. Searches take turns: it must not run the model."""

        def run(sql: sqlite3.Connection) -> T:
            self._mirror.catch_up(sql)
            mask = self._mirror.admitted(sql, scope, sources)
            stored = self._mirror.admitted(sql, scope, [STORE])
            embedded = self.embedder is not None and self.embedder.name == self._mirror.model
            return job(*(View(sql, self._mirror, part, embedded) for part in (mask & stored, mask & ~stored)))

        with self._searching:
            return self._file.read(run)

    def clear(self) -> None:
        self._file.write(tables.create)
        self._cursor_lives.clear()

    def erase(self) -> None:
        """Leave no trace of removed records in the file or its log."""

        def job(sql: sqlite3.Connection) -> None:
            sql.execute("INSERT INTO keywords (keywords) VALUES ('rebuild')")
            sql.execute("DELETE FROM shelves WHERE shelf NOT IN (SELECT shelf FROM records)")

        self._file.write(job)
        self._file.erase()

    def close(self) -> None:
        self._file.close()

    def _keep_warm(self) -> None:
        """Where searches are made, a writer brings the mirror level, so that no prompt pays for a whole import."""
        if len(self._mirror.passage):
            with self._searching:
                self._file.read(self._mirror.catch_up)

    def _select(self, clause: tables.Clause, limit: int | None = None, offset: int = 0) -> list[Record]:
        statement = f"SELECT data FROM records WHERE {clause[0]} ORDER BY created_at DESC, id DESC LIMIT ? OFFSET ?"
        values = [*clause[1], -1 if limit is None else limit, offset]
        return self._file.read(lambda sql: [tables.decode(data) for (data,) in sql.execute(statement, values)])
