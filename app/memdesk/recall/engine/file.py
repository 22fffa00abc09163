"""The index's file, which is thrown away and begun again whenever it cannot be used."""

import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar, cast

from sqlalchemy import Connection

from memdesk.db.locks import hold
from memdesk.db.sqlite import WAIT, Database
from memdesk.model.errors import DamagedError
from memdesk.recall.engine import tables

T = TypeVar("T")
Job = Callable[[sqlite3.Connection], T]

_SIGNS_OF_DAMAGE = ("no such", "vtable constructor", "Could not decode", "invalid fts5 file", "malformed")
"""How SQLite's messages begin for damage that it does not call corruption."""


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
