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


class Watcher:
    """Events gather in watchfiles' own thread, which sleeps in the kernel, and are collected when asked for: there is
    no Python thread to wake, and none to stop at exit.
    """

    def __init__(self, root: Path, folders: Collection[str], state: Path) -> None:
        """Raises `OSError` where the system will not watch them all."""
        self.folders = frozenset(folders)
        self._root = os.path.join(root, "")
        self._bell = str(state / _BELL)
        (state / _BELL).touch(0o600)
        self._events = watch(
            self._bell,
            *(root / folder for folder in ([""] if WHOLE_TREE else folders)),
            watch_filter=None,
            debounce=0,
            step=0,
            rust_timeout=1,
            yield_on_timeout=True,
            debug=False,
            force_polling=False,
            recursive=WHOLE_TREE,
            ignore_permission_denied=False,  # True hides every refusal, that of the system's limit on watches too.
        )
        try:
            next(self._events)  # Watching begins here.
        except (RuntimeError, UnicodeError) as error:
            raise OSError(str(error)) from error

    def changed(self, milliseconds: int) -> set[str] | None:
        """The notes heard of since the last call, or None where folders have changed or watching has failed.

        It touches a file of its own and waits to hear of that. Events come in order, so earlier edits are then in.
        """
        heard: set[str] = set()
        deadline = time.monotonic() + milliseconds / 1000
        try:
            os.utime(self._bell)
            while self._bell not in heard and time.monotonic() < deadline:
                heard.update(place for _, place in next(self._events))
        except (OSError, RuntimeError, StopIteration):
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

    def _is_folder(self, path: str) -> bool:
        return f"{path}/" in self.folders or (is_entered(path.rpartition("/")[2]) and os.path.isdir(self._root + path))
