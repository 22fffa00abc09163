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
    """The user stopped this tool call, or said this within the agent's turn, unasked or as an answer."""
    scripted: bool = False
    """The prompt came through a program, such as `claude -p`. A person may still have typed it."""
    parent: str = ""
    """The id of the line that a prompt follows in the conversation. After a rewind, that is not the line before."""
    called_in: str = ""
    """The folder in which a tool call began. A `cd` makes it differ from `cwd`."""
    arguments: tuple[str, ...] = ()
    """The parts of a tool's input that may name paths, for the folder rules. They are whole and never redacted."""

    @property
    def whole_text(self) -> str:
        return "\n".join(filter(None, (self.command, self.file, self.text)))


def without_rewound(turns: Sequence[Turn]) -> list[Turn]:
    """Leave out what the user took back by rewinding or by editing a prompt. A transcript keeps those lines."""
    kept: list[Turn] = []
    next_prompt: dict[str, int] = {}
    """For the id of a line, the place in `kept` of the first prompt after it."""
    since_prompt: list[str] = []
    for turn in {turn.uuid: turn for turn in turns}.values():  # A resumed session may repeat lines.
        if turn.parent:
            if (place := next_prompt.get(turn.parent)) is not None:
                del kept[place:]
                next_prompt, since_prompt = {id: at for id, at in next_prompt.items() if at <= place}, []
            next_prompt.update(dict.fromkeys([*since_prompt, turn.parent], len(kept)))
            since_prompt = []
        kept.append(turn)
        since_prompt.append(turn.uuid)
    return kept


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
    commands: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()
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
