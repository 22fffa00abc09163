"""memdesk's other processes: the workers that run jobs without the service, and stopping the service."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path

from memdesk.config.caller import Caller
from memdesk.db.files import hold_lock, make_private_folder
from memdesk.model.errors import BusyError, MemdeskError
from memdesk.model.records import digest
from memdesk.runtime.jobs import Job
from memdesk_hooks import paths, wire

_GROUP_VARIABLE = "MEMDESK_WORKER"
"""Holds a digest of the environment of the callers whose jobs the worker takes."""
_OF_ONE_SESSION = re.compile(
    r"CLAUDE_(PROJECT_DIR|ENV_FILE|PID|EFFORT|CODE_(SESSION_|MESSAGING_|SSE_PORT|ENTRYPOINT))|(I?TERM|XDG|WT)_SESSION(_ID)?$"
    r"|TMUX|KITTY_|WEZTERM_|ALACRITTY_|GNOME_TERMINAL_|KONSOLE_|VSCODE_|ZELLIJ"
    r"|((OLD)?PWD|SHLVL|_|WINDOWID|STY|COLUMNS|LINES|GPG_TTY|SSH_(TTY|CLIENT|CONNECTION))$"
)
"""Variables that differ between sessions and terminals, and that no job needs."""
_START_SECONDS = 10
"""A worker that has not begun to take jobs after this long is taken for dead."""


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
        self._home, self._folder = home, jobs_folder(home)
        self._is_worker = is_worker
        self._children: list[subprocess.Popen[bytes]] = []

    def start(self, job: Job) -> None:
        env = {name: value for name, value in job.workspace.caller.env.items() if not _OF_ONE_SESSION.match(name)}
        group = os.environ[_GROUP_VARIABLE] if self._is_worker else digest((wire.BUILD, sorted(env.items())), 16)
        path = make_private_folder(self._folder) / f"{group}-{digest(job.key, 16)}.job"
        starting = self._folder / f"{group}.starting"
        with _job_files_lock(self._folder):
            path.touch(0o600)
            path.write_bytes(json.dumps([job.name, str(job.workspace.folder), job.arguments]).encode())
            if self._is_worker or _is_starting(starting) or _is_locked(self._folder / f"{group}.running"):
                return
            command = [sys.executable, "-P", "-E", "-m", "memdesk.service.worker"]
            worker = spawn(command, env | {"MEMDESK_HOME": str(self._home), _GROUP_VARIABLE: group}, self._home)
            self._children = [child for child in (*self._children, worker) if child.poll() is None]
            starting.touch(0o600)
            starting.write_text(str(worker.pid))

    def repeat(self, key: Hashable, seconds: float, job: Job) -> None:
        stamp = make_private_folder(self._folder) / f"{digest(key, 16)}.last"
        if not _is_newer(stamp, seconds):
            stamp.touch(0o600)
            self.start(job)


def take_jobs(caller: Caller, is_done: Callable[[], bool]) -> Iterator[tuple[str, Path, tuple[str, ...]]]:
    """Yield the name, folder and arguments of each job as it comes, until there is none and the worker `is_done`."""
    folder, group = jobs_folder(caller.home), caller.env[_GROUP_VARIABLE]
    pid_file = folder / f"{os.getpid()}.pid"
    with ExitStack() as held:
        held.callback(pid_file.unlink, missing_ok=True)
        held.enter_context(hold_lock(pid_file, 2))
        with _job_files_lock(folder):
            (folder / f"{group}.starting").unlink(missing_ok=True)
            if _is_locked(folder / f"{group}.running"):
                return
            held.enter_context(hold_lock(folder / f"{group}.running", 2))
        while pid_file.exists():  # Or the home has been removed.
            if not any(folder.glob(f"{group}-*.job")) and not is_done():
                time.sleep(0.05)
                continue
            with _job_files_lock(folder):
                oldest = min(folder.glob(f"{group}-*.job"), key=os.path.getmtime, default=None)
                if oldest is None:
                    held.close()  # Under the lock, so that whoever adds the next job starts a worker.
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
    """End this container's service and workers, by force if need be. Returns the service's id, if it was running."""
    for pid_file in jobs_folder(home).glob("*.pid"):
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
    folder = jobs_folder(home)
    with _job_files_lock(folder):
        for path in folder.glob("*"):
            # After a clock jump everything looks old, so keep the files that a worker holds or is about to take.
            lock = folder / f"{path.stem.partition('-')[0]}.running" if path.suffix == ".job" else path
            with suppress(FileNotFoundError):
                if abs(time.time() - path.stat().st_mtime) > 86_400 and not _is_locked(lock):
                    path.unlink()
    for other in set(home.glob("run/ns-*")) - {folder.parent}:  # Of containers that have gone.
        files = [other, *other.rglob("*")]
        in_use = (_is_locked(path) for path in files if path.suffix in (".lock", ".pid"))
        if not any(_is_newer(path, 86_400) for path in files) and not any(in_use):
            shutil.rmtree(other, ignore_errors=True)


def jobs_folder(home: Path) -> Path:
    return Path(paths.run_folder(str(home)), "jobs")


def _is_starting(stamp: Path) -> bool:
    """Whether the worker whose id is in the file is on its way."""
    with suppress(OSError, ValueError):
        if sys.platform != "win32":  # There, any signal ends the process.
            os.kill(int(stamp.read_text()), 0)
        return _is_newer(stamp, _START_SECONDS)
    return False


def _is_newer(path: Path, seconds: float) -> bool:
    with suppress(FileNotFoundError):
        return abs(time.time() - path.stat().st_mtime) < seconds
    return False


def _job_files_lock(folder: Path) -> AbstractContextManager[None]:
    """Lock the job files while one is written or taken. Windows cannot replace a file that is being read."""
    return hold_lock(folder.with_suffix(".lock"), 10)


def _is_locked(lock: Path) -> bool:
    if not lock.exists():
        return False
    with suppress(BusyError), hold_lock(lock, 0):
        return False
    return True
