"""Times the figures on whether memdesk helps: `python -m benchmarks.worth SET [--sessions 20,1000]`.

SET is a folder as `benchmarks/quality/replay.py` reads it. Its sessions are copied until there are so many.
"""

import argparse
import statistics
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from benchmarks.history import write_transcript
from benchmarks.quality.rig import Conversation, Rig, read_jsonl
from benchmarks.speed.harness import MEMDESK, medians, megabytes, service_pid
from memdesk.api.client import Client
from memdesk.api.requests import ListPending
from memdesk.api.worth import TryCandidate
from memdesk.config.caller import Caller


def measure(folder: Path, sessions: int) -> None:
    with Rig(MEMDESK, history_days="36500") as rig:
        for path in islice(cycle(sorted((folder / "sessions").iterdir())), sessions):
            session = write_transcript(rig, path)
        records = zip(read_jsonl(folder / "memories.jsonl"), read_jsonl(folder / "triggers.jsonl"), strict=True)
        rig.load(record | triggers for record, triggers in records)
        rig.run("init")
        record = rig.json("remember", "Run the tests from the root.", "--command", "test")["id"]
        rig.run("propose", "Run the linter before you commit a change.", "--command", "lint", "--cue", "commit")
        client, talk = Client(Caller(rig.env, rig.repo)), Conversation(rig)
        review = partial(client.call, TryCandidate(client.call(ListPending()).candidates[0]))
        prompt = partial(talk.ask, "cut a release")
        quiet, memory = statistics.median(prompt().seconds for _ in range(31)), megabytes(service_pid(rig))
        commands = (["list"], ["show", record], ["report"], ["try", "--session", session], ["try", "--last", "10"])
        floor, *times = medians(*(partial(rig.run, *words) for words in commands), review, runs=3)
        print(f"{sessions:,} sessions; `list` takes {floor:.0f} ms")
        for name, time in zip(("show", "report", "try --session", "try --last", "a candidate"), times, strict=True):
            print(f"  {name}: {time:,.0f} ms, {time / floor:.1f} times `list`")
        with ThreadPoolExecutor(1) as pool:
            reviewing, busy = pool.submit(lambda: [review() for _ in range(10)]), []
            while not reviewing.done():
                busy.append(prompt().seconds)
        ratio, grown = statistics.median(busy) / quiet, megabytes(service_pid(rig)) - memory
        print(f"  prompts while candidates are tried: {ratio:.2f} times as long; the service grew by {grown:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path)
    parser.add_argument("--sessions", default="20,1000")
    options = parser.parse_args()
    for number in map(int, options.sessions.split(",")):
        measure(options.set, number)
