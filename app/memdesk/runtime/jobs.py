"""Background jobs: their names, and running them in threads. `service/jobs.py` says what each one does."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Literal, NamedTuple, Protocol

from memdesk.workspace import Workspace

JobName = Literal[
    "sync", "poll", "team", "warm", "refresh", "after write", "staleness",
    "capture", "capture all", "second pass", "triggers", "tidy", "rank",
    "sweep", "orphan cap", "reap", "codegraph", "history",
]  # fmt: skip

_MAX_RUNNING_PER_NAME = 3


class Job(NamedTuple):
    name: JobName
    workspace: Workspace
    arguments: tuple[str, ...] = ()

    @property
    def key(self) -> Hashable:
        """Jobs with equal keys do the same work, so they may be run as one."""
        return self.name, self.arguments, self.workspace.folder, self.workspace.settings


class JobRunner(Protocol):
    in_process: bool
    """Whether jobs run in this process, so that what they load is there for the next request."""

    def start(self, job: Job) -> None: ...

    def repeat(self, key: Hashable, seconds: float, job: Job) -> None:
        """Run the job every so many seconds while this process lives. It replaces any earlier job with that key."""


class ThreadRunner:
    """Runs jobs in the service's threads. A job that is requested while it runs is run once more afterwards."""

    in_process = True

    def __init__(self, run: Callable[[Job], object], clock: Callable[[], float] = time.monotonic) -> None:
        self._run_job, self._clock = run, clock
        self._lock = threading.Lock()
        self._waiting: dict[Hashable, Job] = {}
        self._running: dict[Hashable, JobName] = {}
        self._repeats: dict[Hashable, tuple[float, Job]] = {}
        self._last_started: dict[Hashable, float] = {}

    @property
    def busy(self) -> bool:
        return bool(self._running or self._waiting)

    def start(self, job: Job) -> None:
        with self._lock:
            self._waiting[job.key] = job
            self._start_waiting()

    def repeat(self, key: Hashable, seconds: float, job: Job) -> None:
        self._repeats[key] = (seconds, job)

    def tick(self) -> None:
        """Start the repeating jobs that are due."""
        now = self._clock()
        for key, (seconds, job) in list(self._repeats.items()):
            if key not in self._last_started or now - self._last_started[key] >= seconds:
                self._last_started[key] = now
                self.start(job)

    def _start_waiting(self) -> None:
        for key, job in list(self._waiting.items()):
            if key not in self._running and list(self._running.values()).count(job.name) < _MAX_RUNNING_PER_NAME:
                del self._waiting[key]
                self._running[key] = job.name
                threading.Thread(target=self._run, args=(job,), daemon=True).start()

    def _run(self, job: Job) -> None:
        try:
            self._run_job(job)
        finally:
            with self._lock:
                del self._running[job.key]
                self._start_waiting()
