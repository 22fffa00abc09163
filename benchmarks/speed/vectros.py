"""Vectros, simulated on loopback: keeping the local copy level, and what the prompt hook adds to a 200 ms round trip.

Prompts are timed with at most 1,000 records, and not at all above 10,000, where they would repeat that: the loopback
server searches by reading every record. The area `hooks` shows how a prompt grows with the local copy.
"""

import itertools
from collections.abc import Callable
from contextlib import closing

import httpx

from benchmarks.quality.rig import Conversation, Rig
from benchmarks.speed.corpus import records
from benchmarks.speed.harness import MEMDESK, Row, against_node, empty_node, medians
from memdesk.config.caller import Caller
from memdesk.config.settings import Settings
from memdesk.stores.vectros import open_vectros
from tests.stores.contract import read_feed
from tests.support.vectros_server import KEY, VectrosServer

LATENCY = 0.2
RUNS = 21
_MOST_RECORDS = 1000


def measure(size: int) -> list[Row]:
    return _feed(size) + (_prompts(min(size, _MOST_RECORDS)) if size <= 10_000 else [])


def _feed(size: int) -> list[Row]:
    """Without latency, against a bare client that makes the same requests."""
    with VectrosServer() as server, Rig(MEMDESK) as rig, _bare() as bare:
        for note in records(size):
            server.add(title=note["title"], body=note["body"])

        def replay() -> None:
            for request in server.requests[:]:
                bare.get(server.url + request.path, params=request.query).json()
            server.requests.clear()

        with closing(open_vectros(Caller(rig.env | server.env, rig.repo), Settings())) as store:
            cursors = []
            cold, pages = medians(lambda: cursors.append(read_feed(store, limit=1000)[2]), replay, runs=3)
            poll, page = medians(lambda: store.changes(cursors[-1], 1000), replay)
    return [
        Row("Vectros: reading every record, cold", cold, floor=pages, floor_name="bare requests"),
        Row("Vectros: a poll with nothing new, warm", poll, floor=page, floor_name="bare requests"),
    ]


def _bare() -> httpx.Client:
    return httpx.Client(headers={"Authorization": f"Bearer {KEY}"}, trust_env=False)


def _prompts(size: int) -> list[Row]:
    notes = list(records(size))
    prompts = itertools.cycle([f"Remind me why {str(note['title']).lower()} before I change that" for note in notes])
    with VectrosServer() as server, Rig(MEMDESK) as rig:
        for note in notes:
            server.add(title=note["title"], body=note["body"])
        rig.env |= server.env
        rig.run("init", "--store", "vectros")
        rig.run("index")
        server.latency = LATENCY
        session = Conversation(rig)

        def ask() -> None:
            session.ask(next(prompts))

        rows = [_beyond_round_trip(f"{len(notes):,} records", rig, server, ask), _first_prompt(rig, ask)]
        for note in notes[::5]:
            server.add_document(f"Guide: {note['title']}", f"{note['title']}. {note['body']} " * 3)
        rows.append(_beyond_round_trip("with documents", rig, server, ask))
        server.fail(times=float("inf"), stall=60)
        return [*rows, against_node(rig, "prompt while Vectros does not answer", ask, goal=1.0, runs=RUNS)]


def _first_prompt(rig: Rig, ask: Callable[[], None]) -> Row:
    def restart() -> None:
        rig.run("service", "stop")
        rig.run("service", "start")

    _, first, later = medians(restart, ask, ask, runs=3)
    return Row("prompt, a new service's first", first, floor=later, floor_name="its second")


def _beyond_round_trip(name: str, rig: Rig, server: VectrosServer, ask: Callable[[], None]) -> Row:
    rig.run("service", "stop")  # A new service has its whole budget of searches.
    rig.run("service", "start")
    ask()
    server.requests.clear()
    with _bare() as bare:

        def round_trip() -> None:
            bare.post(f"{server.url}/v1/search", json=server.seen("POST /v1/search")[-1].body)

        hook, trip, node = medians(ask, round_trip, empty_node(rig), runs=RUNS)
    if len(server.seen("POST /v1/search")) != 2 * RUNS:
        raise SystemExit("Not every prompt was searched for in Vectros, so the figure would flatter the hook.")
    return Row(f"prompt beyond a round trip, {name}", hook - trip, "ms", node, "empty node", goal=1.0)
