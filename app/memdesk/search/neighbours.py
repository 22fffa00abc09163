"""Finding the few records that may say what a text says, by looking at a bounded number of them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from memdesk.model.records import Record, Scope
from memdesk.search.cache import View
from memdesk.search.embeddings import Floats
from memdesk.search.index import STORE, Index
from memdesk.search.lookup import record_text
from memdesk.search.passages import MAX_CHARS
from memdesk.text.likeness import Closeness
from memdesk.text.similarity import gist, plain_terms
from memdesk.text.words import terms

_BATCH = 16
"""How many texts are looked up under the index's lock, for which a prompt may be waiting."""
_MAX_FOUND = 7
_MIN_COSINE = 0.55


class Neighbour(NamedTuple):
    record: Record
    closeness: Closeness


def lesson_text(record: Record) -> str:
    """Return what is compared of a record: its title and the start of its text."""
    return record_text(replace(record, body=gist(record)))[:MAX_CHARS]


def neighbours(
    index: Index, records: Sequence[Record], vectors: Sequence[Floats | None], scope: Scope, limit: int = _MAX_FOUND
) -> list[list[Neighbour]]:
    """For each record, which need not be stored, list the other records in the scope that are most like it."""

    def job(store: View, _: View) -> list[list[Neighbour]]:
        return [_around(store, *one, limit) for one in asked[len(found) : len(found) + _BATCH]]

    asked = list(zip(records, vectors, strict=True))
    found: list[list[Neighbour]] = []
    while len(found) < len(asked):
        found += index.search(scope, [STORE], job)
    return found


def neighbours_of_drafts(index: Index, drafts: Sequence[Record], scope: Scope) -> list[list[Neighbour]]:
    """As `neighbours`, for texts that are not in the store."""
    return neighbours(index, drafts, index.pairs.text_vectors(list(map(lesson_text, drafts)), index.embedder), scope)


def _around(store: View, record: Record, vector: Floats | None, limit: int) -> list[Neighbour]:
    text, found = lesson_text(record), []
    weights, ours = ({term: store.rarity(term) for term in side} for side in (terms(text), plain_terms(text)))
    for number, cosine in store.closest(weights, vector, limit, _MIN_COSINE):
        other, _ = store.record(number)
        if other.id != record.id:
            theirs = {term: store.rarity(term) for term in plain_terms(lesson_text(other))}
            shared = sum(ours[term] for term in ours.keys() & theirs.keys())
            sizes = [sum(side.values()) or 1 for side in (ours, theirs)]
            found.append(Neighbour(other, Closeness(cosine, shared / math.sqrt(math.prod(sizes)), shared / min(sizes))))
    return found
