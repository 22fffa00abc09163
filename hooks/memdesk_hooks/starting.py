"""Starting the service, and ending one that hangs.

The starter takes the lock and binds the socket, and hands both over. So only one service ever starts, and callers
queue on the socket while it does.
"""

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

from memdesk_hooks import places
from memdesk_hooks.wire import NoServiceError

_HUNG_AFTER = 10.0
_INHERITED = ("HOME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR", "LD_LIBRARY_PATH", "PYTHONUSERBASE")
"""The service acts for many callers, so it gets no settings or credentials from the first."""


def start_service(home: str, env: Mapping[str, str]) -> bool:
    """False while another service holds the lock."""
    if _turned_off(home, env):
        raise NoServiceError
    try:
        places.make_folder(home, "run")
        with open(os.open(lock_path(home), os.O_RDWR | os.O_CREAT, 0o600), "rb+") as lock:
            if not _take(lock.fileno()):
                return False
            lock.truncate()
            with _listen(places.socket_path(home)) as listener:
                handed = (lock.fileno(), listener.fileno())
                subprocess.run(
                    [sys.executable, "-P", "-m", "memdesk.service", home, *map(str, handed)],
                    env={name: env[name] for name in _INHERITED if name in env},
                    cwd="/",
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    pass_fds=handed,
                    start_new_session=True,
                    check=True,
                )
    except (OSError, subprocess.SubprocessError) as error:
        raise NoServiceError from error
    return True


def lock_path(home: str) -> str:
    return os.path.join(home, "run", "service.lock")


def stall_path(home: str) -> str:
    """A caller that got no answer leaves this file. A service that is merely slow soon removes it."""
    return os.path.join(home, "run", "stalled")


def service_pid(home: str) -> int | None:
    """The process that holds the lock, whether or not it answers."""
    with contextlib.suppress(OSError, ValueError), open(lock_path(home), "rb") as lock:
        if not _take(lock.fileno()):
            return int(lock.read())
    return None


def note_stall(home: str) -> None:
    with contextlib.suppress(OSError):
        try:
            os.close(os.open(stall_path(home), os.O_CREAT | os.O_EXCL, 0o600))
        except FileExistsError:
            if abs(time.time() - os.stat(stall_path(home)).st_mtime) > _HUNG_AFTER and (pid := service_pid(home)):
                os.unlink(stall_path(home))
                os.kill(pid, signal.SIGKILL)


def _take(lock: int) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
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


def _turned_off(home: str, env: Mapping[str, str]) -> bool:
    setting = env.get("MEMDESK_SERVICE")
    if not setting:
        # A configuration that cannot be read is the handler's to report.
        with contextlib.suppress(OSError, ValueError), open(os.path.join(home, "config.toml"), "rb") as file:
            setting = tomllib.loads(file.read().decode("utf-8-sig")).get("service")
    return str(setting).strip().lower() in ("off", "false")
