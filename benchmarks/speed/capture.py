"""Capture: memory stays level as a transcript grows, and new text costs the same beside any queue."""

import json
import os
import statistics
import subprocess
import sys
import time
import uuid
from functools import partial
from itertools import count

from benchmarks.quality.rig import Conversation, Rig
from benchmarks.speed.console import fill_queue
from benchmarks.speed.harness import MEMDESK, Row, medians, user
from memdesk.api.client import Client
from memdesk.config.caller import Caller
from memdesk.state.tables import sessions

_BOOKKEEPING = json.dumps({"type": "api-request-blob", "message": "x" * 60_000}, separators=(",", ":")) + "\n"


def measure(size: int) -> list[Row]:
    return [*(_transcripts(max(size // 40, 50)) if size <= 10_000 else ()), *_queues(size)]


def _transcripts(large: int) -> list[Row]:
    with user(0) as rig:
        talks = [Conversation(rig), Conversation(rig)]
        for session, megabytes in zip(talks, (large // 5, large), strict=True):
            _append(session, megabytes * 16)
        (short_seconds, short_memory), (long_seconds, long_memory) = (_distil(rig, session) for session in talks)

        def one_more(session: Conversation) -> float:
            _append(session, 1)
            return _distil(rig, session)[0]

        after_short, after_long = (statistics.median(one_more(session) for _ in range(3)) for session in talks)
    fifth = f"{large // 5} MB"
    return [
        Row(f"distill {large} MB, peak memory", long_memory, "MB", short_memory, fifth, goal=1.25),
        Row(f"distill {large} MB", long_seconds, "CPU s", short_seconds, fifth, goal=5.5),
        Row(f"distill one turn after {large} MB", after_long, "CPU s", after_short, f"after {fifth}", goal=1.25),
    ]


def _queues(size: int) -> list[Row]:
    """With the service warm, beside `size` pending candidates and ten times as many servings, and beside none."""
    with user(0) as full, user(0) as empty:
        client = Client(Caller(full.env, full.repo))
        fill_queue(client, size)
        with client.runtime.queue.write() as db:  # So that a session's start has them all to offer.
            db.execute(sessions.update().values(ended_at=time.time()))
        client.runtime.close()
        ports = count(8000)

        def one_lesson(session: Conversation) -> None:
            session.ask(f"From now on, always start service_{next(ports)} before the tests.")
            session.answer("Understood.")
            session.rig.run("distill", session.id)

        lesson = medians(*(partial(one_lesson, Conversation(rig)) for rig in (full, empty)), runs=3)
        start = medians(*(partial(Conversation, rig) for rig in (full, empty)), runs=5)
    return [
        Row(f"{name} beside {size:,} candidates", value, floor=floor, floor_name="empty queue", goal=goal)
        for name, (value, floor), goal in (("capture a lesson", lesson, 1.25), ("start a session", start, None))
    ]


def _append(session: Conversation, exchanges: int) -> None:
    """As in real transcripts, most bytes are the client's bookkeeping."""
    with session.transcript.open("a", encoding="utf-8") as file:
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


def _distil(rig: Rig, session: Conversation) -> tuple[float, float]:
    """Processor seconds, and peak megabytes."""
    process = subprocess.Popen([MEMDESK, "distill", session.id], cwd=rig.repo, env=rig.env, stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        raise SystemExit("memdesk distill failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
