"""One hook's call: what it was told, and what it gathers to say, write and start."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any
from weakref import WeakValueDictionary

from sqlalchemy import Connection

from memdesk.claude.events import Event
from memdesk.config.folders import Rule
from memdesk.db.locks import BusyError, hold
from memdesk.desk import Desk
from memdesk.model.activity import Session
from memdesk.model.codec import digest
from memdesk.queue import servings, sessions
from memdesk.recall.context import units
from memdesk.recall.serving import Injection
from memdesk.review.intake import new_session

Write = Callable[[Connection], object]

_TURN_SECONDS = 2
_turns: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()


@dataclass
class Visit:
    desk: Desk
    event: Event
    session: Session
    deadline: float
    """By `time.monotonic`."""
    began: float = field(default_factory=time.monotonic)
    contexts: list[str] = field(default_factory=list)
    """For the model."""
    messages: list[str] = field(default_factory=list)
    """For the user, a line each."""
    writes: list[Write] = field(default_factory=list)
    """Made in one transaction once the handler is done, even if it failed or was late."""
    receipts: list[Write] = field(default_factory=list)
    """Writes that hold only if the answer arrives: what was served, told or offered."""
    jobs: list[tuple[Callable[..., object], tuple[str, ...]]] = field(default_factory=list)
    """Started after the writes."""

    @cached_property
    def rule(self) -> Rule:
        """Of the folder that the agent is working in, which can be stricter than the session's."""
        return self.desk.rule_inside(self.event.cwd)

    @property
    def attended(self) -> bool:
        """False under `claude -p` and the SDK, where nobody reads a message."""
        return not self.desk.caller.env.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk-")

    @property
    def room(self) -> int:
        """What is left under the client's size cap."""
        return self.desk.settings.context_cap - sum(units(context) + 1 for context in self.contexts)

    def inject(self, injection: Injection) -> None:
        """Silence is recorded for prompts and failures only: the other triggers are silent nearly always."""
        if injection.text:
            self.contexts.append(injection.text)
        if injection.text or injection.recall.trigger in ("prompt", "failure"):
            recall = replace(injection.recall, milliseconds=round((time.monotonic() - self.began) * 1000, 1))
            self.receipts.append(partial(servings.add, recall=recall))

    def change(self, **fields: Any) -> None:
        self.session = replace(self.session, **fields)
        self.writes.append(partial(sessions.change, session=self.session.id, **fields))

    def later(self, job: Callable[..., object], *arguments: str) -> None:
        self.jobs.append((job, arguments))


@contextmanager
def visiting(desk: Desk, event: Event, deadline: float) -> Iterator[Visit]:
    """Afterwards the visit's writes are made and its jobs started. Past the deadline it has nothing left to say."""
    with _turn(desk, event.session):
        with desk.queue.read() as db:
            known = sessions.get(db, event.session)
        visit = Visit(desk, event, known or new_session(desk, event.session, event.transcript), deadline)
        if known is None:
            visit.writes.append(partial(sessions.add, session=visit.session))
        elif event.transcript not in ("", known.transcript):
            visit.change(transcript=event.transcript, overrides=new_session(desk, event.session).overrides)
        try:
            yield visit
            if (visit.contexts or visit.messages) and time.monotonic() > deadline:
                visit.contexts, visit.messages, visit.receipts = [], [], []
            visit.writes += visit.receipts
        finally:
            if visit.writes:
                desk.note(lambda db: [write(db) for write in visit.writes])
            for job, arguments in visit.jobs:
                desk.later(job, *arguments)


@contextmanager
def _turn(desk: Desk, session: str) -> Iterator[None]:
    """A session's hooks can run side by side, and must not both serve one record. None waits long for that."""
    with ExitStack() as held:
        if not desk.resources.jobs.stays:  # Each hook is a process of its own.
            with suppress(BusyError, OSError):
                held.enter_context(hold(desk.home / "run" / "turns" / digest(session, 2), _TURN_SECONDS))
            held.callback(lambda: wait([desk.resources.writer.submit(int)], _TURN_SECONDS))  # For its writes.
        elif (lock := _turns.setdefault(session, threading.Lock())).acquire(timeout=_TURN_SECONDS):
            held.callback(lock.release)
        yield
