"""The index's file, which is made anew when it is damaged or of another version."""

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar

from memdesk.db.files import hold_lock
from memdesk.db.sqlite import LOCK_TIMEOUT, Database, driver_of
from memdesk.model.errors import DamagedError
from memdesk.search import tables

T = TypeVar("T")
Job = Callable[[sqlite3.Connection], T]

_DAMAGE_MESSAGES = ("no such", "vtable constructor", "Could not decode", "invalid fts5 file", "malformed")
"""How SQLite's messages begin for damage that it does not call corruption."""


class IndexFile:
    """Runs a job in a transaction. If the file turns out to be damaged, the job runs again on an empty one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._database: Database | None = None
        self.read(lambda sql: tables.read_meta(sql, "life"))

    def read(self, job: Job[T]) -> T:
        def run(database: Database) -> T:
            with database.read() as connection:
                sql = driver_of(connection)
                sql.execute("BEGIN")
                if tables.is_current(sql):
                    return job(sql)
            return _write(database, job)

        return self.with_repair(run)

    def write(self, job: Job[T]) -> T:
        return self.with_repair(lambda database: _write(database, job))

    def query(self, statement: str, values: Sequence[object]) -> list[Any]:
        return self.read(lambda sql: sql.execute(statement, values).fetchall())

    def close(self) -> None:
        database, self._database = self._database, None
        if database:
            database.close()

    def with_repair(self, run: Callable[[Database], T], *, retry: bool = True) -> T:
        if self._database and self._database.replaced():
            self.close()
        database = self._database = self._database or Database(self.path)
        try:
            return run(database)
        except (DamagedError, sqlite3.OperationalError) as error:
            if not retry or not (isinstance(error, DamagedError) or str(error).startswith(_DAMAGE_MESSAGES)):
                raise
        with hold_lock(self.path.with_name(f"{self.path.name}.mending"), LOCK_TIMEOUT):
            if not database.replaced():
                self.close()
                for suffix in ("-wal", "-shm", ""):
                    self.path.with_name(self.path.name + suffix).unlink(missing_ok=True)
        return self.with_repair(run, retry=False)


def start_from(other: Path, path: Path) -> Path:
    """Begin a new index as a copy of another, so that its vectors and a model's answers are not paid for again."""
    with suppress(DamagedError), hold_lock(path.with_suffix(".copying"), LOCK_TIMEOUT):
        if other.exists() and not path.exists():
            with closing(Database(other)) as source:
                source.back_up(path)
    return path


def _write(database: Database, job: Job[T]) -> T:
    """Run a job in a write transaction. The tables are first made anew if they are missing or of another version."""
    with database.write() as connection:
        sql = driver_of(connection)
        if not tables.is_current(sql):
            tables.create(sql)
        return job(sql)
