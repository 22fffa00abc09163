"""Owner-only files and folders, atomic writes, and locks between processes."""

import errno
import os
import secrets
import shutil
import sys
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
    """Replace a file in one step. An existing file keeps its owner, its permissions and its links.

    Where a new file could not keep those, the old one is overwritten instead. A read-only file is refused.
    """
    path = path.resolve()
    if private:
        make_private_folder(path.parent)
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
    require_writable(path)
    if path.exists() and not _is_replaceable(path):
        _overwrite(path, data)
        return
    with open_replacement(path, 0o600 if private else 0o666) as file:
        if path.exists():
            old, new = path.stat(), os.fstat(file.fileno())
            if sys.platform != "win32" and (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
                os.fchown(file.fileno(), old.st_uid, old.st_gid)
            shutil.copystat(path, file.name)
            os.utime(file.name)
        file.write(data)


def require_writable(path: Path) -> None:
    """Refuse a read-only file, even to root. A rename would replace it regardless."""
    if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise PermissionError(errno.EACCES, "Permission denied, as the file is read-only", str(path))


def _is_replaceable(path: Path) -> bool:
    """Whether this user can put a new file in its place that has the same names, owner and group."""
    found = path.stat()
    if found.st_nlink > 1 or not os.access(path.parent, os.W_OK):
        return False
    if sys.platform == "win32" or os.geteuid() == 0:
        return True
    return found.st_uid == os.geteuid() and found.st_gid in (os.getegid(), *os.getgroups())


def _overwrite(path: Path, data: bytes) -> None:
    """Write into the file itself. It is grown first, so that a full disk leaves it as it was."""
    size = path.stat().st_size
    try:
        with path.open("ab") as file:
            file.write(data[size:])
    except OSError:
        os.truncate(path, size)
        raise
    with path.open("r+b") as file:
        file.write(data)
        file.truncate()
        os.fsync(file.fileno())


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
