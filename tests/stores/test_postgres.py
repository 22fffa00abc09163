"""The contract, and writers side by side."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace

import pytest

from memdesk.model.errors import ConflictError, MemdeskError
from tests.stores.contract import StoreContract, note, read_feed, shared
from tests.support.postgres import ADMINISTRATION
from tests.support.user import eventually


class TestMember(StoreContract):
    @pytest.fixture
    def store(self, ann):
        return ann


def test_the_owner_of_a_database_needs_no_setup(postgres_server):
    postgres_server.set_up_team(tables=False)
    with closing(postgres_server.open("memdesk_admin")) as store:
        record = store.update(replace(store.create(note()), body="Second."))
        assert (read_feed(store)[0], len(store.history(record.id)), store.check()) == ({record.id: record}, 1, [])
        store.purge([record.id], thorough=True)
        assert read_feed(store)[:2] == ({}, {record.id})


def test_first_uses_at_once_migrate_once(postgres_server):
    postgres_server.set_up_team(tables=False)

    def first_use(number):
        with closing(postgres_server.open("memdesk_admin")) as store:
            store.create(note(number))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(first_use, range(8)))
    assert postgres_server.sql("postgres", "SELECT position FROM memdesk_clock") == [(8,)]


def test_a_member_who_comes_before_the_tables_is_told_what_to_do(postgres_server):
    postgres_server.set_up_team(tables=False)
    with closing(postgres_server.open("ann")) as store, pytest.raises(MemdeskError, match="database's owner run"):
        store.check()


def test_a_newer_format_is_left_alone(postgres, ann):
    postgres.sql("postgres", "UPDATE memdesk_formats SET version = 99")
    with pytest.raises(MemdeskError, match="Upgrade memdesk"):
        ann.create(note())


def test_members_editing_at_once_lose_no_update(ann, bob):
    counter = ann.create(replace(shared(), body="0"))

    def add_ten(store):
        added = 0
        while added < 10:
            with suppress(ConflictError):
                now = store.get(counter.id)
                store.update(replace(now, body=str(int(now.body) + 1)))
                added += 1

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_ten, [ann, bob, ann, bob]))
    assert [int(one.body) for one in [*bob.history(counter.id), bob.get(counter.id)]] == list(range(41))


def test_members_loading_the_same_records_at_once_add_each_once(ann, bob):
    histories = [[shared(number)] for number in range(200)]
    with ThreadPoolExecutor(2) as pool:
        assert sum(pool.map(lambda store: store.load(histories), [ann, bob])) == 200


def test_the_feed_holds_a_write_that_began_first_and_committed_last(postgres, ann, bob):
    early = ann.create(shared(1))
    with postgres.connect("ann") as slow, slow.transaction():
        slow.execute("UPDATE memdesk_records SET body = 'Slow.'")
        late = bob.create(shared(2))
        seen, _, cursor = read_feed(bob)
        assert (seen[early.id].body, late.id in seen) == (early.body, True)
    assert read_feed(bob, cursor)[0][early.id].body == "Slow."


def test_no_position_shows_while_a_lower_one_is_uncommitted(postgres, ann, bob):
    early, late = ann.create(shared(1)), shared(2)
    cursor = read_feed(bob)[2]
    with ThreadPoolExecutor(1) as pool, postgres.connect("ann") as slow, slow.transaction():
        slow.execute("SET CONSTRAINTS ALL IMMEDIATE")  # Holds it in the middle of what a commit does.
        slow.execute("UPDATE memdesk_records SET body = 'Slow.'")
        writing = pool.submit(bob.create, late)
        eventually(lambda: writing.done() or postgres.sql("postgres", "SELECT 1 FROM pg_locks WHERE NOT granted"))
        before, _, cursor = read_feed(ann, cursor)
    assert (before | read_feed(ann, cursor)[0]).keys() == {early.id, late.id}


def test_a_follower_of_many_writers_misses_nothing(ann, bob):
    seen, cursor = {}, ""
    with ThreadPoolExecutor(6) as pool:
        writes = [pool.submit(ann.create, shared(number) if number % 3 else note(number)) for number in range(240)]
        while not all(write.done() for write in writes):
            page, _, cursor = read_feed(bob, cursor, limit=7)
            seen |= page
    seen |= read_feed(bob, cursor)[0]
    assert seen.keys() == {write.result().id for write in writes if write.result().visibility == "team"}


def test_a_restored_backup_keeps_its_rules_and_resets_readers(postgres, ann, bob):
    kept, private, left = ann.create(shared(1)), ann.create(note(2)), bob.create(shared(3))
    bob.create(note(4))
    backup = postgres.run("pg_dump", postgres.url("postgres"))
    ann.create(shared(5))
    cursor = read_feed(ann)[2]
    postgres.set_up_team(tables=False)
    postgres.run("psql", "-X", "-v", "ON_ERROR_STOP=1", postgres.url("postgres"), stdin=backup)
    assert bob.get(private.id) is None
    postgres.sql("postgres", ADMINISTRATION)
    page = ann.changes(cursor, 100)
    assert page.reset
    assert {one.id: one.author for one in page.records} == {kept.id: "ann", private.id: "ann", left.id: "bob"}
    assert postgres.sql("postgres", "SELECT DISTINCT owner FROM memdesk_records") == [("ann",)]
