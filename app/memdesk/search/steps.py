"""Judging which records a step of the work needs: by their triggers, and by how much they resemble the step.

The weights add up to log odds. They were fitted to real sessions, as docs/benchmarks.md describes.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from memdesk.model.records import Hit, Record, Scope
from memdesk.search import embeddings, remote
from memdesk.search.cache import Passage, View
from memdesk.search.embeddings import Floats
from memdesk.search.gate import Verdict
from memdesk.search.index import STORE, Index
from memdesk.search.query import encode, gist, segments
from memdesk.search.scoring import chance, weigh
from memdesk.search.triggers import Step, Trigger, triggers_of
from memdesk.text.words import terms, terms_of, words

WEIGHTS = {
    "meaning": 0.7,  # For each standard deviation by which the record's cosine is above the store's mean.
    "words": 0.8,
    "title": 0.9,
    "cue": 2.1,
    "file": 1.2,
    "glob": 3.0,  # A glob marks a rule for all such files, and a single path often only a fact about one.
    "command": 2.3,
    "error": 2.3,
    "derived": 0.85,
    "no triggers": 1.05,  # Resemblance is all that such a record has, so less of it is asked.
    "rule": 0.4,
    "routine": 0.6,
    "later passage": -0.5,
    "crowd": -0.5,  # Times the logarithm of how much larger than `_USUAL_SIZE` the store is.
    "crowd, unmatched": -0.8,
    "constant": -4.65,
}

_ROUTINE_WORK = (
    "before committing, run the linter, type check and tests",
    "when opening a pull request",
    "writing new code and tests: style conventions",
)
"""Nearly every session does these, so a record about one of them is likelier to be needed."""
_RULE_KINDS = ("convention", "constraint", "preference")

_USUAL_SIZE = 120
_SMALL_STORE = 30
_FEW = 2
"""When a step matches the triggers of no more records than this, they are given whatever their scores."""
_CANDIDATES = 10
_TITLE_TERMS = 7
_MAX_TERMS = 64
_MISSES = 3
_UNRELATED = (0.12, 0.08, 10)
"""The mean and deviation of the cosines of unrelated texts, and how many records they count for in a small store."""


@dataclass
class _Candidate:
    record: Record
    triggers: list[Trigger]
    measures: dict[str, float]
    odds: float
    cosine: float
    shared: tuple[str, ...]
    position: int

    @property
    def own_triggers(self) -> list[Trigger]:
        return [one for one in self.triggers if not one.derived and not one.is_everyday]


def judge_step(
    index: Index,
    step: Step,
    text: str,
    scope: Scope,
    list_given: Callable[[], Collection[str]],
    draft: Record | None = None,
) -> Verdict:
    """Return the records that the step needs, best first, other than the ids that `list_given` returns.

    `text` describes the step for the search. Without it, only records whose triggers match are considered.
    A `draft` is judged as if it were stored, in place of the records that only resemble the step.
    """
    said = {term: word for word in words(text[-2000:]) for term in terms_of(word)}
    said = dict(list(said.items())[-_MAX_TERMS:])

    matched, outside = index.triggered(step, scope), remote.prepare(index, [draft] if draft else [], scope)
    if draft:
        matched[draft.id] = [one for one in triggers_of(draft) if one.field != "guard" and step.matches(*one[:2])]
    if not matched and not index.search(scope, [STORE], lambda view, _: any(len(view.holding(t)) for t in said)):
        return Verdict(reason="no record matches")
    given, described = list_given(), text[-400:] or gist(segments(step.words))[0]
    embedder = index.embedder if index.embedder and described and index.embedder.reads(described) else None
    vector = encode(embedder, described.strip()).vector if embedder else None
    routine = embedder.embed(_ROUTINE_WORK) if embedder else None

    def score(view: View, _: View) -> tuple[list[_Candidate], int]:
        weights = {term: view.specificity(term) for term in said or terms(described)}
        passages = view.candidates(weights, vector, _CANDIDATES + min(len(given), 20)) if text and not draft else []
        passages += outside.fresh if draft and (text or matched[draft.id]) else []
        found = {passage.owner for passage in passages if passage.position == 0}
        passages += [passage for passage in view.named(matched) if passage.owner not in found]
        return _score(view, passages, matched, weights, vector, routine), view.size

    candidates, size = index.search(scope, [STORE], score)
    # What the agent says is a weaker sign than what it does, so a cue in its words is never enough alone.
    certain = [one for one in candidates if any(t.field != "cue" or not text for t in one.own_triggers)]
    if size <= _SMALL_STORE:
        # Here any shared word looks rare, so a record whose triggers miss needs more than a similar path or command.
        if not step.words:
            candidates = [one for one in candidates if one.triggers or one.measures["no triggers"]]
        certain += [one for one in candidates if any(t.field == "file" and not t.is_everyday for t in one.triggers)]
    elif len(certain) > _FEW:
        certain = []
    served: list[Hit] = []
    missed: list[Hit] = []
    for one in sorted(candidates, key=lambda one: -one.odds):
        if one.record.id in given:
            continue
        if one.odds >= 0 or one in certain:
            served.append(_to_hit(index, one, said, given=True))
        elif len(missed) < _MISSES:
            missed.append(_to_hit(index, one, said, given=False))
    return Verdict(tuple(served), tuple(missed), "" if served else "nothing was close enough")


def find_guards(index: Index, command: str, scope: Scope) -> list[Hit]:
    """Return the records that hold this command back."""
    matched = index.triggered(Step(command=command), scope, guards=True)
    records = filter(None, map(index.get, matched))
    return [Hit(record=record, score=1.0, reason=f'guard "{matched[record.id][0].pattern}"') for record in records]


def _score(
    view: View,
    passages: Sequence[Passage],
    matched: dict[str, list[Trigger]],
    weights: dict[str, float],
    vector: Floats | None,
    routine: Floats | None,
) -> list[_Candidate]:
    """Score each record by its best passage."""
    crowd = math.log(max(view.size / _USUAL_SIZE, 1))
    meaning = _Spread(view, vector[None]) if vector is not None else None
    routineness = _Spread(view, routine) if routine is not None else None
    best: dict[str, _Candidate] = {}
    for passage in passages:
        shared = tuple(weights.keys() & passage.terms)
        by_words = math.log1p(sum(weights[term] for term in shared))
        by_title = math.log1p(sum(weights[term] for term in shared if term in passage.terms[:_TITLE_TERMS]))
        if meaning and passage.vector is not None:
            cosine, deviations = meaning.measure(passage.vector)
        else:
            cosine, deviations = 0.0, 2 * by_words
        record = view.record(passage.owner)[0] if isinstance(passage.owner, int) else passage.owner
        triggers = matched.get(record.id, [])
        measures = {"meaning": deviations, "words": by_words, "title": by_title, "crowd": crowd, "constant": 1.0}
        measures["later passage"] = math.log1p(passage.position)
        measures |= dict.fromkeys(_strongest_of_each_field(triggers), 1.0)
        measures["rule"] = float(record.kind in _RULE_KINDS)
        if routineness and passage.vector is not None:
            measures["routine"] = max(routineness.measure(passage.vector)[1] - 1, 0)
        if all(trigger.derived for trigger in triggers):
            measures["crowd, unmatched"] = crowd
            measures["no triggers"] = float(not view.has_triggers(record))
        candidate = _Candidate(record, triggers, measures, weigh(measures, WEIGHTS), cosine, shared, passage.position)
        if record.id not in best or best[record.id].odds < candidate.odds:
            best[record.id] = candidate
    return list(best.values())


class _Spread:
    """Measures a passage's cosine with the closest of some vectors against that of the store's other records."""

    def __init__(self, view: View, vectors: Floats) -> None:
        self._vectors = vectors
        usual_mean, usual_deviation, usual_count = _UNRELATED
        cosines = np.zeros(0)
        if len(view.sample):
            cosines = np.max([embeddings.cosines(view.sample, vector) for vector in vectors], axis=0)
        count = len(cosines) + usual_count
        self._mean = (cosines.sum() + usual_count * usual_mean) / count
        self._deviation = math.sqrt((((cosines - self._mean) ** 2).sum() + usual_count * usual_deviation**2) / count)

    def measure(self, vector: Floats) -> tuple[float, float]:
        """Return the cosine, and by how many standard deviations it is above the mean."""
        cosine = float((self._vectors @ vector).max())
        return cosine, float((cosine - self._mean) / self._deviation)


def _strongest_of_each_field(triggers: Sequence[Trigger]) -> list[str]:
    by_field = {trigger.field: _measure_name(trigger) for trigger in sorted(triggers, key=_weight)}
    return list(by_field.values())


def _measure_name(trigger: Trigger) -> str:
    if trigger.derived or trigger.is_everyday:
        return "derived"
    return "glob" if trigger.is_glob else trigger.field


def _weight(trigger: Trigger) -> float:
    return WEIGHTS[_measure_name(trigger)]


def _to_hit(index: Index, candidate: _Candidate, said: dict[str, str], *, given: bool) -> Hit:
    shared = tuple(dict.fromkeys(word for term, word in said.items() if term in candidate.shared))
    score = chance(candidate.odds)
    reason = f"resembles the step ({score:.2f})" if given else "resembles the step"
    if candidate.triggers:
        trigger = max(candidate.triggers, key=_weight)
        written = triggers_of(index.with_later_triggers(candidate.record)).get(trigger, trigger.pattern)
        reason = f'{trigger.field} "{written}"' + (" in its text" if trigger.derived else "")
    if not given:
        reason += f", but {score:.2f} is under the cut-off of 0.50"
    return Hit(
        record=candidate.record,
        score=score,
        similarity=min(max(candidate.cosine, 0), 1),
        words=shared,
        reason=reason,
        passage=candidate.position,
    )
