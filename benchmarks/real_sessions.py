"""Times the hooks in recorded sessions: `python -m benchmarks.real_sessions FOLDER [--sizes 10000]`.

FOLDER holds sets as `benchmarks/quality/replay.py` reads them. Each set's records and triggers are stored among made-up
ones, and an empty Node starts beside every tenth hook. The agent and the person take a moment between their steps.
"""

import argparse
import statistics
import time
from collections import defaultdict
from pathlib import Path

from benchmarks.quality.replay import Replay, lay_out
from benchmarks.quality.rig import read_jsonl
from benchmarks.speed.harness import Row, empty_node, line, megabytes, service_pid, user

PAUSE = 0.03
READING = 0.3
GOALS = {
    "prompt": 0.7,
    "all hooks of a tool call": 0.7,
    "session start": 1,
    "start after compaction, with the brief": 1,
    "stop": 0.5,
}
_NAMES = dict(zip(("UserPromptSubmit", "PostToolBatch", "SessionStart", "Compact", "Stop"), GOALS, strict=True))


def play(session: Replay, times: dict[str, list[float]]) -> None:
    node, earlier = empty_node(session.rig), 0.0
    for number, (_, event, run) in enumerate(session.steps()):
        if event not in _NAMES:  # It belongs to the tool call that PostToolBatch ends.
            earlier += run.seconds
            continue
        times[_NAMES[event]].append(run.seconds + earlier)
        earlier = 0
        time.sleep(READING if event == "Stop" else PAUSE)
        if number % 10 == 0:
            times["node"].append(node().seconds)
            time.sleep(PAUSE)
    session.fire("PreCompact", trigger="manual")
    time.sleep(1)  # The model writes its summary, which takes far longer.
    times[_NAMES["Compact"]].append(session.fire("SessionStart", source="compact").seconds)


def measure(folder: Path, size: int, sessions: int) -> list[Row]:
    times: dict[str, list[float]] = defaultdict(list)
    memory = 0.0
    for one in sorted(path.parent for path in folder.glob("*/memories.jsonl")):
        with user(size) as rig:
            lay_out(rig, one)
            triggers = read_jsonl(one / "triggers.jsonl")
            rig.load(record | own for record, own in zip(read_jsonl(one / "memories.jsonl"), triggers, strict=True))
            for path in sorted((one / "sessions").iterdir())[:sessions]:
                time.sleep(1)
                session = Replay(rig, path)
                time.sleep(1)  # A person takes longer than this to type the first prompt.
                play(session, times)
            memory = max(memory, megabytes(service_pid(rig)))
    node = statistics.median(times["node"]) * 1000
    goals = GOALS | {"prompt": 0.9} if size >= 100_000 else GOALS
    rows = [
        Row(name, statistics.median(times[name]) * 1000, "ms", node, "empty node", goal) for name, goal in goals.items()
    ]
    for name in list(GOALS)[:2]:
        slow = statistics.quantiles(times[name], n=10)[-1] * 1000
        rows.append(Row(f"{name}, the slowest tenth from", slow, "ms", node, "empty node"))
    return [*rows, Row("service memory", memory, "MB")]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sizes", default="10000", help="numbers of records")
    parser.add_argument("--sessions", type=int, default=4, help="of each set")
    options = parser.parse_args()
    for size in map(int, options.sizes.split(",")):
        print(f"{size:,} records", *map(line, measure(options.folder, size, options.sessions)), sep="\n", flush=True)
