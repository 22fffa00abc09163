"""Projects, sessions, and what happened in them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

Feedback = Literal["helpful", "noise"]
Trigger = Literal["prompt", "failure", "file", "tools", "guard", "start", "subagent", "second pass", "opened"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Project:
    id: str
    name: str
    key: str
    """The key that new records carry. Where possible, it is the same on every machine."""
    keys: frozenset[str]
    """Every key that its records may carry."""
    main: Path
    """The folder of its main checkout."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Session:
    id: str
    project: str
    folder: str
    host: str = "claude"
    """The coding agent that held the conversation."""
    transcript: str = ""
    offset: int = 0
    """How many bytes of the transcript have been captured."""
    epoch: int = 0
    """Goes up with each compaction, after which records may be served again."""
    last_prompt: str = ""
    last_reply: str = ""
    """With `last_prompt`, the context in which recall reads the next prompt. Both are redacted and short."""
    overrides: dict[str, str] = field(default_factory=dict)
    """Its `MEMDESK_` variables that affect capture, kept so that another process can capture it the same way."""
    started_at: float = 0.0
    seen_at: float = 0.0
    ended_at: float | None = None
    muted: bool = False
    """Capture was off at its latest prompt or Stop. Nothing is captured until a prompt comes with capture on."""
    second_pass_at: float = 0.0
    nudged: int = 0
    """How many candidates were pending at its last nudge."""
    prompts: int = 0
    injections: int = 0
    hits: int = 0
    nudges: int = 0
    spend: float = 0.0

    @property
    def last_exchange(self) -> str:
        return f"{self.last_prompt}\n{self.last_reply}" if self.last_prompt else ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Serving:
    """One record injected into one session. A near miss has the same shape and no id."""

    id: int = 0
    record: str
    title: str
    score: float = 0.0
    similarity: float = 0.0
    words: tuple[str, ...] = ()
    reason: str = ""
    """Which trigger or score gave it or, for a near miss, held it back."""
    tokens: int = 0
    feedback: Feedback | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Recall:
    """One attempt to find records for a session, and its result."""

    id: int = 0
    session: str
    context: str
    """Identifies the model's context window: the session's epoch, or a subagent."""
    trigger: Trigger
    excerpt: str = ""
    served: tuple[Serving, ...] = ()
    missed: tuple[Serving, ...] = ()
    silence: str = ""
    """Why nothing was injected."""
    milliseconds: float = 0.0
    at: float = 0.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Capture:
    """The result of distilling one excerpt of a transcript."""

    id: int = 0
    session: str
    distiller: str
    characters: int = 0
    proposed: int = 0
    folded: int = 0
    """How many lessons repeated a pending candidate."""
    dropped: int = 0
    """How many lessons were already stored, were ignored before, or quoted words that nobody said."""
    at: float = 0.0


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelCall:
    id: int = 0
    session: str
    purpose: Literal["capture", "second pass", "triggers", "tidy"]
    model: str
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0
    ok: bool = True
    at: float = 0.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Fault:
    """A failure in a hook or a job, where the user did not see it. A repeat only raises its count."""

    id: int = 0
    area: str
    """What failed, such as `hook`, `capture` or `store`. Its faults are cleared together when it works again."""
    message: str
    count: int = 1
    quiet: bool = False
    """A state such as being offline: shown in the header and by `doctor`, but not announced at session start."""
    first_at: float = 0.0
    at: float = 0.0
    told: bool = False
    cleared: bool = False


class Served(NamedTuple):
    """The totals of one record's servings."""

    record: str
    title: str
    servings: int
    sessions: int
    tokens: int
    helpful: int
    noise: int
    last_at: float

    @property
    def id(self) -> str:
        return self.record


@dataclass(frozen=True, slots=True, kw_only=True)
class SessionReport:
    session: Session
    project_name: str
    outcomes: Mapping[str, int]
    """Its candidates, counted by status."""
    undistilled: int
    """The bytes of transcript not yet read, plus the characters that were read and wait for a model."""

    @property
    def id(self) -> str:
        return self.session.id
