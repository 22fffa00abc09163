"""What the speed benchmarks share: a scratch user with records, timing, and the floors that times are held against.

Timings differ between machines and between runs, so a figure is a ratio to a floor measured beside it.
"""

import json
import shutil
import sqlite3
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

from benchmarks.quality.rig import Rig
from benchmarks.speed.corpus import records
from memdesk.search.tables import save_vectors, set_meta

MEMDESK = str(Path(sys.executable).with_name("memdesk"))
CACHE = Path(__file__).parents[2] / ".cache" / "benchmarks"
"""Stores and indexes of each size are kept here, since they take minutes to make."""
_EMBEDDED = 10_000


@dataclass(frozen=True)
class Row:
    name: str
    value: float
    unit: str = "ms"
    floor: float | None = None
    """In the same unit, from the same run."""
    floor_name: str = ""
    goal: float | None = None
    """The most that the ratio should be or, without a floor, the value."""


def medians(*actions: Callable[[], object], runs: int = 21) -> list[float]:
    """Milliseconds for each action. They take turns, so that a busy moment slows them all alike."""
    times: list[list[float]] = [[] for _ in actions]
    for _ in range(runs):
        for action, taken in zip(actions, times, strict=True):
            start = time.perf_counter()
            action()
            taken.append((time.perf_counter() - start) * 1000)
    return [statistics.median(taken) for taken in times]


def empty_node(rig: Rig) -> Callable[[], object]:
    """Starts `node` on an empty module, through a shell as Claude Code starts a hook."""
    module = rig.root / "empty.mjs"
    module.touch()
    return lambda: rig.shell(f"{shutil.which('node')} {module}", b"")


def against_node(rig: Rig, name: str, action: Callable[[], object], goal: float | None = None, runs: int = 21) -> Row:
    value, floor = medians(action, empty_node(rig), runs=runs)
    return Row(name, value, floor=floor, floor_name="empty node", goal=goal)


def megabytes(pid: int) -> float:
    """The process's resident memory."""
    return int(subprocess.run(["ps", "-o", "rss=", "-p", str(pid)], capture_output=True, check=True).stdout) / 1000


@contextmanager
def user(size: int, **settings: str) -> Iterator[Rig]:
    """A scratch user with hooks wired, `size` made-up records indexed in `rig.repo`, and a warm service."""
    with Rig(MEMDESK, **settings) as rig:
        rig.git(rig.repo, "remote", "add", "origin", "https://example.com/acme/app.git")
        cached = CACHE / str(size)
        reusable = size and "store" not in settings
        if reusable and cached.exists():
            shutil.copytree(cached, rig.home)
        rig.run("init")
        if size and not (reusable and cached.exists()):
            rig.load(records(min(size, _EMBEDDED)))
            if size > _EMBEDDED:
                _add_with_repeated_vectors(rig, size)
            rig.run("service", "stop")
            if reusable:
                shutil.copytree(rig.home, cached, ignore=shutil.ignore_patterns("run", "models", "queue.db*"))
        rig.run("index")
        rig.run("service", "start")
        yield rig


def _add_with_repeated_vectors(rig: Rig, size: int) -> None:
    """The cost of a search does not depend on what the vectors hold, and embedding them all takes half an hour."""
    path = rig.root / "all.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in islice(records(size), _EMBEDDED, None)))
    rig.run("import", str(path))
    rig.run("service", "stop")
    [index] = (rig.home / "index").glob("*.db")
    with closing(sqlite3.connect(index, timeout=60)) as db, db:
        made = db.execute("SELECT vector, signs FROM vectors JOIN word_signs USING (passage)").fetchall()
        waiting = [passage for (passage,) in db.execute("SELECT passage FROM waiting")]
        save_vectors(db, zip(waiting, cycle(made)))
        set_meta(db, "paired", str(size))  # With repeated vectors, unrelated records would look alike.


def service_pid(rig: Rig) -> int:
    return int(json.loads(rig.run("service", "status", "--json").stdout)["pid"])


def line(row: Row) -> str:
    figure = row.value / row.floor if row.floor else row.value
    ratio = f"{figure:6.2f}x {row.floor_name} ({row.floor:,.1f})" if row.floor else ""
    goal = "" if row.goal is None else f"goal {row.goal:g}: {'met' if figure <= row.goal else 'MISSED'}"
    return f"  {row.name:<52}{row.value:>10,.1f} {row.unit:<4}{ratio:<44}{goal}".rstrip()
