"""Keeping the ledger up to date with the files, by watching for changes and by scanning."""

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

from memdesk.db.files import hold_lock
from memdesk.db.sqlite import LOCK_TIMEOUT, Database
from memdesk.model.errors import BusyError, MemdeskError
from memdesk.stores.vault.files import NoteFile, is_note, is_searched, read_file, read_stamp, walk
from memdesk.stores.vault.ledger import Ledger
from memdesk.stores.vault.tables import clock, files

WHOLE_TREE = sys.platform != "linux"
"""macOS and Windows watch a tree natively, and macOS starts over for each further folder. Linux would enter `.git`."""
_MARKER_NAME = "bell"
_EVENT_TIMEOUT = 0.5
"""Seconds. watchfiles drops the events that arrive just as it times out, so a timeout has to count as a failure."""

_RESCAN_SECONDS = 600
"""Events are hints: a network drive sends none for what other machines do."""
_BURST = 20
"""Among more events than this at once, some may have been dropped."""
_BATCH = 500


class _Marker:
    """A file that we watch and touch. Events come in order, so once its event arrives, all earlier edits have."""

    def __init__(self, path: Path) -> None:
        path.touch(0o600)
        self.path, self.due = str(path), False

    def is_set(self) -> bool:
        """watchfiles polls this as its `stop_event`, which is the only sign that watching has begun."""
        if self.due:
            self.due = False
            os.utime(self.path)
        return False


class Watcher:
    """Collects events on demand from watchfiles' native thread, so there is no Python thread to wake or stop."""

    def __init__(self, root: Path, folders: Collection[str], state: Path) -> None:
        """Raises `OSError` where the system will not watch them all."""
        self.folders = frozenset(folders)
        self._root = os.path.join(root, "")
        self._marker = _Marker(state / _MARKER_NAME)
        self._events = watch(
            self._marker.path,
            *(root / folder for folder in ([""] if WHOLE_TREE else folders)),
            watch_filter=None,
            debounce=0,
            step=0,
            stop_event=self._marker,
            rust_timeout=int(_EVENT_TIMEOUT * 1000),
            yield_on_timeout=True,
            debug=False,
            force_polling=False,
            recursive=WHOLE_TREE,
            ignore_permission_denied=False,  # True hides every refusal, that of the system's limit on watches too.
        )
        self._collect()

    def changed(self) -> set[str] | None:
        """Return the notes changed since the last call, or None if folders changed or watching failed."""
        try:
            reported = self._collect()
        except OSError:
            self.folders = frozenset()
            return None
        paths = {name.removeprefix(self._root).replace(os.sep, "/") for name in reported if name.startswith(self._root)}
        paths = {path for path in paths if all(map(is_searched, path.split("/")[:-1]))}
        if any(map(self._is_folder, paths)):
            self.folders = frozenset()
        # The root itself has changed, or the system spells it another way, as macOS may with case and accents.
        if not all(name.startswith(self._root) or os.path.basename(name) == _MARKER_NAME for name in reported):
            return None
        return {path for path in paths if is_note(path.rpartition("/")[2])} if self.folders else None

    def close(self) -> None:
        self._events.close()

    def _collect(self) -> set[str]:
        reported: set[str] = set()
        self._marker.due, deadline = True, time.monotonic() + _EVENT_TIMEOUT
        try:
            for events in self._events:
                reported.update(name for _, name in events)
                if any(os.path.basename(name) == _MARKER_NAME for _, name in events):
                    return reported
                if time.monotonic() > deadline:
                    break
        except (RuntimeError, UnicodeError) as error:
            raise OSError(str(error)) from error
        raise OSError("The system sends no events.")

    def _is_folder(self, path: str) -> bool:
        return f"{path}/" in self.folders or (is_searched(path.rpartition("/")[2]) and os.path.isdir(self._root + path))


class Syncer:
    """Tracks which paths one process still has to read. The ledger is shared, and writers take turns."""

    def __init__(self, root: Path, database: Database, *, may_vanish: bool = False) -> None:
        self._root, self._database, self._may_vanish = root, database, may_vanish
        self._lock = threading.Lock()
        self._watcher: Watcher | None = None
        self.pending: dict[str, None] = {}
        self._folder: str | None = None
        self._scan_at = 0.0
        self._scan_now = True
        self._scan_interval = 0.0
        """Seconds between scans while events are unreliable: long enough that scanning takes little of the time."""

    def advance(self, limit: int, wait: float) -> bool:
        """Read up to `limit` changed notes, waiting `wait` seconds for other readers. True if more may be left."""
        if not self._lock.acquire(timeout=wait):
            return True
        try:
            self._find_changes()
            if paths := list(islice(self.pending, limit)):
                self._process(paths, wait)
            if not self.pending and time.monotonic() > self._scan_at:
                # Leave the scan to the next call, which after a prompt runs in the background. It starts a new
                # watch, because Windows silently ends one whose buffer overflows.
                self._unwatch()
            return bool(self.pending) or self._scan_now
        except BusyError:
            return True
        finally:
            self._lock.release()

    def catch_up(self, *, scan: bool = False) -> None:
        self._scan_now |= scan
        deadline = time.monotonic() + 10 * LOCK_TIMEOUT
        while self.advance(_BATCH, LOCK_TIMEOUT):
            if time.monotonic() > deadline:
                raise BusyError(f"The vault at {self._root} is still being read. Run `memdesk index`, then try again.")

    def reread(self, digests: Mapping[str, str]) -> bool:
        """Compare these files with their digests, whatever the events and stamps say. True if any has changed."""
        found = {path: read_file(self._root, path) for path in digests}
        if changed := [path for path, file in found.items() if file and file.digest != digests[path]]:
            with self.writing(LOCK_TIMEOUT) as ledger:
                ledger.observe_all({path: read_file(self._root, path) for path in changed})
        if gone := [path for path, file in found.items() if file is None]:
            with self._lock:
                self._add_pending(gone)
            self.catch_up()
        return bool(changed or gone)

    @contextmanager
    def writing(self, wait: float) -> Iterator[Ledger]:
        busy = f"Another memdesk process is writing to the vault at {self._root}. Try again."
        with hold_lock(self._database.path.with_name("writing.lock"), wait, busy), self._database.write() as db:
            ledger = Ledger(db, self._root)
            yield ledger
            ledger.finish()

    def close(self) -> None:
        with self._lock:
            self._unwatch()

    def _find_changes(self) -> None:
        folder = _folder_id(self._root)
        if folder != self._folder:
            self._unwatch()
        elif self._watcher:
            reported = self._watcher.changed()
            self._add_pending(reported or ())
            self._scan_now |= reported is None
            if reported and len(reported) > _BURST:
                self._scan_at = min(self._scan_at, time.monotonic() + self._scan_interval)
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
            last_folder = db.scalar(select(clock.c.folder))
        try:
            # An unmounted drive leaves a different, empty folder at its mount point.
            if (
                known
                and not self._may_vanish
                and (folder is None or (folder != last_folder and not os.listdir(self._root)))
            ):
                raise MemdeskError(
                    f"The vault at {self._root} is missing or empty, and it held notes. Mount or restore it, "
                    f"or set `store` to where it is now. To start afresh, run `memdesk service stop` "
                    f"and delete {self._database.path.parent}."
                )
            stamps = self._watch_and_list() if folder else {}
        except OSError as error:
            raise MemdeskError(f"Cannot read the vault at {self._root}: {error.strerror}. Check that folder.") from None
        self._add_pending(path for path in stamps.keys() | known.keys() if stamps.get(path) != known.get(path))
        if folder != last_folder or self._folder:
            with suppress(BusyError), self.writing(0) as ledger:
                ledger.finish_scan(folder)
        self._folder, self._scan_now = folder, False
        self._scan_interval = 1 + 20 * (time.monotonic() - start)
        self._scan_at = time.monotonic() + (_RESCAN_SECONDS if self._watcher else self._scan_interval)

    def _watch_and_list(self) -> dict[str, str | None]:
        """Return each note's stamp. The final listing comes after watching starts, so no change is missed."""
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
        return {path: read_stamp(entry.path) for path, entry in listed if entry}

    def _add_pending(self, paths: Iterable[str]) -> None:
        """Shortest first: of two notes with one id, the copy has the longer name."""
        self.pending |= dict.fromkeys(sorted(paths, key=lambda path: (len(path), path)))

    def _process(self, paths: list[str], wait: float) -> None:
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
            if read_stamp(os.path.join(self._root, path)) != (row and row.stamp):
                found[path] = file = read_file(self._root, path)
                if file and not (row and row.digest == file.digest):
                    _ = file.reading  # Parse it now; the result is cached.
        if found:
            with self.writing(wait) as ledger:
                for path, file in found.items():
                    if not file or file.stamp != read_stamp(os.path.join(self._root, path)):
                        found[path] = read_file(self._root, path)
                ledger.observe_all(found)
        for path in paths:
            del self.pending[path]


def _folder_id(folder: Path) -> str | None:
    with suppress(OSError):
        info = folder.stat()
        return f"{info.st_dev}:{info.st_ino}"
    return None
