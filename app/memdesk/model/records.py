"""Records: their limits, ids and JSON form, and the values for filtering, finding and syncing them."""

import hashlib
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from itertools import chain
from typing import Any, Literal, get_args

from memdesk.model.errors import MemdeskError

Kind = Literal[
    "fact", "decision", "constraint", "convention", "preference", "gotcha", "fix",
    "strategy", "insight", "status", "task", "project", "session",
]  # fmt: skip
Visibility = Literal["private", "team", "agent"]
Status = Literal["active", "superseded", "archived"]

KINDS: tuple[Kind, ...] = get_args(Kind)
VISIBILITIES: tuple[Visibility, ...] = get_args(Visibility)
STATUSES: tuple[Status, ...] = get_args(Status)

MAX_TITLE = 200
MAX_BODY = 1_000_000
MAX_METADATA = 200_000
"""The most characters in a record's other fields together."""

TRIGGERS = ("cues", "files", "commands", "errors")
LISTS = ("tags", "links", *TRIGGERS)
TIMES = ("created_at", "updated_at")


def new_id() -> str:
    return "m" + secrets.token_hex(6)


def derived_id(*parts: object) -> str:
    """Make a record id that is always the same for the same parts."""
    return "m" + digest(parts, 12)


def digest(value: object, length: int) -> str:
    """Hash a value made of strings and numbers. The result is the same in every process."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:length]


@dataclass(frozen=True, slots=True, kw_only=True)
class Record:
    """One reviewed memory. Times are epoch seconds, to the millisecond; a store fills in any left at zero."""

    id: str = field(default_factory=new_id)
    """Chosen by the writer, so it is also the idempotency key of the write."""
    title: str
    body: str
    kind: Kind = "fact"
    tags: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    """Paths or globs from the repository's root."""
    links: tuple[str, ...] = ()
    """Ids or titles of related records."""
    cues: tuple[str, ...] = ()
    """Phrases that a request would hold. With `files`, `commands`, `errors` and `pinned`, these are its triggers."""
    commands: tuple[str, ...] = ()
    """Text that a shell command would hold."""
    errors: tuple[str, ...] = ()
    """Text that a failure's output would hold."""
    guard: bool = False
    """Whether a command that matches is held back once."""
    project: str | None = None
    """One of a project's keys, or None for a record that applies everywhere."""
    visibility: Visibility = "private"
    pinned: bool = False
    author: str | None = None
    agent: str | None = None
    workflow: str | None = None
    session: str | None = None
    origin: str | None = None
    """Where it came from, for people to read."""
    status: Status = "active"
    superseded_by: str | None = None
    version: int = 1
    created_at: float = 0.0
    updated_at: float = 0.0

    @property
    def content(self) -> tuple[object, ...]:
        """The fields that a store must return exactly as written. It may set the others itself.

        Imports derive ids from it, so the newer fields are in it only when set. An older record then keeps its id.
        """
        newer = (self.commands, self.errors, self.guard)
        return (
            self.title, self.body, self.kind, self.tags, self.files, self.links, self.cues, self.project,
            self.visibility, self.pinned, self.agent, self.workflow, self.session, self.status, self.superseded_by,
            *(newer if any(newer) else ()),
        )  # fmt: skip

    @property
    def team_author(self) -> str | None:
        """The author to show. Only a team record names one."""
        return self.author if self.visibility == "team" else None


FIELDS = tuple(field.name for field in fields(Record))


def check(record: Record) -> Record:
    """Return the record, or raise if it is not fit to be stored."""
    if not record.body.strip():
        raise MemdeskError("The text is empty. Say what should be remembered.")
    if len(record.body) > MAX_BODY:
        raise MemdeskError(f"The text has {len(record.body):,} characters and the limit is {MAX_BODY:,}. Split it.")
    if not record.title.strip() or len(record.title) > MAX_TITLE:
        raise MemdeskError(f"The title has {len(record.title.strip()):,} characters. Give one of 1 to {MAX_TITLE}.")
    names = (record.id, record.project, record.author, record.agent, record.workflow, record.session, record.origin)
    metadata = chain(names, record.tags, record.files, record.links, record.cues, record.commands, record.errors)
    if sum(len(text or "") + 1 for text in metadata) > MAX_METADATA:
        raise MemdeskError(f"The tags, files and other fields exceed {MAX_METADATA:,} characters. Give fewer.")
    if record.visibility == "agent" and not record.agent:
        raise MemdeskError('Visibility "agent" needs the name of an agent. Name one, or choose "private".')
    return record


def to_row(record: Record) -> dict[str, Any]:
    return {name: getattr(record, name) for name in FIELDS}


def from_row(row: Mapping[Any, Any]) -> Record:
    """Reverse `to_row`, also after a trip through JSON. Nothing is checked."""
    given: dict[str, Any] = {name: tuple(row[name]) if name in LISTS else row[name] for name in FIELDS if name in row}
    return Record(**given)


def to_json(record: Record) -> dict[str, Any]:
    return to_row(record) | {name: format_iso(time) if (time := getattr(record, name)) else None for name in TIMES}


@dataclass(frozen=True, slots=True, kw_only=True)
class LaterTriggers:
    """Triggers that a model wrote for a record that came without any. They are kept beside the record, in the index."""

    cues: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()
    suggests_pin: bool = False
    suggests_guard: bool = False
    """Only suggestions: a person alone pins a record or makes it a guard."""


def has_triggers(record: Record) -> bool:
    """A cue that is a whole sentence does not count. It helps the search, but no request holds it word for word."""
    return bool(record.files or record.commands or record.errors) or any(len(cue.split()) <= 5 for cue in record.cues)


@dataclass(frozen=True, slots=True, kw_only=True)
class Changes:
    """One page of a store's change feed."""

    records: tuple[Record, ...] = ()
    """The present state of each record that changed, whatever its status."""
    removed: tuple[str, ...] = ()
    """Ids that are gone, or that this reader may no longer see."""
    cursor: str = ""
    more: bool = False
    reset: bool = False
    """The given cursor was not this store's, so the reader must forget everything read before this page."""
    problems: tuple[str, ...] | None = None
    """A message for each record that cannot be read now, with its next step. None if the list has not changed."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Scope:
    """Which records a reader gets. An empty filter lets everything through."""

    projects: frozenset[str] | None = None
    """The keys of the reader's project, or None for all projects."""
    everywhere: bool = True
    """Whether records with no project are included."""
    agent: str | None = None
    """The reader's name as an agent. A record with visibility "agent" is hidden from other agents."""
    owner: bool = False
    """The reader is the person who owns the records, and so sees every agent's."""
    visibilities: frozenset[Visibility] = frozenset()
    statuses: frozenset[Status] = frozenset({"active"})
    kinds: frozenset[Kind] = frozenset()
    tags: frozenset[str] = frozenset()
    """A record must have all of these."""
    workflow: str | None = None
    session: str | None = None
    pinned: bool = False
    since: float | None = None
    until: float | None = None
    """With `since`, the bounds on `created_at`."""

    def admits(self, record: Record) -> bool:
        in_project = (
            self.everywhere if record.project is None else self.projects is None or record.project in self.projects
        )
        return (
            in_project
            and (record.visibility != "agent" or self.owner or record.agent == self.agent)
            and (not self.visibilities or record.visibility in self.visibilities)
            and (not self.statuses or record.status in self.statuses)
            and (not self.kinds or record.kind in self.kinds)
            and self.tags.issubset(record.tags)
            and self.workflow in (None, record.workflow)
            and self.session in (None, record.session)
            and (record.pinned or not self.pinned)
            and (self.since is None or record.created_at >= self.since)
            and (self.until is None or record.created_at < self.until)
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Hit:
    record: Record
    score: float
    """From 0 to 1; comparable between searches."""
    similarity: float = 0.0
    """The cosine of the embeddings, or a measure of shared words where there is no model."""
    words: tuple[str, ...] = ()
    """The query's words that the record holds."""
    reason: str = ""
    """Which trigger or score chose it, or why it was held back, in words for the user."""
    passage: int = 0
    """Which of a long record's passages matched."""
    source: str = "store"
    """The index's name for where the record came from: the store, or a project's documents."""
    disagree: tuple[str, ...] = ()
    """The ids of the older records that contradict it."""


def format_iso(time: float) -> str:
    return datetime.fromtimestamp(round(time, 3), UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def parse_iso(time: str) -> float:
    """Parse an ISO 8601 time. One without a zone is UTC."""
    moment = datetime.fromisoformat(time)
    return round((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp(), 3)


def day_of(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).astimezone().date().isoformat()
