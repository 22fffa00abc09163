#!/usr/bin/env python3
"""Fits the weights of recall, and prints how each set scores under weights fitted without it.

The sets `clinic` and `games` take no part. Score them with `benchmarks.quality.recall`.
"""

import argparse
import json
import os
import random
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from importlib.resources import files
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.quality.recall_cases import (
    MODEL,
    SETS,
    Case,
    cases_of,
    indexed,
    lines,
    records_of,
    remembering_embedder,
    score,
)
from benchmarks.quality.recall_solvers import Array, choose, logistic, wide_logistic
from memdesk.model.records import Record, Scope
from memdesk.search import gate
from memdesk.search.cache import View
from memdesk.search.embeddings import Embedder
from memdesk.search.features import Evidence, gather
from memdesk.search.query import Probe, Query, probe
from memdesk.search.scoring import Scorer, Weights, signs

CODEBASES = ("billing", "data", "campus", "fleet", "market", "mobile")
TUNING = (*CODEBASES, "habits", "user")
ORDER = {
    "meaning": ("cosine", "typical", "answered", "peak", "concerned", "titled", "phrases", "related", "length"),
    "words": ("specific", "title", "repeats", "phrases", "length"),
}
GATE = {
    "meaning": ("constant", "strength", "routine", "borrowed", "size", "asked", "concerned"),
    "words": ("constant", "strength", "borrowed"),
}
SEARCH = {
    "cosine": 6, "typical": -10, "answered": 7, "peak": 2, "titled": 4,
    "phrases": 1.5, "specific": 1.3, "related": 2, "length": 2,
}  # fmt: skip
"""Round figures, chosen on five LoCoMo conversations and the codebases. Only their scale is fitted here."""
THRESHOLDS = {"meaning": (0.46, 0.18), "words": (0.68, 0.25)}
"""`opens_at` and `serves_at`, read off the table that `--thresholds` prints."""

ORPHANS = 0.15
"""The weight of an orphan: an answerable prompt with its records gone. Much real work has no lesson to recall."""

BLANK = Scorer({}, (0, 0), {}, 0, 0)


@dataclass(frozen=True)
class Reading:
    """What one probe of one prompt found."""

    found: list[Evidence]
    names: dict[object, str]
    probe: Probe
    against: float

    def without(self, ids: Collection[str]) -> "Reading":
        return replace(self, found=[one for one in self.found if self.names[one.passage.owner] not in ids])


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
    for asked, against in probes:
        found = gather(store, asked, gate.CANDIDATES)
        owners = (one.passage.owner for one in found)
        names: dict[object, str] = {owner: store.record(owner)[0].id for owner in owners if isinstance(owner, int)}
        readings.append(Reading(found, names, asked, against))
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


def routine_weights(known: Sequence[tuple[Probe, bool]]) -> tuple[list[float], dict[str, float]]:
    """For a prompt's vector and for the signs in its wording."""
    usable = [(one.encoding.vector, signs(one.text), routine) for one, routine in known if one.encoding]
    vectors, worded, routine = zip(*usable, strict=True)
    names = sorted(name for name, count in Counter(name for own in worded for name in own).items() if count >= 4)
    rows = np.hstack([np.array(vectors), [[own.get(name, 0) for name in names] for own in worded]])
    by_vector, by_wording = np.split(wide_logistic(rows, np.array(routine), 0.12), [len(vectors[0])])
    return by_vector.round(3).tolist(), rounded(names, by_wording)


class Fitting:
    def __init__(self, embedder: Embedder) -> None:
        requests = lines(SETS / "requests.jsonl")
        self.requests = [(probe(line["prompt"], embedder), line["routine"]) for line in requests]
        self.trials = list(run_trials(embedder))
        self.prior = cache(self._prior)

    def weights(self, without: Collection[str] = ()) -> Weights:
        meaning, words = (self._scorer(mode, frozenset(without)) for mode in ("meaning", "words"))
        known = examples([trial for trial in self.trials if trial.name not in without], "meaning")
        search = scaled(replace(BLANK, order=SEARCH), list(known))
        return replace(self.prior(frozenset(without)), meaning=meaning, words=words, search=search)

    def score(self, name: str, mode: str, weights: Weights) -> dict[str, float]:
        trial = next(one for one in self.trials if (one.name, one.mode, one.whole) == (name, mode, True))

        def serve(query: Query, gone: Collection[str] = ()) -> set[str]:
            return {
                one.names[evidence.passage.owner]
                for one in trial.readings[query]
                for evidence, objection in gate.judge(
                    one.without(gone).found, weights, weights.routineness(MODEL, one.probe), one.against
                )
                if not objection
            }

        orphans = [not serve(case.queries[-1], case.relevant) for case in trial.cases if case.relevant]
        return score(trial.cases, serve) | {"orphans": fmean(orphans)}

    def _prior(self, without: frozenset[str]) -> Weights:
        """Weights of which only `routine` and `wording` are fitted."""
        trials = [trial for trial in self.trials if trial.whole and trial.name in set(CODEBASES) - without]
        known = [(one.probe, not case.relevant) for _, case, one in examples(trials, "meaning")]
        return Weights(BLANK, BLANK, BLANK, *routine_weights(known + self.requests), MODEL.partition("/")[2])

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
            # A prior that had seen this set would look surer than it will be on a new one.
            routine = self.prior(without | {trial.name}).routineness(MODEL, one.probe)
            versions = [(one.found, bool(case.relevant), trial.thinned if case.relevant else 1)]
            if case.relevant and trial.whole and mode == "meaning" and (others := one.without(case.relevant).found):
                versions.append((others, False, ORPHANS))
            for found, answerable, weight in versions:
                best = max(found, key=scorer.strength)
                measures = gate.gate_measures(best, scorer.strength(best), routine)
                gates.append(([measures[name] for name in GATE[mode]], answerable, trial.weight * weight))
        return replace(scaled(scorer, known), gate=rounded(GATE[mode], logistic(gates, 0.03)))


def report(fitting: Fitting, thresholds: bool) -> None:
    folds = {name: fitting.weights([name]) for name in TUNING}
    for mode, chosen in THRESHOLDS.items():
        print(
            f"\n{mode}: hit, quiet, precision, quiet for orphans\nopens serves "
            + "".join(f"{name:22}" for name in TUNING)
        )
        grid = [(opens / 100, serves / 100) for opens in range(30, 75, 5) for serves in (14, 18, 22, 26)]
        for opens, serves in grid if thresholds else [chosen]:
            row = []
            for name, weights in folds.items():
                moved = replace(getattr(weights, mode), opens_at=opens, serves_at=serves)
                found = fitting.score(name, mode, replace(weights, **{mode: moved}))
                row.append(" ".join(f"{found[key]:.2f}" for key in ("hit", "quiet", "precision", "orphans")))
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
        target = Path(str(files("memdesk.search")), "weights.json")
        target.write_text("{\n" + ",\n".join(parts) + "\n}\n", "utf-8")
