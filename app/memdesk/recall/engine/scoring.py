"""Weighing evidence. `benchmarks/quality/fit_recall.py` fits the weights and writes `weights.json`."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from memdesk.model.records import Hit, Record
from memdesk.recall.engine.evidence import Evidence
from memdesk.recall.engine.index import STORE
from memdesk.recall.engine.probes import Probe
from memdesk.recall.engine.view import View
from memdesk.recall.engine.wording import signs

_ROUTINE = (-3.0, 5.0)
"""Bounds on the prior, so that it neither serves a record by itself nor silences a plain match."""
_PER_PASSAGE = 1.0
"""A record of many passages has as many chances to match by accident, so each counts for less than the one before."""


@dataclass(frozen=True)
class Scorer:
    order: dict[str, float]
    """What each measure adds to a passage's strength. Differences of strength are log odds between rivals."""
    scale: tuple[float, float]
    """The slope and intercept from strength to the log odds of being relevant."""
    gate: dict[str, float]
    """From the best passage's measures to the log odds that the store has something for the prompt."""
    opens_at: float
    """The chance that the store has something, below which nothing is served."""
    serves_at: float
    """The chance that a record is that something, below which it is not served."""

    def strength(self, evidence: Evidence) -> float:
        return weigh(self.order, evidence.measures) - _PER_PASSAGE * math.log1p(evidence.passage.position)

    def odds(self, strength: float) -> float:
        return self.scale[0] * strength + self.scale[1]


@dataclass(frozen=True)
class Weights:
    meaning: Scorer
    words: Scorer
    """For a passage without a vector, or a prompt that the model cannot read."""
    search: Scorer
    """Takes the place of `meaning` where a person reads down a list, and the first hit need not stand alone."""
    routine: list[float]
    """From a prompt's vector to the log odds that it is small talk, trivia or a cosmetic edit."""
    wording: dict[str, float]
    """What each sign in its wording adds to those odds."""
    model: str
    """The model whose vectors `routine` takes."""

    def scorer(self, evidence: Evidence) -> Scorer:
        return self.meaning if evidence.by_meaning else self.words

    def odds(self, evidence: Evidence) -> float:
        scorer = self.scorer(evidence)
        return scorer.odds(scorer.strength(evidence))

    def routineness(self, model: str, probe: Probe) -> float:
        if probe.encoding is None or self.model not in model or len(probe.encoding.vector) != len(self.routine):
            return 0.0
        worded = sum(self.wording.get(sign, 0) * size for sign, size in signs(probe.text).items())
        return min(max(float(probe.encoding.vector @ np.array(self.routine)) + worded, _ROUTINE[0]), _ROUTINE[1])


@cache
def fitted() -> Weights:
    found = json.loads(files(__package__).joinpath("weights.json").read_text("utf-8"))
    meaning, words, search = (Scorer(**found[name]) for name in ("meaning", "words", "search"))
    return Weights(meaning, words, search, found["routine"], found["wording"], found["model"])


def weigh(weights: Mapping[str, float], measures: Mapping[str, float]) -> float:
    return sum(weight * measures[name] for name, weight in weights.items())


def chance(odds: float) -> float:
    return 1 / (1 + math.exp(min(-odds, 500)))


def best_of_each(found: Iterable[Evidence], weights: Weights) -> list[Evidence]:
    """Each record's best passage, best first."""
    best: dict[int | Record, Evidence] = {}
    for evidence in sorted(found, key=weights.odds, reverse=True):
        best.setdefault(evidence.passage.owner, evidence)
    return list(best.values())


def hit(view: View, probe: Probe, evidence: Evidence, score: float) -> Hit:
    owner = evidence.passage.owner
    record, source = view.record(owner) if isinstance(owner, int) else (owner, STORE)
    similarity = evidence.measures.get("cosine", evidence.measures.get("share", 0.0))
    words = tuple(dict.fromkeys(probe.said[term] for term in evidence.shared))
    return Hit(record=record, score=score, similarity=min(max(similarity, 0), 1), words=words, source=source)


def distinct(hits: Iterable[Hit]) -> list[Hit]:
    """Best first, and each record once, in the latest version seen."""
    best: dict[tuple[str, str], Hit] = {}
    for one in sorted(hits, key=lambda one: (-one.record.version, -one.score)):
        best.setdefault((one.source, one.record.id), one)
    return sorted(best.values(), key=lambda one: -one.score)
