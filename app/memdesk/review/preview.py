"""What storing or documenting a candidate would do, and the other ways to do either. Nothing is written here."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from memdesk.hosts.instructions import instruction_file
from memdesk.model.candidates import TEAM, Candidate, Cite, Document, Documenting, Preview, Store, Storing
from memdesk.model.errors import MemdeskError, explain
from memdesk.model.kinds import BANK_FOLDER
from memdesk.model.records import Hit, Record
from memdesk.redact.personal import personal_data
from memdesk.repo.checkout import markdown_files
from memdesk.review.documents import plan_addition, read_document
from memdesk.review.plans import Planner
from memdesk.search.documents import search_sections
from memdesk.search.lookup import nearest, record_text
from memdesk.search.neighbours import judge_draft
from memdesk.text.claims import gist, wording
from memdesk.text.markdown import FRONT_MATTER, file_of
from memdesk.text.revisions import relation

T = TypeVar("T")

_MIN_SECTION_SIMILARITY = 0.33
"""A section that is less similar than this is not about the lesson's subject."""
_MAX_CHOICES = 5
_AGENT_PATH = re.compile(
    r"(^|/)\.[^/]+/"  # A tool's own folder, such as .opencode or .github.
    r"|^(?!docs?/)(.*/)?(?i:(sub)?agents?|skills|commands|prompts|personas)/"
    r"|(^|/)(AGENTS?|CLAUDE|GEMINI|QWEN|WARP|SKILL|SOUL|IDENTITY)\.[^/]*$"
    r"|[.-](agent|prompt|chatmode|instructions)\.md$"
)
_AGENT_FIELD = re.compile(r"^(name|tools|allowed-tools|model|mode|argument-hint|applyTo|alwaysApply) *[:=]", re.M)


def preview(planner: Planner) -> Preview:
    store = planner.indexed.store.name.split("+")[-1 if planner.candidate.draft.visibility == "team" else 0]
    return Preview(
        storing=plan_or_error(lambda: _with_hint(planner, plan_storing(planner))),
        documenting=plan_or_error(lambda: plan_documenting(planner)),
        personal=personal_data(record_text(planner.candidate.draft)),
        remote="" if store in ("sqlite", "vault") else store,
        team=planner.team.name if planner.team else "",
    )


def plan_storing(planner: Planner) -> Storing:
    """Choose between a new record, one that supersedes another, and citing a record that already says it."""
    planner.workspace.require_on()
    candidate, draft = planner.candidate, planner.candidate.draft
    if candidate.source == TEAM:
        return Storing(choice=Store())
    hits = other_records(planner)
    similarity = {hit.record.id: hit.similarity for hit in hits}
    # A global lesson can only repeat or supersede a global record, and a project's lesson only a project's record.
    peers = [hit for hit in hits if (hit.record.project is None) == (draft.project is None)]
    relations = {relation(draft, hit.record, hit.similarity): hit.record for hit in reversed(peers)}
    revised = planner.indexed.store.get(candidate.revises) if candidate.revises else None
    if earlier := planner.earlier_record():
        old, cites = earlier, (earlier.title, wording(earlier.body)) == (draft.title, wording(draft.body))
    elif "same" in relations:
        old, cites = relations["same"], True
    elif revised and revised.status == "active":
        old, cites = revised, False
    elif "revises" in relations:
        old, cites = relations["revises"], False
    else:
        return Storing(choice=Store())
    if cites and planner.team and draft.visibility == "team" and old.visibility != "team":
        cites = False
    choice = Cite(old.id) if cites else Store(supersedes=old.id if planner.may_supersede(old, draft) else None)
    return Storing(choice=choice, old=old, similarity=similarity.get(old.id))


def _with_hint(planner: Planner, plan: Storing) -> Storing:
    """Where a new record would stand beside one that resembles it, say how `tidy` would see the two."""
    draft = planner.candidate.draft
    scope = planner.workspace.scope(owner=False, agent=draft.agent)
    if plan.old or not (found := judge_draft(planner.indexed.with_model(), draft, scope)):
        return plan
    return replace(plan, old=found[0].record, similarity=found[0].similarity, likeness=found[0].likeness)


def plan_documenting(planner: Planner) -> Documenting:
    """Choose the best place that can take the lesson. A relapse goes in the file that its agent always reads."""
    planner.workspace.require_on()
    if planner.candidate.relapse:
        return _plan_at(planner, instruction_file(planner.host))
    for place in _fitting_places(planner):
        with suppress(MemdeskError, OSError):  # It is generated or read-only, for example.
            return _plan_at(planner, place)
    return _plan_at(planner, _default_document(planner.workspace.root))


def _fitting_places(planner: Planner) -> Iterator[str]:
    root = planner.workspace.root
    for hit in _sections(planner):
        place = str(hit.record.origin)
        if hit.similarity >= _MIN_SECTION_SIMILARITY and not _defines_an_agent(root, file_of(place)):
            yield place


def _defines_an_agent(root: Path, name: str) -> bool:
    """Whether the file is an agent's definition, skill or prompt, where a lesson would change what that agent does."""
    path = (root / name).resolve()
    if not path.is_relative_to(root) or any(map(_AGENT_PATH.search, (name, path.relative_to(root).as_posix()))):
        return True
    front_matter = FRONT_MATTER.match(path.read_text("utf-8", "replace"))
    return bool(front_matter and _AGENT_FIELD.search(front_matter[0]))


def _plan_at(planner: Planner, place: str) -> Documenting:
    workspace = planner.workspace
    target, change = plan_addition(workspace, place, planner.candidate.draft)
    before = "" if change.before is None else read_document(Path(change.path))[: change.offset]
    return Documenting(
        choice=Document(target, write=True),
        checkout=workspace.root,
        creates=change.before is None,
        above="\n".join(before[-2000:].lstrip("\ufeff").splitlines()[-1:]),
        added=change.text.replace("\r\n", "\n").removeprefix("\n").rstrip("\n"),
    )


def other_records(planner: Planner) -> list[Hit]:
    """List the records that the candidate might supersede or repeat, the most similar first."""
    scope = planner.workspace.scope(owner=False, agent=planner.candidate.draft.agent)
    return nearest(planner.indexed, lesson_of(planner.candidate), scope, _MAX_CHOICES)


def other_places(planner: Planner) -> dict[str, str]:
    """List the places where the candidate might go, the best first. A fitting section comes with its present text."""
    workspace, root = planner.workspace, planner.workspace.root
    workspace.require_on()
    bank = sorted(path.relative_to(root).as_posix() for path in root.glob(f"{BANK_FOLDER}/*.md"))
    files = (
        instruction_file(planner.host),
        *bank,
        _default_document(root),
        *markdown_files(workspace.caller, workspace.checkout),
    )
    return {str(hit.record.origin): hit.record.body for hit in _sections(planner)} | dict.fromkeys(files, "")


def lesson_of(candidate: Candidate) -> Record:
    """Return the draft as it is compared: without the lines that the rules distiller adds about where it came up."""
    return replace(candidate.draft, body=gist(candidate.draft))


def _sections(planner: Planner) -> list[Hit]:
    return search_sections(planner.indexed, planner.workspace, record_text(lesson_of(planner.candidate)), _MAX_CHOICES)


def _default_document(root: Path) -> str:
    return "docs/lessons.md" if (root / "docs").is_dir() else "LESSONS.md"


def plan_or_error(plan: Callable[[], T]) -> T | str:
    try:
        return plan()
    except (MemdeskError, OSError) as error:
        return explain(error)
