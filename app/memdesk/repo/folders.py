"""Telling a folder from another that has the same path, at another time or in another container."""

import ctypes
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

_STATX_BTIME = 0x800
_STATX_SIZE = 256
_BIRTH_BYTES = slice(80, 92)


def folder_id(folder: Path) -> str:
    """Return the folder's inode and, as inodes are soon used again, its time of birth. A missing one has neither."""
    try:
        found = folder.stat()
    except OSError:
        return ""
    birth = getattr(found, "st_birthtime", "")
    if sys.platform == "linux" and (statx := getattr(ctypes.CDLL(None), "statx", None)):  # `os.stat` leaves it out.
        answer = ctypes.create_string_buffer(_STATX_SIZE)
        statx(0, os.fsencode(folder), 0, _STATX_BTIME, answer)
        birth = answer.raw[_BIRTH_BYTES].hex()
    return f"{found.st_ino}-{birth}"


def is_mounted(folder: Path) -> bool:
    """Whether the folder is mounted at its path. `os.path.ismount` misses one that is from the same file system."""
    escaped = re.sub(rb"[ \t\n\\]", lambda found: b"\\%03o" % ord(found[0]), os.fsencode(folder))
    with suppress(OSError):
        return any(line.split()[4] == escaped for line in Path("/proc/self/mountinfo").read_bytes().splitlines())
    return False
