"""Deciding what each new lesson is: news, an echo, a repeat, a relapse or a revision. Nothing is written here."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from memdesk.capture.distillers.protocol import CANDIDATE, Finding
from memdesk.capture.neighbours import Neighbours, closest, key_text
from memdesk.model.candidates import Candidate, Disposition
from memdesk.model.records import Record
from memdesk.search.sync import IndexedStore
from memdesk.state import candidates, dispositions, servings
from memdesk.state.database import Queue
from memdesk.text.similarity import Relation, are_peers, may_contradict, relation
from memdesk.workspace import Workspace

_ECHO = 0.7
"""The agent restates a served record in its own words, so less likeness than usual marks a repeat."""
_RELATED = 0.35
"""Below this, a model's claim that one lesson revises another is not believed."""


@dataclass(slots=True)
class Sifted:
    new: dict[str, Candidate] = field(default_factory=dict)
    """By the key that its finding had."""
    repeated: list[int] = field(default_factory=list)
    replaced: dict[str, int] = field(default_factory=dict)
    """The pending candidate whose place each takes."""
    dropped: int = 0


def sift(
    queue: Queue, indexed: IndexedStore, workspace: Workspace, session: str, findings: Mapping[str, Finding]
) -> Sifted:
    sieve = _Sieve(queue, indexed, workspace, session)
    for key, finding in findings.items():
        sieve.take(key, finding)
    return sieve.sifted


class _Sieve:
    def __init__(self, queue: Queue, indexed: IndexedStore, workspace: Workspace, session: str) -> None:
        self.queue, self.indexed, self.sifted = queue, indexed, Sifted()
        self.near = Neighbours(queue, indexed, workspace)
        self.keys: list[str] = []
        self.texts: dict[int, str] = {}
        self.served = servings.first_served(queue, session)

    def take(self, key: str, finding: Finding) -> None:
        new = finding.candidate
        standing = (old for old in self.near.candidates(new.draft) if old.id not in self.sifted.replaced.values())
        queued = [(old, self._relation(new, old.draft)) for old in standing]
        stored = [(old, self._relation(new, old)) for old in self.near.records(new.draft)]
        twins = [old for old, how in queued if how == "same"]
        stored += [(record, "same") for old in twins if (record := self._record_of(old))]
        if record := next((old for old, how in stored if self._restates(finding, old, how)), None):
            if not self._is_relapse(finding, record):
                self.sifted.dropped += 1
                return
            new = replace(new, relapse=record.id, revises=None, correction=True)
            twins = [old for old, _ in queued if old.relapse == record.id]
        else:
            twins = [old for old in twins if old.status != "stored"]
        if twins:
            self._repeat(twins)
        elif not self._repeats_one_of_these(new):
            self.sifted.new[key] = new if new.relapse else self._revising(key, new, queued, stored)
            self.texts[len(self.keys)] = key_text(new.draft.body)
            self.keys.append(key)

    def _relation(self, new: Candidate, old: Record) -> Relation:
        return relation(new.draft, old, self.near.similarity(new.draft, old))

    def _verdict(self, candidate: Candidate) -> Disposition | None:
        return dispositions.verdict(self.queue, candidate.id)

    def _record_of(self, candidate: Candidate) -> Record | None:
        """A person may have reworded it before or after storing it."""
        verdict = self._verdict(candidate) if candidate.status == "stored" else None
        record = self.indexed.index.get(verdict.target) if verdict else None
        return record if record and record.status == "active" else None

    def _restates(self, finding: Finding, record: Record, how: Relation) -> bool:
        new = finding.candidate
        if how != "near" or record.id not in self.served or new.revises == record.id:
            return how == "same"
        loosely = finding.turn.role == "assistant" or self._is_relapse(finding, record)
        return loosely and not may_contradict(new.draft, record) and self.near.similarity(new.draft, record) >= _ECHO

    def _is_relapse(self, finding: Finding, record: Record) -> bool:
        """A correction brings up its own record, which is no relapse: the agent must have had it beforehand."""
        had = record.id in self.served and self.served[record.id] <= finding.after
        return had and finding.turn.role == "user" and finding.candidate.correction

    def _repeat(self, twins: list[Candidate]) -> None:
        if pending := [old for old in twins if old.status == "pending"]:
            self.sifted.repeated.append(pending[0].id)
        elif all((verdict := self._verdict(old)) and verdict.actor == "orphan cap" for old in twins):
            self.sifted.repeated.append(twins[-1].id)
        else:
            self.sifted.dropped += 1

    def _repeats_one_of_these(self, new: Candidate) -> bool:
        """Among the lessons sifted together. One that `new` revises is let go."""
        for place in closest(new.draft, self.texts):
            how = self._relation(new, self.sifted.new[self.keys[place]].draft)
            if how == "same":
                return True
            if how == "revises":
                del self.sifted.new[self.keys[place]], self.texts[place]
                break
        return False

    def _may_revise(self, new: Candidate, old: Record) -> bool:
        return are_peers(new.draft, old) and self.near.similarity(new.draft, old) >= _RELATED

    def _revising(
        self, key: str, new: Candidate, queued: list[tuple[Candidate, Relation]], stored: list[tuple[Record, Relation]]
    ) -> Candidate:
        """`new.revises` comes as the distiller's claim, and leaves as the id of a record."""
        older = [old for old, how in queued if how == "revises"]
        records = [old for old, how in stored if how == "revises"]
        if new.revises and (id := new.revises.removeprefix(CANDIDATE)) != new.revises and id.isdecimal():
            named = candidates.get(self.queue, int(id))
            older = [named] if named and self._may_revise(new, named.draft) else older
        elif new.revises and (record := self.indexed.index.get(new.revises)):
            records = [record] if self._may_revise(new, record) else records
        replaced = next((old for old in older if old.status == "pending" and not old.edited), None)
        if replaced:
            self.sifted.replaced[key] = replaced.id
        return replace(new, revises=records[0].id if records else replaced.revises if replaced else None)
