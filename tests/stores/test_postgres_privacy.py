"""What one member can learn of, and do to, another's records: through memdesk and with plain SQL."""

from contextlib import closing, suppress
from dataclasses import replace

import psycopg
import pytest

from memdesk.model.errors import MemdeskError
from tests.stores.contract import note, read_feed, shared

TABLES = ("memdesk_records", "memdesk_versions", "memdesk_feed", "memdesk_clock", "memdesk_formats")


def everything(postgres, role):
    return [sorted(postgres.sql(role, f"SELECT t::text FROM {table} t")) for table in TABLES]


@pytest.mark.parametrize("other", ["bob", "memdesk_admin"])
@pytest.mark.parametrize("visibility", ["private", "agent"])
def test_plain_sql_neither_reads_nor_changes_what_is_not_shared(postgres, ann, other, visibility):
    record = ann.create(replace(note(), visibility=visibility, agent="bot"))
    ann.update(replace(record, body="Second."))
    ann.purge([ann.create(note(2)).id])
    before = everything(postgres, "postgres")
    assert everything(postgres, other)[:3] == [[], [], []]
    for table in TABLES[:3]:
        assert postgres.sql(other, f"UPDATE {table} SET id = 'x'") == postgres.sql(other, f"DELETE FROM {table}") == 0
    with pytest.raises(psycopg.Error, match="Only its owner"):
        postgres.sql(other, f"INSERT INTO memdesk_versions VALUES ('{record.id}', 0, '{{}}')")
    assert everything(postgres, "postgres") == before


def test_team_records_cross_and_private_ones_do_not(ann, bob):
    team, private = ann.create(shared(1)), ann.create(note(2))
    assert read_feed(bob)[:2] == ({team.id: team}, set())
    assert (bob.get(private.id), team.author) == (None, "ann")


def test_a_record_made_private_leaves_the_others_and_its_private_versions_never_show(postgres, ann, bob):
    record = ann.create(replace(shared(), body="Open."))
    cursor = read_feed(bob)[2]
    record = ann.update(replace(record, visibility="private", body="Secret one."))
    record = ann.update(replace(record, body="Secret two."))
    seen, removed, cursor = read_feed(bob, cursor)
    assert (seen, removed, bob.history(record.id)) == ({}, {record.id}, [])
    assert ann.changes("", 10).records == (record,)
    record = ann.update(replace(record, body="Secret three."))
    assert read_feed(bob, cursor)[:2] == ({}, set())
    ann.update(replace(record, visibility="team", body="Open again."))
    assert read_feed(bob, cursor)[0][record.id].body == "Open again."
    assert [one.body for one in bob.history(record.id)] == ["Open."]
    assert len(ann.history(record.id)) == 4
    assert "Secret" not in str(everything(postgres, "bob"))


def test_the_author_is_who_wrote_the_words(postgres, ann, bob):
    first = replace(shared(), author="carol")
    ann.load([[first, replace(first, version=2)]])
    archived = bob.update(replace(ann.get(first.id), status="archived", author="carol"))
    edited = bob.update(replace(archived, body="Bob's words.", author="ann"))
    assert [one.author for one in (*ann.history(first.id), edited)] == ["ann", "ann", "ann", "bob"]
    postgres.sql("ann", "SET ROLE memdesk_team; UPDATE memdesk_records SET body = 'Rude.', author = 'bob'")
    assert (bob.get(first.id).author, bob.history(first.id)[-1]) == ("ann", edited)


def test_a_member_cannot_take_a_shared_record(ann, bob):
    record, rival = ann.create(shared()), bob.create(note())
    with pytest.raises(MemdeskError, match="belongs to ann"):
        bob.update(replace(record, visibility="private"))
    with pytest.raises(MemdeskError, match="a private record cannot supersede it"):
        bob.update(replace(record, status="superseded", superseded_by=rival.id))
    with pytest.raises(MemdeskError, match="Archive it instead"):
        bob.purge([rival.id, record.id])
    assert (ann.get(record.id), bob.get(rival.id)) == (record, rival)
    edited = bob.update(replace(record, body="Now in Bob's words."))
    with pytest.raises(MemdeskError, match="belongs to ann"):
        bob.update(replace(edited, visibility="agent", agent="bot"))


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE memdesk_records SET owner = 'bob'",
        "UPDATE memdesk_records SET visibility = 'private'",
        "UPDATE memdesk_records SET id = 'other'",
        "UPDATE memdesk_records SET tags = '[1]'",
        "UPDATE memdesk_records SET links = '{}'",
        "UPDATE memdesk_records SET commands = '[1]'",
        "UPDATE memdesk_records SET errors = '{}'",
        "UPDATE memdesk_records SET created_at = 'NaN'",
        "UPDATE memdesk_versions SET record = '{}'",
        "UPDATE memdesk_clock SET position = 0",
        "INSERT INTO memdesk_versions SELECT id, 0, '{}' FROM memdesk_records",
        "INSERT INTO memdesk_feed VALUES ('x', 99)",
        "TRUNCATE memdesk_records CASCADE",
        *(f"DELETE FROM {table}" for table in TABLES),
    ],
)
def test_plain_sql_cannot_take_or_spoil_a_shared_record(postgres, ann, statement):
    ann.update(replace(ann.create(shared()), body="Second."))
    before = everything(postgres, "postgres")
    with suppress(psycopg.DatabaseError):
        postgres.sql("bob", statement)
    assert everything(postgres, "postgres") == before


def test_an_id_that_is_privately_taken_is_an_error(ann, bob):
    taken, other = ann.create(note(1)), note(2)
    with pytest.raises(MemdeskError, match=f"{taken.id} is taken"):
        bob.load([[other], [replace(taken, body="Bob's.")]])
    bob.purge([taken.id])
    assert (ann.get(taken.id), bob.get(other.id)) == (taken, None)


def test_a_role_outside_the_team_reads_nothing(postgres, ann):
    ann.create(shared())
    postgres.sql("postgres", "REVOKE memdesk_team FROM bob")
    with closing(postgres.open("bob")) as store, pytest.raises(MemdeskError, match="grant your role"):
        store.changes("", 10)


def test_a_superuser_is_warned_and_is_not_served_private_records(postgres, ann):
    private = ann.update(replace(ann.create(shared()), visibility="private"))
    with closing(postgres.open("postgres")) as store:
        [warning] = store.check()
        store.purge([private.id])
        assert (store.get(private.id), store.history(private.id), read_feed(store)[0]) == (None, [], {})
    assert "bypasses row-level security" in warning
    assert (ann.get(private.id), len(ann.history(private.id))) == (private, 1)


@pytest.mark.parametrize(
    ("statement", "warning"),
    [
        ("ALTER ROLE ann BYPASSRLS", "bypasses"),
        ("ALTER TABLE memdesk_versions NO FORCE ROW LEVEL SECURITY", "has been lifted"),
        ("GRANT ALL ON ALL TABLES IN SCHEMA public TO memdesk_team", "TRUNCATE"),
    ],
)
def test_a_weakened_setup_is_reported(postgres, ann, statement, warning):
    postgres.sql("postgres", statement)
    [problem] = ann.check()
    assert warning in problem
