"""One SQLite file, shared by threads and processes."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import cast

from sqlalchemy import Connection, QueuePool, create_engine
from sqlalchemy.exc import DBAPIError

from memdesk.db.files import hold_lock, make_private_folder
from memdesk.model.errors import BusyError, DamagedError, MemdeskError

LOCK_TIMEOUT = 20.0
"""Seconds that a writer waits for the others."""
_MIN_VERSION = (3, 35)
"""The first SQLite with RETURNING."""
_DISK_ERRORS = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)


class Database:
    """Readers never wait. Library errors are raised as `MemdeskError`, or `DamagedError` for a corrupt file.

    Writers hold a file lock through the commit and its checkpoint. That prevents a failed first
    switch to WAL, and the WAL-reset bug of SQLite before 3.51.3, which both need two writers at once.

    With `durable`, a commit also survives a power cut, and is in the file itself and not only in its log.
    """

    def __init__(self, path: Path, *, durable: bool = False) -> None:
        _require_capable()
        self.path = path
        self._durable = durable
        self._write_lock = threading.Lock()
        self._version_lock = threading.Lock()
        self._version_connection: sqlite3.Connection | None = None
        self._busy_message = f"Another process has kept {path} locked for {LOCK_TIMEOUT:.0f} s. End it, or try again."
        self.engine = create_engine(
            "sqlite://",
            creator=self._connect,
            poolclass=QueuePool,
            pool_size=4,
            max_overflow=-1,
            pool_use_lifo=True,
            hide_parameters=True,
            json_serializer=partial(json.dumps, ensure_ascii=False),
        )
        with self._translate_errors():
            make_private_folder(path.parent)
            if not path.exists() or not path.stat().st_size:
                with self._lock_for_writing():
                    path.touch(0o600)
                    with closing(self._connect()) as connection:
                        connection.execute("PRAGMA journal_mode=WAL")
            self._inode = path.stat().st_ino

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Each statement sees the latest commit. Begin with `BEGIN` for several that must agree."""
        with self._translate_errors(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction, with no other writer from its first read on. Not reentrant."""
        with self._translate_errors(), self._lock_for_writing(), self.engine.connect() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def data_version(self) -> int:
        """Return a number that changes after any commit, by any process."""
        with self._translate_errors(), self._version_lock:
            self._version_connection = self._version_connection or self._connect()
            return int(self._version_connection.execute("PRAGMA data_version").fetchone()[0])

    def replaced(self) -> bool:
        """Whether the path no longer names the file that was opened."""
        try:
            return self.path.stat().st_ino != self._inode
        except OSError:
            return True

    def back_up(self, target: Path) -> None:
        with self._translate_errors(), closing(self._connect()) as source:
            target.touch(0o600)
            with closing(sqlite3.connect(target)) as copy:
                source.backup(copy)

    def erase(self) -> None:
        """Leave no trace of deleted rows in the file or its log."""
        with self._translate_errors(), self._lock_for_writing(), closing(self._connect()) as connection:
            connection.execute("VACUUM")
            if connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise BusyError(self._busy_message)

    def close(self) -> None:
        self.engine.dispose()
        with self._version_lock:
            if self._version_connection:
                self._version_connection.close()
            self._version_connection = None

    def _connect(self) -> sqlite3.Connection:
        # mode=rw: a file that was moved away must not come back empty and readable by all.
        connection = sqlite3.connect(
            f"{self.path.absolute().as_uri()}?mode=rw",
            uri=True,
            timeout=LOCK_TIMEOUT,
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            connection.execute(f"PRAGMA synchronous={'FULL' if self._durable else 'NORMAL'}")
            connection.execute(f"PRAGMA fullfsync={self._durable}")  # macOS's fsync stops at the drive's cache.
            connection.execute(f"PRAGMA wal_autocheckpoint={1 if self._durable else 1000}")
            connection.execute("PRAGMA journal_size_limit=16000000")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    @contextmanager
    def _lock_for_writing(self) -> Iterator[None]:
        if not self._write_lock.acquire(timeout=LOCK_TIMEOUT):
            raise BusyError(self._busy_message)
        try:
            with hold_lock(self.path.with_name(f"{self.path.name}.lock"), LOCK_TIMEOUT, self._busy_message):
                yield
        finally:
            self._write_lock.release()

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, sqlite3.Error) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise DamagedError(f"{self.path} is damaged ({cause}). Run `memdesk doctor`.") from error
            if code == sqlite3.SQLITE_BUSY:
                raise BusyError(self._busy_message) from error
            if code in _DISK_ERRORS:
                raise self._disk_error(cause) from error
            raise
        except OSError as error:
            if error.filename and Path(error.filename).is_relative_to(self.path.parent):
                raise self._disk_error(error.strerror) from error
            raise

    def _disk_error(self, cause: object) -> MemdeskError:
        return MemdeskError(f"Cannot use {self.path}: {cause}. Check that its disk has room and is writable.")


def driver_of(connection: Connection) -> sqlite3.Connection:
    return cast(sqlite3.Connection, connection.connection.driver_connection)


def limit_caches(size: int) -> None:
    """Keep the page caches of all this process's databases together to about this many bytes."""
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f"PRAGMA soft_heap_limit = {size}")


@cache
def _require_capable() -> None:
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(":memory:")) as probe:
        probe.execute("SELECT json('1'), fts5_source_id()")
        if sqlite3.sqlite_version_info >= _MIN_VERSION:
            return
    raise MemdeskError(
        f"memdesk needs SQLite {_MIN_VERSION[0]}.{_MIN_VERSION[1]} or later with FTS5 and JSON, and this Python has "
        f"{sqlite3.sqlite_version}. Reinstall memdesk with `uv tool install --managed-python`, which includes one."
    )
