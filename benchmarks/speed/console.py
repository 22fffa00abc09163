"""The console in a pseudo-terminal, timed from a key or a write to the bytes that show its result.

Everything grows with the size: for each record there is a pending candidate, a settled one and ten servings. The floor
of a key is a bare Textual app that fills the screen with plain text. Goals that are in milliseconds are divided by it.
A screen that is opened again shows the rows that it had at once, and that is what is timed.
"""

import fcntl
import os
import pty
import select
import signal
import struct
import subprocess
import sys
import termios
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from statistics import median

from benchmarks.quality.rig import Rig
from benchmarks.speed.harness import MEMDESK, Row, medians, megabytes, user
from memdesk.api.client import Client
from memdesk.config.caller import Caller
from memdesk.console.main_screen import AGEING_SECONDS
from memdesk.model import records
from memdesk.model.candidates import Candidate
from memdesk.review import propose
from memdesk.state import candidates, sessions, tables
from memdesk.state.tables import values

BARE = """
from textual.app import App
from textual.widgets import Static
class Bare(App):
    def compose(self):
        yield Static("Lesson")
    def on_key(self, event):
        self.query_one(Static).update(f"{event.key * 130}\\n" * 39 + "Painted")
Bare().run()
"""
CONSOLE = "from memdesk.cli.entry import main; main()"
METERED = """
import os, signal, sys, time
os.environ["TEXTUAL_FPS"] = "240"
meter = open(sys.argv.pop(), "w", buffering=1)
signal.signal(signal.SIGUSR1, lambda *_: print(time.process_time(), file=meter))
"""
PER_SESSION = 20
SCREENS = {
    "Live": ("2", "Prompt number"),
    "Store": ("3", "Visibility"),
    "Served": ("4", "Record number"),
    "Sessions": ("5", "Undistilled"),
    "Settled": ("6", "Verdict number"),
    "Review": ("1", "Lesson"),
}
NEEDLE = "Zebra"
"""One row of each list has it, out of view. No other has its first letter."""
SEARCHES = ("deploy", "cache", "tests")
ESCAPE = "\x1b[27u"


class Terminal:
    def __init__(self, process: "subprocess.Popen[bytes]", port: int, rig: Rig) -> None:
        self.process, self._port, self._meter = process, port, rig.root / f"meter-{port}"

    def shows(self, text: str, after: Callable[[], object] = int) -> float:
        """Milliseconds from the end of `after` until the text has been written."""
        after()
        start, seen = time.perf_counter(), b""
        while text.encode() not in seen:
            if time.perf_counter() - start > 60 or not select.select([self._port], [], [], 60)[0]:
                raise TimeoutError(f"The console never showed {text!r}.")
            seen = seen[-200:] + os.read(self._port, 65536)
        return (time.perf_counter() - start) * 1000

    def answers(self, keys: str, text: str, pause: float = 0.25) -> float:
        self.rest(pause)
        return self.shows(text, partial(self.press, keys))

    def press(self, keys: str) -> None:
        os.write(self._port, keys.encode())

    def rest(self, seconds: float) -> None:
        """Until it has written nothing for so long."""
        while select.select([self._port], [], [], seconds)[0]:
            os.read(self._port, 65536)

    def processor_seconds(self) -> float:
        before = self._meter.read_text()
        self.process.send_signal(signal.SIGUSR1)
        while (now := self._meter.read_text()) == before:
            self.rest(0.02)
        return float(now.split()[-1])


@contextmanager
def terminal(rig: Rig, *command: str, metered: str = "") -> Iterator[Terminal]:
    """Runs the command, or else the `metered` code."""
    port, other = pty.openpty()
    fcntl.ioctl(other, termios.TIOCSWINSZ, struct.pack("4H", 40, 140, 0, 0))
    env = rig.env | {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
    command = command or (sys.executable, "-c", METERED + metered, str(rig.root / f"meter-{port}"))
    process = subprocess.Popen(command, stdin=other, stdout=other, stderr=other, env=env, cwd=rig.repo)
    try:
        yield Terminal(process, port, rig)
    finally:
        process.kill()
        process.wait()
        os.close(port)
        os.close(other)


def measure(size: int) -> list[Row]:
    with user(size) as rig:
        client = Client(Caller(rig.env, rig.repo))
        fill_queue(client, size)

        def first_frame(*command: str) -> None:
            with terminal(rig, *command) as opened:
                opened.shows("Lesson")

        ours, empty = medians(partial(first_frame, MEMDESK), partial(first_frame, sys.executable, "-c", BARE), runs=7)
        times: dict[tuple[str, float | None], list[float]] = defaultdict(list)
        floors = []
        with terminal(rig, metered=BARE) as bare:
            bare.shows("Lesson")
            for last in (False, False, True):
                with terminal(rig, metered=CONSOLE) as console:
                    console.shows("Evidence")
                    console.rest(1.5)
                    for name, goal, taken in _in_use(client, console) if last else _openings(console, "first time"):
                        times[name, goal].append(taken)
                        floors.append(bare.answers("xy"[len(floors) % 2], "Painted", 0.01))
                    at_rest = list(_at_rest(console, bare)) if last else []
        client.runtime.close()
    floor = median(floors)
    return [
        Row("first candidates on screen", ours, "ms", empty, "bare Textual start", 2),
        *(
            Row(name, median(taken), "ms", floor, "bare repaint", goal and round(goal / floor, 1))
            for (name, goal), taken in times.items()
        ),
        *at_rest,
    ]


Timings = Iterator[tuple[str, float | None, float]]
"""What was timed, its goal, and the milliseconds that it took."""


def _openings(console: Terminal, when: str) -> Timings:
    for name, (key, text) in SCREENS.items():
        yield f"open {name}, {'again' if name == 'Review' else when}", 200, console.answers(key, text)


def _in_use(client: Client, console: Terminal) -> Timings:
    yield from _openings(console, "first time")
    for _ in range(3):
        yield from _openings(console, "again")
    for name, (key, text) in SCREENS.items():
        console.answers(key, text)
        for word in SEARCHES:
            console.press("/")
            if name == "Store":
                yield "search Store for a word", None, console.answers(word, " hit")
            else:
                yield f"filter {name}", None, console.answers(NEEDLE[0], NEEDLE)
            console.answers(ESCAPE, " record" if name == "Store" else text)
    console.press("g")
    for _ in range(41):
        yield "cursor move", 16, console.answers("j", "▌", 0.15)
    for _ in range(7):
        yield "s, until it is read back", None, console.answers("s", "tored", 0.5)  # "Stored", or "c1 stored".
    console.press("g")
    for number in range(9):
        console.rest(0.25)
        yield "a new candidate on screen", 100, console.shows(f"Arrival {number}", partial(arrive, client, number))
    yield "order Review by worth", None, console.answers("o", "By worth")
    console.answers("o3", "Visibility")
    yield "Store's kinds, tags and projects", None, console.answers("v", "Kind")
    console.answers(f"{ESCAPE}4", "Record number")
    yield "Served's view of the never served", None, console.answers("v", "never")
    console.answers("1", "Pending")


def _at_rest(console: Terminal, bare: Terminal) -> Iterator[Row]:
    """For as long as it takes the console to refresh the ages that it shows."""
    console.rest(2)
    before, start = [one.processor_seconds() for one in (console, bare)], time.monotonic()
    while time.monotonic() - start < AGEING_SECONDS:
        console.rest(1)
    ours, floor = (
        (one.processor_seconds() - was) / (time.monotonic() - start) * 100
        for one, was in zip((console, bare), before, strict=True)
    )
    yield Row("processor use while idle", ours, "%", floor, "bare Textual app", round(1 / floor, 1))
    yield Row("memory", megabytes(console.process.pid), "MB", megabytes(bare.process.pid), "bare Textual app")


def arrive(client: Client, number: int) -> None:
    draft, session = (
        propose.draft(client.workspace(), f"Arrival {number}."),
        client.workspace().new_session(f"arrivals-{number}", time.time()),
    )
    with client.runtime.queue.write() as db:
        sessions.add(db, session)
        candidates.add(db, Candidate(session=session.id, project=session.project, draft=draft, created_at=time.time()))


def fill_queue(client: Client, size: int) -> None:
    """In SQL, since so many calls of the real functions take minutes. Each recall serves two records."""
    now, known = time.time(), client.workspace().new_session("", time.time())
    draft = propose.draft(client.workspace(), "A made-up lesson.")

    def insert(table: str, rows: int, **columns: str) -> None:
        names = ", ".join(f"`{name}`" for name in columns)
        db.exec_driver_sql(
            f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows}) "
            f"INSERT INTO {table} ({names}) SELECT {', '.join(columns.values())} FROM n"
        )

    def titled(title: str, needle: int = 1) -> str:
        return f"iif(i = {needle}, '{NEEDLE}', '{title} ' || i)"

    def quoted(*names: str, text: str = "") -> dict[str, str]:
        return dict.fromkeys(names, f"'{text}'")

    session = f"printf('%08d', (i - 1) / {PER_SESSION} % {2 * size // PER_SESSION})"
    with client.runtime.queue.write() as db:
        sessions.add(db, known)
        candidates.add(db, Candidate(session="", project=known.project, draft=draft, status="ignored"))
        lasts = [NEEDLE, *["Go on"] * (max(2 * size // PER_SESSION, 50) - 1)]
        db.execute(
            tables.sessions.insert(),
            [
                values(tables.sessions, known, id=f"{n:08}", prompts=9, last_prompt=last, seen_at=now - 1 / (n + 1))
                for n, last in enumerate(lasts)
            ],
        )
        title = titled("Lesson")
        copied = {column.name: f"(SELECT `{column.name}` FROM candidates)" for column in tables.candidates.c}
        own = {
            **dict.fromkeys(("id", "revision"), "i + 1"),
            "session": session,
            "number": f"(i - 1) % {PER_SESSION} + 1",
            "status": f"iif(i <= {size}, 'pending', 'ignored')",
            "title": title,
            "draft": f"json_set({copied['draft']}, '$.title', {title}, '$.body', 'Lesson ' || hex(randomblob(24)))",
        }
        insert("candidates", 2 * size, **copied | own)
        insert(
            "dispositions",
            size,
            candidate=f"i + {size + 1}",
            title=titled("Verdict number"),
            **quoted("outcome", text="ignored") | quoted("actor", text="person") | quoted("previous", text="pending"),
            **quoted("reason", "target", "verified", "folder", "store", "asked_in") | quoted("effects", text="[]"),
            batch="i",
            at=f"{now - 6 * size} + i",
        )
        insert(
            "recalls",
            5 * size,
            session=session,
            excerpt=titled("Prompt number", 5 * size - 300),
            **quoted("context", "silence") | quoted("trigger", text="prompt") | quoted("missed", text="[]"),
            milliseconds="9",
            at=f"{now - 5 * size} + i",
        )
        insert(
            "servings",
            10 * size,
            recall="(i + 1) / 2",
            session=session,
            record=f"'m' || (i % {size})",
            **quoted("context") | quoted("title", text="A record") | quoted("words", text="[]"),
            **dict.fromkeys(("score", "similarity"), "0.7"),
            tokens="40",
        )
        insert(
            "served_records",
            size,
            record="'m' || i",
            title=titled("Record number"),
            **dict.fromkeys(("servings", "sessions", "tokens"), "i"),
            last_at=str(now),
            recent=f"json_object('{records.day_of(now)}', 7)",
        )
