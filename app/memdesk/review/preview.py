"""What storing or documenting a candidate would do, and the other ways to do either. Nothing is written here."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from memdesk.claude.bank import FOLDER as BANK
from memdesk.desk import Desk
from memdesk.model.candidates import Candidate
from memdesk.model.errors import MemdeskError, explain
from memdesk.model.records import Hit, Record
from memdesk.privacy.personal import personal_data
from memdesk.recall.documents import fitting_sections
from memdesk.recall.search import nearest, text_of
from memdesk.recall.staleness import is_at_hand
from memdesk.repo.markdown import markdown_files
from memdesk.review.choices import Cite, Document, Store
from memdesk.review.documents import plan_addition, read_document
from memdesk.review.likeness import gist, relation, wording
from memdesk.review.plans import desk_for, earlier_record

T = TypeVar("T")

_FITS = 0.33
"""The similarity from which a section is about the lesson's subject."""
_ALTERNATIVES = 5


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


def preview(desk: Desk, candidate: Candidate) -> Preview:
    there = desk_for(desk, candidate)
    return Preview(
        storing=_or_cause(lambda: plan_storing(there, candidate)),
        documenting=_or_cause(lambda: plan_documenting(there, candidate)),
        personal=personal_data(text_of(candidate.draft)),
        remote=there.store.name if there.store.name not in ("sqlite", "vault") else "",
    )


def plan_storing(desk: Desk, candidate: Candidate) -> Storing:
    """`desk` is from `desk_for`."""
    desk.require_on()
    draft = candidate.draft
    hits = _nearest(desk, candidate)
    alike = {hit.record.id: hit.similarity for hit in hits}
    # A record of one project neither says nor is retired by a lesson for all of them, and the other way round.
    peers = [hit for hit in hits if (hit.record.project is None) == (draft.project is None)]
    relations = {relation(draft, hit.record, hit.similarity): hit.record for hit in reversed(peers)}
    revised = desk.store.get(candidate.revises) if candidate.revises else None
    if earlier := earlier_record(desk, candidate):
        same = (earlier.title, wording(earlier.body)) == (draft.title, wording(draft.body))
        old, cites = earlier, same
    elif "same" in relations:
        old, cites = relations["same"], True
    elif revised and revised.status == "active":
        old, cites = revised, False
    elif "revises" in relations:
        old, cites = relations["revises"], False
    else:
        near = next((hit.record for hit in hits if relation(draft, hit.record, hit.similarity) != "other"), None)
        return Storing(choice=Store(), old=near, similarity=alike[near.id] if near else None)
    return Storing(choice=Cite(old.id) if cites else Store(supersedes=old.id), old=old, similarity=alike.get(old.id))


def plan_documenting(desk: Desk, candidate: Candidate) -> Documenting:
    """`desk` is from `desk_for`. What had to be said again, though it was recalled, belongs in every context."""
    desk.require_on()
    fitting = [] if candidate.relapse else [hit for hit in _sections(desk, candidate) if hit.similarity >= _FITS]
    wanted = "CLAUDE.md" if candidate.relapse else str(fitting[0].record.origin) if fitting else _catch_all(desk)
    target, change = plan_addition(desk, wanted, candidate.draft)
    before = "" if change.before is None else read_document(Path(change.path))[: change.offset]
    return Documenting(
        choice=Document(target, write=True),
        checkout=desk.checkout.root,
        creates=change.before is None,
        above="\n".join(before[-2000:].lstrip("\ufeff").splitlines()[-1:]),
        added=change.text.replace("\r\n", "\n").removeprefix("\n").rstrip("\n"),
    )


def other_records(desk: Desk, candidate: Candidate) -> list[Hit]:
    """Those that it might supersede or repeat, the most alike first."""
    return _nearest(desk_for(desk, candidate), candidate)


def other_places(desk: Desk, candidate: Candidate) -> dict[str, str]:
    """Each place that it might go, the best first, with the text that stands there if it is a fitting section."""
    there = desk_for(desk, candidate)
    there.require_on()
    root = there.checkout.root
    bank = sorted(path.relative_to(root).as_posix() for path in root.glob(f"{BANK}/*.md"))
    files = ("CLAUDE.md", *bank, _catch_all(there), *markdown_files(there.caller, there.checkout))
    return {str(hit.record.origin): hit.record.body for hit in _sections(there, candidate)} | dict.fromkeys(files, "")


def lesson_of(candidate: Candidate) -> Record:
    """What it is compared by. The rules distiller follows a lesson with lines about its occasion."""
    return replace(candidate.draft, body=gist(candidate.draft))


def _nearest(desk: Desk, candidate: Candidate) -> list[Hit]:
    return nearest(desk, lesson_of(candidate), desk.scope(owner=False, agent=candidate.draft.agent), _ALTERNATIVES)


def _sections(desk: Desk, candidate: Candidate) -> list[Hit]:
    """The index may lag behind the checkout, or have been fed by another one."""
    hits = fitting_sections(desk, text_of(lesson_of(candidate)), _ALTERNATIVES)
    return [hit for hit in hits if is_at_hand(desk, hit)]


def _catch_all(desk: Desk) -> str:
    return "docs/lessons.md" if (desk.checkout.root / "docs").is_dir() else "LESSONS.md"


def _or_cause(plan: Callable[[], T]) -> T | str:
    try:
        return plan()
    except (MemdeskError, OSError) as error:
        return explain(error)
