"""Running requests in Textual workers, so that the console never waits for the service or a store."""

import asyncio
import subprocess
import sys
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeVar, TypeVarTuple

from textual.app import App, SuspendNotSupported

from memdesk.api.client import Client
from memdesk.api.requests import Request
from memdesk.model.errors import MemdeskError, explain
from memdesk.threads import in_thread

if TYPE_CHECKING:
    from memdesk.state.database import Queue

T = TypeVar("T")
Args = TypeVarTuple("Args")
Tone = Literal["busy", "done", "note", "failed"]

MEMDESK = [sys.executable, "-P", "-c", "from memdesk.cli.entry import main; main()"]


class Backend:
    """Connects the screens to the API. Reads run in workers (`start`), and writes through one queue (`write`)."""

    app: App[Any]
    say: Callable[[str, Tone], None]
    """Shows a message in the status line. The app sets both."""

    def __init__(self, client: Client, clock: Callable[[], float] = time.time) -> None:
        self.client, self.caller, self.now = client, client.caller, clock
        self.writes: deque[tuple[str, Callable[[], Awaitable[str]]]] = deque()
        """The running write and those behind it, each with its label."""
        self.keys_pressed = 0
        self.last_write_failed = False
        self.undo_last: tuple[str, Callable[[], Awaitable[str]]] | None = None
        """The last write's name and how to undo it, if it is of a kind that the `Undo` request does not cover."""
        self.last_action = ""
        """What the `Undo` request would take back."""
        self._next_work: dict[str, Callable[[], Awaitable[object]] | None] = {}
        """For each group whose worker is running, what it runs next."""

    @property
    def idle(self) -> bool:
        return not self._next_work or not self.app.is_running

    @property
    def undoable(self) -> str:
        """What `u` would undo, or empty."""
        return self.undo_last[0] if self.undo_last else self.last_action

    @property
    def queue(self) -> "Queue":
        """For reading only. Every change, and whatever needs the store or the index, is a request."""
        return self.client.runtime.queue

    def start(self, group: str, work: Callable[[*Args], Awaitable[object]], *args: *Args) -> None:
        """Run `work` in the group's worker, and show its error if it fails. It replaces work that has not begun.

        An exclusive worker would cancel running work but not its thread, so a held key would pile up threads.
        """

        async def run_group() -> None:
            while work := self._next_work[group]:
                self._next_work[group] = None
                try:
                    await work()
                except MemdeskError as error:
                    self.say(str(error), "failed")
            del self._next_work[group]

        running = group in self._next_work
        self._next_work[group] = partial(work, *args)
        if not running:
            self.app.run_worker(run_group, group=group)  # type: ignore[arg-type]

    def write(self, label: str, work: Callable[[*Args], Awaitable[str]], *args: *Args) -> None:
        """Run `work` after all earlier writes. The status line shows `label`, then the message that `work` returns."""
        self.writes.append((label, partial(work, *args)))
        self.undo_last = None
        self._show_progress()
        self.start("writes", self._run_writes)

    async def request(self, request: Request[T]) -> T:
        return await self.run(self.client.call, request)

    async def run(self, job: Callable[[*Args], T], *args: *Args) -> T:
        """Call `job` in a thread, and resume once the keys typed meanwhile have been handled.

        Only a worker may await it. A key's action would wait for itself, so it uses `run_now`.
        """
        result, keys_handled = self.run_now(job, *args), asyncio.Event()
        with suppress(MemdeskError):
            await result
        self.app.call_later(keys_handled.set)
        await keys_handled.wait()
        return result.result()

    def run_now(self, job: Callable[[*Args], T], *args: *Args) -> asyncio.Future[T]:
        """Call `job` in a thread. Any failure becomes a `MemdeskError`. Later keys wait while an action awaits it.

        It is a daemon thread, since a thread worker would delay the exit for as long as a request takes.
        """

        def call() -> T:
            try:
                return job(*args)
            except Exception as error:
                raise MemdeskError(self.client.explain(error)) from error

        return asyncio.wrap_future(in_thread(call))

    async def _run_writes(self) -> None:
        while self.writes:
            _, work = self.writes[0]
            try:
                self.say(await work(), "done")
                self.last_write_failed = False
            except MemdeskError as error:
                self.say(str(error), "failed")
                self.last_write_failed = True
            self.writes.popleft()
            self._show_progress()

    def _show_progress(self) -> None:
        if self.writes:
            (label, _), waiting = self.writes[0], len(self.writes) - 1
            self.say(f"{label}… {waiting:,} more waiting" if waiting else f"{label}…", "busy")


def run_in_terminal(backend: Backend, command: Sequence[str]) -> int:
    """Give the terminal to a program, and return its exit status."""
    status, cause = 130, ""
    try:
        # An exception that left this block would leave the console suspended.
        with backend.app.suspend(), suppress(KeyboardInterrupt):
            try:
                status = subprocess.call(command, env=backend.caller.env, cwd=backend.caller.cwd)
            except OSError as error:
                cause = explain(error)
    except SuspendNotSupported:
        cause = "The console cannot run another program in this terminal. Quit, and run it yourself."
    if cause:
        raise MemdeskError(cause)
    return status
