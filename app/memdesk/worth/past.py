"""Reading the past sessions that the figures count."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

from memdesk.history import reading
from memdesk.history.following import follow
from memdesk.history.index import SPAN
from memdesk.model.conversation import Turn
from memdesk.model.errors import MemdeskError
from memdesk.model.history import Filters, Passage, PastSession
from memdesk.model.records import Scope
from memdesk.model.worth import Moment
from memdesk.recall.work import error_of
from memdesk.runtime.runtime import Runtime
from memdesk.search.index import Index
from memdesk.search.triggers import Step, Trigger
from memdesk.text.strings import one_line
from memdesk.workspace import Workspace

_WHOLE_SESSION = 10**6
_BARE_REFUSAL = re.compile(r"\s*(?:\S+ hook [\w ]*error:(?: \[.*\]:)?\s*)?")


def catch_up(runtime: Runtime, workspace: Workspace, wait: float) -> list[str]:
    """Bring history up to date, and return a note if that could not be done."""
    if not workspace.settings.history:
        return ["History is off, so past sessions are not counted. `memdesk config set history true` turns it on."]
    return [] if follow(runtime, workspace, wait) else ["Past sessions are still being indexed, so some are missing."]


@dataclass
class Past:
    """The sessions that the caller may read. While history is off, there are none."""

    EMPTY: ClassVar[str] = "History has no session of this project to count in yet."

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
        return reading.session_spans(self.runtime, self.workspace, self.filters)

    def turns(self, role: str, holding: Sequence[str] = ("",)) -> Iterator[Passage]:
        return reading.turns_with(self.runtime, self.workspace, self.filters, role, holding) if self.spans else iter(())

    def failures(self, holding: Sequence[str] = ("",)) -> Iterator[tuple[Passage, Step]]:
        """Yield what recall takes for a failure. A command that a guard held back did not fail."""
        for one in self.turns("tool", holding):
            if (error := error_of(one.turn)) and not was_held_back(one.turn):
                yield one, Step(command=one.turn.command if one.turn.tool_kind == "shell" else "", error=error)

    @cached_property
    def matched_failures(self) -> list[tuple[Passage, dict[str, list[Trigger]]]]:
        """Each failure, with the triggers that it matches, by record."""
        return [(one, self.index.triggered(step, self.scope)) for one, step in self.failures()]

    def session(self, id: str) -> list[Passage]:
        try:
            return reading.around(self.runtime, self.workspace, id, _WHOLE_SESSION)[0] if id in self.spans else []
        except MemdeskError:  # It has just been erased.
            return []


def was_held_back(turn: Turn) -> bool:
    """memdesk's notes are dropped as a transcript is read, so a guard's refusal is a failure with no message."""
    return turn.failed and turn.tool_kind == "shell" and bool(_BARE_REFUSAL.fullmatch(turn.text))


def in_checkout(workspace: Workspace, turns: Sequence[Turn]) -> list[Turn]:
    """Move the turns of another worktree, which may be gone by now, to this one."""
    root = str(workspace.root)
    return [turn if f"{turn.cwd}/".startswith(f"{root}/") else replace(turn, cwd=root) for turn in turns]


def passage_of(session: PastSession, turn: Turn) -> Passage:
    return Passage(session=session, number=int(turn.uuid) % SPAN, turn=turn)


def moment(passage: Passage, label: str) -> Moment:
    return Moment(passage.session.id, passage.turn.at, label, one_line(passage.text, 200), passage.id)


def needed_word(trigger: Trigger) -> str:
    """Return a word that any text which matches the trigger holds, so that most turns need no closer look."""
    return "" if trigger.field == "cue" else max(filter(str.isascii, trigger.keys), key=len, default="")
