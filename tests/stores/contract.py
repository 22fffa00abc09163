"""What every store must do. A store's tests subclass `StoreContract` and give a `store` fixture."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from memdesk.model.errors import ConflictError
from memdesk.model.records import KINDS, Record

FULL = Record(
    title='Don\'t: use "quotes" & [brackets] / 数据库',
    body="---\nLine one.\n\n# Not a title\n'); DROP TABLE x; -- %s {0} \\n 🙂\n部署前必须先运行数据库迁移",
    kind="gotcha",
    tags=("two words", "ünï", "a:b"),
    files=("src/a b.py", "README.md"),
    links=("mdeadbeef0000", "Some title"),
    cues=("when deploying, or not",),
    commands=("git push --force", "psql -c 'select a, b'"),
    errors=("error: expected a, got b",),
    guard=True,
    project="example.com/acme/shop",
    visibility="agent",
    pinned=True,
    agent="support-bot",
    workflow="w-1",
    session="7172bd20-0000-4000-8000-000000000000",
    origin="a test",
)


def note(number=0):
    return Record(title=f"Note {number}", body=f"Body of note {number}.")


def shared(number=0):
    return replace(note(number), visibility="team")


def read_feed(store, cursor="", limit=100):
    """The records that a follower would hold after these changes, the ids it would drop, and its cursor."""
    seen, removed, more = {}, set(), True
    while more:
        page = store.changes(cursor, limit)
        seen |= {record.id: record for record in page.records}
        removed = (removed - {record.id for record in page.records}) | set(page.removed)
        cursor, more = page.cursor, page.more
    return {id: record for id, record in seen.items() if id not in removed}, removed, cursor


def needs(store, ability):
    if ability not in store.abilities:
        pytest.skip(f"{store.name} declares no {ability}")


class StoreContract:
    def test_every_field_reads_back(self, store):
        store.create(FULL)
        found = store.get(FULL.id)
        assert (found.id, found.content, found.origin, found.version) == (FULL.id, FULL.content, "a test", 1)
        assert found.updated_at >= found.created_at > 0

    def test_every_kind_reads_back(self, store):
        ids = [store.create(replace(note(), kind=kind)).id for kind in KINDS]
        assert tuple(store.get(id).kind for id in ids) == KINDS

    def test_an_unknown_id_is_none(self, store):
        assert [store.get(id) for id in ("m000000000000", "../x", "a b'c")] == [None, None, None]

    def test_creating_again_writes_nothing(self, store):
        first = store.create(note())
        assert store.create(replace(first, body="Other words.")).body == first.body
        assert list(read_feed(store)[0]) == [first.id]

    def test_an_update_makes_the_next_version(self, store):
        first = store.create(FULL)
        changed = replace(first, body="Changed.", tags=(), pinned=False, workflow=None)
        assert store.update(changed).version == store.get(first.id).version == 2
        assert store.get(first.id).content == changed.content

    def test_a_stale_update_is_a_conflict(self, store):
        first = store.create(note())
        store.update(replace(first, body="Second."))
        with pytest.raises(ConflictError):
            store.update(replace(first, body="Lost?"))
        assert store.get(first.id).body == "Second."

    def test_one_of_several_updates_at_once_wins(self, store):
        first = store.create(note())

        def attempt(number):
            try:
                return store.update(replace(first, body=f"Try {number}.")).body
            except ConflictError:
                return None

        with ThreadPoolExecutor(4) as pool:
            winners = [body for body in pool.map(attempt, range(4)) if body]
        assert winners == [store.get(first.id).body]

    def test_many_are_read_and_updated_at_once(self, store):
        ids = [f"r{number}" for number in range(5, 0, -1)]
        store.load([[replace(note(), id=id)] for id in ids])
        found = store.get_all([*ids, "unknown"])
        stored = store.update_all([replace(found[id], body=id, tags=(id,)) for id in ids])
        assert [(one.id, one.body, one.tags, one.version) for one in stored] == [(id, id, (id,), 2) for id in ids]
        assert store.get_all(ids) == read_feed(store)[0] == dict(zip(ids, stored, strict=True))
        assert (len(found), store.get_all([]), store.update_all([])) == (5, {}, [])

    @pytest.mark.parametrize("stale", ["changed", "named twice"])
    def test_a_stale_one_among_many_is_a_conflict(self, store, stale):
        first, second = store.create(note(1)), store.create(note(2))
        if stale == "changed":
            store.update(replace(second, body="Kept."))
        with pytest.raises(ConflictError):
            store.update_all([first, replace(second if stale == "changed" else first, body="Lost?")])
        assert "Lost?" not in [record.body for record in store.get_all([first.id, second.id]).values()]

    def test_archived_and_superseded_records_read_back_and_return(self, store):
        old, new = store.create(note(1)), store.create(note(2))
        old = store.update(replace(old, status="superseded", superseded_by=new.id))
        assert (store.get(old.id).status, store.get(old.id).superseded_by) == ("superseded", new.id)
        old = store.update(replace(old, status="archived", superseded_by=None))
        assert read_feed(store)[0][old.id].status == "archived"
        store.update(replace(old, status="active"))
        assert store.get(old.id).content == note(1).content

    def test_the_feed_pages_and_goes_on_from_its_cursor(self, store):
        ids = [store.create(note(number)).id for number in range(7)]
        seen, _, cursor = read_feed(store, limit=3)
        assert sorted(seen) == sorted(ids)
        store.update(replace(seen[ids[0]], body="Changed."))
        added = store.create(note(8))
        later = read_feed(store, cursor)[0]
        assert later[ids[0]].body == "Changed."
        assert added.id in later

    def test_loading_is_safe_to_repeat(self, store):
        histories = [[note(number)] for number in range(3)]
        assert (store.load(histories[:2]), store.load(histories)) == (2, 1)
        assert len(read_feed(store)[0]) == 3

    def test_history_is_kept_and_loaded(self, store):
        needs(store, "history")
        first = replace(note(), created_at=1_700_000_000.25, updated_at=1_700_000_000.25)
        second = replace(first, body="Second.", version=2, updated_at=1_700_000_100.5)
        store.load([[first, second]])
        store.update(replace(second, body="Third."))
        versions = [*store.history(first.id), store.get(first.id)]
        assert [(one.version, one.body) for one in versions] == [(1, first.body), (2, "Second."), (3, "Third.")]
        assert (versions[1].updated_at, versions[2].created_at) == (second.updated_at, first.created_at)

    def test_a_purge_reaches_the_feed(self, store):
        needs(store, "purge")
        record = store.update(replace(store.create(note()), body="Second."))
        cursor = read_feed(store)[2]
        store.purge([record.id, "m000000000000"], thorough=True)
        assert (store.get(record.id), store.history(record.id)) == (None, [])
        assert record.id in read_feed(store, cursor)[1]

    def test_a_sound_store_reports_no_problem(self, store):
        assert store.check() == []
