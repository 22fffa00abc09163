"""What the prompt hook adds to one round trip to Vectros, simulated on loopback with 200 ms of latency."""

import itertools
from collections.abc import Callable

import httpx

from benchmarks.quality.rig import Conversation, Rig
from benchmarks.speed.corpus import records
from benchmarks.speed.harness import MEMDESK, Row, against_node, empty_node, medians
from tests.support.vectros_server import KEY, VectrosServer

LATENCY = 0.2
RUNS = 21
_MOST_RECORDS = 1000
"""The loopback server searches by reading every record, which at more would outweigh the latency."""


def measure(size: int) -> list[Row]:
    notes = list(records(min(size, _MOST_RECORDS)))
    prompts = itertools.cycle([f"Remind me why {str(note['title']).lower()} before I change that" for note in notes])
    with VectrosServer() as server, Rig(MEMDESK) as rig:
        for note in notes:
            server.add(title=note["title"], body=note["body"])
        rig.env |= server.env
        rig.run("init", "--store", "vectros")
        rig.run("index")
        server.latency = LATENCY
        talk = Conversation(rig)

        def ask() -> None:
            talk.ask(next(prompts))

        rows = [_beyond_round_trip(f"{len(notes):,} records", rig, server, ask)]
        for note in notes[::5]:
            server.add_document(f"Guide: {note['title']}", f"{note['title']}. {note['body']} " * 3)
        rows.append(_beyond_round_trip("with documents", rig, server, ask))
        server.fail(times=float("inf"), stall=60)
        return [*rows, against_node(rig, "prompt while Vectros does not answer", ask, goal=1.0, runs=RUNS)]


def _beyond_round_trip(name: str, rig: Rig, server: VectrosServer, ask: Callable[[], None]) -> Row:
    rig.run("service", "stop")  # A new service has its whole budget of searches.
    rig.run("service", "start")
    ask()
    server.requests.clear()
    with httpx.Client(headers={"Authorization": f"Bearer {KEY}"}, trust_env=False) as bare:

        def round_trip() -> None:
            bare.post(f"{server.url}/v1/search", json=server.seen("POST /v1/search")[-1].body)

        hook, trip, node = medians(ask, round_trip, empty_node(rig), runs=RUNS)
    if len(server.seen("POST /v1/search")) != 2 * RUNS:
        raise SystemExit("Not every prompt was searched for in Vectros, so the figure would flatter the hook.")
    return Row(f"prompt beyond a round trip, {name}", hook - trip, "ms", node, "empty node", goal=1.0)
