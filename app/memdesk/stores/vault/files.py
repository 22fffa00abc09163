"""Finding and reading the notes in a folder. Symbolic links and hidden folders are skipped."""

import hashlib
import os
import stat
import time
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path

from memdesk.model.errors import MemdeskError
from memdesk.stores.vault.notes import Note, read_note

MAX_SIZE = 6_000_000

_CLOCK_TICK_NS = 50_000_000
_ABSENT = (FileNotFoundError, NotADirectoryError)


@dataclass(frozen=True)
class NoteFile:
    path: str
    """From the root, with forward slashes."""
    stamp: str
    """Inode, size and times: a cheap way to tell that the file has changed."""
    modified: float = 0.0
    data: bytes = b""
    unreadable: str | None = None
    settled: bool = True
    """False if it changed so recently that another change could leave the same stamp."""

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.unreadable.encode() if self.unreadable else self.data).hexdigest()[:32]

    @cached_property
    def reading(self) -> tuple[Note | None, str | None]:
        """The note (None if it is empty or invalid), and its problem if it has one."""
        if self.unreadable:
            return None, self.unreadable
        try:
            note = read_note(self.data, self.path)
        except MemdeskError as error:
            return None, str(error)
        if note and note.is_ours and note.faults:  # In a note that memdesk wrote, a bad value is probably a typo.
            return note, f"{' '.join(note.faults.values())} Correct that; until then it is passed over."
        return note, None


def is_note(name: str) -> bool:
    """Cortex calls a note `.md` when its title has no Latin letter."""
    return name.lower().endswith((".md", ".markdown")) and (name == ".md" or not name.startswith("."))


def is_searched(name: str) -> bool:
    return not name.startswith(".") and name != "node_modules"


def walk(root: Path) -> Iterator[tuple[str, os.DirEntry[str] | None]]:
    """Yield (path, entry) for each note and unreadable folder, and (path, None) for each other folder."""
    pending: list[tuple[str, os.DirEntry[str] | None]] = [("", None)]
    while pending:
        folder, folder_entry = pending.pop()
        try:
            with os.scandir(root / folder) as listing:
                entries = list(listing)
        except OSError as error:
            if not folder:
                raise
            if not isinstance(error, _ABSENT):
                yield folder.removesuffix("/"), folder_entry
            continue
        yield folder, None
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                if is_searched(entry.name):
                    pending.append((f"{folder}{entry.name}/", entry))
            elif is_note(entry.name) and not entry.is_symlink():
                yield folder + entry.name, entry


def fold_path(path: str) -> str:
    """Normalize case and accents, which some file systems ignore in names."""
    return unicodedata.normalize("NFD", path).casefold()


def read_stamp(full_path: str | Path) -> str | None:
    try:
        return _stamp(os.lstat(full_path))
    except _ABSENT:
        return None
    except OSError:
        return "unreadable"


def read_file(root: Path, path: str) -> NoteFile | None:
    """Read a file of the vault. Returns None if it is missing, not a regular file, or behind a symbolic link."""
    full_path = os.path.join(root, path)
    try:
        info = os.lstat(full_path)
        if any(os.path.islink(os.path.join(root, folder)) for folder in accumulate(path.split("/")[:-1], os.path.join)):
            return None
        if stat.S_ISDIR(info.st_mode):
            os.listdir(full_path)  # Raises for an unreadable folder, so that it is reported.
        if not stat.S_ISREG(info.st_mode):
            return None
        if info.st_size > MAX_SIZE:
            return NoteFile(path, _stamp(info), unreadable=f"It is over the limit of {MAX_SIZE // 10**6} MB. Split it.")
        with open(full_path, "rb", buffering=0) as file:
            data = file.read()
    except _ABSENT:
        return None
    except OSError as error:
        cause = f"It cannot be read ({error.strerror}). Check its permissions."
        return NoteFile(path, read_stamp(full_path) or "", unreadable=cause)
    settled = abs(time.time_ns() - info.st_mtime_ns) > _CLOCK_TICK_NS
    return NoteFile(path, _stamp(info), round(info.st_mtime, 3), data, settled=settled)


def _stamp(info: os.stat_result) -> str:
    return f"{info.st_ino}:{info.st_size}:{info.st_mtime_ns}:{info.st_ctime_ns}"
