"""Candidates (proposed records), the choices that a reviewer has, their previews, and the dispositions that result."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from memdesk.model.records import TRIGGERS, Record, format_iso

Actor = Literal["person", "agent", "orphan cap", "capture"]
"""Who made a disposition. Capture does so when it reopens a candidate that the orphan cap had ignored."""
CandidateStatus = Literal["pending", "stored", "documented", "ignored", "replaced"]
"""A candidate is replaced when a later one revises it before anyone has reviewed it."""
Outcome = Literal[
    "stored", "documented", "ignored", "reopened", "archived", "edited", "merged", "superseded", "kept", "undone"
]
"""What a disposition did. Those from "archived" to "kept" apply to records, and involve no candidate."""
LABEL = re.compile(r"[cC]([0-9]{1,9})")
SCRIPT_SUFFIX = " (script)"
"""Ends the source of a candidate that quotes a prompt which a program sent."""
TEAM = "team"
"""The source of a candidate that is a teammate's record. Storing it accepts it, and its evidence is its diff."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Candidate:
    id: int = 0
    session: str
    number: int = 0
    project: str
    """The id of the project in which it came up, even when its draft applies everywhere."""
    folder: str = ""
    """The folder in which it was proposed, if that may differ from its session's. It decides the folder rule."""
    draft: Record
    """The record that storing it writes, under a new id."""
    evidence: str = ""
    """The quote that supports it."""
    context: str = ""
    """The conversation around the quote, kept because the host deletes old transcripts."""
    source: str = "person"
    """What proposed it: a distiller's name (see `SCRIPT_SUFFIX`), `person`, `agent`, `notes` or an importer's."""
    status: CandidateStatus = "pending"
    repeats: int = 1
    """The number of sessions in which it came up."""
    correction: bool = False
    relapse: str | None = None
    """The id of a record that the agent had been given, and that the user still had to repeat."""
    revises: str | None = None
    """The id of the record that storing it supersedes."""
    key: str | None = None
    """A unique key from an importer, so that importing again adds nothing."""
    remote: str | None = None
    """The id of its copy among a Vectros store's `candidate` records."""
    offered_days: int = 0
    created_at: float = 0.0
    edited: bool = False
    """A reviewer has changed its draft, so capture no longer rewords, withdraws or replaces it."""

    @property
    def label(self) -> str:
        return f"c{self.number}"

    @property
    def scripted(self) -> bool:
        return self.source.endswith(SCRIPT_SUFFIX)

    @property
    def needs_own_yes(self) -> bool:
        """Whether it is a teammate's pin or guard, which is never accepted along with all the others."""
        return self.source == TEAM and (self.draft.pinned or self.draft.guard)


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
        **{name: getattr(draft, name) for name in (*TRIGGERS, "pinned", "guard")},
        "project": project_name,
        "everywhere": draft.project is None,
        "source": candidate.source,
        **(
            {"record": draft.id, "author": draft.author, "diff": candidate.evidence} if candidate.source == TEAM else {}
        ),
        "repeats": candidate.repeats,
        "correction": candidate.correction,
        "relapse": candidate.relapse,
        "revises": candidate.revises,
        "offered_days": candidate.offered_days,
        "created_at": format_iso(candidate.created_at),
    }


class CandidateSummary(NamedTuple):
    """The fields of a candidate that a list shows. It is small, so a list can hold a hundred thousand."""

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


class Store(Struct, frozen=True, tag=True, kw_only=True):
    """Create a record."""

    supersedes: str | None = None
    team: bool = False
    """Store it for the team, whatever the draft's visibility."""


class Cite(Struct, frozen=True, tag=True):
    """Point to an existing record that already says the same."""

    record: str


class Document(Struct, frozen=True, tag=True):
    """Point to a file in the project that says the same or, with `write`, add the lesson to that file."""

    target: str
    """`PATH` or `PATH#ANCHOR`, from the repository's root."""
    write: bool = False


class Ignore(Struct, frozen=True, tag=True):
    reason: str = ""
    covered_by: str = ""
    """The record id or document that makes the candidate needless. It must exist."""


class Reopen(Struct, frozen=True, tag=True):
    """Make the candidate pending again. What was written stays."""

    reason: str = ""


Choice = Store | Cite | Document | Ignore | Reopen
Action = Choice | Literal["store", "share", "document"]
"""A choice, or a word that means "do what the preview would show". "share" stores for the team."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Storing:
    """The plan for storing a candidate."""

    choice: Store | Cite
    old: Record | None = None
    """The record that it cites, supersedes or merely resembles."""
    similarity: float | None = None
    likeness: str = ""
    """How it compares with a record that it merely resembles."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Documenting:
    """The plan for adding a candidate to a document."""

    choice: Document
    checkout: Path
    creates: bool
    above: str
    """The lines before the addition."""
    added: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Preview:
    """What storing or documenting a candidate would do. A string in place of a plan says why it cannot be done."""

    storing: Storing | str
    documenting: Documenting | str
    personal: list[str]
    """The kinds of personal data in the candidate."""
    remote: str
    """The store's name, if storing sends the candidate off this machine."""
    team: str = ""
    """The team store's name, if there is one."""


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
    """What was decided about a candidate or a record, and what was written as a result."""

    id: int = 0
    candidate: int | None = None
    outcome: Outcome
    actor: Actor
    title: str = ""
    """The title of the candidate or the record."""
    reason: str = ""
    target: str = ""
    """A record's id, or a document's `PATH#ANCHOR`."""
    verified: str = ""
    """A description of what was read back after the write."""
    previous: CandidateStatus = "pending"
    """The candidate's status before."""
    effects: tuple[Effect, ...] = ()
    folder: str = ""
    """The folder in which it was applied, which decides the store and the checkout."""
    asked_in: str = ""
    """The folder that the reviewer was in."""
    store: str = ""
    """The identity of the store that its effects were written to."""
    batch: str = ""
    """An id shared by the dispositions of one action. One undo takes them all back."""
    undoes: int | None = None
    at: float = 0.0
