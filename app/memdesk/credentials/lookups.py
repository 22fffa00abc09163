"""Slow look-ups of secrets, run in the background and remembered for a while, failures included."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import TypeVar

from memdesk.config.caller import Caller
from memdesk.model.errors import UnavailableError

T = TypeVar("T")

_FOUND_SECONDS = 300
_FAILED_SECONDS = 45
_SESSION_VARIABLES = ("HOME", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "PYTHON_KEYRING_BACKEND")


def in_background(work: Callable[[], T]) -> Future[T]:
    """Unlike an executor's threads, this one does not keep a hook's process from ending."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


@dataclass(frozen=True)
class _Lookup:
    answer: Future[str]
    started: float

    def is_stale(self) -> bool:
        if not self.answer.done():
            return False
        found = not self.answer.exception() and self.answer.result()
        return time.monotonic() - self.started > (_FOUND_SECONDS if found else _FAILED_SECONDS)


_lock = threading.Lock()
_lookups: dict[Hashable, _Lookup] = {}


def look_up(caller: Caller, what: Hashable, fetch: Callable[[], str], wait: float, too_slow: str) -> str:
    """`wait` counts from the start of the look-up, so one that hangs holds up only its first caller."""
    key = (what, *map(caller.env.get, _SESSION_VARIABLES))
    with _lock:
        for stale in [name for name, lookup in _lookups.items() if lookup.is_stale()]:
            del _lookups[stale]
        if (lookup := _lookups.get(key)) is None:
            lookup = _lookups[key] = _Lookup(in_background(fetch), time.monotonic())
    try:
        return lookup.answer.result(max(0, lookup.started + wait - time.monotonic()))
    except TimeoutError:
        raise UnavailableError(too_slow) from None
