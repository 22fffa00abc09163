"""32 sessions, two consoles and the command line: first among random kills, then while memory must not grow.

It runs at the smallest size only: it makes its own records, and the other areas show what the size of a store costs.
"""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from benchmarks.soak import Soak, scratch_user
from benchmarks.speed.harness import Row, megabytes
from tests.support.user import eventually


def measure(size: int) -> list[Row]:
    if size > 100:
        return []
    with scratch_user() as user:
        return _rows(Soak(user, sessions=32))


def _rows(soak: Soak) -> list[Row]:
    def memory_after(seconds: float) -> list[float]:
        time.sleep(seconds)
        return [megabytes(*soak.processes()["service"]), max(map(megabytes, soak.console_pids()))]

    with soak, ThreadPoolExecutor(2) as pool:
        soak.run(120)
        under_fire = len(soak.hook_seconds)
        weighings = pool.map(memory_after, (50, 170))
        soak.run(175, killing=False)
        before, after = weighings
    with suppress(AssertionError):
        eventually(lambda: not any(soak.processes().values()))
    times = [seconds * 1000 for seconds in soak.hook_seconds]
    return [
        Row("hooks", len(times), ""),
        *(Row(f"kills of a {kind}", number, "") for kind, number in soak.kills.items()),
        Row("median hook among the kills", statistics.median(times[:under_fire])),
        Row("slowest hook", max(times), goal=4000),
        Row("service memory at the end", after[0], "MB", before[0], "two minutes earlier", 1.1),
        Row("console memory at the end", after[1], "MB", before[1], "two minutes earlier", 1.1),
        Row("processes left once idle", sum(map(len, soak.processes().values())), "", goal=0),
        Row("lessons lost or doubled", len(soak.mistakes()), "", goal=0),
    ]
