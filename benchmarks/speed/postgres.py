"""PostgreSQL with fsync on and `size` records: loading and reading them, fifty members writing at once, and what one
member's recall feels of the server. Floors are plain SQL on a plain table of the same server.
"""

import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import psycopg

from benchmarks.quality.rig import Conversation, Rig
from benchmarks.speed.corpus import prompts, records
from benchmarks.speed.harness import Row, medians, user
from memdesk.model.errors import ConflictError
from memdesk.model.records import Record
from memdesk.stores.fields import from_json
from memdesk.stores.protocol import Store, all_records
from tests.stores.contract import read_feed
from tests.support.postgres import Postgres
from tests.support.user import eventually

WRITERS = 50
EACH = 20
INSERT = "INSERT INTO plain VALUES (%s, %s, %s)"


def measure(size: int) -> list[Row]:
    made = [from_json(data | {"visibility": "team"}) for data in records(size + WRITERS * EACH)]
    with closing(Postgres()) as server:
        server.start(durable=True)
        server.set_up_team()
        server.sql("memdesk_admin", "CREATE TABLE plain (id text PRIMARY KEY, title text, body text)")
        with closing(server.open("ann")) as ann:
            return [*_bulk(server, ann, made[:size]), *_member(server, ann, size), *_writers(server, ann, made[size:])]


def _bulk(server: Postgres, ann: Store, made: Sequence[Record]) -> list[Row]:
    with server.connect("ann") as db:

        def insert() -> None:
            with db.transaction():
                db.cursor().executemany(INSERT, [(record.id, record.title, record.body) for record in made])

        def first_read() -> None:
            with closing(server.open("bob")) as bob:
                sum(1 for _ in all_records(bob))

        def select_all() -> None:
            with server.connect("bob") as fresh:
                fresh.execute("SELECT * FROM memdesk_records").fetchall()

        load, inserts = medians(lambda: ann.load([[record] for record in made]), insert, runs=1)
        cold, select = medians(first_read, select_all, runs=3)
        cursor = read_feed(ann, limit=1000)[2]
        poll, ping = medians(lambda: ann.changes(cursor, 1000), lambda: db.execute("SELECT 1").fetchone(), runs=201)
    return [
        Row("PostgreSQL: loading every record", load, floor=inserts, floor_name="plain INSERTs"),
        Row("PostgreSQL: reading every record, cold", cold, floor=select, floor_name="connect and SELECT"),
        Row("PostgreSQL: a poll with nothing new, warm", poll, floor=ping, floor_name="SELECT 1"),
    ]


def _member(server: Postgres, teammate: Store, size: int) -> list[Row]:
    """Through the hooks and the service. Without the model, which has no part in this and would take minutes."""
    with user(0, store=server.url("bob"), embedding_model="off") as rig:
        delays = [_arrival(rig, teammate, number) for number in range(5)]
        session, asked = Conversation(rig), prompts(size)
        [healthy] = medians(lambda: session.ask(next(asked)))
        with server.frozen():
            [frozen] = medians(lambda: session.ask(next(asked)))
    return [
        Row("PostgreSQL: a teammate's record is found, worst of 5", max(delays), "s", goal=5),
        Row("PostgreSQL: a prompt while the server is frozen", frozen, floor=healthy, floor_name="answering", goal=1.5),
    ]


def _arrival(rig: Rig, teammate: Store, number: int) -> float:
    record = teammate.create(Record(title=f"Arrival {number}", body="From a teammate.", visibility="team"))
    start = time.perf_counter()
    eventually(lambda: record.id in [hit["id"] for hit in rig.json("search", record.title)])
    return time.perf_counter() - start


def _writers(server: Postgres, follower: Store, new: Sequence[Record]) -> list[Row]:
    roles = [f"member{number}" for number in range(WRITERS)]
    for role in roles:
        server.add_member(role)
    with ExitStack() as links:
        floor = _at_once([partial(_plain, links.enter_context(server.connect(role))) for role in roles], new)
    with ExitStack() as stack:
        stores = [stack.enter_context(closing(server.open(role))) for role in roles]
        for store in stores:
            store.check()
        cursor, seen = read_feed(follower, limit=1000)[2], set()
        with ThreadPoolExecutor(1) as pool:
            writing, done = pool.submit(_at_once, [store.create for store in stores], new), False
            while not done:
                time.sleep(0.1)
                done = writing.done()
                page, _, cursor = read_feed(follower, cursor, 1000)
                seen |= page.keys()
        each, slow = writing.result()
        counter = follower.create(Record(title="Counter", body="0", visibility="team"))
        _at_once([partial(_add_one, store) for store in stores], [counter] * WRITERS)
        [(total,)] = server.sql("ann", f"SELECT body FROM memdesk_records WHERE id = '{counter.id}'")
    plain = "plain INSERT and SELECT"
    return [
        Row("PostgreSQL, 50 writers: elapsed per record stored", each, floor=floor[0], floor_name=plain),
        Row("PostgreSQL, 50 writers: one store, 95th percentile", slow, floor=floor[1], floor_name=plain),
        Row("PostgreSQL, 50 writers: missed by a follower", len({one.id for one in new} - seen), "records", goal=0),
        Row("PostgreSQL, 50 writers of one record: lost", WRITERS - int(total), "edits", goal=0),
    ]


def _at_once(writers: Sequence[Callable[[Record], object]], work: Sequence[Record]) -> tuple[float, float]:
    """Milliseconds: all the elapsed time divided among the records, and the 95th percentile of one write."""
    times = []

    def write_share(number: int) -> None:
        for record in work[number :: len(writers)]:
            began = time.perf_counter()
            writers[number](record)
            times.append(time.perf_counter() - began)

    start = time.perf_counter()
    with ThreadPoolExecutor(len(writers)) as pool:
        list(pool.map(write_share, range(len(writers))))
    return (time.perf_counter() - start) * 1000 / len(work), statistics.quantiles(times, n=20)[-1] * 1000


def _plain(db: psycopg.Connection[Any], record: Record) -> None:
    db.execute(INSERT, (record.id, record.title, record.body))
    db.execute("SELECT * FROM plain WHERE id = %s", (record.id,)).fetchone()


def _add_one(store: Store, counter: Record) -> None:
    while now := store.get(counter.id):
        with suppress(ConflictError):
            store.update(replace(now, body=str(int(now.body) + 1)))
            return
