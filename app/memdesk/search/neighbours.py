"""Finding the few records that may say what a text says, by looking at a bounded number of them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from memdesk.db import batches
from memdesk.model.records import Record, Scope
from memdesk.model.tidy import Likeness
from memdesk.search.cache import View
from memdesk.search.embeddings import Floats
from memdesk.search.index import STORE, Index
from memdesk.search.lookup import record_text
from memdesk.search.passages import MAX_CHARS
from memdesk.text.claims import gist, plain_terms
from memdesk.text.conflicts import Closeness, Judged, judge_all
from memdesk.text.words import terms

_BATCH = 16
"""How many texts are looked up under the index's lock, for which a prompt may be waiting."""
_MAX_FOUND = 7
_MIN_COSINE = 0.55

Neighbour = tuple[Record, Closeness]


def lesson_text(record: Record) -> str:
    """Return what is compared of a record: its title and the start of its text."""
    return record_text(replace(record, body=gist(record)))[:MAX_CHARS]


def neighbours(
    index: Index, records: Sequence[Record], vectors: Sequence[Floats | None], scope: Scope, limit: int = _MAX_FOUND
) -> list[list[Neighbour]]:
    """For each record, which need not be stored, list the other records in the scope that are most like it."""
    found: list[list[Neighbour]] = []
    for some in batches(zip(records, vectors, strict=True), _BATCH):
        found += index.search(scope, [STORE], lambda store, _: [_around(store, *one, limit) for one in some])  # noqa: B023
    return found


def neighbours_of_drafts(index: Index, drafts: Sequence[Record], scope: Scope) -> list[list[Neighbour]]:
    """As `neighbours`, for texts that are not in the store."""
    return neighbours(index, drafts, index.pairs.text_vectors(list(map(lesson_text, drafts)), index.embedder), scope)


def judge_draft(index: Index, draft: Record, scope: Scope) -> list[Judged]:
    """List the records that resemble a text: those that it contradicts, then those that it repeats, then the rest."""
    judged = judge_all(draft, neighbours_of_drafts(index, [draft], scope)[0])
    return sorted(judged, key=lambda one: (get_args(Likeness).index(one.likeness), -one.similarity))


def _around(store: View, record: Record, vector: Floats | None, limit: int) -> list[Neighbour]:
    text, found = lesson_text(record), []
    weights, ours = ({term: store.rarity(term) for term in side} for side in (terms(text), plain_terms(text)))
    for number, cosine in store.closest(weights, vector, limit, _MIN_COSINE):
        other, _ = store.record(number)
        if other.id != record.id:
            theirs = {term: store.rarity(term) for term in plain_terms(lesson_text(other))}
            shared = sum(ours[term] for term in ours.keys() & theirs.keys())
            sizes = [sum(side.values()) or 1 for side in (ours, theirs)]
            found.append((other, Closeness(cosine, shared / math.sqrt(math.prod(sizes)), shared / min(sizes))))
    return found
