"""Background work in processes of its own, for a process that is about to end."""

import hashlib
import importlib
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Hashable
from contextlib import ExitStack, suppress
from pathlib import Path

from memdesk.config.caller import Caller
from memdesk.db.files import private_folder
from memdesk.db.locks import BusyError, hold
from memdesk.desk.desk import Desk
from memdesk.desk.jobs import Job, job_key, run_job
from memdesk.desk.resources import Resources

_MOST_WORKERS = 3
_LINE = "MEMDESK_WORKER"
"""Tells a worker which jobs are its own."""


class Workers:
    """A job is written down, and a worker is started unless one is already on its way. Workers end when none is left.

    A worker takes only the jobs of callers with its own environment, which is never written down.
    """

    stays = False

    def __init__(self, home: Path, *, is_worker: bool = False) -> None:
        self._folder = home / "run" / "jobs"
        self._is_worker = is_worker
        self._children: list[subprocess.Popen[bytes]] = []
        self._last_start = ("", 0.0)

    def start(self, desk: Desk, job: Job, *arguments: str) -> None:
        line = os.environ[_LINE] if self._is_worker else _digest(sorted(desk.caller.env.items()))
        order = private_folder(self._folder) / f"{line}-{_digest(job_key(desk, job, arguments))}.job"
        draft = order.with_suffix(f".{os.getpid()}")
        draft.touch(0o600)
        draft.write_text(json.dumps([job.__module__, job.__name__, str(desk.folder), arguments]))
        draft.replace(order)
        self._children = [child for child in self._children if child.poll() is None]
        # A child that was started just now has yet to look at the jobs: Python takes longer than that to start.
        starting = self._children and self._last_start[0] == line and time.monotonic() - self._last_start[1] < 0.1
        if not self._is_worker and not starting and not _is_held(self._folder / f"{line}.next"):
            self._children.append(_spawn(desk.caller, line))
            self._last_start = (line, time.monotonic())

    def repeat(self, name: Hashable, seconds: float, action: Callable[[], object]) -> None:
        mark = private_folder(self._folder) / f"{_digest(name)}.last"
        if not mark.exists() or abs(time.time() - mark.stat().st_mtime) >= seconds:
            mark.touch(0o600)
            action()


def stop_workers(home: Path) -> None:
    for path in (home / "run" / "jobs").glob("*.pid"):
        if _is_held(path):
            with suppress(ProcessLookupError):
                os.kill(int(path.stem), signal.SIGTERM)


def tidy(home: Path) -> None:
    """Remove what workers left a day ago or more. The sweep finishes any capture among it."""
    for path in (home / "run" / "jobs").glob("*"):
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > 86_400:
                path.unlink()


def _spawn(caller: Caller, line: str) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", "-E", "-m", "memdesk.desk.workers"],
        env={**caller.env, "MEMDESK_HOME": str(caller.home), _LINE: line},
        cwd=caller.home,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def _work(caller: Caller) -> None:
    folder, line = caller.home / "run" / "jobs", caller.env[_LINE]
    resources = Resources(caller.home, Workers(caller.home, is_worker=True))
    badge = folder / f"{os.getpid()}.pid"
    with suppress(BusyError), ExitStack() as held:
        held.callback(badge.unlink, missing_ok=True)
        held.enter_context(hold(badge, 0))
        with hold(folder / f"{line}.next", 0.1):
            held.enter_context(hold(folder / f"{line}.running", 3600))
            held.enter_context(hold(folder / f"{int(line, 16) % _MOST_WORKERS}.slot", 3600))
        while order := min(folder.glob(f"{line}-*.job"), key=os.path.getmtime, default=None):
            module, name, place, arguments = json.loads(order.read_text())
            order.unlink()
            desk = Desk.open(Caller(caller.env, Path(place)), resources)
            run_job(desk, getattr(importlib.import_module(module), name), tuple(arguments))
    resources.close()


def _is_held(lock: Path) -> bool:
    try:
        with hold(lock, 0):
            return False
    except BusyError:
        return True


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


if __name__ == "__main__":
    _work(Caller.here())
