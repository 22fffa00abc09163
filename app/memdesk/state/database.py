"""Opening queue.db, and the transactions in which the other modules of this package run their queries.

Each query is a function marked with `reads` or `writes`. Called with the `Queue`, it runs by itself. Called with a
`Transaction`, it is part of that transaction.
"""

import json
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection, select
from sqlalchemy.exc import StatementError

from memdesk.db.disk import sync_to_disk
from memdesk.db.files import hold_lock, write_atomically
from memdesk.db.migrations import Schema, migrate
from memdesk.db.sqlite import Database
from memdesk.model.activity import Fault
from memdesk.model.errors import DamagedError
from memdesk.state.tables import aliases, faults, former_keys, metadata, projects, team_records, values

P = ParamSpec("P")
T = TypeVar("T")


def _to_format_2(db: Connection) -> None:
    db.exec_driver_sql("ALTER TABLE servings ADD COLUMN reason TEXT NOT NULL DEFAULT ''")
    db.exec_driver_sql("ALTER TABLE sessions ADD COLUMN host TEXT NOT NULL DEFAULT 'claude'")
    team_records.create(db)


SCHEMA = Schema("queue", metadata.create_all, (_to_format_2,))
_PROJECT_TABLES = (projects, aliases, former_keys)
_this_thread = threading.local()


class Transaction:
    """Groups queries that belong together. Code outside this package can only pass it on, or roll it back."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def rollback(self) -> None:
        self._connection.rollback()


class Queue(Database):
    @contextmanager
    def write(self) -> Iterator[Connection]:
        with super().write() as db:
            yield db
        _this_thread.unsynced = self.path

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """Make several writes at once, with no other writer in between."""
        with self.write() as db:
            yield Transaction(db)

    @contextmanager
    def snapshot(self) -> Iterator[Transaction]:
        """Make several reads that all see the same moment."""
        with self.read() as db:
            db.exec_driver_sql("BEGIN")
            yield Transaction(db)


Query = Callable[Concatenate[Connection, P], T]
PublicQuery = Callable[Concatenate[Queue | Transaction | Connection, P], T]


def reads(query: Query[P, T]) -> PublicQuery[P, T]:
    return _wrap(query, Queue.read)


def writes(query: Query[P, T]) -> PublicQuery[P, T]:
    return _wrap(query, Queue.write)


def sync_writes() -> None:
    """Wait until what this thread has committed is on the disk. Call it before telling anyone that it is done.

    Commits do not wait by themselves, and this holds no lock, so that no hook waits for the disk.
    """
    if path := getattr(_this_thread, "unsynced", None):
        _this_thread.unsynced = None
        sync_to_disk(Path(f"{path}-wal"))


def open_queue(home: Path) -> Queue:
    try:
        return _open(home)
    except DamagedError:
        set_aside_if_damaged(home)
        return _open(home)


def set_aside_if_damaged(home: Path) -> None:
    """Check every page of the queue. Rename a damaged one, and start a new one with a fault that says so."""
    path = home / "queue.db"
    with hold_lock(home / "run" / "queue-check.lock", 30):
        if _is_intact(path):
            return
        aside = f"{path}.damaged-{time.strftime('%Y%m%d')}-{secrets.token_hex(2)}"
        for suffix in ("-wal", "-shm", ""):
            if (part := Path(f"{path}{suffix}")).exists():
                part.rename(aside + suffix)
        message = (
            f"The queue was damaged and is kept as {aside}; a new one was started. Records are not affected. "
            "sqlite3's `.recover` may save its pending candidates."
        )
        fault = Fault(area="queue", message=message, first_at=time.time(), at=time.time())
        with closing(_open(home)) as queue, queue.write() as db:
            db.execute(faults.insert(), values(faults, fault))


def back_up_projects(db: Connection, home: Path) -> None:
    """Copy the project tables to projects.json. Without them, a new queue would miss the records under former keys."""
    rows = {table.name: [dict(row) for row in db.execute(select(table)).mappings()] for table in _PROJECT_TABLES}
    write_atomically(home / "projects.json", json.dumps(rows).encode())


def _restore_projects(queue: Queue, home: Path) -> None:
    """Load projects.json into a queue that has no projects. An unreadable file is ignored."""
    with queue.read() as db:
        if db.scalar(select(projects.c.id).limit(1)):
            return
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError, StatementError):
        saved = json.loads((home / "projects.json").read_bytes())
        with queue.write() as db:
            for table in _PROJECT_TABLES:
                if saved[table.name]:
                    db.execute(table.insert().prefix_with("OR IGNORE"), saved[table.name])


def _wrap(query: Query[P, T], connect: Callable[[Queue], AbstractContextManager[Connection]]) -> PublicQuery[P, T]:
    @wraps(query)
    def run(source: Queue | Transaction | Connection, /, *arguments: P.args, **options: P.kwargs) -> T:
        if isinstance(source, Queue):
            with connect(source) as db:
                return query(db, *arguments, **options)
        db = source._connection if isinstance(source, Transaction) else source
        return query(db, *arguments, **options)

    return run


def _open(home: Path) -> Queue:
    queue = Queue(home / "queue.db")
    try:
        migrate(queue, SCHEMA)
        _restore_projects(queue, home)
    except BaseException:
        queue.close()
        raise
    return queue


def _is_intact(path: Path) -> bool:
    with suppress(DamagedError), closing(Database(path)) as queue, queue.read() as db:
        return bool(db.exec_driver_sql("PRAGMA quick_check(1)").scalar() == "ok")
    return False
