"""When not to search: past a budget, after a refusal for rate, and after a search that ran out of time."""

import json
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from memdesk.db.files import write_atomically
from memdesk.model.errors import UnavailableError

SEARCHES_A_MINUTE = 40
"""Leaves a third of the Free plan's sixty for writes."""

_FIRST_PAUSE = 20.0
_LONGEST_PAUSE = 300.0


class _Pause(NamedTuple):
    start: float = 0.0
    length: float = 0.0
    hopeless: float = 0.0
    """A search with more seconds than this to spare may still try."""
    reason: str = ""


class Pacing:
    """A pause is kept in a file, because without the service each hook is a new process."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._recent: deque[float] = deque(maxlen=SEARCHES_A_MINUTE)

    def admit(self, seconds: float) -> None:
        pause = self._pause()
        if 0 <= time.time() - pause.start < pause.length and seconds <= pause.hopeless:
            raise UnavailableError(pause.reason)
        with self._lock:
            if len(self._recent) == SEARCHES_A_MINUTE and time.monotonic() - self._recent[0] < 60:
                raise UnavailableError("Searches of Vectros are held back for a moment, to stay inside its rate limit.")
            self._recent.append(time.monotonic())

    def answered(self) -> None:
        with suppress(OSError):
            self._path.unlink()

    def limited(self, wait: float, reason: str) -> None:
        self._keep(_Pause(time.time(), min(wait, _LONGEST_PAUSE), float("inf"), reason))

    def timed_out(self, seconds: float, reason: str) -> None:
        """Each in a row doubles the pause."""
        length = min(max(self._pause().length * 2, _FIRST_PAUSE), _LONGEST_PAUSE)
        self._keep(_Pause(time.time(), length, seconds * 2, reason))

    def _pause(self) -> _Pause:
        with suppress(OSError, ValueError, TypeError):
            return _Pause(*json.loads(self._path.read_bytes()))
        return _Pause()

    def _keep(self, pause: _Pause) -> None:
        with suppress(OSError):
            write_atomically(self._path, json.dumps(pause).encode())
