#!/usr/bin/env python3
"""Fits the weights of `memdesk.search.steps`, and scores each set of real sessions under weights fitted without it.

The sessions are replayed once, to record the candidates at every hook. Any weights can then be scored from that
recording, by the figures that `replay.py` defines. Stores of 30 records or fewer have rules that this leaves out.
"""

import argparse
import hashlib
import json
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np
from numpy.typing import NDArray

from benchmarks.quality.replay import Replay, deadline, lay_out
from benchmarks.quality.rig import HookRun, Json, Rig, read_jsonl
from memdesk.config.caller import Caller
from memdesk.config.settings import Settings, Timeouts
from memdesk.events.dispatch import handle
from memdesk.hosts import get_host
from memdesk.model.records import Hit
from memdesk.recall import select
from memdesk.recall.render import PREAMBLE, Note, render
from memdesk.runtime.runtime import Runtime
from memdesk.search import steps

Array = NDArray[np.float64]
NAMES = list(steps.WEIGHTS)
CONSTANT = NAMES.index("constant")
NEUTRAL = np.array([2.0 if name in ("cue", "file", "glob", "command", "error") else 0.5 for name in NAMES])
RIDGE, ROUNDS, RATE = 1e-3, 1000, 0.08
NEED_WEIGHT = 3
"""Meeting a need counts this many times as much as judging rightly whether a session minds a record."""
ROW = np.dtype(
    [(name, int) for name in ("line", "context", "hook", "verdict", "limit")]
    + [("record", "U13"), ("certain", bool), ("scored", bool), ("measures", float, len(NAMES))]
)
"""A passage that a hook could give. Pinned records and the search's hits are certain, and not scored."""


@dataclass
class Session:
    rows: np.ndarray
    needs: list[tuple[str, int, int, int | None]]
    """The record, its context's first line, the last line in time and, at an edit or a command, the last one ahead."""
    welcome: set[str]
    fixed_tokens: float
    """What is injected whatever the weights are, such as the index of titles."""
    tokens: dict[str, float]


class InProcessRig(Rig):
    """Runs the hooks in this process, as the service would, but with no background jobs."""

    def start(self) -> None:
        self.run("service", "stop")
        jobs = SimpleNamespace(in_process=True, start=lambda *_: None, repeat=lambda *_: None)
        self.runtime = Runtime(self.home, jobs, timeouts=Timeouts(write=60, index_lock=60, session_lock=60, spool=60))
        caller = Caller(self.env | {"CLAUDE_PROJECT_DIR": str(self.repo), "CLAUDECODE": "1"}, self.repo)
        self.workspace = self.runtime.for_folder(caller, hook=True)
        self.runtime.indexed(self.workspace).sync()
        if self.runtime.embedder(self.workspace.settings) is None:
            raise SystemExit("The embedding model is missing. Set HF_HOME to a cache that holds it.")

    def hook_commands(self, event: str, subject: str | None = None) -> list[str]:
        return [] if event in ("PreToolUse", "PreCompact", "SessionEnd") else super().hook_commands(event, subject)

    def shell(self, command: str, stdin: bytes, cwd: Path | None = None) -> HookRun:
        event = json.loads(stdin)["hook_event_name"]
        return HookRun(0, handle(self.runtime, self.workspace, get_host(), event, stdin, time.monotonic() + 60), 0)


def stored_id(name: str) -> str:
    return "m" + hashlib.sha256(name.encode()).hexdigest()[:12]


def record_set(folder: Path, triggers: bool) -> list[Session]:
    memories = read_jsonl(folder / "memories.jsonl")
    if triggers:
        memories = [memory | own for memory, own in zip(memories, read_jsonl(folder / "triggers.jsonl"), strict=True)]
    with InProcessRig(str(Path(sys.executable).with_name("memdesk"))) as rig:
        lay_out(rig, folder)
        rig.run("init")
        rig.load(memory | {"id": stored_id(memory["id"])} for memory in memories)
        rig.start()
        return [record_session(rig, folder, labels) for labels in read_jsonl(folder / "labels.jsonl")]


def record_session(rig: Rig, folder: Path, labels: Json) -> Session:
    """Replay a session with hooks that note what they could give, and give nothing."""
    passages, verdicts, offered, records = [], [], [], {}
    make_candidate, real_serve = steps._Candidate, select.Recaller.serve

    def candidate(*fields: Any) -> steps._Candidate:
        passages.append(make_candidate(*fields))
        return passages[-1]

    def judge(*arguments: Any) -> select.Verdict:
        passages.clear()
        # The search widens with each record given, up to 20. Under this constant only the certain ones are served.
        with patch.dict(steps.WEIGHTS, constant=-1000):
            certain = {hit.record.id for hit in steps.judge_step(*arguments[:-1], lambda: range(20)).served}
        verdicts.append([(one.record, one.record.id in certain, one.measures) for one in passages])
        return select.Verdict()

    def serve(recaller: Any, trigger: str, verdict: select.Verdict, *rest: Any, **options: Any) -> select.Injection:
        verdicts.append([(hit.record, True, {}) for hit in verdict.served])
        for place, candidates in enumerate(verdicts):
            for record, certain, measures in candidates:
                records[record.id] = record
                values = [measures.get(name, 0) for name in NAMES]
                offered.append(
                    (place, options.get("limit", len(candidates)), record.id, certain, bool(measures), values)
                )
        verdicts.clear()
        return real_serve(recaller, trigger, select.Verdict(), *rest, **options)

    rows, starts, fixed = [], [], 0.0
    with (
        patch.object(steps, "_Candidate", candidate),
        patch.object(select, "judge_step", judge),
        patch.object(select.Recaller, "serve", serve),
    ):
        replay = Replay(rig, folder / "sessions" / f"{labels['session']}.jsonl")
        for hook, (line, event, run) in enumerate(replay.steps()):
            if event in ("SessionStart", "Compact"):
                starts.append(line)
            rows += [(line, starts[-1], hook, *row) for row in offered]
            offered.clear()
            fixed += len(run.stdout) / 4
    needs = []
    for need in labels["needs"]:
        kind, last = deadline(replay.lines, need["line"])
        ahead = need["line"] - 1 if kind in ("edit", "command") else None
        needs.append((stored_id(need["record"]), max(line for line in starts if line <= need["line"]), last, ahead))
    welcome = {need[0] for need in needs} | set(map(stored_id, labels["maybe"]))
    notes = {id: render([Note(Hit(record=one, score=1))], 10_000, time.time())[1][0] for id, one in records.items()}
    return Session(np.array(rows, ROW), needs, welcome, fixed, {id: len(note) / 4 for id, note in notes.items()})


def score(trials: list[tuple[Session, Array]]) -> dict[str, float]:
    """Serve each session under its weights, as the hooks would, and pool the outcomes."""
    outcomes, budget = defaultdict(list), Settings().recall_budget
    for session, weights in trials:
        odds = session.rows["measures"] @ weights
        chosen = session.rows["certain"] | (session.rows["scored"] & (odds >= 0))
        rows = session.rows[chosen]
        rows = rows[np.lexsort((-odds[chosen], rows["verdict"], rows["hook"]))]
        given, counts, spent = {}, Counter(), Counter()
        for line, context, hook, limit, record in rows[["line", "context", "hook", "limit", "record"]].tolist():
            has_room = counts[hook] < limit if counts[hook] else spent[context] < budget
            if (context, record) not in given and has_room:
                given[context, record] = line
                counts[hook] += 1
                spent[context] += session.tokens[record]
        for record, context, last, ahead in session.needs:
            line = given.get((context, record), np.inf)
            outcomes["met"].append(line <= last)
            outcomes["ahead"] += [] if ahead is None else [line <= ahead]
        outcomes["precision"] += [record in session.welcome for record in {record for _, record in given}]
        framing = len(counts) * len("<memdesk-notes>\n</memdesk-notes>") + len(spent) * len(PREAMBLE)
        outcomes["tokens"].append(session.fixed_tokens + spent.total() + framing / 4)
    return {name: fmean(outcomes[name] or [0]) for name in ("met", "ahead", "precision", "tokens")}


def examples(session: Session) -> Iterator[tuple[Array, bool, float]]:
    """Yield groups of a record's measures, whether any of the group should give the record, and how much it counts."""
    pinned = session.rows["record"][session.rows["line"] == 0]
    rows = session.rows[session.rows["scored"] & ~np.isin(session.rows["record"], pinned)]
    for record in np.unique(rows["record"]):
        yield rows["measures"][rows["record"] == record], record in session.welcome, 1
    for record, context, last, ahead in session.needs:
        own = rows[(rows["record"] == record) & (rows["context"] == context)]
        ends = [last] if ahead is None else [last, ahead]
        for end in ends:
            if len(in_time := own["measures"][own["line"] <= end]):
                yield in_time, True, NEED_WEIGHT / len(ends)


def fit(sessions: list[Session]) -> Array:
    """Fit a logistic regression, by Adam, to each group's best row, since one step is enough to give a record."""
    groups, wanted, counts = zip(*(one for session in sessions for one in examples(session)), strict=True)
    measures, sizes = np.concatenate(groups), [len(group) for group in groups]
    starts, shares = np.cumsum(sizes) - sizes, np.array(counts) / sum(counts)
    weights, mean, square = NEUTRAL.copy(), 0, 0
    ridge = RIDGE * (np.arange(len(NAMES)) != CONSTANT)
    for done in range(1, ROUNDS + 1):
        odds = measures @ weights
        best = np.maximum.reduceat(odds, starts)
        ties = np.flatnonzero(odds == np.repeat(best, sizes))
        errors = (1 / (1 + np.exp(-best)) - wanted) * shares
        slope = errors @ measures[ties[np.searchsorted(ties, starts)]] + ridge * (weights - NEUTRAL)
        mean, square = 0.8 * mean + 0.2 * slope, 0.99 * square + 0.01 * slope**2
        step = mean / (1 - 0.8**done) / (np.sqrt(square / (1 - 0.99**done)) + 1e-8)
        weights -= RATE * (1 - 0.9 * done / ROUNDS) * step
    return weights


def set_constant(sessions: list[Session], weights: Array, precision: float) -> Array:
    """Return the weights with the constant, within 3 of the fitted one, at which the sessions reach this precision."""
    low, high, only_constant = -3.0, 3.0, np.eye(len(NAMES))[CONSTANT]
    while high - low > 0.01:
        middle = (low + high) / 2
        reached = score([(session, weights + middle * only_constant) for session in sessions])["precision"]
        low, high = (low, middle) if reached < precision else (middle, high)
    return weights + low * only_constant


def report(sets: dict[Path, list[Session]], precision: float) -> None:
    shipped = np.array(list(steps.WEIGHTS.values()))
    columns, held_out = [("shipped", shipped)], []
    for folder, sessions in sets.items():
        training = [session for other in sets if other != folder for session in sets[other]]
        weights = set_constant(training, fit(training), precision)
        held_out += [(session, weights) for session in sessions]
        occurs = np.any([session.rows["measures"].any(axis=0) for session in training], axis=0)
        columns.append((f"without {folder.name}", np.where(occurs, weights, np.nan)))
    print(f"{'':18}" + "".join(f"{title:>22}" for title, _ in columns))
    for place, name in enumerate(NAMES):
        print(f"{name:18}" + "".join(f"{weights[place]:22.2f}" for _, weights in columns).replace("nan", "  -"))
    print("A dash marks a measure that never occurs in the training sets.\n")
    for title, trials in (("held out", held_out), ("shipped", [(session, shipped) for session, _ in held_out])):
        figures = "met {met:.3f}  ahead {ahead:.3f}  precision {precision:.3f}  tokens {tokens:.0f}"
        print(f"{title:18}{figures.format(**score(trials))}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+", help="sets of labelled real sessions, one folder each")
    parser.add_argument("--triggers", action="store_true", help="store the records with their model-written triggers")
    parser.add_argument("--precision", type=float, help="to reach in training (0.57 with triggers, 0.505 without)")
    options = parser.parse_args()
    if len(folders := sorted({folder.resolve() for folder in options.folders})) < 2:
        parser.error("give at least two sets, since each is scored under weights fitted to the others")
    target = options.precision or (0.57 if options.triggers else 0.505)
    report({folder: record_set(folder, options.triggers) for folder in folders}, target)
