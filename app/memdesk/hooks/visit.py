"""One hook's call: what it was told, and what it gathers to say, write and start."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from sqlalchemy import Connection

from memdesk.claude.events import Event
from memdesk.config.folders import Rule
from memdesk.desk import Desk
from memdesk.model.activity import Session
from memdesk.queue import servings, sessions
from memdesk.recall.context import units
from memdesk.recall.serving import Injection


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
    writes: list[Callable[[Connection], object]] = field(default_factory=list)
    """Made in one transaction, once the handler is done."""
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
            self.writes.append(partial(servings.add, recall=recall))

    def change(self, **fields: Any) -> None:
        self.session = replace(self.session, **fields)
        self.writes.append(partial(sessions.change, session=self.session.id, **fields))

    def later(self, job: Callable[..., object], *arguments: str) -> None:
        self.jobs.append((job, arguments))
