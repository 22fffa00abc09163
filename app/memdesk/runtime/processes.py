"""memdesk's other processes: the workers that run jobs without the service, and stopping the service."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path

from memdesk.config.caller import Caller
from memdesk.db.files import hold_lock, make_private_folder
from memdesk.model.errors import BusyError, MemdeskError
from memdesk.model.records import digest
from memdesk.runtime.jobs import Job

_MAX_WORKERS = 3
_GROUP_VARIABLE = "MEMDESK_WORKER"
"""Holds a digest of the environment of the callers whose jobs the worker takes."""


def spawn(command: Sequence[str], env: Mapping[str, str], cwd: Path) -> "subprocess.Popen[bytes]":
    """Start a program that outlives this process and its terminal."""
    return subprocess.Popen(
        command,
        env=env,
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),  # Or Windows opens a console for each child.
    )


class ProcessRunner:
    """Runs jobs for a process that is about to end. It writes each to a file, and makes sure a worker will take it.

    A worker takes only the jobs of callers with the same environment, so that no environment is written to disk.
    """

    in_process = False

    def __init__(self, home: Path, *, is_worker: bool = False) -> None:
        self._home, self._folder = home, _jobs_folder(home)
        self._is_worker = is_worker
        self._children: list[subprocess.Popen[bytes]] = []
        self._last_start = ("", 0.0)

    def start(self, job: Job) -> None:
        env = job.workspace.caller.env
        group = os.environ[_GROUP_VARIABLE] if self._is_worker else digest(sorted(env.items()), 16)
        path = make_private_folder(self._folder) / f"{group}-{digest(job.key, 16)}.job"
        with _job_files_lock(self._folder):
            path.touch(0o600)
            path.write_bytes(json.dumps([job.name, str(job.workspace.folder), job.arguments]).encode())
        self._children = [child for child in self._children if child.poll() is None]
        # A worker that was started just now has not looked at the jobs yet: Python takes longer than that to start.
        starting = self._children and self._last_start[0] == group and time.monotonic() - self._last_start[1] < 0.1
        if not self._is_worker and not starting and not _is_locked(self._folder / f"{group}.next"):
            command = [sys.executable, "-P", "-E", "-m", "memdesk.service.worker"]
            worker_env = {**env, "MEMDESK_HOME": str(self._home), _GROUP_VARIABLE: group}
            self._children.append(spawn(command, worker_env, self._home))
            self._last_start = (group, time.monotonic())

    def repeat(self, key: Hashable, seconds: float, job: Job) -> None:
        stamp = make_private_folder(self._folder) / f"{digest(key, 16)}.last"
        if not stamp.exists() or abs(time.time() - stamp.stat().st_mtime) >= seconds:
            stamp.touch(0o600)
            self.start(job)


def take_jobs(caller: Caller) -> Iterator[tuple[str, Path, tuple[str, ...]]]:
    """Wait for this worker's turn, then yield the name, folder and arguments of each job until none is left."""
    folder, group = _jobs_folder(caller.home), caller.env[_GROUP_VARIABLE]
    pid_file = folder / f"{os.getpid()}.pid"
    with suppress(BusyError), ExitStack() as held:
        held.callback(pid_file.unlink, missing_ok=True)
        held.enter_context(hold_lock(pid_file, 0))
        with hold_lock(folder / f"{group}.next", 0.1):
            held.enter_context(hold_lock(folder / f"{group}.running", 3600))
            held.enter_context(hold_lock(folder / f"{int(group, 16) % _MAX_WORKERS}.slot", 3600))
        while True:
            with _job_files_lock(folder):
                oldest = min(folder.glob(f"{group}-*.job"), key=os.path.getmtime, default=None)
                if oldest is None:
                    return
                content = oldest.read_bytes()
                oldest.unlink()
            try:
                name, cwd, arguments = json.loads(content)
            except ValueError:  # Its writer was killed, the disk was full, or another version wrote it.
                continue
            yield name, Path(cwd), tuple(arguments)


def running_pid(home: Path) -> int | None:
    """Return the service's process id, if it is running."""
    if sys.platform == "win32":
        return None
    from memdesk_hooks.start_service import service_pid

    return service_pid(str(home))


def stop_service(home: Path) -> int | None:
    """End the service and any workers, by force if need be. Returns the service's process id, if it was running."""
    for pid_file in _jobs_folder(home).glob("*.pid"):
        if _is_locked(pid_file):
            with suppress(OSError):  # It has just ended by itself.
                os.kill(int(pid_file.stem), signal.SIGTERM)
            # Wait for it, since Windows lets nobody move or delete the files that it has open.
            with hold_lock(pid_file, 4, f"Could not stop a worker. Check it with `ps -p {pid_file.stem}`."):
                pass
    pid = running_pid(home)
    if sys.platform == "win32" or pid is None:
        return None
    for signal_number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.kill(pid, signal_number)
        deadline = time.monotonic() + 4
        while time.monotonic() < deadline:
            if running_pid(home) != pid:
                return pid
            time.sleep(0.01)
    raise MemdeskError(f"Could not stop the service, even with SIGKILL. Check it with `ps -p {pid}`.")


def remove_old_job_files(home: Path) -> None:
    """Remove job and lock files that are over a day old. The sweep finishes any capture that they asked for."""
    folder = _jobs_folder(home)
    with _job_files_lock(folder):
        for path in folder.glob("*"):
            # After a clock jump everything looks old, so keep the files that a worker holds or is about to take.
            lock = folder / f"{path.stem.partition('-')[0]}.running" if path.suffix == ".job" else path
            with suppress(FileNotFoundError):
                if abs(time.time() - path.stat().st_mtime) > 86_400 and not _is_locked(lock):
                    path.unlink()


def _jobs_folder(home: Path) -> Path:
    return home / "run" / "jobs"


def _job_files_lock(folder: Path) -> AbstractContextManager[None]:
    """Lock the job files while one is written or taken. Windows cannot replace a file that is being read."""
    return hold_lock(folder.with_suffix(".lock"), 2)


def _is_locked(lock: Path) -> bool:
    if not lock.exists():
        return False
    with suppress(BusyError), hold_lock(lock, 0):
        return False
    return True
