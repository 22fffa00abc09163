"""Making what was written survive a power cut."""

import errno
import os
import sys
from pathlib import Path


def sync_to_disk(path: Path) -> None:
    """Wait until a file's content, or the names in a folder, are on the disk. A path that is gone is ignored.

    Never give it an open SQLite database: closing any descriptor of a file drops the process's locks on it.
    """
    if sys.platform == "win32" and path.is_dir():  # Windows cannot open a folder.
        return
    try:
        descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    except FileNotFoundError:
        return
    try:
        os.fsync(descriptor)
        if sys.platform == "darwin":  # Its fsync stops at the drive's cache.
            import fcntl

            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some network file systems cannot do it.
            raise
    finally:
        os.close(descriptor)
