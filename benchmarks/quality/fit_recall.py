#!/usr/bin/env python3
"""Fits the weights of recall, and prints how each set scores under weights fitted without it.

The set `games` takes no part. Score it with `recall.py recall_sets/games`.
"""

import argparse
import json
import os
import random
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from importlib.resources import files
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from recall_cases import MODEL, SETS, Case, cases_of, indexed, lines, records_of, remembering_embedder, score

from memdesk.model.records import Record, Scope
from memdesk.recall.engine import gate
from memdesk.recall.engine.embeddings import Embedder, Encoding
from memdesk.recall.engine.evidence import Evidence, gather
from memdesk.recall.engine.probes import Probe
from memdesk.recall.engine.ranking import Query
from memdesk.recall.engine.scoring import Scorer, Weights
from memdesk.recall.engine.view import View

CODEBASES = ("billing", "data", "fleet", "mobile")
TUNING = (*CODEBASES, "habits", "world")
ORDER = {
    "meaning": ("cosine", "typical", "answered", "peak", "concerned", "titled", "phrases", "length"),
    "words": ("specific", "title", "repeats", "phrases", "length"),
}
GATE = {
    "meaning": ("constant", "strength", "routine", "borrowed", "size", "asked", "concerned"),
    "words": ("constant", "strength", "borrowed"),
}
SEARCH = {
    "cosine": 8, "typical": -12, "answered": 10, "peak": 3, "titled": 3, "phrases": 1.5, "specific": 1, "length": 2,
}  # fmt: skip
"""Round figures, chosen on five LoCoMo conversations. Only their scale is fitted here."""
THRESHOLDS = {"meaning": (0.52, 0.15), "words": (0.65, 0.25)}
"""`opens_at` and `serves_at`, read off the table that `--thresholds` prints."""

BLANK = Scorer({}, (0, 0), {}, 0, 0)

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Reading:
    """What one probe of one prompt found."""

    found: list[Evidence]
    names: dict[object, str]
    encoding: Encoding | None
    against: float


@dataclass(frozen=True)
class Trial:
    """A set's prompts against one store."""

    name: str
    whole: bool
    mode: str
    weight: float
    thinned: float
    """By how much answerable prompts are rarer here. The gate must not learn that small stores never help."""
    cases: list[Case]
    readings: dict[Query, list[Reading]]


def stores(name: str) -> Iterator[tuple[list[Record], float]]:
    """The set's own records first. Then fewer and more, so that the gate holds at every size; each with its weight."""
    own, chosen = records_of(name), random.Random(name)
    # `billing` has the hardest near misses, and `habits` alone stands for a new user's short notes.
    yield own, 2.0 if name in ("billing", "habits") else 1.0
    for size in (1, 4, 15):
        yield chosen.sample(own, size), 0.1
    if name in CODEBASES:
        yield [record for other in CODEBASES for record in records_of(other)], 0.3


def read(probes: list[tuple[Probe, float]], store: View, _: View) -> list[Reading]:
    readings = []
    for probe, against in probes:
        found = gather(store, probe, gate.CANDIDATES)
        owners = (one.passage.owner for one in found)
        names: dict[object, str] = {owner: store.record(owner)[0].id for owner in owners if isinstance(owner, int)}
        readings.append(Reading(found, names, probe.encoding, against))
    return readings


def run_trials(embedder: Embedder) -> Iterator[Trial]:
    for name in TUNING:
        for at, (records, weight) in enumerate(stores(name)):
            present = {record.id for record in records}
            cases = [replace(case, relevant=case.relevant & present) for case in cases_of(name)]
            thinned = max(len(records_of(name)) / len(records), 1)
            for mode, model in (("meaning", embedder), ("words", None)):
                with indexed(records, model) as index:
                    probes = {query: gate.probes(index, query, Scope()) for case in cases for query in case.queries}
                    found = {query: index.search(Scope(), None, partial(read, its)) for query, its in probes.items()}
                yield Trial(name, at == 0, mode, weight, thinned, cases, found)


def examples(trials: Sequence[Trial], mode: str) -> Iterator[tuple[Trial, Case, Reading]]:
    """For each scored prompt, its fullest reading."""
    for trial in trials:
        for case in trial.cases:
            readings = [one for one in trial.readings[case.queries[-1]] if one.found and not one.against]
            if trial.mode == mode and readings and readings[-1].found[0].by_meaning == (mode == "meaning"):
                yield trial, case, readings[-1]


def choose(groups: Sequence[tuple[Array, Array, float]], ridge: float) -> Array:
    """Weights under which a softmax over each group's rows falls on those marked right. Newton's method."""
    rows, right = (np.concatenate([group[part] for group in groups]) for part in (0, 1))
    sizes, counts = np.array([len(group[0]) for group in groups]), np.array([group[2] for group in groups])
    starts, owner = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(groups)), sizes)
    found, brake = np.zeros(rows.shape[1]), np.eye(rows.shape[1]) * ridge

    def shares(mass: Array) -> Array:
        return np.asarray(mass / np.add.reduceat(mass, starts)[owner])

    for _ in range(15):
        strength = rows @ found
        guess = shares(np.exp(strength - np.maximum.reduceat(strength, starts)[owner]))
        apart = rows - np.add.reduceat(rows * guess[:, None], starts)[owner]
        slope = rows.T @ ((guess - shares(guess * right)) * counts[owner]) + brake @ found
        found -= np.linalg.solve((apart.T * guess * counts[owner]) @ apart + brake, slope)
    return found


def logistic(cases: Sequence[tuple[Sequence[float], bool, float]], ridge: float) -> Array:
    """A choice between a row and nothing."""
    return choose([(np.array([row, [0] * len(row)]), np.array([yes, not yes]), n) for row, yes, n in cases], ridge)


def rounded(names: Sequence[str], values: Array) -> dict[str, float]:
    return dict(zip(names, values.round(3).tolist(), strict=True))


def scaled(scorer: Scorer, known: Sequence[tuple[Trial, Case, Reading]]) -> Scorer:
    """So that the score of a first hit is the chance that it is relevant."""
    firsts = []
    for trial, case, one in known:
        best = max(one.found, key=scorer.strength)
        firsts.append(([scorer.strength(best), 1.0], one.names[best.passage.owner] in case.relevant, trial.weight))
    slope, intercept = logistic(firsts, 0.001).round(3).tolist()
    return replace(scorer, scale=(slope, intercept))


class Fitting:
    def __init__(self, embedder: Embedder) -> None:
        self.embedder = embedder
        self.trials = list(run_trials(embedder))
        self.prior = cache(self._prior)

    def weights(self, without: Collection[str] = ()) -> Weights:
        meaning, words = (self._scorer(mode, frozenset(without)) for mode in ("meaning", "words"))
        known = examples([trial for trial in self.trials if trial.name not in without], "meaning")
        search = scaled(replace(BLANK, order=SEARCH), list(known))
        return replace(self.prior(frozenset(without)), meaning=meaning, words=words, search=search)

    def score(self, name: str, mode: str, weights: Weights) -> dict[str, float]:
        trial = next(one for one in self.trials if (one.name, one.mode, one.whole) == (name, mode, True))

        def serve(query: Query) -> set[str]:
            return {
                one.names[evidence.passage.owner]
                for one in trial.readings[query]
                for evidence, passes in gate.judge(
                    one.found, weights, weights.routineness(MODEL, one.encoding), one.against
                )
                if passes
            }

        return score(trial.cases, serve)

    def _prior(self, without: frozenset[str]) -> Weights:
        """Weights of which only `routine` is fitted."""
        trials = [trial for trial in self.trials if trial.whole and trial.name in set(CODEBASES) - without]
        known = [(one.encoding, not case.relevant) for _, case, one in examples(trials, "meaning")]
        known += [(self.embedder.encode(line["prompt"]), line["routine"]) for line in lines(SETS / "requests.jsonl")]
        found = logistic([([*encoding.vector, 1], routine, 1) for encoding, routine in known if encoding], 0.2)
        return Weights(BLANK, BLANK, BLANK, found.round(3).tolist(), MODEL.partition("/")[2])

    def _scorer(self, mode: str, without: frozenset[str]) -> Scorer:
        known = list(examples([trial for trial in self.trials if trial.name not in without], mode))
        groups = []
        for trial, case, one in known:
            right = np.array([one.names[evidence.passage.owner] in case.relevant for evidence in one.found])
            if right.any():
                rows = np.array([[evidence.measures[name] for name in ORDER[mode]] for evidence in one.found])
                groups.append((rows, right, trial.weight))
        scorer = Scorer(rounded(ORDER[mode], choose(groups, 0.06)), (0, 0), {}, *THRESHOLDS[mode])
        gates = []
        for trial, case, one in known:
            best = max(one.found, key=scorer.strength)
            # A prior that had seen this set would look surer than it will be on a new one.
            routine = self.prior(without | {trial.name}).routineness(MODEL, one.encoding)
            measures = gate.gate_measures(best, scorer.strength(best), routine)
            weight = trial.weight * (trial.thinned if case.relevant else 1)
            gates.append(([measures[name] for name in GATE[mode]], bool(case.relevant), weight))
        return replace(scaled(scorer, known), gate=rounded(GATE[mode], logistic(gates, 0.03)))


def report(fitting: Fitting, thresholds: bool) -> None:
    folds = {name: fitting.weights([name]) for name in TUNING}
    for mode, chosen in THRESHOLDS.items():
        print(f"\n{mode}: hit, quiet, precision\nopens serves " + "".join(f"{name:17}" for name in TUNING))
        grid = [(opens / 100, serves / 100) for opens in range(40, 85, 5) for serves in (14, 18, 22, 26)]
        for opens, serves in grid if thresholds else [chosen]:
            row = []
            for name, weights in folds.items():
                moved = replace(getattr(weights, mode), opens_at=opens, serves_at=serves)
                found = fitting.score(name, mode, replace(weights, **{mode: moved}))
                row.append(" ".join(f"{found[key]:.2f}" for key in ("hit", "quiet", "precision")))
            print(f"{opens:<5} {serves:<6} " + "   ".join(row))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--thresholds", action="store_true", help="score a grid of thresholds")
    parser.add_argument("--write", action="store_true", help="replace the package's weights.json")
    options = parser.parse_args()
    fitting = Fitting(remembering_embedder(dict(os.environ)))
    report(fitting, options.thresholds)
    if options.write:
        parts = (f" {json.dumps(name)}: {json.dumps(part)}" for name, part in asdict(fitting.weights()).items())
        target = Path(str(files("memdesk.recall.engine")), "weights.json")
        target.write_text("{\n" + ",\n".join(parts) + "\n}\n", "utf-8")
