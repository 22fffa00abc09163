"""Compares new lessons with known records and candidates, to find repeats, relapses and revisions. Writes nothing."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from rapidfuzz import fuzz, process, utils

from memdesk.capture.distillers.protocol import CANDIDATE_PREFIX, Finding
from memdesk.capture.repeats import SOURCE as REPEATS
from memdesk.model.candidates import Candidate
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Record
from memdesk.search.lookup import nearest
from memdesk.search.sync import IndexedStore
from memdesk.state import candidates, dispositions, servings
from memdesk.state.database import Queue
from memdesk.text.claims import gist
from memdesk.text.revisions import Relation, are_peers, may_contradict, relation
from memdesk.workspace import Workspace

Key = TypeVar("Key")

_RESTATED = 0.7
"""The similarity at which a lesson repeats a served record. It is low, because the agent uses its own words."""
_RELATED = 0.35
"""Below this similarity, a model's claim that one lesson revises another is ignored."""
_MAX_RECENT = 5000
"""How many candidates are compared by their text. Older ones are found by title only."""
_MAX_SIMILAR = 6


class Deduplicator:
    """Sorts the lessons of one excerpt into `new`, `repeated` and `dropped`. Ignores what is private to an agent."""

    def __init__(self, queue: Queue, indexed: IndexedStore, workspace: Workspace, session: str) -> None:
        self._queue, self._indexed, self._workspace = queue, indexed, workspace
        self._served = servings.first_served(queue, session)
        self._new_lines: dict[str, str] = {}
        self.new: dict[str, Candidate] = {}
        """The lessons to queue, by the keys of their findings."""
        self.replaced: dict[str, int] = {}
        """The pending candidate that a new lesson replaces, by the same keys."""
        self.repeated: list[int] = []
        """The candidates that came up again."""
        self.same: dict[str, int] = {}
        """The candidate, pending or not, that says the same as a finding. By the finding's key."""
        self.said_by_user: set[int] = set()
        """The repeated candidates that the user has now said in person."""
        self.dropped = 0

    def add(self, key: str, finding: Finding) -> None:
        new = finding.candidate
        similar = (old for old in self._similar_candidates(new.draft) if old.id not in self.replaced.values())
        queued = [(old, self._relation(new, old.draft)) for old in similar]
        stored = [(old, self._relation(new, old)) for old in self._similar_records(new.draft)]
        duplicates = [old for old, how in queued if how == "same"]
        stored += [(record, "same") for old in duplicates if (record := self._stored_record(old))]
        if record := next((old for old, how in stored if self._restates(finding, old, how)), None):
            if not self._is_relapse(finding, record):
                self.dropped += 1
                return
            new = replace(new, relapse=record.id, revises=None, correction=True)
            duplicates = [old for old, _ in queued if old.relapse == record.id]
        else:
            duplicates = [old for old in duplicates if old.status != "stored"]
        if duplicates:
            self.same[key] = self._count_repeat(duplicates)
            if finding.turn.role == "user" and not new.scripted:
                self.said_by_user.update(old.id for old in duplicates)
        elif not self._repeats_new_lesson(new):
            self.new[key] = new if new.relapse else self._resolve_revision(key, new, queued, stored)
            self._new_lines[key] = _first_line(new.draft.body)

    def candidates_like(self, texts: list[str], min_similarity: float) -> list[Candidate]:
        """Find the candidates, other than stored ones, that resemble any of the texts."""
        found: dict[int, Candidate] = {}
        for new in (Record(title="", body=text) for text in texts):
            similar = self._similar_candidates(new)
            found |= {old.id: old for old in similar if self._similarity(new, old.draft) >= min_similarity}
        return [old for old in found.values() if old.status != "stored"]

    def _similarity(self, new: Record, old: Record) -> float:
        texts = gist(new), gist(old)
        if embedder := self._indexed.embedder():
            first, second = embedder.embed(texts)
            return float(first @ second)
        return fuzz.token_sort_ratio(*texts, processor=utils.default_process) / 100

    def _similar_candidates(self, draft: Record) -> list[Candidate]:
        found = candidates.get_all(self._queue, _closest(draft, self._recent_lines))
        if len(self._recent_lines) == _MAX_RECENT:
            found += candidates.with_title(self._queue, self._workspace.project.id, draft.title, _MAX_SIMILAR)
        return [one for one in found if one.draft.visibility != "agent"]

    def _similar_records(self, draft: Record) -> list[Record]:
        scope = self._workspace.scope(owner=False)
        with suppress(MemdeskError):  # An unreachable store must not cost a second model call.
            return [hit.record for hit in nearest(self._indexed, draft, scope, _MAX_SIMILAR)]
        return []

    @cached_property
    def _recent_lines(self) -> dict[int, str]:
        bodies = candidates.recent_bodies(self._queue, self._workspace.project.id, _MAX_RECENT)
        return {id: _first_line(body) for id, body in bodies.items()}

    def _relation(self, new: Candidate, old: Record) -> Relation:
        phrases = (error.lower() for error in old.errors if " " in error)
        if new.source == REPEATS and any(phrase in new.draft.body.lower() for phrase in phrases):
            return "same"
        return relation(new.draft, old, self._similarity(new.draft, old))

    def _stored_record(self, candidate: Candidate) -> Record | None:
        """Return the active record that a candidate was stored as. A person may have reworded it."""
        verdict = dispositions.verdict(self._queue, candidate.id) if candidate.status == "stored" else None
        record = self._indexed.index.get(verdict.target) if verdict else None
        return record if record and record.status == "active" else None

    def _restates(self, finding: Finding, record: Record, how: Relation) -> bool:
        new = finding.candidate
        if how != "near" or record.id not in self._served or new.revises == record.id:
            return how == "same"
        loosely = finding.turn.role == "assistant" or self._is_relapse(finding, record)
        return loosely and not may_contradict(new.draft, record) and self._similarity(new.draft, record) >= _RESTATED

    def _is_relapse(self, finding: Finding, record: Record) -> bool:
        """Say whether the user corrected the agent although it had the record before the mistake."""
        had_record = record.id in self._served and self._served[record.id] <= finding.after
        return had_record and finding.turn.role == "user" and finding.candidate.correction

    def _count_repeat(self, duplicates: list[Candidate]) -> int:
        """Return the duplicate that stands for the lesson. One that a reviewer has settled is not counted."""
        pending = [old.id for old in duplicates if old.status == "pending"]
        verdicts = ((old.id, dispositions.verdict(self._queue, old.id)) for old in duplicates)
        settled = [id for id, verdict in verdicts if not verdict or verdict.actor != "orphan cap"]
        if settled and not pending:
            self.dropped += 1
            return settled[0]
        self.repeated.append(pending[0] if pending else duplicates[-1].id)
        return self.repeated[-1]

    def _repeats_new_lesson(self, new: Candidate) -> bool:
        """Say whether `new` repeats a lesson of the same excerpt. If it revises one instead, remove that one."""
        for key in _closest(new.draft, self._new_lines):
            how = self._relation(new, self.new[key].draft)
            if how == "same":
                return True
            if how == "revises":
                del self.new[key], self._new_lines[key]
                break
        return False

    def _may_revise(self, new: Candidate, old: Record) -> bool:
        return are_peers(new.draft, old) and self._similarity(new.draft, old) >= _RELATED

    def _resolve_revision(
        self, key: str, new: Candidate, queued: list[tuple[Candidate, Relation]], stored: list[tuple[Record, Relation]]
    ) -> Candidate:
        """Check the distiller's claim in `new.revises`, and replace it with the id of the record revised, if any."""
        older = [old for old, how in queued if how == "revises"]
        records = [old for old, how in stored if how == "revises"]
        if new.revises and (id := new.revises.removeprefix(CANDIDATE_PREFIX)) != new.revises and id.isdecimal():
            if (named := candidates.get(self._queue, int(id))) and self._may_revise(new, named.draft):
                older = [named]
        elif new.revises and (record := self._indexed.index.get(new.revises)) and self._may_revise(new, record):
            records = [record]
        older = [old for old in older if old.scripted or not new.scripted]  # A script does not overrule a person.
        revises = None
        if replaced := next((old for old in older if old.status == "pending" and not old.edited), None):
            self.replaced[key], revises = replaced.id, replaced.revises
        return replace(new, revises=records[0].id if records else revises)


def _first_line(body: str) -> str:
    return utils.default_process(body[:600].partition("\n")[0])


def _closest(draft: Record, lines: dict[Key, str]) -> list[Key]:
    """Return the keys of the first lines that share most words with the draft's. Fast enough for thousands."""
    line = _first_line(draft.body)
    found = process.extract(line, lines, scorer=fuzz.token_set_ratio, limit=_MAX_SIMILAR, score_cutoff=45)
    return [key for _, _, key in found]
