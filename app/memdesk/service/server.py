"""The service: its socket, its lifetime, and the three things that it can be asked to do."""

import contextlib
import io
import marshal
import os
import resource
import select
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from memdesk.cli.commands import SERVED
from memdesk.config.caller import Caller
from memdesk.config.settings import Settings
from memdesk.events.dispatch import SILENT, handle
from memdesk.hosts import get_host
from memdesk.model.errors import MemdeskError, RunLocallyError
from memdesk.redact.redaction import redact
from memdesk.runtime.jobs import ThreadRunner
from memdesk.runtime.log import explain_and_log
from memdesk.runtime.runtime import Runtime
from memdesk.service.jobs import run_job
from memdesk.workspace import Workspace
from memdesk_hooks import paths, start_service, wire
from memdesk_hooks.fallback import give_up
from memdesk_hooks.paths import PROBE

assert sys.platform != "win32"

_TICK = 0.5
_MOST_MEMORY = 1_500_000_000
_MOST_REQUESTS = 200
_FILES = 4096
"""Each request opens several, and macOS starts a process with room for 256."""


class Afterwards(partial[None]):
    """In place of a result: the reply is empty, and this is called once it has been sent."""


def _hook(
    runtime: Runtime, workspace: Workspace, host_name: str, event: str, payload: bytes, deadline: float
) -> str | Afterwards:
    host = get_host(host_name)

    def handle_or_spool() -> None:
        try:
            handle(runtime, workspace, host, event, payload, deadline)
        except Exception as error:
            caller = workspace.caller
            give_up(event, payload, redact(explain_and_log(runtime.home, "hook", error)), caller.env, str(caller.cwd))

    if host.events.get(event) in SILENT and PROBE not in workspace.caller.env:
        return Afterwards(handle_or_spool)  # It has nothing to say, so the agent need not wait for it.
    return handle(runtime, workspace, host, event, payload, deadline)


def _command(
    runtime: Runtime, workspace: Workspace, words: list[str], columns: int, stdin: bytes
) -> tuple[int, str, str] | None:
    """Return the exit status and the two outputs, or None for the caller to run it. `columns` is 0 for a pipe."""
    from memdesk.cli.invocation import Invocation
    from memdesk.cli.main import run

    if words[0] not in SERVED:
        return None
    out, err = io.StringIO(), io.StringIO()
    invocation = Invocation(workspace.caller, out, err, io.BytesIO(stdin), columns, runtime=runtime, served=True)
    invocation.workspace = workspace
    try:
        return run(invocation, words), out.getvalue(), err.getvalue()
    except RunLocallyError:
        return None


def _request(runtime: Runtime, workspace: Workspace, name: str, fields: object) -> tuple[str, object]:
    from memdesk.api.handlers import answer_encoded

    return answer_encoded(runtime, workspace, name, fields)


OPERATIONS: dict[str, Callable[..., Any]] = {"hook": _hook, "command": _command, "request": _request}


def serve(home: str, descriptor: int) -> None:
    sys.setswitchinterval(0.0003)  # A prompt gives up the interpreter often, and must not queue behind a job each time.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(_FILES, hard)), hard))
    Server(home, socket.socket(fileno=descriptor)).run()


class Server:
    def __init__(self, home: str, listener: socket.socket, clock: Callable[[], float] = time.monotonic) -> None:
        self.home, self.listener, self.clock = home, listener, clock
        self.path = paths.socket_path(home)
        self.inode = os.stat(self.path).st_ino
        self.jobs = ThreadRunner(lambda job: run_job(self.runtime, job), clock)
        self.runtime: Runtime = Runtime(Path(home), self.jobs)
        self.requests: set[threading.Thread] = set()
        self.last_request = self.clock()
        self.idle_seconds = Settings().idle_exit_seconds
        self.leaving = False
        self.is_wired = False
        self.wake_reader, self.wake_writer = socket.socketpair()

    def run(self) -> None:
        signal.signal(signal.SIGTERM, lambda *_: self._leave())
        self.listener.setblocking(False)
        ticked = time.monotonic()
        while not self.leaving:
            select.select([self.listener, self.wake_reader], [], [], _TICK)
            self._accept()
            if time.monotonic() - ticked >= _TICK:
                ticked = time.monotonic()
                self.tick()
        if self._owns_socket():
            os.unlink(self.path)
        while self._accept():
            pass
        self.listener.close()
        patience = time.monotonic() + 2
        for request in list(self.requests):
            request.join(max(patience - time.monotonic(), 0))
        self.runtime.flush(1)

    def _leave(self) -> None:
        self.leaving = True
        self.wake_writer.send(b".")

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
            workspace = self.runtime.for_folder(Caller(env, Path(cwd)), hook=operation == "hook")
            if workspace.settings.service == "off":
                return wire.DECLINED, None
            self.idle_seconds = workspace.settings.idle_exit_seconds
            try:
                return wire.OK, OPERATIONS[operation](self.runtime, workspace, *arguments)
            finally:
                self.last_request = self.clock()
        except Exception as error:
            return wire.FAILED, redact(explain_and_log(self.runtime.home, "service", error))

    def _yields_to(self, build: tuple[int, str], operation: str) -> bool:
        """In one place, what is there now. Of two, the one that the hooks run, then the newer. None take turns."""
        if build[1] == wire.BUILD[1]:
            return not wire.is_installed()
        return (operation == "hook", build) > (self.is_wired, wire.BUILD)

    def tick(self) -> None:
        start_service.clear_stall(self.home)
        idle = self.clock() - self.last_request >= self.idle_seconds or _peak_memory() > _MOST_MEMORY
        if not self._owns_socket() or not wire.is_installed() or (idle and not self.requests and not self.jobs.busy):
            self.leaving = True
        elif not idle:
            self.jobs.tick()

    def _owns_socket(self) -> bool:
        try:
            return os.stat(self.path).st_ino == self.inode and os.path.exists(start_service.lock_path(self.home))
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
