"""Deciding what is worth injecting, which most often is nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from memdesk.model.records import Hit, Record, Scope
from memdesk.recall.engine.index import Index
from memdesk.recall.engine.ranking import Query, rank


@dataclass(frozen=True)
class Verdict:
    served: tuple[Hit, ...] = ()
    missed: tuple[Hit, ...] = ()
    """The best of those that were held back."""
    reason: str = ""
    """Why nothing was served."""


def recall(
    index: Index,
    query: Query,
    scope: Scope,
    *,
    limit: int,
    extra: Sequence[Record] = (),
    noise: Mapping[str, Sequence[str]] = {},
) -> Verdict:
    hits = rank(index, query, scope, limit + 3, extra=extra)
    served = [hit for hit in hits if hit.score >= max(0.4, hits[0].score - 0.05)][:limit]
    return Verdict(tuple(served), tuple(hits[len(served) :][:3]), "" if served else "nothing was close enough")
