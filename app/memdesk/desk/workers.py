"""Background work in processes of its own, for a process that is about to end."""

import importlib
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path
from typing import Any

from memdesk.config.caller import Caller
from memdesk.db.files import private_folder
from memdesk.db.locks import BusyError, hold
from memdesk.desk.desk import Desk
from memdesk.desk.detaching import start_detached
from memdesk.desk.jobs import Job, job_key, run_job
from memdesk.desk.resources import Resources
from memdesk.model.codec import digest

_MOST_WORKERS = 3
_LINE = "MEMDESK_WORKER"
"""Tells a worker which jobs are its own."""


class Workers:
    """A job is written down, and a worker is started unless one is already on its way. Workers end when none is left.

    A worker takes only the jobs of callers with its own environment, which is never written down.
    """

    stays = False

    def __init__(self, home: Path, *, is_worker: bool = False) -> None:
        self._folder = _folder(home)
        self._is_worker = is_worker
        self._children: list[subprocess.Popen[bytes]] = []
        self._last_start = ("", 0.0)

    def start(self, desk: Desk, job: Job, *arguments: str) -> None:
        line = os.environ[_LINE] if self._is_worker else _digest(sorted(desk.caller.env.items()))
        order = private_folder(self._folder) / f"{line}-{_digest(job_key(desk, job, arguments))}.job"
        with _orders(self._folder):
            order.touch(0o600)
            order.write_bytes(json.dumps([job.__module__, job.__name__, str(desk.folder), arguments]).encode())
        self._children = [child for child in self._children if child.poll() is None]
        # A child that was started just now has yet to look at the jobs: Python takes longer than that to start.
        starting = self._children and self._last_start[0] == line and time.monotonic() - self._last_start[1] < 0.1
        if not self._is_worker and not starting and not _is_held(self._folder / f"{line}.next"):
            env = {**desk.caller.env, "MEMDESK_HOME": str(desk.home), _LINE: line}
            self._children.append(start_detached([sys.executable, "-P", "-E", "-m", __name__], env, desk.home))
            self._last_start = (line, time.monotonic())

    def repeat(self, name: Hashable, seconds: float, action: Callable[[], object]) -> None:
        mark = private_folder(self._folder) / f"{_digest(name)}.last"
        if not mark.exists() or abs(time.time() - mark.stat().st_mtime) >= seconds:
            mark.touch(0o600)
            action()


def stop_workers(home: Path) -> None:
    """Returns when they have ended. Until then, Windows lets nobody move or delete what they have open."""
    for badge in _folder(home).glob("*.pid"):
        if _is_held(badge):
            with suppress(OSError):  # It has just ended by itself.
                os.kill(int(badge.stem), signal.SIGTERM)
            with hold(badge, 4, f"A worker, process {badge.stem}, does not end. Look at that process."):
                pass


def tidy(home: Path) -> None:
    """Remove what workers left a day ago or more. The sweep finishes any capture among it."""
    folder = _folder(home)
    with _orders(folder):
        for path in folder.glob("*"):
            # A leap of the clock makes everything look old, so what a worker holds or is about to take is kept.
            lock = folder / f"{path.stem.partition('-')[0]}.running" if path.suffix == ".job" else path
            with suppress(FileNotFoundError):
                if abs(time.time() - path.stat().st_mtime) > 86_400 and not _is_held(lock):
                    path.unlink()


def _work(caller: Caller) -> None:
    folder, line = _folder(caller.home), caller.env[_LINE]
    resources = Resources(caller.home, Workers(caller.home, is_worker=True))
    badge = folder / f"{os.getpid()}.pid"
    with suppress(BusyError), ExitStack() as held:
        held.callback(badge.unlink, missing_ok=True)
        held.enter_context(hold(badge, 0))
        with hold(folder / f"{line}.next", 0.1):
            held.enter_context(hold(folder / f"{line}.running", 3600))
            held.enter_context(hold(folder / f"{int(line, 16) % _MOST_WORKERS}.slot", 3600))
        while order := _take_order(folder, line):
            module, name, place, arguments = order
            desk = Desk.open(Caller(caller.env, Path(place)), resources)
            run_job(desk, getattr(importlib.import_module(module), name), tuple(arguments))
    resources.close()


def _take_order(folder: Path, line: str) -> Any:
    with _orders(folder):
        for order in sorted(folder.glob(f"{line}-*.job"), key=os.path.getmtime):
            written = order.read_bytes()
            order.unlink()
            with suppress(ValueError):  # Its writer was killed, or the disk was full.
                return json.loads(written)
    return None


def _folder(home: Path) -> Path:
    return home / "run" / "jobs"


def _orders(folder: Path) -> AbstractContextManager[None]:
    """Held to write or take an order. Windows replaces no file that is being read."""
    return hold(folder.with_suffix(".lock"), 2)


def _is_held(lock: Path) -> bool:
    if not lock.exists():
        return False
    try:
        with hold(lock, 0):
            return False
    except BusyError:
        return True


def _digest(value: object) -> str:
    return digest(value, 16)


if __name__ == "__main__":
    _work(Caller.here())
