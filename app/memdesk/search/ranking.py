"""Putting records in order, for a search or by their likeness to a text."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from memdesk.model.records import Hit, Record, Scope
from memdesk.search import remote
from memdesk.search.cache import Passage, View
from memdesk.search.features import Evidence, gather, term_weights
from memdesk.search.index import STORE, Index
from memdesk.search.passages import MAX_CHARS
from memdesk.search.query import Probe, Query, gist, probe, segments, with_window
from memdesk.search.scoring import best_of_each, chance, distinct, fitted, hit
from memdesk.text.words import fold, is_unspaced, overlap, terms, terms_of, words

__all__ = ["Query", "nearest", "rank"]

_CANDIDATES = 40
_SEEDS = 3
"""How many of the best hits pass some of their score on to their neighbours."""
_LINKED, _SHARES_A_FILE = 0.5, 0.25
_SUPPLIED = 2.0
"""What the words that a record lacks, and those around it have, count for."""
_NEXT_TO = 0.8
"""The most log odds that a hit lends to the record written just before or after it."""
_DOCUMENT = 0.5
"""The log odds by which a section of a document yields to a record."""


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
    """Best first, with no gate. With `prefix`, the last word may be unfinished."""
    text, rest = gist(segments(query.text))
    if limit < 1 or not words(text):
        return []
    asked = probe(with_window(query) or text, index.embedder, more="\n".join(rest))
    last = words(text)[-1]
    unfinished = (prefix and not query.text[-1].isspace()) or (len(last) == 1 and is_unspaced(last))
    outside = remote.prepare(index, extra if sources is None or STORE in sources else (), scope)

    def job(store: View, documents: View) -> list[Hit]:
        whole = _completed(asked, last, store, documents) if unfinished else asked
        found = _hits(store, whole, limit, outside.passages(store), 0) + _hits(documents, whole, limit, [], _DOCUMENT)
        return distinct(found)[:limit]

    return index.search(scope, sources, job)


def nearest(index: Index, text: str, scope: Scope, limit: int) -> list[Hit]:
    """The store's records that are most like `text`, which is another record's title and body."""
    text = text.strip()[:MAX_CHARS]
    asked, own = probe(text, None), set(terms(text))
    vector = index.embedder.vector(text) if index.embedder and index.embedder.reads(text) else None

    def likeness(passage: Passage) -> float:
        if vector is None or passage.vector is None:
            return overlap(own, set(passage.terms))
        return min(max(float(passage.vector @ vector), 0), 1)

    def job(store: View, _: View) -> list[Hit]:
        found = store.candidates(term_weights(store, asked), vector, limit + _CANDIDATES)
        # A text that matches one passage of many is like only a part of that record.
        alike = sorted(((likeness(one) * one.siblings**-0.1, one) for one in found), key=lambda pair: -pair[0])
        hits = []
        for similarity, passage in alike[: limit * 2]:
            evidence = Evidence(passage, [term for term in asked.said if term in passage.terms], {})
            hits.append(replace(hit(store, asked, evidence, similarity), similarity=similarity))
        return distinct(hits)[:limit]

    return index.search(scope, [STORE], job) if limit > 0 and text else []


def _hits(view: View, asked: Probe, limit: int, others: list[Passage], handicap: float) -> list[Hit]:
    weights = replace(fitted(), meaning=fitted().search)
    found = best_of_each(gather(view, asked, max(_CANDIDATES, limit + 10), others), weights)
    odds = _with_context(found, [weights.odds(one) - handicap for one in found], term_weights(view, asked))
    best = sorted(range(len(found)), key=lambda at: -odds[at])[:limit]
    found, hits = [found[at] for at in best], [hit(view, asked, found[at], chance(odds[at])) for at in best]
    for evidence, seed in zip(found[:_SEEDS], hits[:_SEEDS], strict=True):
        if isinstance(number := evidence.passage.owner, int):
            for passages, part in zip(view.neighbours(number, seed.record), (_LINKED, _SHARES_A_FILE), strict=True):
                measured = {one.passage.owner: one for one in gather(view, asked, 0, passages)} if passages else {}
                for passage in passages:
                    one = measured.get(passage.owner) or Evidence(passage, [], {})
                    hits.append(hit(view, asked, one, seed.score * part))
    return hits


def _with_context(found: list[Evidence], odds: list[float], weights: dict[str, float]) -> list[float]:
    """Records written in a row often continue a subject, so a hit lifts those next to it, never past itself.

    It does so twice: by the words of the query that it has and they lack, and by how good a hit it is.
    """
    places = [at for at, one in enumerate(found[: _CANDIDATES * 2]) if isinstance(one.passage.owner, int)]
    if not places:
        return odds
    lifted = np.array(odds)
    own, numbers = lifted[places], np.array([found[at].passage.owner for at in places])
    apart = np.abs(numbers[:, None] - numbers)
    holds = np.array([[term in found[at].shared for term in weights] for at in places], np.bool_)

    def raised(own: NDArray[np.float64], lifts: NDArray[np.float64]) -> NDArray[np.float64]:
        """`lifts` has a row for each record that lends, and a column for each that gains."""
        return np.asarray(np.minimum(own + lifts, (own + 9 * own[:, None]) / 10).max(axis=0))

    near = apart <= 2
    supplied = ((near @ holds) & ~holds) @ np.array(list(weights.values()))
    own = raised(own, near * _SUPPLIED * np.log1p(supplied))
    lifted[places] = raised(own, _NEXT_TO * np.exp(own[:, None] - own.max() - (apart - 1) / 3))
    return list(map(float, lifted))


def _completed(asked: Probe, last: str, *views: View) -> Probe:
    """With a term for every word that begins as `last` does."""
    typed = last if is_unspaced(last) else "".join(filter(str.isalnum, fold(last)))
    # The index has stems, and "migrati" has run past the end of "migrat".
    endings = [f"{typed}*", *(typed[:end] for end in range(len(typed) - 1, max(len(typed) - 5, 3), -1))]
    term = next((term for term in endings if any(len(view.holding(term)) for view in views)), None)
    if term is None or term in terms_of(last):
        return asked
    return replace(asked, rarity=asked.rarity | {term: 1.0}, said=asked.said | {term: last})
