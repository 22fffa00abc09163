"""Hearing which notes have changed."""

import os
import sys
import time
from collections.abc import Collection
from pathlib import Path

from watchfiles import watch

from memdesk.stores.vault.files import is_entered, is_note

WHOLE_TREE = sys.platform != "linux"
"""macOS and Windows watch a tree natively, and macOS starts over for each further folder. Linux would enter `.git`."""
_BELL = "bell"
_PATIENCE = 0.5
"""Seconds. watchfiles drops the events that arrive just as it times out, so a timeout has to count as a failure."""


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
