"""A conversation's turns, and what is made from them: excerpts, lessons and briefs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from memdesk.model.records import Kind

ToolKind = Literal["shell", "read", "edit", "other"]
"""What a tool does, whatever its host calls it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Turn:
    role: Literal["user", "assistant", "tool"]
    text: str
    """What was said, or a tool's output, cut to a bounded size."""
    uuid: str = ""
    """The id of its line in the transcript. A forked session has the same ids as its parent."""
    at: float = 0.0
    cwd: str = ""
    """The folder that the agent was working in."""
    tool: str = ""
    """The host's name for the tool."""
    tool_kind: ToolKind = "other"
    command: str = ""
    """The shell command, or a short form of another tool's input."""
    file: str = ""
    failed: bool = False
    interrupted: bool = False
    """The user stopped this tool call, or said this while the agent was still working."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Lesson:
    title: str
    body: str
    quote: str
    """The supporting words, exactly as they appear in one turn's `text` or `command`."""
    kind: Kind = "fact"
    tags: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    cues: tuple[str, ...] = ()
    correction: bool = False
    """The user was correcting the agent."""
    revises: str | None = None
    """The record or candidate that it makes untrue, by the id that the distiller was shown."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Excerpt:
    """The part of a conversation that is distilled at one time."""

    id: int = 0
    """Zero unless it was saved to wait for a model."""
    earlier: Sequence[Turn] = ()
    """The turns just before `turns`, for context. They have been distilled already."""
    from_start: bool = False
    """Whether `earlier` goes back to the start of the session. It is not saved with the excerpt."""
    turns: Sequence[Turn] = ()
    attempts: int = 0
    """How often a model was paid for it and gave no usable answer."""

    @property
    def characters(self) -> int:
        return sum(len(turn.text) + len(turn.command) for turn in self.turns)


@dataclass(frozen=True, slots=True, kw_only=True)
class Failure:
    command: str
    error: str
    passed_later: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Brief:
    """A session's working state. Each item is one redacted line, and the oldest comes first."""

    goal: str = ""
    requests: tuple[str, ...] = ()
    """The latest prompts after the goal."""
    open_tasks: tuple[str, ...] = ()
    failed_commands: tuple[Failure, ...] = ()
    files_edited: tuple[str, ...] = ()
    partial: bool = False
    """Only the start and the end of the transcript were read."""
