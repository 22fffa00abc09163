"""Capture: memory stays level as a transcript grows, and new text costs the same beside any queue."""

import json
import os
import statistics
import subprocess
import sys
import uuid
from functools import partial
from itertools import count

from benchmarks.quality.rig import Conversation, Rig
from benchmarks.speed.console import fill_queue
from benchmarks.speed.harness import MEMDESK, Row, medians, user
from memdesk.config.caller import Caller
from memdesk.queue.tables import sessions
from memdesk.service.client import open_desk

_BOOKKEEPING = json.dumps({"type": "api-request-blob", "message": "x" * 60_000}, separators=(",", ":")) + "\n"


def measure(size: int) -> list[Row]:
    return [*(_transcripts(max(size // 40, 50)) if size <= 10_000 else ()), *_queues(size)]


def _transcripts(large: int) -> list[Row]:
    with user(0) as rig:
        talks = [Conversation(rig), Conversation(rig)]
        for talk, megabytes in zip(talks, (large // 5, large), strict=True):
            _append(talk, megabytes * 16)
        (short_seconds, short_memory), (long_seconds, long_memory) = (_distil(rig, talk) for talk in talks)

        def one_more(talk: Conversation) -> float:
            _append(talk, 1)
            return _distil(rig, talk)[0]

        after_short, after_long = (statistics.median(one_more(talk) for _ in range(3)) for talk in talks)
    fifth = f"{large // 5} MB"
    return [
        Row(f"distill {large} MB, peak memory", long_memory, "MB", short_memory, fifth, goal=1.25),
        Row(f"distill {large} MB", long_seconds, "CPU s", short_seconds, fifth, goal=5.5),
        Row(f"distill one turn after {large} MB", after_long, "CPU s", after_short, f"after {fifth}", goal=1.25),
    ]


def _queues(size: int) -> list[Row]:
    """With the service warm, beside `size` pending candidates and ten times as many servings, and beside none."""
    with user(0) as full, user(0) as empty:
        desk = open_desk(Caller(full.env, full.repo))
        fill_queue(desk, size)
        with desk.queue.write() as db:  # So that a session's start has them all to offer.
            db.execute(sessions.update().values(ended_at=desk.now()))
        desk.resources.close()
        ports = count(8000)

        def one_lesson(talk: Conversation) -> None:
            talk.ask(f"From now on, always start service_{next(ports)} before the tests.")
            talk.answer("Understood.")
            talk.rig.run("distill", talk.id)

        lesson = medians(*(partial(one_lesson, Conversation(rig)) for rig in (full, empty)), runs=3)
        start = medians(*(partial(Conversation, rig) for rig in (full, empty)), runs=5)
    return [
        Row(f"{name} beside {size:,} candidates", value, floor=floor, floor_name="empty queue", goal=goal)
        for name, (value, floor), goal in (("capture a lesson", lesson, 1.25), ("start a session", start, None))
    ]


def _append(talk: Conversation, exchanges: int) -> None:
    """As in real transcripts, most bytes are the client's bookkeeping."""
    with talk.transcript.open("a", encoding="utf-8") as file:
        for _ in range(exchanges):
            name = uuid.uuid4().hex[:6]
            call = {"type": "tool_use", "id": name, "name": "Bash", "input": {"command": f"pytest tests/{name}"}}
            result = {"type": "tool_result", "tool_use_id": name, "content": "tests/unit/orders.py ....\n" * 50}
            said = f"Run the tests of {name}", [call], [result], f"All the tests of {name} pass."
            for role, content in zip(("user", "assistant") * 2, said, strict=True):
                file.write(
                    json.dumps({"type": role, "message": {"content": content}, "uuid": str(uuid.uuid4())}) + "\n"
                )
            file.write(_BOOKKEEPING)


def _distil(rig: Rig, talk: Conversation) -> tuple[float, float]:
    """Processor seconds, and peak megabytes."""
    process = subprocess.Popen([MEMDESK, "distill", talk.id], cwd=rig.repo, env=rig.env, stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        raise SystemExit("memdesk distill failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
