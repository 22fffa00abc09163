"""Slow look-ups of secrets, run in the background and remembered for a while, failures included."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field

from memdesk.model.errors import UnavailableError

_FOUND_SECONDS = 300
_FAILED_SECONDS = 45


@dataclass
class _Lookup:
    answer: Future[str] = field(default_factory=Future)
    started: float = field(default_factory=time.monotonic)

    def is_stale(self) -> bool:
        if not self.answer.done():
            return False
        return time.monotonic() - self.started > (_FAILED_SECONDS if self.answer.exception() else _FOUND_SECONDS)

    def run(self, fetch: Callable[[], str]) -> None:
        try:
            self.answer.set_result(fetch())
        except Exception as error:
            self.answer.set_exception(error)


_lock = threading.Lock()
_lookups: dict[Hashable, _Lookup] = {}


def look_up(key: Hashable, fetch: Callable[[], str], wait: float, too_slow: str) -> str:
    """`wait` counts from the start of the look-up, so one that hangs holds up only its first caller."""
    with _lock:
        for stale in [name for name, lookup in _lookups.items() if lookup.is_stale()]:
            del _lookups[stale]
        if (lookup := _lookups.get(key)) is None:
            lookup = _lookups[key] = _Lookup()
            threading.Thread(target=lookup.run, args=(fetch,), daemon=True).start()
    try:
        return lookup.answer.result(max(0, lookup.started + wait - time.monotonic()))
    except TimeoutError:
        raise UnavailableError(too_slow) from None
