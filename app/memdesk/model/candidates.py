"""A candidate is a proposed record, and a disposition is what was decided about it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from memdesk.model.records import Record

Actor = Literal["person", "agent", "orphan cap", "capture"]
"""Capture is the actor when it reopens what only the cap had ignored."""
Standing = Literal["pending", "stored", "documented", "ignored", "replaced"]
"""A candidate is replaced when a later one revises it before anyone has reviewed it."""
Outcome = Literal["stored", "documented", "ignored", "reopened", "archived", "edited", "undone"]
"""Archived and edited are done to a record, with no candidate."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Candidate:
    id: int = 0
    session: str
    number: int = 0
    project: str
    """The id of the project in which it came up, even when its draft applies everywhere."""
    folder: str = ""
    """Where it was proposed, when that need not be its session's folder. It decides the folder rule."""
    draft: Record
    """What storing it writes, under a new id."""
    evidence: str = ""
    """The quote that supports it."""
    context: str = ""
    """The talk around the quote, kept because the client deletes old transcripts."""
    source: str = "person"
    """What proposed it: a distiller's name, `person`, `agent`, `notes` or an importer's."""
    status: Standing = "pending"
    repeats: int = 1
    """In how many sessions it came up."""
    correction: bool = False
    relapse: str | None = None
    """The record that had been served, and yet the user had to say it again."""
    revises: str | None = None
    """The record that storing it supersedes."""
    key: str | None = None
    """Given by an importer, so that importing again adds nothing."""
    remote: str | None = None
    """Its twin among a Vectros store's `candidate` records."""
    offered_days: int = 0
    created_at: float = 0.0
    edited: bool = False
    """A reviewer has changed its draft, so capture no longer rewords, withdraws or replaces it."""

    @property
    def label(self) -> str:
        return f"c{self.number}"


class Headline(NamedTuple):
    """What a list shows of a candidate, light enough to hold a hundred thousand of."""

    id: int
    session: str
    number: int
    project: str
    status: Standing
    title: str
    kind: str
    repeats: int
    correction: bool
    relapse: str | None
    revises: str | None
    offered_days: int
    created_at: float
    revision: int
    edited: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class RecordChange:
    before: Record | None
    """None when the record is created."""
    after: Record


@dataclass(frozen=True, slots=True, kw_only=True)
class FileChange:
    """Text inserted into a document."""

    path: str
    offset: int
    text: str
    before: str | None
    """The SHA-256 of the file before, or None when it is created."""
    after: str


Effect = RecordChange | FileChange


@dataclass(frozen=True, slots=True, kw_only=True)
class Disposition:
    id: int = 0
    candidate: int | None = None
    outcome: Outcome
    actor: Actor
    title: str = ""
    """The candidate's or the record's."""
    reason: str = ""
    target: str = ""
    """A record's id, or a document's `PATH#ANCHOR`."""
    verified: str = ""
    """What was read back, in words."""
    previous: Standing = "pending"
    """The candidate's status before."""
    effects: tuple[Effect, ...] = ()
    folder: str = ""
    """Where it was carried out, which decides the store and the checkout."""
    asked_in: str = ""
    """Where the reviewer was."""
    store: str = ""
    """The identity of the store that its effects were written to."""
    batch: str = ""
    """Shared by the dispositions of one action, which one undo takes back."""
    undoes: int | None = None
    at: float = 0.0
