"""What requests return, where that is not a value of `model`. Everything here can cross the service's socket."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct, field

from memdesk.model.activity import Fault, Served, SessionReport
from memdesk.model.candidates import Actor, Candidate, Outcome
from memdesk.model.conversation import Brief
from memdesk.model.records import Record, format_iso
from memdesk.model.tidy import Similar, describe_similar, similar_json


class Pending(Struct):
    candidates: list[Candidate]
    project_names: dict[str, str]
    similar: list[Similar] = field(default_factory=list)
    """For a candidate just proposed, the records that it repeats or contradicts."""
    hosts: dict[str, str] = {}
    """The agent of each session that has one."""


class Decision(Struct, kw_only=True):
    """A disposition as it is reported, without its effects."""

    candidate: int | None
    session: str | None
    label: str | None
    title: str
    outcome: Outcome
    actor: Actor
    reason: str
    target: str
    verified: str
    at: float
    similar: list[Similar] = field(default_factory=list)
    """The records that the written one repeats or contradicts."""

    def to_json(self) -> dict[str, Any]:
        facts = {name: getattr(self, name) for name in ("title", "outcome", "actor", "reason", "target", "verified")}
        facts |= {"at": format_iso(self.at), **similar_json(self.similar)}
        return {"session": self.session, "id": self.label, **facts}


def with_similar(message: str, done: Sequence[Decision]) -> str:
    """For the console's status line: say instead which record a write repeats or contradicts, if any."""
    said = describe_similar(sorted(found for one in done for found in one.similar))
    return f"{done[0].outcome.capitalize()}. {said[0]} C on Store settles that." if said else message


class Remembered(Struct):
    record: Record
    candidate: Candidate | None
    """Set when the note went to the queue, because an agent typed it."""
    project_name: str
    similar: list[Similar] = field(default_factory=list)


class Secrets(Struct):
    pieces: list[str]
    private: bool
    """Whether some of the text is marked private. That is always left out."""
    may_keep: bool


class RecordPage(Struct, kw_only=True):
    records: list[Record]
    total: int
    stale: dict[str, list[str]]
    """The missing files and symbols that each record cites, by its id."""
    remote: bool = False
    """Whether the store has a search of its own."""


class RecordDetail(Struct, kw_only=True):
    record: Record
    history: Sequence[Record] = ()
    """Oldest first."""
    gone: Sequence[str] = ()
    served: Served | None = None
    project_name: str = ""
    store: str = ""
    abilities: frozenset[str] = frozenset({"history", "purge", "privacy"})


class Facets(Struct):
    """How many active records each kind, tag and project has, the most common first."""

    kinds: list[tuple[str, int]]
    tags: list[tuple[str, int]]
    projects: list[tuple[str | None, int]]
    """By key. None stands for the records that apply everywhere."""
    project_names: dict[str, str]
    store: str
    pending: int


class ForgetPlan(Struct):
    records: list[Record]
    project: str | None
    """The id of the project whose store holds them, where that is another one than the caller's."""
    whole_project: str | None
    """The id of the project whose candidates a purge erases too."""
    candidates: int
    backups: list[str]


class SessionSummary(Struct, kw_only=True):
    session: str
    project: str
    started_at: str
    last_seen_at: str
    ended: bool
    prompts: int
    spend: float
    brief: Brief | None
    """None for an agent in another session."""
    recalled: list[dict[str, str]]
    stored: list[dict[str, str]]
    candidates: dict[str, int]
    """Counted by status. Their text is for the reviewer."""


class Overview(Struct, kw_only=True):
    sessions: list[SessionReport]
    pending: int
    verdicts: Mapping[str, Mapping[str, int]]
    """How often each actor chose each outcome."""
    today: dict[str, Any]
    all_time: dict[str, Any]
    faults: list[Fault]


class Tried(Struct):
    """A record that recall would give, or a near miss."""

    id: str
    title: str
    given: bool
    reason: str
    score: float
