"""Deciding what is worth injecting, which most often is nothing."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from memdesk.model.records import Hit, Record, Scope
from memdesk.search import remote
from memdesk.search.cache import View
from memdesk.search.embeddings import Embedder
from memdesk.search.features import Evidence, gather
from memdesk.search.index import STORE, Index
from memdesk.search.query import Probe, Query, exchange, gist, probe, segments, subject, with_window
from memdesk.search.scoring import Weights, best_of_each, chance, distinct, fitted, hit, weigh
from memdesk.text.words import overlap, terms

CANDIDATES = 12

_MISSES = 3
_FAINT = 0.33
"""The least score that is served from an empty store. It falls as a store grows, and rivals can tell instead."""
_SURE = 0.8
"""The best record is served at this score however many rivals are as good."""
_CROWD = 0.3
"""The log odds held against every match, for each e-fold by which a store is larger than those of the fitting."""
_DOCUMENT = 2.5
"""The log odds held against a section of a document: they are many, and nobody chose them as lessons."""
_ASIDE = 1.5
"""The log odds held against one sentence picked from many, of which some will match by accident."""
_MOST_SIDE_TERMS = 64
"""Each is a look-up in the index. A small store has time for four times as many."""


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
    """`noise` has, by record id, the prompts for which a person marked that record as noise."""
    weights, embedder = fitted(), index.embedder
    asked = probes(index, query, scope)
    if not asked:
        return Verdict(reason="the prompt names no subject")
    outside = remote.prepare(index, extra, scope)

    def job(store: View, documents: View) -> list[tuple[Hit, bool]]:
        judged = []
        for one, doubt in asked:
            routine = weights.routineness(embedder.name if embedder else "", one)
            for view, found, against, most in (
                (store, gather(store, one, CANDIDATES, outside.passages(store)), doubt, limit),
                (documents, gather(documents, one, CANDIDATES // 2), doubt + _DOCUMENT, 1),
            ):
                verdicts = judge(found, weights, routine, against)
                kept = min(sum(not objection for _, objection in verdicts), most) + _MISSES
                for at, (evidence, objection) in enumerate(verdicts[:kept]):
                    score = chance(weights.odds(evidence) - against)
                    why_not = objection or ("" if at < most else f"only {most} are given")
                    reason = f"search ({score:.2f}), but {why_not}" if why_not else f"search ({score:.2f})"
                    judged.append((replace(hit(view, one, evidence, score), reason=reason), not why_not))
        return judged

    judged = index.search(scope, None, job)
    passed = distinct(one for one, passes in judged if passes)
    wanted = [one for one in passed if not is_noise(query.text, noise.get(one.record.id, ()), embedder)]
    records = [one for one in wanted if one.source == STORE]
    served = (records + [one for one in wanted if one.source != STORE and one.score >= 0.5][:1])[:limit]
    taken = {one.record.id for one in served}
    missed = tuple(one for one in distinct(one for one, _ in judged) if one.record.id not in taken)[:_MISSES]
    if served:
        return Verdict(tuple(served), missed)
    if len(wanted) < len(passed):
        return Verdict((), missed, "marked as noise for a similar prompt")
    return Verdict((), missed, "nothing was close enough" if missed else "no record matches")


def probes(index: Index, query: Query, scope: Scope) -> list[tuple[Probe, float]]:
    """The readings of a prompt that are worth a search, each with the log odds held against it."""
    text, rest = gist(segments(query.text))
    found = []
    if subject(text):
        found.append((probe(text, index.embedder, more="\n".join(rest)), 0.0))
    if with_window(query):  # The model has read the exchange alone, when it ended.
        found.append((probe(exchange(query.window), index.embedder, more=query.text, borrowed=True), 0.0))
    if len(rest) > 1 and (aside := index.search(scope, [STORE], lambda store, _: _best_known(store, rest))):
        found.append((probe(aside[:150], index.embedder), _ASIDE))
    return found


def judge(found: list[Evidence], weights: Weights, routine: float, against: float = 0) -> list[tuple[Evidence, str]]:
    """Each record's best passage, best first, and the reason not to serve it, if there is one.

    First, has the store anything for this prompt? If so, which records have a fair chance of being it?
    """
    best, objections = best_of_each(found, weights), {}
    for scorer in (weights.meaning, weights.words):
        if rivals := [evidence for evidence in best if weights.scorer(evidence) is scorer]:
            strengths = [scorer.strength(evidence) for evidence in rivals]
            doubt = against + _CROWD * rivals[0].measures["crowd"]
            something = chance(weigh(scorer.gate, gate_measures(rivals[0], strengths[0], routine)) - doubt)
            shares = [math.exp(strength - strengths[0]) for strength in strengths]
            faint = max(_FAINT / math.exp(rivals[0].measures["size"]), 0.05)
            for evidence, strength, share in zip(rivals, strengths, shares, strict=True):
                score, own = chance(scorer.odds(strength) - against), something * share / sum(shares)
                if something < scorer.opens_at:
                    objection = f"the prompt's {something:.2f} is under the cut-off of {scorer.opens_at:.2f}"
                elif score < faint:
                    objection = f"that is under the cut-off of {faint:.2f}"
                elif own < scorer.serves_at and not (score >= _SURE and share == 1):
                    objection = f"its share of {own:.2f} is under the cut-off of {scorer.serves_at:.2f}"
                else:
                    objection = ""
                objections[id(evidence)] = objection
    return [(evidence, objections[id(evidence)]) for evidence in best]


def gate_measures(best: Evidence, strength: float, routine: float) -> dict[str, float]:
    return best.measures | {"constant": 1.0, "strength": strength, "routine": routine}


def _best_known(view: View, parts: list[str]) -> str:
    """Of the parts of a long prompt that the model had no time for, the one that shares most with some record."""
    best, most, seen = "", 2.0, set[str]()
    for part in parts:
        found = set(terms(part))
        if len(seen := seen | found) > _MOST_SIDE_TERMS * (4 if view.size < 2000 else 1):
            break
        shared = float(view.keyword_scores({term: view.specificity(term) for term in found}).max(initial=0))
        if shared > most:
            best, most = part, shared
    return best


def is_noise(text: str, marked: Sequence[str], embedder: Embedder | None) -> bool:
    if not marked:
        return False
    now, *earlier = (probe(gist(segments(one))[0], embedder) for one in (text, *marked[-20:]))
    return any(
        overlap(now.said.keys(), then.said.keys()) >= 0.7
        or now.said == then.said
        or (now.encoding and then.encoding and now.encoding.vector @ then.encoding.vector >= 0.65)
        for then in earlier
    )
