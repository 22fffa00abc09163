"""The console in a pseudo-terminal, timed from a key or a write to the bytes that show its result.

At 10,000 records and above, the queue holds 20,000 pending candidates for the first frame, 100,000 for the cursor,
and a million servings. These screens read the queue, so the store is kept to 1,000 records.
"""

import fcntl
import os
import pty
import select
import signal
import statistics
import struct
import subprocess
import sys
import termios
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from benchmarks.quality.rig import Rig
from benchmarks.speed.harness import MEMDESK, Row, medians, megabytes, user
from memdesk.config.caller import Caller
from memdesk.desk import Desk
from memdesk.model.candidates import Candidate
from memdesk.queue import candidates, sessions, tables
from memdesk.queue.rows import values
from memdesk.review import intake
from memdesk.service.client import open_desk

EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self):
        yield Static("Lesson")
Empty().run()
"""
METERED = """
import signal, sys, time
from memdesk.cli.entry import main
meter = open(sys.argv.pop(), "w", buffering=1)
signal.signal(signal.SIGUSR1, lambda *_: print(time.process_time(), file=meter))
main()
"""
PER_SESSION = 20
DASHBOARDS = {"Live": ("2", "Prompt number"), "Served": ("4", "Record number"), "Sessions": ("5", "Undistilled")}


class Terminal:
    def __init__(self, process: "subprocess.Popen[bytes]", port: int) -> None:
        self.process, self._port = process, port

    def shows(self, text: str, after: Callable[[], object] = int) -> float:
        """Milliseconds from the end of `after` until the text has been written."""
        after()
        start, seen = time.perf_counter(), b""
        while text.encode() not in seen:
            if time.perf_counter() - start > 30 or not select.select([self._port], [], [], 30)[0]:
                raise TimeoutError(f"The console never showed {text!r}.")
            seen = seen[-200:] + os.read(self._port, 65536)
        return (time.perf_counter() - start) * 1000

    def press(self, key: str) -> None:
        os.write(self._port, key.encode())

    def rest(self, seconds: float) -> None:
        """Until it has written nothing for so long."""
        while select.select([self._port], [], [], seconds)[0]:
            os.read(self._port, 65536)


@contextmanager
def terminal(rig: Rig, *command: str) -> Iterator[Terminal]:
    port, other = pty.openpty()
    fcntl.ioctl(other, termios.TIOCSWINSZ, struct.pack("4H", 40, 140, 0, 0))
    env = rig.env | {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
    process = subprocess.Popen(command, stdin=other, stdout=other, stderr=other, env=env, cwd=rig.repo)
    try:
        yield Terminal(process, port)
    finally:
        process.kill()
        process.wait()
        os.close(port)
        os.close(other)


def measure(size: int) -> list[Row]:
    scale = min(size, 10_000)
    with user(min(size, 1000)) as rig:
        desk = open_desk(Caller(rig.env, rig.repo))
        add_pending(desk, range(2 * scale))

        def first_frame(*command: str) -> None:
            with terminal(rig, *command) as opened:
                opened.shows("Lesson")

        ours, empty = medians(
            lambda: first_frame(MEMDESK), lambda: first_frame(sys.executable, "-c", EMPTY_APP), runs=9
        )
        rows = [Row(f"first candidates on screen, of {2 * scale:,}", ours, "ms", empty, "empty Textual app", 2)]
        add_pending(desk, range(2 * scale, 10 * scale))
        add_servings(desk, 100 * scale, scale)
        with terminal(rig, sys.executable, "-c", METERED, str(rig.root / "meter")) as console:
            console.shows("stores a new record")
            rows += _in_use(rig, desk, console, scale)
        desk.resources.close()
    return rows


def _in_use(rig: Rig, desk: Desk, console: Terminal, scale: int) -> Iterator[Row]:
    def timed(text: str, action: Callable[[], object], pause: float = 0.15) -> float:
        console.rest(pause)
        return console.shows(text, action)

    def cpu_seconds() -> float:
        before = (meter := rig.root / "meter").read_text()
        console.process.send_signal(signal.SIGUSR1)
        while (now := meter.read_text()) == before:
            console.rest(0.02)
        return float(now.split()[-1])

    def arrive(number: int) -> None:
        draft = intake.draft(desk, f"Arrival {number}.")
        session = intake.new_session(desk, f"arrivals-{number}")
        with desk.queue.write() as db:
            sessions.add(db, session)
            candidates.add(
                db, Candidate(session=session.id, project=session.project, draft=draft, created_at=desk.now())
            )

    console.rest(2)
    arrivals = [timed(f"Arrival {number}", lambda number=number: arrive(number)) for number in range(11)]
    yield Row("a new candidate on screen", statistics.median(arrivals), goal=100)
    moves = [timed("▌", lambda: console.press("j")) for _ in range(61)]
    yield Row(f"cursor move among {10 * scale:,}, key to screen", statistics.median(moves), goal=16)
    for name, (key, text) in DASHBOARDS.items():
        yield Row(
            f"first opening of {name}, {100 * scale:,} servings",
            timed(text, lambda key=key: console.press(key), 1),
            goal=200,
        )
    timed("Pending", lambda: console.press("1"))
    console.rest(2)
    before, start = cpu_seconds(), time.monotonic()
    while time.monotonic() - start < 20:
        console.rest(1)
    yield Row("processor use while idle", (cpu_seconds() - before) / (time.monotonic() - start) * 100, "%", goal=1)
    yield Row("memory", megabytes(console.process.pid), "MB")


def add_pending(desk: Desk, numbers: range) -> None:
    draft, known = intake.draft(desk, "A made-up lesson."), intake.new_session(desk, "")
    with desk.queue.write() as db:
        if not numbers.start:
            sessions.add(db, known)
            candidates.add(db, Candidate(session="", project=known.project, draft=draft, status="ignored"))
        model = dict(db.execute(tables.candidates.select().limit(1)).mappings().one()) | {"status": "pending"}
        db.execute(
            tables.sessions.insert(),
            [values(tables.sessions, known, id=f"{n:08}", prompts=9) for n in numbers[::PER_SESSION]],
        )
        db.execute(
            tables.candidates.insert(),
            [
                model
                | {
                    "id": n + 2,
                    "revision": n + 2,
                    "session": f"{n - n % PER_SESSION:08}",
                    "number": n % PER_SESSION + 1,
                }
                | {"title": f"Lesson {n} on a subject of its own", "created_at": desk.now()}
                for n in numbers
            ],
        )


def add_servings(desk: Desk, servings: int, records: int) -> None:
    """In SQL, since a million calls of the real function take minutes. Each recall serves two records."""
    now = desk.now()
    counting = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?) INSERT INTO"
    session = f"printf('%08d', i / 200 % {max(records // 2, 1)} * {PER_SESSION})"
    with desk.queue.write() as db:
        db.exec_driver_sql(
            f"{counting} recalls (id, session, context, trigger, excerpt, silence, missed, milliseconds, at) "
            f"SELECT i, {session}, '0', 'prompt', 'Prompt number ' || i, '', '[]', 9, ? + i FROM n",
            (servings // 2, now - servings // 2),
        )
        db.exec_driver_sql(
            f"{counting} servings (recall, session, context, record, title, score, similarity, words, tokens) "
            f"SELECT (i + 1) / 2, {session}, '0', 'm' || (i % {records}), 'A record', 0.7, 0.6, '[]', 40 FROM n",
            (servings,),
        )
        db.exec_driver_sql(
            f"{counting} served_records (record, title, servings, sessions, tokens, last_at, recent) "
            "SELECT 'm' || (i - 1), 'Record number ' || i, 100, 50, 4000, ?, json_object(?, 7) FROM n",
            (records, now, tables.day_of(now)),
        )
