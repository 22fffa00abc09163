"""Reading the past sessions that the figures count."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from heapq import nlargest

from memdesk.history import lookup
from memdesk.model.errors import MemdeskError
from memdesk.model.history import Filters, Passage
from memdesk.model.records import Scope
from memdesk.model.worth import Moment
from memdesk.recall.work import error_of
from memdesk.runtime.runtime import Runtime
from memdesk.search.index import Index
from memdesk.search.triggers import Step, Trigger
from memdesk.text.strings import one_line
from memdesk.workspace import Workspace

_REFUSAL = re.compile(r"(?:\S+ hook [\w ]*error:(?: \[.*\]:)?)?|<tool_use_error>Cancelled(?s:.*)")


@dataclass
class Past:
    """The sessions that the caller may read. While history is off, there are none."""

    runtime: Runtime
    workspace: Workspace
    filters: Filters = field(default_factory=Filters)

    @cached_property
    def index(self) -> Index:
        return self.runtime.indexed(self.workspace).current()

    @cached_property
    def scope(self) -> Scope:
        return self.workspace.scope()

    @cached_property
    def spans(self) -> dict[str, tuple[float, float]]:
        """When each session began and ended."""
        if not self.workspace.settings.history:
            return {}
        return lookup.session_spans(self.runtime, self.workspace, self.filters)

    def turns(self, role: str, holding: Sequence[str] = ("",)) -> Iterator[Passage]:
        return lookup.turns_with(self.runtime, self.workspace, self.filters, role, holding) if self.spans else iter(())

    def failures(self, holding: Sequence[str] = ("",)) -> Iterator[tuple[Passage, Step]]:
        """Yield the calls that ran and failed, even without a word."""
        for one in self.turns("tool", holding):
            if ((error := error_of(one.turn)) or one.turn.failed) and not was_refused(one):
                yield one, Step(command=one.turn.command if one.turn.tool_kind == "shell" else "", error=error)

    @cached_property
    def matched_failures(self) -> list[tuple[Passage, dict[str, list[Trigger]]]]:
        """Each failure, with the triggers that it matches, by record."""
        return [(one, self.index.triggered(step, self.scope)) for one, step in self.failures()]

    def session(self, id: str) -> list[Passage]:
        try:
            return lookup.around(self.runtime, self.workspace, id, lookup.WHOLE_SESSION)[0] if id in self.spans else []
        except MemdeskError:  # It has just been erased.
            return []

    def latest(self, count: int) -> Iterator[list[Passage]]:
        """Yield the last sessions, newest first, as if held in this worktree. Their own may be gone by now."""
        self.runtime.indexed(self.workspace).current(model=True)
        root = str(self.workspace.root)
        for passages in filter(None, map(self.session, nlargest(count, self.spans, lambda id: self.spans[id][1]))):
            yield [
                one if f"{one.turn.cwd}/".startswith(f"{root}/") else replace(one, turn=replace(one.turn, cwd=root))
                for one in passages
            ]


def was_refused(call: Passage) -> bool:
    """Say whether a guard, the user or the client stopped the call.

    Claude Code calls that a failure. A guard's has no message left, since history drops memdesk's notes.
    """
    is_bare = call.turn.failed and call.session.host == "claude" and _REFUSAL.fullmatch(call.turn.text)
    return call.turn.interrupted or bool(is_bare)


def moment(passage: Passage, label: str) -> Moment:
    return Moment(passage.session.id, passage.turn.at, label, one_line(passage.text, 200), passage.id)


def needed_words(trigger: Trigger) -> list[str]:
    """Return words that every matching text holds, so that most turns need no closer look. SQLite folds only ASCII."""
    return [word for word in trigger.keys if word.isascii()] or [""]
