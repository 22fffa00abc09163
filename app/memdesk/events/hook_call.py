"""One call of a hook: its event, and the reply, writes and jobs that its handler collects."""

import os
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from memdesk.config.folders import Rule
from memdesk.db.files import hold_lock
from memdesk.hosts.brief import read_brief
from memdesk.hosts.protocol import Event, Host
from memdesk.model.activity import Recall, Session
from memdesk.model.conversation import Brief, Turn
from memdesk.model.errors import BusyError
from memdesk.model.records import digest
from memdesk.recall.select import Injection, Recaller, redacted_excerpt
from memdesk.runtime.jobs import Job, JobName
from memdesk.runtime.repositories import for_recall
from memdesk.runtime.runtime import Runtime
from memdesk.state import key_values, servings, sessions
from memdesk.state.database import Transaction
from memdesk.text.strings import count, one_line, units
from memdesk.workspace import Workspace

Write = Callable[[Transaction], object]

EXCERPT_CHARS = 600
"""How much of a prompt or a step is kept, for the next prompt's search and for the console."""
_RECENT_BYTES = 2**15
_session_locks: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()


@dataclass
class HookCall:
    runtime: Runtime
    workspace: Workspace
    host: Host
    event: Event
    session: Session
    deadline: float
    """On the `time.monotonic` clock."""
    last_reply: str
    """As the session had it before this call. It stands in for a transcript that cannot be read."""
    began: float = field(default_factory=time.monotonic)
    contexts: list[str] = field(default_factory=list)
    """For the model."""
    messages: list[str] = field(default_factory=list)
    """For the user, a line each."""
    writes: list[Write] = field(default_factory=list)
    """Made in one transaction after the reply, even if the handler failed or was late."""
    writes_if_delivered: list[Write] = field(default_factory=list)
    """Made only if the reply is in time. They record what the agent or the user was shown."""
    recalls: list[Recall] = field(default_factory=list)
    """What `contexts` holds."""
    delivered: bool = False
    after_reply: list[Callable[[], object]] = field(default_factory=list)
    """Work that the agent need not wait for. It runs before the writes, and may add to them."""
    jobs: list[Job] = field(default_factory=list)
    """Started after the writes."""

    @cached_property
    def rule(self) -> Rule:
        """The rule of the folder that the agent is working in, which can be stricter than the session's."""
        return self.workspace.rule_inside(self.event.cwd)

    @property
    def may_carry_over(self) -> bool:
        """Whether to keep the prompt or the reply for the next prompt's search, which may leave the machine."""
        return (self.rule.recall or self.rule.capture) and not self.rule.withholds_more(self.workspace.rule)

    @cached_property
    def working(self) -> Workspace:
        """Where to recall from: the repository of the file that the agent touched, or of the folder that it is in."""
        name = next((turn.file for turn in self.event.calls if turn.file and turn.tool_kind != "other"), "")
        file = self.workspace.folder / self.event.cwd / name
        inside = name and Path(os.path.realpath(file)).is_relative_to(self.workspace.root)
        return for_recall(self.workspace, file.parent if inside else self.event.cwd)

    @property
    def room(self) -> int:
        """How many more UTF-16 units this hook may inject."""
        limit = min(self.workspace.settings.context_cap, self.host.context_limit)
        return limit - sum(units(context) + 1 for context in self.contexts)

    @property
    def recaller(self) -> Recaller:
        return Recaller(self.runtime, self.working, self.session, self.event.subagent, self._find_inherited)

    @cached_property
    def recent_turns(self) -> list[Turn]:
        """The end of the transcript, unredacted. It may show that a word in the next text is a secret."""
        return recent_turns(self.host, self.event.transcript) or [Turn(role="assistant", text=self.last_reply)]

    def read_brief(self) -> Brief:
        return read_brief(self.host, Path(self.event.transcript), self.workspace.root, self.workspace.allowed)

    def inject(self, injection: Injection) -> None:
        """Add recalled records to the reply. An empty recall is recorded only if a person may want to see why."""
        if injection.text:
            self.contexts.append(injection.text)
        if injection.takes_staged:
            self.writes_if_delivered.append(partial(servings.unstage, session=self.session.id))
        if injection.text or injection.recall.trigger in ("prompt", "failure") or injection.recall.missed:
            recall = replace(injection.recall, milliseconds=round((time.monotonic() - self.began) * 1000, 1))
            self.after_reply.append(partial(self._add_recall, recall, injection.about))
            self.recalls.append(recall)

    def inject_and_tell(self, injection: Injection) -> None:
        """Inject records, and tell the user in one line which they are."""
        self.inject(injection)
        if (served := injection.recall.served) and self.workspace.settings.show_recall and self.event.attended:
            titles = "; ".join(one_line(serving.title, 60) for serving in served)
            self.messages.append(one_line(f"memdesk recalled {count(len(served), 'lesson')}: {titles}", 160))

    def change_session(self, **fields: Any) -> None:
        self.session = replace(self.session, **fields)
        self.writes.append(partial(sessions.change, session=self.session.id, **fields))

    def enqueue(self, job: JobName, *arguments: str) -> None:
        self.jobs.append(Job(job, self.workspace, arguments))

    def close_reply(self) -> None:
        """Note that the reply is complete. A late one is dropped."""
        self.delivered = not (self.contexts or self.messages) or time.monotonic() <= self.deadline
        if self.delivered:
            self.runtime.recent_recalls.extend(recall for recall in self.recalls if recall.served)
        else:
            self.contexts, self.messages = [], []

    def record(self) -> None:
        """Do the work that follows the reply, and make the writes."""
        while self.after_reply:
            self.after_reply.pop(0)()
        if self.delivered:
            self.writes += self.writes_if_delivered
        if self.writes:
            self.runtime.write_soon(*self.writes)
        self.writes, self.writes_if_delivered = [], []

    def _add_recall(self, recall: Recall, about: str) -> None:
        earlier = () if recall.trigger in ("start", "subagent") else self.recent_turns
        recall = replace(recall, excerpt=one_line(redacted_excerpt(about, EXCERPT_CHARS, earlier), 400))
        self.writes_if_delivered.append(partial(servings.add, recall=recall))

    def _find_inherited(self, labels: Collection[str]) -> Collection[str]:
        """Find the notes that this reply has already, or that a fork has in its copy of its parent's transcript."""
        given = {label for label in labels if any(label in context for context in self.contexts)}
        is_fork = key_values.get(self.runtime.queue, fork_key(self.session.id), self.runtime.now())
        if not is_fork or self.event.subagent or self.session.epoch:
            return given
        return given | self.host.find_in_context(Path(self.event.transcript), labels)


def fork_key(session: str) -> str:
    return f"fork {session}"


def recent_turns(host: Host, transcript: str, size: int = _RECENT_BYTES) -> list[Turn]:
    try:
        return host.tail_turns(Path(transcript), size)
    except OSError:
        return []


@contextmanager
def hook_call(runtime: Runtime, workspace: Workspace, host: Host, event: Event, deadline: float) -> Iterator[HookCall]:
    """Yield the call for a handler, which ends with `close_reply`. Then make its writes and start its jobs."""
    with _session_lock(runtime, event.session):
        known = sessions.get(runtime.queue, event.session)
        if known and event.kind in ("prompt", "command", "tool", "subagent_start"):
            # The agent is waiting, so git is not asked. The session's start and the `refresh` job ask it.
            workspace = replace(workspace, find_project=runtime.last_known_project)
        session = known or replace(
            workspace.new_session(event.session, runtime.now(), event.transcript), host=host.name
        )
        call = HookCall(runtime, workspace, host, event, session, deadline, session.last_reply)
        if known is None:
            call.writes.append(partial(sessions.add, session=session))
        elif known.host != host.name:  # A spooled failure or a proposal made it, and knew no better.
            call.change_session(host=host.name, transcript=event.transcript, overrides=workspace.overrides)
        elif event.transcript not in ("", known.transcript):
            call.change_session(transcript=event.transcript, overrides=workspace.overrides)
        try:
            yield call
            call.record()
        finally:
            if call.writes:
                runtime.write_soon(*call.writes)
            for job in call.jobs:
                runtime.jobs.start(job)


@contextmanager
def _session_lock(runtime: Runtime, session: str) -> Iterator[None]:
    """Let a session's hooks run one at a time, so that two do not serve the same record. The wait is bounded."""
    seconds = runtime.timeouts.session_lock
    with ExitStack() as held:
        if not runtime.jobs.in_process:  # Each hook is a process of its own.
            with suppress(BusyError, OSError):
                held.enter_context(hold_lock(runtime.home / "run" / "turns" / digest(session, 2), seconds))
            held.callback(runtime.flush, seconds)
        elif (lock := _session_locks.setdefault(session, threading.Lock())).acquire(timeout=seconds):
            held.callback(lock.release)
        yield
