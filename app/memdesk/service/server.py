"""The service's socket and its lifetime."""

import contextlib
import marshal
import os
import resource
import select
import signal
import socket
import sys
import threading
import time
from concurrent.futures import wait
from pathlib import Path
from typing import Any

from memdesk.config.caller import Caller
from memdesk.config.settings import Settings
from memdesk.desk import Desk, Resources
from memdesk.desk.jobs import Threads
from memdesk.model.errors import MemdeskError, explain
from memdesk.privacy.redaction import redact
from memdesk.service.operations import OPERATIONS, Afterwards
from memdesk_hooks import places, starting, wire

assert sys.platform != "win32"

_TICK = 0.5
_MOST_MEMORY = 1_500_000_000
_MOST_REQUESTS = 200
_FILES = 4096
"""Each request opens several, and macOS starts a process with room for 256."""


def serve(home: str, descriptor: int) -> None:
    sys.setswitchinterval(0.0003)  # A prompt gives up the interpreter often, and must not queue behind a job each time.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(_FILES, hard)), hard))
    Server(home, socket.socket(fileno=descriptor)).run()


class Server:
    def __init__(self, home: str, listener: socket.socket) -> None:
        self.home, self.listener = home, listener
        self.path = places.socket_path(home)
        self.inode = os.stat(self.path).st_ino
        self.jobs = Threads()
        self.resources = Resources(Path(home), self.jobs)
        self.requests: set[threading.Thread] = set()
        self.last_request = time.monotonic()
        self.idle_seconds = Settings().idle_exit_seconds
        self.leaving = False
        self.is_wired = False
        self.bell, self.clapper = socket.socketpair()

    def run(self) -> None:
        signal.signal(signal.SIGTERM, lambda *_: self._leave())
        self.listener.setblocking(False)
        ticked = time.monotonic()
        while not self.leaving:
            select.select([self.listener, self.bell], [], [], _TICK)
            self._accept()
            if time.monotonic() - ticked >= _TICK:
                ticked = time.monotonic()
                self._tick()
        if self._owns_socket():
            os.unlink(self.path)
        while self._accept():
            pass
        self.listener.close()
        patience = time.monotonic() + 2
        for request in list(self.requests):
            request.join(max(patience - time.monotonic(), 0))
        wait([self.resources.writer.submit(int)], timeout=1)

    def _leave(self) -> None:
        self.leaving = True
        self.clapper.send(b".")

    def _accept(self) -> bool:
        try:
            connection, _ = self.listener.accept()
        except OSError:
            return False
        if len(self.requests) >= _MOST_REQUESTS:  # They are stuck, and a new service is the cure.
            self.leaving = True
        thread = threading.Thread(target=self._attend, args=(connection,), daemon=True)
        self.requests.add(thread)
        thread.start()
        return True

    def _attend(self, connection: socket.socket) -> None:
        try:
            value = None
            with connection, contextlib.suppress(OSError):
                status, value = self._answer(wire.receive(connection, time.monotonic() + 10))
                connection.settimeout(30)
                connection.sendall(marshal.dumps((status, "" if isinstance(value, Afterwards) else value)))
            if isinstance(value, Afterwards):
                value()
        finally:
            self.requests.discard(threading.current_thread())

    def _answer(self, message: bytes) -> tuple[str, Any]:
        try:
            build, operation, env, cwd, arguments = _read_request(message)
            if build != wire.BUILD:
                if not self._yields_to(build, operation):
                    return wire.DECLINED, None
                self._leave()
            if self.leaving:
                return wire.RETIRING, None
            self.is_wired |= operation == "hook"
            desk = Desk.open(Caller(env, Path(cwd)), self.resources, for_hook=operation == "hook")
            if desk.settings.service == "off":
                return wire.DECLINED, None
            self.idle_seconds = desk.settings.idle_exit_seconds
            try:
                return wire.OK, OPERATIONS[operation](desk, *arguments)
            finally:
                self.last_request = time.monotonic()
        except Exception as error:
            return wire.FAILED, redact(explain(error))

    def _yields_to(self, build: tuple[int, str], operation: str) -> bool:
        """In one place, what is there now. Of two, the one that the hooks run, then the newer. None take turns."""
        if build[1] == wire.BUILD[1]:
            return not wire.is_installed()
        return (operation == "hook", build) > (self.is_wired, wire.BUILD)

    def _tick(self) -> None:
        starting.clear_stall(self.home)
        idle = time.monotonic() - self.last_request >= self.idle_seconds or _peak_memory() > _MOST_MEMORY
        if not self._owns_socket() or not wire.is_installed() or (idle and not self.requests and not self.jobs.busy):
            self.leaving = True
        elif not idle:
            self.jobs.tick()

    def _owns_socket(self) -> bool:
        try:
            return os.stat(self.path).st_ino == self.inode and os.path.exists(starting.lock_path(self.home))
        except OSError:
            return False


def _read_request(message: bytes) -> tuple[tuple[int, str], str, dict[str, str], str, tuple[Any, ...]]:
    with contextlib.suppress(EOFError, ValueError, TypeError, MemoryError):
        match marshal.loads(message) if len(message) <= wire.MAX_MESSAGE else None:
            case ((int(time), str(path)), str(operation), dict(env), str(cwd), tuple(arguments)):
                if (time, path) != wire.BUILD or operation in OPERATIONS:
                    return (time, path), operation, env, cwd, arguments
    raise MemdeskError("The service could not read the request. Run `memdesk service stop`, then try again.")


def _peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
