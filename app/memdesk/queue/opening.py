"""Opening the queue, and starting afresh beside one that is damaged."""

import secrets
import time
from pathlib import Path

from memdesk.db.locks import hold
from memdesk.db.migrations import migrate
from memdesk.db.sqlite import Database
from memdesk.model.activity import Fault
from memdesk.model.errors import DamagedError
from memdesk.queue import faults, identities
from memdesk.queue.migrations import SCHEMA


def queue_path(home: Path) -> Path:
    return home / "queue.db"


def open_queue(home: Path) -> Database:
    try:
        return _open(home)
    except DamagedError:
        set_aside_if_damaged(home)
        return _open(home)


def set_aside_if_damaged(home: Path) -> None:
    """Check every page. A damaged queue is renamed, never overwritten, and the new one says so."""
    path = queue_path(home)
    with hold(home / "run" / "queue-check.lock", 30):
        if _is_sound(path):
            return
        aside = f"{path}.damaged-{time.strftime('%Y%m%d')}-{secrets.token_hex(2)}"
        for suffix in ("-wal", "-shm", ""):
            if (part := Path(f"{path}{suffix}")).exists():
                part.rename(aside + suffix)
        queue = _open(home)
        message = (
            f"The queue was damaged and is kept as {aside}; a new one was started. Records are not affected. "
            "sqlite3's `.recover` may save its pending candidates."
        )
        with queue.write() as db:
            faults.add(db, Fault(area="queue", message=message, at=time.time()))
        queue.close()


def _open(home: Path) -> Database:
    queue = Database(queue_path(home))
    try:
        migrate(queue, SCHEMA)
        identities.restore(queue, home)
    except BaseException:
        queue.close()
        raise
    return queue


def _is_sound(path: Path) -> bool:
    queue = Database(path)
    try:
        with queue.read() as db:
            return bool(db.exec_driver_sql("PRAGMA quick_check(1)").scalar() == "ok")
    except DamagedError:
        return False
    finally:
        queue.close()
