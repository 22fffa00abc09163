"""What is wrong with a store's records, and what a person can do about it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from memdesk.model.records import Record, digest

Problem = Literal["conflict", "duplicate", "stale", "unused"]
Likeness = Literal["conflict", "duplicate", "near", "other"]
"""How two texts compare. A "near" pair is left for a model to judge."""
Remedy = Literal["merge", "supersede", "archive", "keep"]
VERBS = {"conflict": "contradicts", "duplicate": "repeats"}


class Pair(NamedTuple):
    """Two records that are alike, by their ids."""

    newer: str
    older: str
    likeness: Likeness
    reason: str
    merged: str | None = None
    """A model's draft of one text for both. None until a model has judged the pair."""


class Similar(NamedTuple):
    """A stored record that a written one repeats or contradicts."""

    problem: Problem
    id: str
    title: str


def describe_similar(similar: Sequence[Similar]) -> list[str]:
    """Write a sentence for each of the first few."""
    return [f'It {VERBS[one.problem]} {one.id}: "{one.title}".' for one in similar[:5]]


def similar_json(similar: Sequence[Similar]) -> dict[str, Any]:
    return {"similar": [one._asdict() for one in similar]} if similar else {}


@dataclass(frozen=True, slots=True, kw_only=True)
class Item:
    """One thing that needs a decision."""

    problem: Problem
    records: tuple[Record, ...]
    """One record, or two with the newer first."""
    reason: str = ""
    merged: str = ""
    """One text for both: a model's draft, or a person's."""
    file: str = ""
    instruction: str = ""
    """What `file`, one of the repository's instruction files, says about the record's subject."""

    @property
    def id(self) -> str:
        """Changes with the texts, so that a decision to keep them holds only until one is rewritten."""
        texts = sorted((record.id, record.body) for record in self.records)
        wording = digest((texts, self.instruction, self.problem if len(texts) == 1 else ""), 8)
        return f"{' and '.join(id for id, _ in texts)}, wording {wording}"

    @property
    def merge_order(self) -> tuple[Record, ...]:
        """The record that a merge keeps, and the other. It keeps the more general one, and the fuller of duplicates."""
        fuller = self.problem == "duplicate"
        return tuple(sorted(self.records, key=lambda one: (bool(one.project), -len(one.body) if fuller else 0)))

    def to_json(self) -> dict[str, Any]:
        return {
            "problem": self.problem,
            "records": [record.id for record in self.records],
            "titles": [record.title for record in self.records],
            "authors": [record.team_author for record in self.records],
            **{name: getattr(self, name) or None for name in ("reason", "merged", "file", "instruction")},
        }


def as_compared(record: Record) -> tuple[object, ...]:
    """A record keeps its pairs, and what a model said of them, while these stay the same."""
    return record.title, record.body, record.status, record.project, record.visibility
