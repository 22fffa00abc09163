"""Which files of a folder are notes, and reading one. Links and hidden folders are not followed."""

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
    modified: float = 0.0
    data: bytes = b""
    unreadable: str | None = None
    settled: bool = True
    """False where it was changed so lately that a further change could leave the stamp the same."""

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.unreadable.encode() if self.unreadable else self.data).hexdigest()[:32]

    @cached_property
    def reading(self) -> tuple[Note | None, str | None]:
        """The note, unless it is empty or bad, and what is wrong with it."""
        if self.unreadable:
            return None, self.unreadable
        try:
            note = read_note(self.data, self.path)
        except MemdeskError as error:
            return None, str(error)
        return (
            note,
            f"{' '.join(note.doubts)} Correct that; until then it is passed over." if note and note.doubts else None,
        )


def is_note(name: str) -> bool:
    """Cortex calls a note `.md` when its title has no Latin letter."""
    return name.lower().endswith((".md", ".markdown")) and (name == ".md" or not name.startswith("."))


def is_entered(name: str) -> bool:
    return not name.startswith(".") and name != "node_modules"


def walk(root: Path) -> Iterator[tuple[str, os.DirEntry[str] | None]]:
    """Each note's path with its entry, and each folder's with None. An unreadable folder comes as a note too."""
    waiting: list[tuple[str, os.DirEntry[str] | None]] = [("", None)]
    while waiting:
        folder, own = waiting.pop()
        try:
            with os.scandir(root / folder) as listing:
                entries = list(listing)
        except OSError as error:
            if not folder:
                raise
            if not isinstance(error, _ABSENT):
                yield folder.removesuffix("/"), own
            continue
        yield folder, None
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                if is_entered(entry.name):
                    waiting.append((f"{folder}{entry.name}/", entry))
            elif is_note(entry.name) and not entry.is_symlink():
                yield folder + entry.name, entry


def folded(path: str) -> str:
    """The same for all the spellings that some disk takes for one name: by case, or by how accents are composed."""
    return unicodedata.normalize("NFD", path).casefold()


def stamp_at(place: str | Path) -> str | None:
    try:
        return _stamp(os.lstat(place))
    except _ABSENT:
        return None
    except OSError:
        return "unreadable"


def read_file(root: Path, path: str) -> NoteFile | None:
    """None where there is no such file."""
    place = os.path.join(root, path)
    try:
        found = os.lstat(place)
        if any(os.path.islink(os.path.join(root, folder)) for folder in accumulate(path.split("/")[:-1], os.path.join)):
            return None
        if stat.S_ISDIR(found.st_mode):
            os.listdir(place)
        if not stat.S_ISREG(found.st_mode):
            return None
        if found.st_size > MAX_SIZE:
            return NoteFile(
                path, _stamp(found), unreadable=f"It is over the limit of {MAX_SIZE // 10**6} MB. Split it."
            )
        with open(place, "rb", buffering=0) as file:
            data = file.read()
    except _ABSENT:
        return None
    except OSError as error:
        cause = f"It cannot be read ({error.strerror}). Check its permissions."
        return NoteFile(path, stamp_at(place) or "", unreadable=cause)
    settled = abs(time.time_ns() - found.st_mtime_ns) > _CLOCK_TICK_NS
    return NoteFile(path, _stamp(found), round(found.st_mtime, 3), data, settled=settled)


def _stamp(found: os.stat_result) -> str:
    return f"{found.st_ino}:{found.st_size}:{found.st_mtime_ns}:{found.st_ctime_ns}"
