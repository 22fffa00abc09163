"""Owner-only files and folders, atomic writes, and locks between processes."""

import os
import secrets
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from memdesk.model.errors import BusyError


def make_private_folder(path: Path) -> Path:
    if not path.is_dir():
        if not path.parent.is_dir():
            make_private_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


def write_atomically(path: Path, data: bytes, *, private: bool = True) -> None:
    """Replace a file in one step. An existing file keeps its permissions, and a link to it stays a link."""
    path = path.resolve()
    if private:
        make_private_folder(path.parent)
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
    with open_replacement(path, 0o600 if private else 0o666) as file:
        if path.exists():
            os.chmod(file.name, stat.S_IMODE(path.stat().st_mode))
        file.write(data)


@contextmanager
def open_replacement(path: Path, mode: int) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `path` once it is fully written and synced."""
    draft = path.with_name(f".{secrets.token_hex(6)}.tmp")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        for pause in (0.01, 0.1, 0.5):  # Windows refuses while any process, such as a virus scanner, has either open.
            with suppress(PermissionError):
                draft.replace(path)
                return
            time.sleep(pause)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def hold_lock(path: Path, wait: float, busy: str = "Another memdesk process is at work. Try again.") -> Iterator[None]:
    """Hold the lock at `path`, or raise `BusyError(busy)` after `wait` seconds. It is not reentrant."""
    from filelock import FileLock, Timeout  # Slow to import, and many commands take no lock.

    make_private_folder(path.parent)
    try:
        lock = FileLock(path, mode=0o600).acquire(timeout=wait, poll_interval=0.003)
    except Timeout:
        raise BusyError(busy) from None
    with lock:
        yield
