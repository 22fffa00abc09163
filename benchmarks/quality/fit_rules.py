#!/usr/bin/env python3
"""Fits the weights of the `rules` distiller, and writes weights.json into the package.

DATA has a folder for each repository, as replay.py takes them. Each repository is first scored, by replay.py's rules,
with the weights and the threshold that the others give. Run it as `python -m benchmarks.quality.fit_rules DATA`.
"""

import argparse
import json
import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from benchmarks.quality.rules import SETS, turns_of
from memdesk.capture.distillers.rules import distill, scoring
from memdesk.capture.distillers.rules.findings import traps
from memdesk.capture.distillers.rules.statements import statements
from memdesk.hosts import get_host
from memdesk.model.conversation import Lesson, Turn
from memdesk.redact.redaction import redact_turns

PRIOR = 0.6
PENALTY = 40.0
"""There are few lessons to learn from, so each weight is pulled towards `PRIOR` with this strength."""
MADE_UP = 0.3
"""What a remark from the made-up sets counts for. They hold the plainly worded rules that real sessions seldom do."""
THRESHOLDS = [step / 10 for step in range(-8, 5)]


@dataclass
class Session:
    turns: list[Turn]
    lessons: list[dict]
    tolerated: list[dict]
    weight: float = 1.0

    @cached_property
    def examples(self) -> dict[str, list[tuple[scoring.Signals, bool, float]]]:
        """For each speaker, every remark that could be proposed, whether it states a lesson, and what it counts for."""
        drafts = {"user": statements(self.turns, defaultdict(float, threshold=-math.inf)), "agent": []}
        prompt = ""
        for index, turn in enumerate(self.turns):
            prompt = turn.text if turn.role == "user" else prompt
            drafts["agent"] += traps(self.turns, index, prompt)
        return {
            speaker: [
                (draft.signals, right, self.weight)
                for draft in found
                if draft.signals
                and ((right := bool(stated(draft.lesson, self.lessons))) or not stated(draft.lesson, self.tolerated))
            ]
            for speaker, found in drafts.items()
        }


def stated(candidate: Lesson, lessons: list[dict]) -> list[dict]:
    text = f"{candidate.title}\n{candidate.body}".lower()
    return [one for one in lessons if all(any(word in text for word in key.lower().split("|")) for key in one["keys"])]


def read_lines(path: Path) -> list[dict]:
    return list(map(json.loads, path.read_text("utf-8").splitlines()))


def read_repository(folder: Path) -> list[Session]:
    sessions = []
    for labels in read_lines(folder / "labels.jsonl"):
        turns = get_host().read_turns(folder / "sessions" / f"{labels['session']}.jsonl", 0, 10**9).turns
        sessions.append(Session(redact_turns(turns), labels["lessons"], labels["tolerated"]))
    return sessions


def regress(examples: list[tuple[scoring.Signals, bool, float]]) -> dict[str, float]:
    """Ridge logistic regression by Newton's method. The threshold is that of even odds."""
    signals, labels, counts = zip(*examples, strict=True)
    rows = np.array([[-1, *one.values()] for one in signals], float)
    weights, penalty = np.zeros(rows.shape[1]), np.diag([0.0] + [PENALTY] * len(signals[0]))
    for _ in range(12):
        chance = 1 / (1 + np.exp(-rows @ weights))
        slope = rows.T @ ((chance - labels) * counts) + penalty @ (weights - PRIOR)
        weights -= np.linalg.solve((rows.T * chance * (1 - chance) * counts) @ rows + penalty, slope)
    return dict(zip(["threshold", *signals[0]], weights.round(2).tolist(), strict=True))


def count(repository: list[Session], weights: dict) -> np.ndarray:
    """Return the lessons found, all lessons, the right candidates and all candidates. Equal ones count once."""
    useful, seen, found, proposed = [], set(), 0, 0
    for session in repository:
        unstated = session.lessons
        for candidate in distill(session.turns, weights):
            if candidate.body not in seen:
                seen.add(candidate.body)
                if new := stated(candidate, unstated):
                    unstated = [lesson for lesson in unstated if lesson not in new]
                    useful.append(candidate)
                proposed += bool(new or not stated(candidate, session.tolerated))
        found += sum(any(stated(one, [lesson]) for one in useful) for lesson in session.lessons)
    return np.array([found, sum(len(session.lessons) for session in repository), len(useful), proposed])


def shares(counts: np.ndarray) -> tuple[float, float]:
    return round(float(counts[0] / counts[1]), 3), round(float(counts[2] / max(counts[3], 1)), 3)


def moved(weights: dict, step: float) -> dict:
    return {speaker: own | {"threshold": round(own["threshold"] + step, 2)} for speaker, own in weights.items()}


def fit(repositories: list[list[Session]], made_up: list[Session]) -> dict:
    """Regress for each speaker, then move both thresholds to where the lower of found and precision is highest."""
    sessions = [session for repository in [*repositories, made_up] for session in repository]
    even = {who: regress([row for one in sessions for row in one.examples[who]]) for who in ("user", "agent")}
    choices = [moved(even, step) for step in reversed(THRESHOLDS)]
    return max(choices, key=lambda weights: min(shares(sum(count(one, weights) for one in repositories))))


def read_made_up() -> list[Session]:
    cases = [case for path in sorted(SETS.glob("*.jsonl")) if path.stem != "blind" for case in read_lines(path)]
    return [Session(redact_turns(list(turns_of(case))), case["lessons"], [], MADE_UP) for case in cases]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    real = {folder.name: read_repository(folder) for folder in sorted(parser.parse_args().data.glob("*/"))}
    made_up, held_out = read_made_up(), []
    for name, own in real.items():
        held_out.append(count(own, fit([other for other in real.values() if other is not own], made_up)))
        print(name, "left out: found and precision", shares(held_out[-1]))
    print("pooled", shares(sum(held_out)))
    shipped = fit(list(real.values()), made_up)
    print("fitted to all", shares(sum(count(one, shipped) for one in real.values())))
    Path(scoring.__file__).with_name("weights.json").write_text(json.dumps(shipped, indent=2) + "\n", "utf-8")
