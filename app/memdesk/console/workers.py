"""The console's way to the desk. Every job runs off the interface's thread, and its result comes back to that."""

import asyncio
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from textual.app import App, SuspendNotSupported

from memdesk.api.client import Client
from memdesk.model.errors import MemdeskError, explain

if TYPE_CHECKING:
    from memdesk.state.database import Queue

T = TypeVar("T")
Tone = Literal["busy", "done", "note", "failed"]
Job = tuple[Callable[[], Any], Callable[[Any], object], Callable[[str], object]]

_ACTIONS = "actions"

MEMDESK = [sys.executable, "-P", "-c", "from memdesk.cli.entry import main; main()"]


class Link:
    """Jobs run in named lanes, each a thread that lives while it has work and does not hold up an exit."""

    def __init__(self, client: Client, clock: Callable[[], float] = time.time) -> None:
        self.client, self.caller, self.call, self.now = client, client.caller, client.call, clock
        self.deliver: Callable[..., object] = lambda *_: None
        """Has the interface's thread call a function with arguments."""
        self.say: Callable[[str, Tone], object] = lambda *_: None
        self.undo_last: Callable[[], object] | None = None
        """Undoes the last action, where that is not one that the queue's log holds."""
        self.acting: deque[str] = deque()
        """What each action is doing whose outcome has yet to be shown."""
        self.last_failed = False
        """Whether the action that ended last did. For the next action's job to read."""
        self._lanes: dict[str, deque[Job]] = {}
        self._lock = threading.Lock()

    @property
    def idle(self) -> bool:
        return not self._lanes and not self.acting

    @property
    def queue(self) -> "Queue":
        """For reading only. Every change, and whatever needs the store or the index, goes through `call`."""
        return self.client.runtime.queue

    def ask(
        self,
        lane: str,
        job: Callable[[], T],
        then: Callable[[T], object],
        failed: Callable[[str], object] | None = None,
    ) -> None:
        """Read something. A job that has not begun gives way to the lane's next."""
        self._submit(lane, (job, then, failed or self._fail), most=1)

    async def wait_for(self, job: Callable[[], T], failed: Callable[[str], object] | None = None) -> T | None:
        """A quick job that the next key has to wait for. None when it fails."""
        try:
            return await asyncio.to_thread(job)
        except Exception as error:
            (failed or self._fail)(self.client.explain(error))
            return None

    def act(
        self, doing: str, job: Callable[[], T], then: Callable[[T], str], failed: Callable[[str], object] = str
    ) -> None:
        """Change something, after every action before it. `then` returns what to tell the user."""

        def run() -> T:
            try:
                result = job()
            except Exception:
                self.last_failed = True
                raise
            self.last_failed = False
            return result

        def done(result: T) -> None:
            self.acting.popleft()
            self.say(then(result), "done")
            self._tell_progress()

        def not_done(cause: str) -> None:
            self.acting.popleft()
            failed(cause)
            self._fail(cause)
            self._tell_progress()

        self.acting.append(doing)
        self.undo_last = None
        self._tell_progress()
        self._submit(_ACTIONS, (run, done, not_done), most=None)

    def after_actions(self, then: Callable[[], object]) -> None:
        self._submit(_ACTIONS, (int, lambda _: then(), str), most=None)

    def _fail(self, cause: str) -> None:
        self.say(cause, "failed")

    def _tell_progress(self) -> None:
        if self.acting:
            behind = len(self.acting) - 1
            self.say(f"{self.acting[0]}…{f' {behind:,} more waiting' if behind else ''}", "busy")

    def _submit(self, lane: str, job: Job, most: int | None) -> None:
        with self._lock:
            if lane not in self._lanes:
                self._lanes[lane] = deque(maxlen=most)
                threading.Thread(target=self._work, args=(lane,), name=lane, daemon=True).start()
            self._lanes[lane].append(job)

    def _work(self, lane: str) -> None:
        while True:
            with self._lock:
                if not self._lanes[lane]:
                    del self._lanes[lane]
                    return
                job, then, failed = self._lanes[lane].popleft()
            try:
                self.deliver(then, job())
            except Exception as error:
                self.deliver(failed, self.client.explain(error))


def save_theme(link: Link, theme: str) -> None:
    from memdesk.config.loading import save_settings

    save_settings(link.caller, {"theme": theme})


def run_command(app: App[object], link: Link, command: str) -> None:
    try:
        if run_in_terminal(app, link, [*MEMDESK, command], pause=command != "demo"):
            raise MemdeskError(f"`memdesk {command}` failed. Run it in a terminal to see why.")
    except MemdeskError as error:
        link.say(str(error), "failed")


def run_in_terminal(app: App[object], link: Link, command: Sequence[str], *, pause: bool = False) -> int:
    """Returns the program's exit status. With `pause`, its output stays in view until the user has read it."""
    status, cause = 130, ""
    try:
        # An exception that left this block would leave the console suspended.
        with app.suspend(), suppress(KeyboardInterrupt, EOFError):
            try:
                status = subprocess.call(command, env=link.caller.env, cwd=link.caller.cwd)
            except OSError as error:
                cause = explain(error)
            if pause:
                input("\nPress Enter to go back to the console. ")
    except SuspendNotSupported:
        cause = "This terminal cannot be handed to another program."
    if cause:
        raise MemdeskError(cause)
    return status
