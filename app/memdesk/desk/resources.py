"""What one process keeps open for all the callers of one home."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from memdesk.db.sqlite import Database
from memdesk.queue.opening import open_queue, set_aside_if_damaged

if TYPE_CHECKING:
    from memdesk.desk.desk import Desk

T = TypeVar("T")


class Jobs(Protocol):
    """Work that no caller waits for. A job that fails is recorded as a fault."""

    stays: bool
    """Whether jobs run in this process, so that what they load is there for the next request."""

    def start(self, desk: "Desk", job: Callable[..., object], *arguments: str) -> None:
        """Run the module-level function `job(desk, *arguments)` soon. Equal requests may be run as one."""

    def repeat(self, name: Hashable, seconds: float, action: Callable[[], object]) -> None:
        """Call `action` so often, where this process lives long enough. A name replaces its earlier action."""


class Resources:
    def __init__(self, home: Path, jobs: Jobs, clock: Callable[[], float] = time.time) -> None:
        self.home, self.jobs, self.clock = home, jobs, clock
        self.writer = ThreadPoolExecutor(1, "writer")
        """Takes the hooks' writes, in order, so that a hook need not wait for a busy queue."""
        self._made: dict[Hashable, Any] = {}
        self._making: dict[Hashable, threading.Lock] = {}
        self._queue: Database | None = None
        self._opening = threading.Lock()

    @property
    def queue(self) -> Database:
        with self._opening:
            if self._queue is None or self._queue.replaced():
                self._queue = open_queue(self.home)
            return self._queue

    def check_queue(self) -> None:
        """Set it aside if it is damaged. It is closed first, since Windows renames no file that is open."""
        if self._queue:
            self._queue.close()
        set_aside_if_damaged(self.home)

    def shared(self, key: Hashable, make: Callable[[], T]) -> T:
        """Made once, however many threads ask. A failure is not remembered."""
        if key not in self._made:
            with self._making.setdefault(key, threading.Lock()):
                if key not in self._made:
                    self._made[key] = make()
        made: T = self._made[key]
        return made

    def close(self) -> None:
        self.writer.shutdown()
        for thing in [*reversed(self._made.values()), self._queue]:
            if close := getattr(thing, "close", None):
                close()
        self._made.clear()
