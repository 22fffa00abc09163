"""Starting the service, and ending one that hangs.

The starter takes the lock and binds the socket, and hands both over. So only one service ever starts, and callers
queue on the socket while it does. Windows has no service, and cannot import this.
"""
# mypy: disable-error-code="attr-defined"

import contextlib
import fcntl
import os
import signal
import socket
import subprocess
import sys
import time
import tomllib
from collections.abc import Mapping

from memdesk_hooks import paths

_HUNG_AFTER_SECONDS = 10.0
_INHERITED = ("HOME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR", "LD_LIBRARY_PATH", "PYTHONUSERBASE")
"""The service acts for many callers, so it gets no settings or credentials from the first."""


def start_service(home: str, env: Mapping[str, str]) -> bool:
    """Start the service, or return False while another one holds the lock. Raises `OSError` when it cannot start."""
    paths.make_folder(home, "run", paths.namespace())
    with open(os.open(lock_path(home), os.O_RDWR | os.O_CREAT, 0o600), "rb+") as lock:
        if not _try_lock(lock.fileno(), fcntl.LOCK_EX):
            return False
        lock.truncate()
        clear_stall(home)
        with _listen(paths.socket_path(home)) as listener:
            descriptors = (lock.fileno(), listener.fileno())
            status = subprocess.call(
                [sys.executable, "-P", "-m", "memdesk.service", home, *map(str, descriptors)],
                env={name: env[name] for name in _INHERITED if name in env},
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=descriptors,
                start_new_session=True,
            )
    if status:
        raise ChildProcessError(status)
    return True


def lock_path(home: str) -> str:
    return os.path.join(paths.run_folder(home), "service.lock")


def stall_path(home: str) -> str:
    """Return the file that a caller leaves when it gets no reply. A service that is only slow soon removes it."""
    return os.path.join(paths.run_folder(home), "stalled")


def service_pid(home: str) -> int | None:
    """Return the id of the process that holds the lock, whether or not it answers."""
    with contextlib.suppress(OSError, ValueError), open(lock_path(home), "rb") as lock:
        if not _try_lock(lock.fileno(), fcntl.LOCK_SH):  # Shared, or two callers could mistake each other for it.
            return int(lock.read())
    return None


def note_stall(home: str) -> None:
    """Record that the service did not answer, and kill it if it has been silent for too long."""
    path, now = stall_path(home), time.monotonic()  # All processes share this clock, and nobody can set it.
    with contextlib.suppress(OSError):
        try:
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
            os.utime(path, (now, now))
        except FileExistsError:
            if now - os.stat(path).st_mtime > _HUNG_AFTER_SECONDS and (pid := service_pid(home)):
                os.unlink(path)
                os.kill(pid, signal.SIGKILL)


def clear_stall(home: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(stall_path(home))


def is_turned_off(home: str, env: Mapping[str, str]) -> bool:
    """Read the `service` setting without importing memdesk. A test checks that this agrees with `load_settings`."""
    setting = env.get("MEMDESK_SERVICE", "").strip()
    if not setting:
        # If the file cannot be read, the handler reports that.
        with contextlib.suppress(OSError, ValueError), open(os.path.join(home, "config.toml"), "rb") as file:
            setting = tomllib.loads(file.read().decode("utf-8-sig")).get("service", "")
    return str(setting).strip().lower() in ("off", "false")


def _try_lock(lock: int, mode: int) -> bool:
    try:
        fcntl.flock(lock, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _listen(path: str) -> socket.socket:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(path)
    os.chmod(path, 0o600)
    listener.listen(512)
    return listener
