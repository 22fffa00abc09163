"""A conversation as capture sees it, and what a distiller makes of it."""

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
    """The transcript line's, which a forked session shares with its parent."""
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
    """Words that stand, exactly, in one turn's `text` or `command`."""
    kind: Kind = "fact"
    tags: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    cues: tuple[str, ...] = ()
    correction: bool = False
    """The user was putting the agent right."""
    revises: str | None = None
    """The id of a record or the label of a candidate that the distiller was shown."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Excerpt:
    id: int = 0
    """Zero until it is kept."""
    earlier: Sequence[Turn] = ()
    """What came just before. It has been distilled already."""
    from_start: bool = False
    """Whether `earlier` goes back to the start of the session. It is not kept with the excerpt."""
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
    """Redacted, a line for each item, oldest first."""

    goal: str = ""
    requests: tuple[str, ...] = ()
    """The latest prompts after the goal."""
    open_tasks: tuple[str, ...] = ()
    failed_commands: tuple[Failure, ...] = ()
    files_edited: tuple[str, ...] = ()
    partial: bool = False
    """Only the start and the end of the transcript were read."""
