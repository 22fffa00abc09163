import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from copy import copy
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memdesk.model.records import STATUSES, VISIBILITIES, Changes, Record, Scope
from memdesk.search.index import STORE, Index
from memdesk.search.query import Query
from memdesk.search.ranking import rank
from tests.search.notes import NOTES, WEBHOOKS, ids, note

ALL = Scope()


def search(index, text, scope=ALL):
    return ids(rank(index, Query(text), scope, 50))


def some(values):
    return st.frozensets(st.sampled_from(values), max_size=2)


NAMES = st.sampled_from([None, "a", "b"])
RECORDS = st.builds(
    Record, id=st.sampled_from("123456"), title=st.just("Shared"), body=st.sampled_from(["one", "two " * 300]),
    project=NAMES, agent=NAMES, workflow=NAMES, session=NAMES, pinned=st.booleans(), tags=some("xy").map(tuple),
    visibility=st.sampled_from(VISIBILITIES), status=st.sampled_from(STATUSES), kind=st.sampled_from(["fact", "fix"]),
    created_at=st.sampled_from([1.0, 2.0, 3.0]),
)  # fmt: skip
FILTERS = {
    "projects": some("ab"), "everywhere": st.booleans(), "agent": NAMES, "owner": st.booleans(), "tags": some("xy"),
    "visibilities": some(VISIBILITIES), "statuses": some(STATUSES), "kinds": some(["fact", "fix"]), "workflow": NAMES,
    "session": NAMES, "pinned": st.booleans(), "since": st.just(2.0), "until": st.just(3.0),
}  # fmt: skip
SCOPES = st.lists(st.sampled_from(list(FILTERS)), max_size=3).flatmap(
    lambda names: st.builds(Scope, **{name: FILTERS[name] for name in names})
)
PAGES = st.builds(Changes, records=st.lists(RECORDS, max_size=6).map(tuple), removed=some("123456").map(tuple))


def test_every_reader_agrees_with_the_scope_after_any_changes(make_index):
    index = make_index()

    @given(st.lists(st.tuples(PAGES, SCOPES), min_size=1, max_size=4))
    def check(steps):
        held = {}
        index.apply(STORE, Changes(reset=True))
        for page, scope in steps:
            index.apply(STORE, page)
            held = {k: v for k, v in (held | {one.id: one for one in page.records}).items() if k not in page.removed}
            wanted = sorted(filter(scope.admits, held.values()), key=lambda one: (one.created_at, one.id))[::-1]
            assert index.records(scope) == wanted
            assert index.records(scope, limit=2, offset=1) == wanted[1:3]
            assert index.count(scope) == len(wanted)
            assert sorted(search(index, "shared", scope)) == sorted(ids(wanted))

    check()


def test_sources_keep_their_own_records_and_cursors(make_index):
    index = make_index(NOTES)
    index.apply("docs:p", Changes(records=(note("doc", "Webhooks are described here."),), cursor="d"))
    index.apply(STORE, Changes(reset=True, cursor="2"))
    assert (index.cursor(STORE), index.cursor("docs:p"), index.cursor("other")) == ("2", "d", "")
    assert (index.count(ALL), index.count(ALL, "docs:p")) == (0, 1)


def test_only_changed_text_is_embedded_again(make_index, embedder):
    index = make_index(NOTES, embedder)
    index.apply(STORE, Changes(records=(*(replace(one, pinned=True, version=2) for one in NOTES),)))
    assert index.waiting() == 0
    assert search(index, "kubernetes chart rollout")[0] == "helm"
    index.apply(STORE, Changes(records=(replace(WEBHOOKS, body="Zebras now."),)))
    assert index.waiting() == 1
    assert search(index, "zebras")[0] == "webhooks"


def test_another_model_embeds_everything_again(make_index, embedder):
    index = make_index(NOTES, embedder)
    index.embedder = copy(embedder)
    index.embedder.name = "other"
    assert index.waiting() == len(NOTES)
    assert search(index, "helm") == ["helm"]
    assert index.embed_pending(2) == len(NOTES) - 2
    assert index.embed_pending(9) == 0


def test_searches_and_writes_go_on_while_the_model_runs(make_index, embedder):
    index, running, release = make_index(NOTES), threading.Event(), threading.Event()

    def encode(text, *limit):
        if not limit:
            running.set()
            assert release.wait(30)
        return embedder.encode(text, *limit)

    index.embedder = copy(embedder)
    index.embedder.encode = encode
    with ThreadPoolExecutor() as pool:
        embedding = pool.submit(index.embed_pending, 9)
        assert running.wait(30)
        index.apply(STORE, Changes(removed=("redis",)))
        assert search(index, "helm") == ["helm"]
        release.set()
        assert embedding.result() == 0
    assert "redis" not in search(index, "redis")


def test_a_write_by_another_process_shows_in_the_next_search(make_index, tmp_path):
    index = make_index(NOTES)
    assert search(index, "zebras webhooks") == ["webhooks"]
    program = (
        "import sys, pathlib; from memdesk.model.records import *; from memdesk.search.index import Index;"
        "Index(pathlib.Path(sys.argv[1]), None).apply("
        "'store', Changes(records=(Record(id='z', title='Zebras', body='b'),), removed=('webhooks',)))"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path / "index.db"], check=True)
    assert search(index, "zebras webhooks") == ["z"]


def test_a_record_is_never_missing_while_it_is_edited(make_index):
    reader, writer = make_index(NOTES), make_index()
    pages = (Changes(records=(replace(WEBHOOKS, body=f"Take {number}."),)) for number in range(60))
    with ThreadPoolExecutor(4) as pool:
        jobs = [(pool.submit(writer.apply, STORE, page), pool.submit(search, reader, "webhooks")) for page in pages]
    assert all((write.result(), found.result()) == (None, ["webhooks"]) for write, found in jobs)


def garbage(path):
    path.write_bytes(b"not a database" * 999)


def holed(path):
    whole = path.read_bytes()
    path.write_bytes(whole[:8192] + b"\xff" * (len(whole) - 8192))


def run(statement):
    def change(path):
        with closing(sqlite3.connect(path, isolation_level=None)) as sql:
            sql.execute(statement)

    return change


@pytest.mark.parametrize(
    "spoil",
    [
        garbage,
        holed,
        run("PRAGMA user_version = 999"),
        run("DROP TABLE passages"),
        run("UPDATE records SET data = '['"),
        run("UPDATE vectors SET vector = x'00' WHERE number = 2"),
        run("UPDATE word_signs SET signs = x'00'"),
    ],
)
def test_a_spoiled_file_begins_again(make_index, embedder, tmp_path, spoil):
    make_index(NOTES, embedder).close()
    spoil(tmp_path / "index.db")
    index = make_index(embedder=embedder)
    assert (search(index, "webhooks"), index.cursor(STORE)) == ([], "")
    index.apply(STORE, Changes(records=(WEBHOOKS,), cursor="2"))
    assert (search(index, "webhooks"), index.cursor(STORE)) == (["webhooks"], "2")


def test_a_page_that_follows_lost_pages_does_not_move_the_cursor(make_index):
    index = make_index(NOTES)
    assert index.cursor(STORE) == "1"
    make_index().clear()
    index.apply(STORE, Changes(records=(WEBHOOKS,), cursor="2"))
    assert index.cursor(STORE) == ""


def test_a_file_deleted_while_open_is_made_again(make_index, tmp_path):
    index = make_index(NOTES)
    assert search(index, "helm") == ["helm"]
    (tmp_path / "index.db").unlink()
    assert (search(index, "helm"), index.cursor(STORE)) == ([], "")


def test_erasing_leaves_no_trace(make_index, tmp_path):
    index = make_index([*NOTES, note("secret", "See xylophonic/quagga.py", project="xylophonic")])
    index.apply(STORE, Changes(removed=("secret",)))
    index.erase()
    left = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert b"ylophon" not in left
    assert b"uagga" not in left
    assert search(index, "helm") == ["helm"]


def test_a_record_is_found_by_id_title_or_the_start_of_its_id(make_index):
    index = make_index([*NOTES, note("helm2", "More."), note("old", "Gone.", status="archived")])
    assert ids(index.find("helm", ALL)) == ["helm"]
    assert ids(index.find("hel", ALL)) == ["helm2", "helm"]
    assert ids(index.find("dedupe WEBHOOKS", ALL)) == ["webhooks"]
    assert index.find("old", ALL) == index.find("", ALL) == index.find("%", ALL) == []
    assert index.get("old").status == "archived"


def test_the_file_is_its_owners_alone(tmp_path):
    with closing(Index(tmp_path / "index.db", None)):
        assert {path.stat().st_mode & 0o077 for path in tmp_path.iterdir()} == {0}
