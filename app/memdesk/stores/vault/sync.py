"""Keeping the ledger level with the files."""

import os
import sys
import threading
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from sqlalchemy import select
from watchfiles import watch

from memdesk.db.files import hold
from memdesk.db.sqlite import WAIT, Database
from memdesk.model.errors import BusyError, MemdeskError
from memdesk.stores.vault.files import NoteFile, is_entered, is_note, read_file, stamp_at, walk
from memdesk.stores.vault.ledger import Ledger
from memdesk.stores.vault.tables import clock, files

WHOLE_TREE = sys.platform != "linux"
"""macOS and Windows watch a tree natively, and macOS starts over for each further folder. Linux would enter `.git`."""
_BELL = "bell"
_PATIENCE = 0.5
"""Seconds. watchfiles drops the events that arrive just as it times out, so a timeout has to count as a failure."""

_RESCAN_SECONDS = 600
"""Events are hints: a network drive sends none for what other machines do."""
_BURST = 20
"""Among more events than this at once, some may have been dropped."""
_PAGE = 500


class _Bell:
    """A watched file of our own. Events come in order, so once its touch is heard of, earlier edits are in."""

    def __init__(self, path: Path) -> None:
        path.touch(0o600)
        self.path, self.due = str(path), False

    def is_set(self) -> bool:
        """As watchfiles' `stop_event` it is asked while watching, which is the only sign that watching has begun."""
        if self.due:
            self.due = False
            os.utime(self.path)
        return False


class Watcher:
    """Events gather in watchfiles' own thread, which sleeps in the kernel, and are collected when asked for: there is
    no Python thread to wake, and none to stop at exit.
    """

    def __init__(self, root: Path, folders: Collection[str], state: Path) -> None:
        """Raises `OSError` where the system will not watch them all."""
        self.folders = frozenset(folders)
        self._root = os.path.join(root, "")
        self._bell = _Bell(state / _BELL)
        self._events = watch(
            self._bell.path,
            *(root / folder for folder in ([""] if WHOLE_TREE else folders)),
            watch_filter=None,
            debounce=0,
            step=0,
            stop_event=self._bell,
            rust_timeout=int(_PATIENCE * 1000),
            yield_on_timeout=True,
            debug=False,
            force_polling=False,
            recursive=WHOLE_TREE,
            ignore_permission_denied=False,  # True hides every refusal, that of the system's limit on watches too.
        )
        self._collect()

    def changed(self) -> set[str] | None:
        """The notes heard of since the last call, or None where folders have changed or watching has failed."""
        try:
            heard = self._collect()
        except OSError:
            self.folders = frozenset()
            return None
        paths = {place.removeprefix(self._root).replace(os.sep, "/") for place in heard if place.startswith(self._root)}
        paths = {path for path in paths if all(map(is_entered, path.split("/")[:-1]))}
        if any(map(self._is_folder, paths)):
            self.folders = frozenset()
        # The root itself has changed, or the system spells it another way, as macOS may with case and accents.
        if not all(place.startswith(self._root) or os.path.basename(place) == _BELL for place in heard):
            return None
        return {path for path in paths if is_note(path.rpartition("/")[2])} if self.folders else None

    def close(self) -> None:
        self._events.close()

    def _collect(self) -> set[str]:
        heard: set[str] = set()
        self._bell.due, deadline = True, time.monotonic() + _PATIENCE
        try:
            for events in self._events:
                heard.update(place for _, place in events)
                if any(os.path.basename(place) == _BELL for _, place in events):
                    return heard
                if time.monotonic() > deadline:
                    break
        except (RuntimeError, UnicodeError) as error:
            raise OSError(str(error)) from error
        raise OSError("The system sends no events.")

    def _is_folder(self, path: str) -> bool:
        return f"{path}/" in self.folders or (is_entered(path.rpartition("/")[2]) and os.path.isdir(self._root + path))


class Follower:
    """Each process has its own, with its own list of paths to look at. The ledger is shared, and writers take turns."""

    def __init__(self, root: Path, database: Database) -> None:
        self._root, self._database = root, database
        self._turn = threading.Lock()
        self._watcher: Watcher | None = None
        self._waiting: dict[str, None] = {}
        self._folder: str | None = None
        self._scan_at = 0.0
        self._scan_now = True
        self._rest = 0.0
        """Seconds between scans while events cannot be relied on: long enough to keep their share of time small."""

    def advance(self, limit: int, wait: float) -> bool:
        """Take in up to `limit` changed notes, unless others are at it for `wait` seconds. True if more may be left."""
        if not self._turn.acquire(timeout=wait):
            return True
        try:
            self._listen()
            if paths := list(islice(self._waiting, limit)):
                self._take_in(paths, wait)
            if not self._waiting and time.monotonic() > self._scan_at:
                # The scan is left to the next call, which for a prompt is the background's. It watches afresh,
                # because Windows ends a watch whose buffer overflows, and says nothing.
                self._unwatch()
            return bool(self._waiting) or self._scan_now
        except BusyError:
            return True
        finally:
            self._turn.release()

    def is_waiting(self, path: str) -> bool:
        """Whether the file is known to have changed since the ledger took it in."""
        return path in self._waiting

    def catch_up(self, *, scan: bool = False) -> None:
        self._scan_now |= scan
        deadline = time.monotonic() + 10 * WAIT
        while self.advance(_PAGE, WAIT):
            if time.monotonic() > deadline:
                raise BusyError(f"The vault at {self._root} is still being read. Run `memdesk index`, then try again.")

    def reread(self, digests: Mapping[str, str]) -> bool:
        """Hold these paths against their bytes, whatever the events and the stamps say. True if any has changed."""
        found = {path: read_file(self._root, path) for path in digests}
        if changed := [path for path, file in found.items() if file and file.digest != digests[path]]:
            with self.writing(WAIT) as ledger:
                ledger.observe_all({path: read_file(self._root, path) for path in changed})
        if gone := [path for path, file in found.items() if file is None]:
            with self._turn:
                self._add(gone)
            self.catch_up()
        return bool(changed or gone)

    @contextmanager
    def writing(self, wait: float) -> Iterator[Ledger]:
        busy = f"Another memdesk process is writing to the vault at {self._root}. Try again."
        with hold(self._database.path.with_name("writing.lock"), wait, busy), self._database.write() as db:
            ledger = Ledger(db, self._root)
            yield ledger
            ledger.finish()

    def close(self) -> None:
        with self._turn:
            self._unwatch()

    def _listen(self) -> None:
        folder = _identity(self._root)
        if folder != self._folder:
            self._unwatch()
        elif self._watcher:
            heard = self._watcher.changed()
            self._add(heard or ())
            self._scan_now |= heard is None
            if heard and len(heard) > _BURST:
                self._scan_at = min(self._scan_at, time.monotonic() + self._rest)
        if self._scan_now:
            self._scan(folder)

    def _unwatch(self) -> None:
        if self._watcher:
            self._watcher.close()
        self._watcher, self._scan_now = None, True

    def _scan(self, folder: str | None) -> None:
        start = time.monotonic()
        with self._database.read() as db:
            known: dict[str, str] = {row.path: row.stamp for row in db.execute(select(files.c.path, files.c.stamp))}
            was = db.scalar(select(clock.c.folder))
        try:
            # What is left where a drive was mounted is another folder, and empty.
            if known and (folder is None or (folder != was and not os.listdir(self._root))):
                raise MemdeskError(
                    f"The vault at {self._root} is missing or empty, and it held notes. Mount or restore it, "
                    f"or set `store` to where it is now. To start afresh, run `memdesk service stop` "
                    f"and delete {self._database.path.parent}."
                )
            stamps = self._stamps() if folder else {}
        except OSError as error:
            raise MemdeskError(f"Cannot read the vault at {self._root}: {error.strerror}. Check that folder.") from None
        self._add(path for path in stamps.keys() | known.keys() if stamps.get(path) != known.get(path))
        if folder != was or self._folder:
            with suppress(BusyError), self.writing(0) as ledger:
                ledger.tidy(folder)
        self._folder, self._scan_now = folder, False
        self._rest = 1 + 20 * (time.monotonic() - start)
        self._scan_at = time.monotonic() + (_RESCAN_SECONDS if self._watcher else self._rest)

    def _stamps(self) -> dict[str, str | None]:
        """Folders are watched before they are listed for good, so that nothing falls between the two."""
        listed = list(walk(self._root))
        for _ in range(3):
            folders = {path for path, entry in listed if entry is None}
            if self._watcher and self._watcher.folders == folders:
                break
            self._unwatch()
            try:
                self._watcher = Watcher(self._root, folders, self._database.path.parent)
            except OSError:
                break
            listed = list(walk(self._root))
        return {path: stamp_at(entry.path) for path, entry in listed if entry}

    def _add(self, paths: Iterable[str]) -> None:
        """Shortest first: of two notes with one id, the copy has the longer name."""
        self._waiting |= dict.fromkeys(sorted(paths, key=lambda path: (len(path), path)))

    def _take_in(self, paths: list[str], wait: float) -> None:
        """Notes are parsed before the lock is taken, and read again only if they have changed by then."""
        with self._database.read() as db:
            known = {row.path: row for row in db.execute(select(files).where(files.c.path.in_(paths)))}
        found: dict[str, NoteFile | None] = {}
        deadline = time.monotonic() + wait
        for number, path in enumerate(paths):
            if found and time.monotonic() > deadline:  # Long notes must not hold a prompt up either.
                paths = paths[:number]
                break
            row = known.get(path)
            if stamp_at(os.path.join(self._root, path)) != (row and row.stamp):
                found[path] = file = read_file(self._root, path)
                if file and not (row and row.digest == file.digest):
                    _ = file.reading
        if found:
            with self.writing(wait) as ledger:
                for path, file in found.items():
                    if not file or file.stamp != stamp_at(os.path.join(self._root, path)):
                        found[path] = read_file(self._root, path)
                ledger.observe_all(found)
        for path in paths:
            del self._waiting[path]


def _identity(folder: Path) -> str | None:
    try:
        found = folder.stat()
    except OSError:
        return None
    return f"{found.st_dev}:{found.st_ino}"
