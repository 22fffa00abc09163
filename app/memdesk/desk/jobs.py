"""Background work in threads, for a process that stays."""

import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress

from memdesk.desk.desk import Desk
from memdesk.model.errors import MemdeskError

Job = Callable[..., object]

_MOST_OF_ONE_JOB = 3


def run_job(desk: Desk, job: Job, arguments: tuple[str, ...]) -> None:
    try:
        job(desk, *arguments)
    except Exception as error:
        package = job.__module__.split(".")[1]
        desk.report({"recall": "index", "capture": "capture"}.get(package, "service"), error)


def job_key(desk: Desk, job: Job, arguments: tuple[str, ...]) -> tuple[object, ...]:
    """Requests with equal keys do the same work."""
    return job.__module__, job.__name__, arguments, desk.folder, desk.settings


class Threads:
    """A request that is already waiting is not added again, and one that is running runs once more afterwards."""

    stays = True

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: dict[Hashable, tuple[Desk, Job, tuple[str, ...]]] = {}
        self._running: dict[Hashable, Job] = {}
        self._repeats: dict[Hashable, tuple[float, Callable[[], object]]] = {}
        self._last: dict[Hashable, float] = {}

    @property
    def busy(self) -> bool:
        return bool(self._running or self._waiting)

    def start(self, desk: Desk, job: Job, *arguments: str) -> None:
        with self._lock:
            self._waiting[job_key(desk, job, arguments)] = (desk, job, arguments)
            self._dispatch()

    def repeat(self, name: Hashable, seconds: float, action: Callable[[], object]) -> None:
        self._repeats[name] = (seconds, action)

    def tick(self) -> None:
        for name, (seconds, action) in list(self._repeats.items()):
            if name not in self._last or time.monotonic() - self._last[name] >= seconds:
                self._last[name] = time.monotonic()
                with suppress(MemdeskError):
                    action()

    def _dispatch(self) -> None:
        for key, (desk, job, arguments) in list(self._waiting.items()):
            if key not in self._running and list(self._running.values()).count(job) < _MOST_OF_ONE_JOB:
                del self._waiting[key]
                self._running[key] = job
                threading.Thread(target=self._run, args=(key, desk, job, arguments), daemon=True).start()

    def _run(self, key: Hashable, desk: Desk, job: Job, arguments: tuple[str, ...]) -> None:
        try:
            run_job(desk, job, arguments)
        finally:
            with self._lock:
                del self._running[key]
                self._dispatch()
