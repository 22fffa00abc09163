"""Locks between threads and processes. The system releases one when its holder dies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from memdesk.db.files import private_folder
from memdesk.model.errors import MemdeskError


class BusyError(MemdeskError):
    """Another thread or process held a lock for longer than the caller would wait."""


@contextmanager
def hold(path: Path, wait: float, busy: str = "Another memdesk process is at work. Try again.") -> Iterator[None]:
    """Hold the lock at `path`, or raise `BusyError(busy)` after `wait` seconds. It is not reentrant."""
    private_folder(path.parent)
    lock = FileLock(path, mode=0o600)
    try:
        lock.acquire(timeout=wait, poll_interval=0.003)
    except Timeout:
        raise BusyError(busy) from None
    try:
        yield
    finally:
        lock.release()
