"""One SQLite file, shared by threads and processes."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache, partial
from pathlib import Path

from sqlalchemy import Connection, QueuePool, create_engine
from sqlalchemy.exc import DBAPIError

from memdesk.db.files import hold, private_folder
from memdesk.model.errors import BusyError, DamagedError, MemdeskError

WAIT = 20.0
"""Seconds that a writer waits for the others."""
_OLDEST = (3, 35)
"""The first with RETURNING."""
_DISK = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)


class Database:
    """Readers never wait. Library errors come out as `MemdeskError`, and `DamagedError` for a corrupt file.

    Writers take turns by a file lock, held through the commit and its checkpoint. That rules out the failed first
    switch to WAL, and the WAL-reset bug of SQLite before 3.51.3, which both need two writers at once.

    With `durable`, a commit also survives a power cut, and is in the file itself and not only in its log.
    """

    def __init__(self, path: Path, *, durable: bool = False) -> None:
        _require_capable()
        self.path = path
        self._durable = durable
        self._turn = threading.Lock()
        self._watching = threading.Lock()
        self._watcher: sqlite3.Connection | None = None
        self._busy = f"Another process has kept {path} locked for {WAIT:.0f} s. End it, or try again."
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
        with self._translated():
            private_folder(path.parent)
            if not path.exists() or not path.stat().st_size:
                with self._alone():
                    path.touch(0o600)
                    with closing(self._connect()) as connection:
                        connection.execute("PRAGMA journal_mode=WAL")
            self._inode = path.stat().st_ino

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Each statement sees the latest commit. Begin with `BEGIN` for several that must agree."""
        with self._translated(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction, with no other writer from its first read on. Not reentrant."""
        with self._translated(), self._alone(), self.engine.connect() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def data_version(self) -> int:
        """A number that differs after any commit, by any process."""
        with self._translated(), self._watching:
            self._watcher = self._watcher or self._connect()
            return int(self._watcher.execute("PRAGMA data_version").fetchone()[0])

    def replaced(self) -> bool:
        """Whether the path no longer names the file that was opened."""
        try:
            return self.path.stat().st_ino != self._inode
        except OSError:
            return True

    def back_up(self, target: Path) -> None:
        with self._translated(), closing(self._connect()) as source:
            target.touch(0o600)
            with closing(sqlite3.connect(target)) as copy:
                source.backup(copy)

    def erase(self) -> None:
        """Leave no trace of deleted rows in the file or its log."""
        with self._translated(), self._alone(), closing(self._connect()) as connection:
            connection.execute("VACUUM")
            if connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise BusyError(self._busy)

    def close(self) -> None:
        self.engine.dispose()
        with self._watching:
            if self._watcher:
                self._watcher.close()
            self._watcher = None

    def _connect(self) -> sqlite3.Connection:
        # mode=rw: a file that was moved away must not come back empty and readable by all.
        connection = sqlite3.connect(
            f"{self.path.absolute().as_uri()}?mode=rw",
            uri=True,
            timeout=WAIT,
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
    def _alone(self) -> Iterator[None]:
        if not self._turn.acquire(timeout=WAIT):
            raise BusyError(self._busy)
        try:
            with hold(self.path.with_name(f"{self.path.name}.lock"), WAIT, self._busy):
                yield
        finally:
            self._turn.release()

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, sqlite3.Error) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise DamagedError(f"{self.path} is damaged ({cause}). Run `memdesk doctor`.") from error
            if code == sqlite3.SQLITE_BUSY:
                raise BusyError(self._busy) from error
            if code in _DISK:
                raise self._disk_error(cause) from error
            raise
        except OSError as error:
            if error.filename and Path(error.filename).is_relative_to(self.path.parent):
                raise self._disk_error(error.strerror) from error
            raise

    def _disk_error(self, cause: object) -> MemdeskError:
        return MemdeskError(f"Cannot use {self.path}: {cause}. Check that its disk has room and is writable.")


@cache
def _require_capable() -> None:
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(":memory:")) as probe:
        probe.execute("SELECT json('1'), fts5_source_id()")
        if sqlite3.sqlite_version_info >= _OLDEST:
            return
    raise MemdeskError(
        f"memdesk needs SQLite {_OLDEST[0]}.{_OLDEST[1]} or later, built with FTS5 and JSON, and this Python's "
        f"{sqlite3.sqlite_version} falls short. Install memdesk again with `uv tool install --managed-python`, "
        "whose Python brings its own."
    )
