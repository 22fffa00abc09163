"""Measuring how well passages answer a probe. `weights.json` says what each measure is worth.

- `cosine`: the likeness of the two texts as wholes. `typical`: the passage's likeness to the store at large.
- `answered`, `peak`: each word of the probe against its closest in the passage, rare words counting most.
- `concerned`, `titled`: the reverse, for the passage's words and for its opening words.
- `phrases`: shared pairs of words. `specific`, `title`, `repeats`: shared rare words, anywhere, early, and twice.
- `related`: words of the probe whose synonyms the passage has. `length`: the passage's number of terms.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from memdesk.search import embeddings
from memdesk.search.cache import Passage, View
from memdesk.search.embeddings import Encoding
from memdesk.search.query import Probe
from memdesk.search.synonyms import relatedness
from memdesk.text.inflection import ROOT_MARK
from memdesk.text.words import terms_of

_TITLE_WORDS = 6
_LARGE = 150
"""Up to this many records, more of them make an answer likelier. Beyond it they make an accident likelier."""
_USUAL_LIKENESS = 0.2
"""The cosine of two unrelated notes on one codebase. It stands in for the records that a small store lacks."""


@dataclass(frozen=True, slots=True)
class Evidence:
    passage: Passage
    shared: list[str]
    """The probe's terms that the passage holds."""
    measures: dict[str, float]

    @property
    def by_meaning(self) -> bool:
        return "cosine" in self.measures


def term_weights(view: View, probe: Probe) -> dict[str, float]:
    return {term: view.specificity(term) * rarity for term, rarity in probe.rarity.items()}


def gather(view: View, probe: Probe, count: int, others: Sequence[Passage] = ()) -> list[Evidence]:
    """On the view's best `count` records, and on `others`."""
    if not view.size and not others:
        return []
    if len(view.holding(ROOT_MARK)):
        for root, term in probe.roots.items():
            view.add_root(term, root)
    specific = {term: view.specificity(term) for term in probe.rarity}
    weights = term_weights(view, probe)
    vector = probe.encoding.vector if probe.encoding else None
    passages = [*(view.candidates(weights, vector, count) if count and view.size else ()), *others]
    total = sum(weights.values()) + 0.5
    common = {
        "borrowed": float(probe.borrowed),
        "asked": math.log(total),
        "size": math.log1p(min(view.size, _LARGE) / 20),
        "crowd": math.log(max(view.size / _LARGE, 1)),
    }
    related = relatedness(probe.relatives, [passage.terms for passage in passages], specific)
    found = [
        _by_words(passage, probe, weights, specific, common | {"related": value})
        for passage, value in zip(passages, related, strict=True)
    ]
    if probe.encoding and (embedded := [one for one in found if one.passage.vector is not None]):
        _by_meaning(embedded, view, probe.encoding, specific)
    return [one for one in found if one.shared or one.by_meaning]


def _by_words(
    passage: Passage, probe: Probe, weights: dict[str, float], specific: dict[str, float], common: dict[str, float]
) -> Evidence:
    terms = passage.terms
    if passage.roots:  # Read a word with another ending as the probe's own.
        roots = (one.partition("=") for one in passage.roots)
        asked = {term: probe.roots[root] for root, _, term in roots if root in probe.roots and term not in weights}
        terms = [asked.get(term, term) for term in terms]
    held = set(terms)
    held.update(term for term in weights if term[-1] == "*" and any(one.startswith(term[:-1]) for one in terms))
    shared = [term for term in weights if term in held]
    pairs = probe.pairs.intersection(pairwise(terms)) if len(shared) > 1 else ()
    measures = {
        "specific": math.log1p(sum(specific[term] * probe.rarity[term] ** 0.5 for term in shared)),
        "share": len(shared) / (len(weights) + 1),
        "title": math.log1p(sum(weights[term] for term in shared if term in terms[:_TITLE_WORDS])),
        "repeats": math.log1p(sum(weights[term] for term in shared if terms.count(term) > 1)),
        "phrases": math.log1p(sum(min(weights[left], weights[right]) + 0.2 for left, right in pairs)),
        "length": math.log(len(terms) + 5) / 4,
    }
    return Evidence(passage, shared, common | measures)


def _by_meaning(found: list[Evidence], view: View, encoding: Encoding, specific: dict[str, float]) -> None:
    """Adds the cosine, and late interaction: each word of one text finds its closest among those of the other."""
    rows = np.array([one.passage.vector for one in found], np.float32)
    cosines = embeddings.cosines(rows, encoding.vector)
    sample = view.sample if len(view.sample) else rows
    typical = (embeddings.cosines(rows, sample.sum(axis=0)) - 1 + 10 * _USUAL_LIKENESS) / (len(sample) + 9)

    signs = [one.passage.word_signs for one in found]
    table = embeddings.word_cosines(b"".join(signs), encoding.word_vectors)
    sizes = np.array([len(one) for one in signs]) // -(-len(encoding.vector) // 8)
    starts = np.cumsum(sizes) - sizes
    word_terms = map(terms_of, encoding.words)
    weights = np.array([max((specific.get(term, 0.7) for term in terms), default=0.3) for terms in word_terms])
    best = np.maximum.reduceat(table, starts)
    back = (table * weights).max(axis=1)
    opening = np.arange(len(back)) - np.repeat(starts, sizes) < _TITLE_WORDS
    columns = {
        "cosine": cosines,
        "typical": np.clip(typical, 0, 2 * _USUAL_LIKENESS),
        "answered": (best * weights).sum(axis=1) / weights.sum(),
        "peak": np.sort(best * weights, axis=1)[:, -5:].sum(axis=1) / 5,
        "concerned": np.add.reduceat(back, starts) / sizes,
        "titled": np.add.reduceat(back * opening, starts) / _TITLE_WORDS,
    }
    for one, values in zip(found, np.array(list(columns.values())).T.tolist(), strict=True):
        one.measures.update(zip(columns, values, strict=True))
