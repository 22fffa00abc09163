"""Putting records in order for a query."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from memdesk.model.records import Hit, Record, Scope
from memdesk.recall.engine.index import STORE, Index
from memdesk.recall.engine.passages import passages
from memdesk.recall.engine.view import Passage, View
from memdesk.recall.engine.words import terms, terms_of, words


@dataclass(frozen=True)
class Query:
    text: str
    window: str = ""
    """The previous exchange: the last prompt, a line break, and the end of the reply."""


def rank(
    index: Index,
    query: Query,
    scope: Scope,
    limit: int,
    *,
    extra: Sequence[Record] = (),
    sources: Collection[str] | None = None,
    prefix: bool = False,
) -> list[Hit]:
    text = query.text[:2000]
    if len(text.split()) < 8:
        text = f"{text}\n{query.window[-600:]}"
    asked = {term: word for word in words(text) for term in terms_of(word)}
    vector = index.embedder.embed([text])[0] if index.embedder else None
    weights: dict[str, float] = {}

    def gather(view: View) -> list[Passage]:
        total = np.zeros(len(view.mask))
        for term in asked:
            places = view.holding(term, prefix=prefix)
            weights[term] = math.log(1 + (view.size + 50) / (len(places) + 0.5))
            total[places] += weights[term]
        best = [place for place in np.argsort(-total)[: limit + 20] if total[place]]
        return view.load({*best, *(view.closest(vector)[0][: limit + 20] if vector is not None else ())})

    found = index.search(scope, sources, gather)
    for record in filter(scope.admits, extra):
        found.append(Passage(record, STORE, first := passages(record)[0], terms(first), None, 1))
    hits: dict[str, Hit] = {}
    for passage in found:
        shared = asked.keys() & passage.terms
        keyword = sum(weights[term] for term in shared)
        score = similarity = keyword / (keyword + 12)
        if vector is not None and passage.vector is not None:
            similarity = max(float(passage.vector @ vector), 0)
            score = 0.7 * similarity + 0.3 * score
        if passage.record.id not in hits or hits[passage.record.id].score < score:
            said = tuple({asked[term] for term in shared})
            hits[passage.record.id] = Hit(
                record=passage.record, score=score, similarity=similarity, words=said, source=passage.source
            )
    return sorted(hits.values(), key=lambda hit: -hit.score)[:limit]


def nearest(index: Index, text: str, scope: Scope, limit: int) -> list[Hit]:
    hits = rank(index, Query(text), scope, limit + 10, sources=[STORE])
    return sorted(hits, key=lambda hit: -hit.similarity)[:limit]
