from contextlib import closing
from dataclasses import replace

import pytest

from memdesk.stores.sql.store import open_sqlite
from tests.stores.contract import StoreContract, note, read_feed


class TestSqlite(StoreContract):
    @pytest.fixture
    def store(self, tmp_path):
        with closing(open_sqlite(tmp_path / "store.db")) as store:
            yield store


def test_a_cursor_of_another_database_resets_the_reader(tmp_path):
    with closing(open_sqlite(tmp_path / "a.db")) as first, closing(open_sqlite(tmp_path / "b.db")) as second:
        first.create(note(1))
        record = second.create(note(2))
        page = second.changes(read_feed(first)[2], 10)
    assert page.reset
    assert page.records == (record,)


def test_a_thorough_purge_leaves_no_trace_in_the_files(tmp_path):
    with closing(open_sqlite(tmp_path / "store.db")) as store:
        gone, kept = store.create(replace(note(1), body="Unrepeatable.")), store.create(note(2))
        store.update(replace(gone, title="Renamed"))
        store.update(replace(kept, title="Renamed"))
        store.purge([gone.id], thorough=True)
        assert store.history(kept.id) == [kept]
        assert not [path for path in tmp_path.iterdir() if b"Unrepeatable" in path.read_bytes()]
