"""A conversation as capture sees it, and what a distiller makes of it."""

from dataclasses import dataclass
from typing import Literal

from memdesk.model.records import Kind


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
