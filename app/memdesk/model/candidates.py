"""A candidate is a proposed record, and a disposition is what was decided about it."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from memdesk.model.records import Record, iso

Actor = Literal["person", "agent", "orphan cap", "capture"]
"""Capture is the actor when it reopens what only the cap had ignored."""
CandidateStatus = Literal["pending", "stored", "documented", "ignored", "replaced"]
"""A candidate is replaced when a later one revises it before anyone has reviewed it."""
Outcome = Literal["stored", "documented", "ignored", "reopened", "archived", "edited", "undone"]
"""Archived and edited are done to a record, with no candidate."""
LABEL = re.compile(r"[cC]([0-9]{1,9})")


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
    status: CandidateStatus = "pending"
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


class CandidateSummary(NamedTuple):
    """What a list shows of a candidate, light enough to hold a hundred thousand of."""

    id: int
    session: str
    number: int
    project: str
    status: CandidateStatus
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
    previous: CandidateStatus = "pending"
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


class Store(Struct, frozen=True, tag=True, kw_only=True):
    """Create a record."""

    supersedes: str | None = None


class Cite(Struct, frozen=True, tag=True):
    """A record that exists already says it."""

    record: str


class Document(Struct, frozen=True, tag=True):
    """A file in the project says it or, with `write`, is made to."""

    target: str
    """`PATH` or `PATH#ANCHOR`, from the repository's root."""
    write: bool = False


class Ignore(Struct, frozen=True, tag=True):
    reason: str = ""
    covered_by: str = ""
    """A record's id or a document, which must exist."""


class Reopen(Struct, frozen=True, tag=True):
    """Back to pending. What was written stays."""

    reason: str = ""


Choice = Store | Cite | Document | Ignore | Reopen


@dataclass(frozen=True, slots=True, kw_only=True)
class Storing:
    choice: Store | Cite
    old: Record | None = None
    """The record that it cites, supersedes or merely resembles."""
    similarity: float | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Documenting:
    choice: Document
    checkout: Path
    creates: bool
    above: str
    """The lines before the addition."""
    added: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Preview:
    """A text in place of a plan says why it cannot be done."""

    storing: Storing | str
    documenting: Documenting | str
    personal: list[str]
    """The kinds of personal data in it."""
    remote: str
    """The name of the store, where storing sends it off this machine."""


Action = Choice | Literal["store", "document"]
"""A choice, or a word that means "do what the preview would show"."""


def candidate_json(candidate: Candidate, project_name: str) -> dict[str, Any]:
    draft = candidate.draft
    return {
        "session": candidate.session,
        "id": candidate.label,
        "title": draft.title,
        "body": draft.body,
        "evidence": candidate.evidence,
        "kind": draft.kind,
        "tags": draft.tags,
        "files": draft.files,
        "project": project_name,
        "everywhere": draft.project is None,
        "source": candidate.source,
        "repeats": candidate.repeats,
        "correction": candidate.correction,
        "relapse": candidate.relapse,
        "revises": candidate.revises,
        "offered_days": candidate.offered_days,
        "created_at": iso(candidate.created_at),
    }
