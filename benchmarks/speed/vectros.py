"""What the prompt hook adds to one round trip to Vectros, simulated on loopback with 200 ms of latency."""

import itertools

import httpx

from benchmarks.quality.rig import Conversation, Rig
from benchmarks.speed.corpus import records
from benchmarks.speed.harness import MEMDESK, Row, empty_node, medians
from tests.support.vectros_server import KEY, VectrosServer

LATENCY = 0.2
RUNS = 21
_MOST_RECORDS = 1000
"""The loopback server searches by reading every record, which at more would outweigh the latency."""


def measure(size: int) -> list[Row]:
    notes = list(records(min(size, _MOST_RECORDS)))
    prompts = itertools.cycle([f"Remind me why {str(note['title']).lower()} before I change that" for note in notes])
    with VectrosServer() as server, Rig(MEMDESK) as rig, httpx.Client(trust_env=False) as bare:
        for note in notes:
            server.add(title=note["title"], body=note["body"])
        rig.env |= server.env
        for command in ("init --store vectros", "index", "service start"):
            rig.run(*command.split())
        talk = Conversation(rig)
        talk.ask(next(prompts))
        server.latency = LATENCY
        server.requests.clear()

        def round_trip() -> None:
            body = server.seen("POST /v1/search")[-1].body
            bare.post(f"{server.url}/v1/search", json=body, headers={"Authorization": f"Bearer {KEY}"})

        hook, trip, node = medians(lambda: talk.ask(next(prompts)), round_trip, empty_node(rig), runs=RUNS)
        if len(server.seen("POST /v1/search")) != 2 * RUNS:
            raise SystemExit("Not every prompt was searched for in Vectros, so the figure would flatter the hook.")
        server.fail(times=float("inf"), stall=60)
        stalled, idle = medians(lambda: talk.ask(next(prompts)), empty_node(rig), runs=RUNS)
    return [
        Row(f"prompt beyond a round trip, {len(notes):,} records", hook - trip, "ms", node, "empty node", goal=1.0),
        Row("prompt while Vectros does not answer", stalled, "ms", idle, "empty node", goal=1.0),
    ]
