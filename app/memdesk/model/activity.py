"""Projects, sessions, and what happened in them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

Feedback = Literal["helpful", "noise"]
Trigger = Literal["prompt", "failure", "file", "start", "subagent", "second pass"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Project:
    id: str
    name: str
    key: str
    """What new records carry: the name that other machines know it by, where it has one."""
    keys: frozenset[str]
    """Every key that its records may carry."""
    main: Path
    """Its main checkout."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Session:
    id: str
    project: str
    folder: str
    transcript: str = ""
    offset: int = 0
    """The bytes of the transcript that capture has taken."""
    epoch: int = 0
    """Goes up with each compaction, after which records may be served again."""
    last_prompt: str = ""
    last_reply: str = ""
    """With `last_prompt`, recall's rolling window. Both are redacted and short."""
    overrides: dict[str, str] = field(default_factory=dict)
    """Its `MEMDESK_` variables that bear on capture, for a sweep by another session."""
    started_at: float = 0.0
    seen_at: float = 0.0
    ended_at: float | None = None
    muted: bool = False
    """Capture was off at its latest prompt or Stop, so nothing is captured until a prompt finds it on."""
    second_pass_at: float = 0.0
    nudged: int = 0
    """How many candidates were pending at its last nudge."""
    prompts: int = 0
    injections: int = 0
    hits: int = 0
    nudges: int = 0
    spend: float = 0.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Serving:
    """One record injected into one session. A near miss has the same shape and no id."""

    id: int = 0
    record: str
    title: str
    score: float = 0.0
    similarity: float = 0.0
    words: tuple[str, ...] = ()
    tokens: int = 0
    feedback: Feedback | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Recall:
    """One look into memory, and what came of it."""

    id: int = 0
    session: str
    context: str
    """Names the model's context: the session's epoch, or a subagent."""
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
    """One stretch of transcript, distilled."""

    id: int = 0
    session: str
    distiller: str
    characters: int = 0
    proposed: int = 0
    folded: int = 0
    """Lessons that repeated a pending candidate."""
    dropped: int = 0
    """Lessons that were already stored, were ignored before, or had no true quote."""
    at: float = 0.0


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelCall:
    id: int = 0
    session: str
    purpose: Literal["capture", "second pass"]
    model: str
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0
    ok: bool = True
    at: float = 0.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Fault:
    """Something that went wrong with nobody watching. Repeats of an open fault are counted, not listed."""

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
    """Bytes of transcript not yet read, and characters that were read and wait for a model."""

    @property
    def id(self) -> str:
        return self.session.id
