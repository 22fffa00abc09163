"""The service: its socket, its lifetime, and its three operations: a hook, a command and an API request."""

import contextlib
import ctypes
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
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from memdesk.cli.commands import SERVICE_COMMANDS
from memdesk.config.caller import Caller
from memdesk.config.settings import Settings
from memdesk.db.sqlite import limit_caches
from memdesk.events.dispatch import SILENT_EVENTS, replying
from memdesk.hosts import get_host
from memdesk.model.errors import MemdeskError, RunLocallyError
from memdesk.redact.redaction import redact
from memdesk.runtime.jobs import Job, ThreadRunner
from memdesk.runtime.log import explain_and_log
from memdesk.runtime.runtime import Runtime
from memdesk.service.jobs import run_job
from memdesk.workspace import Workspace
from memdesk_hooks import paths, start_service, wire
from memdesk_hooks.fallback import spool_failure

assert sys.platform != "win32"

_TICK_SECONDS = 0.5
_MAX_MEMORY_BYTES = 1_500_000_000
_RECORDING_SECONDS = 0.3
_MAX_REQUESTS = 200
_OPEN_FILES = 4096
"""Each request opens several, and macOS starts a process with room for 256."""
_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
"""Without it, glibc keeps the memory that a job has freed."""


def serve(home: str, descriptor: int) -> None:
    sys.setswitchinterval(0.0003)  # A prompt releases the GIL often, and must not wait behind a job each time.
    limit_caches(4_000_000)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(_OPEN_FILES, hard)), hard))
    Server(home, socket.socket(fileno=descriptor)).run()


class Server:
    def __init__(self, home: str, listener: socket.socket, clock: Callable[[], float] = time.monotonic) -> None:
        self.home, self.listener, self.clock = home, listener, clock
        self.path = paths.socket_path(home)
        self.inode = os.stat(self.path).st_ino
        self.jobs = ThreadRunner(self._run_job, clock)
        self.runtime: Runtime = Runtime(Path(home), self.jobs)
        self.requests: set[threading.Thread] = set()
        self.answered_hooks: set[threading.Thread] = set()
        self.last_request = self.clock()
        self.idle_seconds = Settings().idle_exit_seconds
        self.stopping = False
        self.serves_hooks = False
        self.wake_reader, self.wake_writer = socket.socketpair()

    def run(self) -> None:
        signal.signal(signal.SIGTERM, lambda *_: self._stop())
        self.listener.setblocking(False)
        last_tick = time.monotonic()
        while not self.stopping:
            select.select([self.listener, self.wake_reader], [], [], _TICK_SECONDS)
            self._accept()
            if time.monotonic() - last_tick >= _TICK_SECONDS:
                last_tick = time.monotonic()
                self.tick()
        if self._owns_socket():
            os.unlink(self.path)
        while self._accept():
            pass
        self.listener.close()
        _join(self.requests, 2)
        self.runtime.flush(1)

    def tick(self) -> None:
        """Stop when idle, too large, uninstalled or replaced. Otherwise start the repeating jobs that are due."""
        start_service.clear_stall(self.home)
        peak_memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        idle = self.clock() - self.last_request >= self.idle_seconds or peak_memory > _MAX_MEMORY_BYTES
        if not self._owns_socket() or not wire.is_installed() or (idle and not self.requests and not self.jobs.busy):
            self.stopping = True
        elif not idle:
            self.jobs.tick()

    def _run_job(self, job: Job) -> None:
        run_job(self.runtime, job)
        if _malloc_trim and job.name != "poll":
            _malloc_trim(0)

    def _stop(self) -> None:
        self.stopping = True
        self.wake_writer.send(b".")

    def _accept(self) -> bool:
        try:
            connection, _ = self.listener.accept()
        except OSError:
            return False
        if len(self.requests) >= _MAX_REQUESTS:  # They must be stuck, so make way for a new service.
            self.stopping = True
        thread = threading.Thread(target=self._serve_connection, args=(connection,), daemon=True)
        self.requests.add(thread)
        thread.start()
        return True

    def _serve_connection(self, connection: socket.socket) -> None:
        try:
            with contextlib.ExitStack() as after_reply, connection, contextlib.suppress(OSError):
                reply = self._answer(wire.receive(connection, time.monotonic() + 10), after_reply)
                connection.settimeout(30)
                connection.sendall(marshal.dumps(reply))
        finally:
            self.answered_hooks.discard(threading.current_thread())
            self.requests.discard(threading.current_thread())

    def _answer(self, message: bytes, after_reply: contextlib.ExitStack) -> tuple[str, Any]:
        try:
            build, operation, env, cwd, arguments = _read_request(message)
            if build != wire.BUILD:
                if not self._should_yield_to(build, operation):
                    return wire.DECLINED, None
                self._stop()
            if self.stopping:
                return wire.RETIRING, None
            self.serves_hooks |= operation == "hook"
            if operation != "hook":  # It may ask about what they are still recording.
                _join(self.answered_hooks, _RECORDING_SECONDS)
            workspace = self.runtime.for_folder(Caller(env, Path(cwd)), hook=operation == "hook")
            if workspace.settings.service == "off":
                return wire.DECLINED, None
            self.idle_seconds = workspace.settings.idle_exit_seconds
            try:
                value = _OPERATIONS[operation](self.runtime, workspace, *arguments)
                if operation == "hook":
                    value = after_reply.enter_context(value)
                    self.answered_hooks.add(threading.current_thread())
                return wire.OK, value
            finally:
                self.last_request = self.clock()
        except Exception as error:
            return wire.FAILED, redact(explain_and_log(self.runtime.home, "service", error))

    def _should_yield_to(self, build: tuple[int, str], operation: str) -> bool:
        """Whether to stop, so that the caller's install can start its own service.

        At the same path, the install that is there now wins. Otherwise the one that the hooks run wins, then the newer.
        """
        if build[1] == wire.BUILD[1]:
            return not wire.is_installed()
        return (operation == "hook", build) > (self.serves_hooks, wire.BUILD)

    def _owns_socket(self) -> bool:
        try:
            return os.stat(self.path).st_ino == self.inode and os.path.exists(start_service.lock_path(self.home))
        except OSError:
            return False


def _join(threads: set[threading.Thread], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for thread in list(threads):
        thread.join(max(deadline - time.monotonic(), 0))


@contextlib.contextmanager
def _run_hook(
    runtime: Runtime, workspace: Workspace, host_name: str, event: str, payload: bytes, deadline: float
) -> Iterator[str]:
    """Yield the hook's output. The rest of its work follows, which is all of it for a hook that prints nothing."""
    host, caller, answered = get_host(host_name), workspace.caller, False
    if host.events.get(event) in SILENT_EVENTS and paths.PROBE not in caller.env:
        yield ""
        answered = True
    try:
        with replying(runtime, workspace, host, event, payload, deadline) as reply:
            if not answered:
                answered = True
                yield reply
    except Exception as error:
        if not answered:
            raise  # The launcher spools it.
        spool_failure(event, payload, redact(explain_and_log(runtime.home, "hook", error)), caller.env, str(caller.cwd))


def _run_command(
    runtime: Runtime, workspace: Workspace, words: list[str], columns: int, stdin: bytes
) -> tuple[int, str, str] | None:
    """Return the exit status and the two outputs, or None for the caller to run it. `columns` is 0 for a pipe."""
    from memdesk.cli.invocation import Invocation
    from memdesk.cli.main import run

    if words[0] not in SERVICE_COMMANDS:
        return None
    out, err = io.StringIO(), io.StringIO()
    invocation = Invocation(workspace.caller, out, err, io.BytesIO(stdin), columns, runtime=runtime, served=True)
    invocation.workspace = workspace
    try:
        return run(invocation, words), out.getvalue(), err.getvalue()
    except RunLocallyError:
        return None


def _answer_request(runtime: Runtime, workspace: Workspace, name: str, fields: object) -> tuple[str, object]:
    from memdesk.api.handlers import answer_encoded

    return answer_encoded(runtime, workspace, name, fields)


def _read_request(message: bytes) -> tuple[tuple[int, str], str, dict[str, str], str, tuple[Any, ...]]:
    with contextlib.suppress(EOFError, ValueError, TypeError, MemoryError):
        match marshal.loads(message) if len(message) <= wire.MAX_MESSAGE else None:
            case ((int(time), str(path)), str(operation), dict(env), str(cwd), tuple(arguments)):
                if (time, path) != wire.BUILD or operation in _OPERATIONS:
                    return (time, path), operation, env, cwd, arguments
    raise MemdeskError("The service could not read the request. Run `memdesk service stop`, then try again.")


_OPERATIONS: dict[str, Callable[..., Any]] = {"hook": _run_hook, "command": _run_command, "request": _answer_request}
