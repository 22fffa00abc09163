from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memdesk.config.settings import Settings
from memdesk.model.errors import ConflictError, MemdeskError, UnavailableError
from memdesk.model.records import KINDS, VISIBILITIES, Record
from memdesk.stores.vectros import api, feed, open_vectros
from memdesk.stores.vectros.mapping import from_row, to_patch, to_payload
from tests.stores.contract import FULL, note, read_feed
from tests.support.vectros_server import KEY

words = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), min_size=1, max_size=12)
labels = st.lists(words | st.sampled_from(["memdesk:project=x", "memdesk:", "a=b", ""]), max_size=3).map(tuple)
optional = st.none() | words
records = st.builds(
    Record,
    id=st.just("m1"),
    **dict.fromkeys(("title", "body"), words.filter(str.strip)),
    **dict.fromkeys(("tags", "files", "links", "cues", "commands", "errors"), labels),
    guard=st.booleans(),
    **dict.fromkeys(("project", "author", "agent", "workflow", "session", "origin", "superseded_by"), optional),
    kind=st.sampled_from(KINDS),
    visibility=st.sampled_from(VISIBILITIES),
    pinned=st.booleans(),
    status=st.sampled_from(["active", "superseded"]),
)


@given(records, records)
def test_any_record_reads_back_as_written_and_as_patched(first, second):
    row = {"externalId": "m1", "payload": to_payload(first, dated=True)}
    assert from_row(row) == first
    assert from_row(row | {"payload": row["payload"] | to_patch(row, second)}) == second


def test_loading_keeps_times_and_a_successor_that_comes_later(store, server):
    new = replace(note(1), created_at=1_700_000_000.25, updated_at=1_700_000_100.5, author="ada")
    old = replace(note(2), status="superseded", superseded_by=new.id)
    assert store.load([[old], [new], [replace(note(3), status="archived", superseded_by="mgone")]]) == 3
    assert store.get(new.id) == new
    assert store.row(old.id)["payload"]["supersededBy"] == new.id
    posts = len(server.seen("POST"))
    assert (store.load([[old], [new]]), len(server.seen("POST"))) == (0, posts)


def test_another_tool_s_record_is_read_and_keeps_its_fields_through_an_edit(store, server):
    row = server.add(title="Use cents", kind="project", area="money", priority=30, tags=["db"], threadId="s1")
    record = store.get(row["id"])
    assert (record.id, record.body, record.tags, record.pinned, record.project) == (
        row["id"], "Use cents", ("db", "money"), True, None
    )  # fmt: skip
    edited = replace(record, title="Prices are cents")
    assert store.update(edited).content == edited.content
    assert (row["payload"]["kind"], row["payload"]["priority"], row["payload"]["tags"]) == ("project", 30, ["db"])
    placed = replace(store.get(row["id"]), project="shop", tags=("db",))
    assert store.update(placed).content == placed.content
    assert store.create(record).id == row["id"] and len(server.stored()) == 1


def test_a_record_is_found_by_vectros_s_own_id_unless_it_is_of_another_type(store, server):
    record = store.create(FULL)
    assert store.get(server.stored()[0]["id"]) == record
    assert store.get(server.add("candidate", title="Unreviewed")["id"]) is None


def test_large_records_are_listed_whole(store):
    big = [store.create(replace(note(n), body=f"{n} " + "word " * 2000)) for n in range(5)]
    assert list(read_feed(store)[0].values()) == big


def test_requests_share_one_connection(store, server):
    store.update(store.create(note()))
    read_feed(store)
    assert len({request.port for request in server.requests}) == 1


@pytest.mark.parametrize("mishap", [{"stall": 3}, {}, {"status": 502, "body": "<html>"}])
def test_a_write_that_landed_unanswered_is_made_once(store, server, monkeypatch, mishap):
    monkeypatch.setattr(api, "TIMEOUT", 1.0)
    server.fail("POST", applied=True, **mishap)
    server.fail("PATCH", applied=True, **mishap)
    changed = store.update(replace(store.create(note()), body="Second."))
    assert (changed.version, [row["version"] for row in server.stored()]) == (2, [2])


def test_a_refusal_for_a_simultaneous_write_is_tried_again(store, server):
    record = store.create(note())
    server.fail("PATCH", status=409, body={"errorCode": "VERSION_CONFLICT"})
    assert store.update(replace(record, body="Second.")).version == 2
    server.fail("PATCH", status=409, times=9)
    with pytest.raises(ConflictError):
        store.update(store.get(record.id))


def test_retry_after_is_honoured_within_reason(store, server, monkeypatch):
    slept = []
    monkeypatch.setattr(api, "time", SimpleNamespace(sleep=slept.append, monotonic=api.time.monotonic))
    server.fail("POST", status=429, headers={"Retry-After": 42})
    store.create(note())
    server.fail("POST", status=429, headers={"Retry-After": 3600})
    with pytest.raises(UnavailableError, match="rate limit"):
        store.create(note())
    assert slept == [42]


@pytest.mark.parametrize(
    ("status", "body", "step"),
    [
        (400, {"message": f"bad {KEY} \x1b[2J", "requestId": "r-1"}, "request r-1"),
        (400, {"message": "No schema found for type memory"}, "vectros bootstrap --blueprint agentic-sdlc"),
        (400, {"errorCode": "AMBIGUOUS_RECORD_TYPE"}, "scoped to one"),
        (400, {"errorCode": "UNSUPPORTED_WIRE_VERSION"}, "Upgrade memdesk"),
        (401, {"errorCode": "UNAUTHORIZED"}, "without its key"),
        (403, {"errorCode": "INVALID_KEY"}, "key from VECTROS_API_KEY, or has revoked"),
        (403, {"message": "Missing records:c", "requestId": "r"}, "lacks a scope"),
        (402, {"message": "Credit ceiling reached"}, "plan's limit"),
        (404, {}, "no such record"),
        (413, "<html>", "Shorten"),
    ],
)
def test_a_fault_that_waiting_will_not_mend_is_explained_and_not_retried(store, server, status, body, step):
    server.fail(status=status, body=body, times=9)
    with pytest.raises(MemdeskError, match=step) as error:
        store.create(note())
    assert not isinstance(error.value, UnavailableError) and len(server.requests) == 1
    assert KEY not in str(error.value) and "\x1b" not in str(error.value)


@pytest.mark.parametrize("mishap", [{"status": 503}, {}, {"status": 200, "body": "<html>Log in to the wifi</html>"}])
def test_an_outage_is_retried_only_by_the_first_call_to_meet_it(store, server, mishap):
    server.fail(times=99, **mishap)
    for requests in (3, 4):
        with pytest.raises(UnavailableError):
            store.get("m1")
        assert len(server.requests) == requests


def test_a_check_names_the_bootstrap_command_and_needs_no_schema_scope(store, server):
    server.fail("GET /v1/schemas", status=403, body={"requestId": "r"})
    assert store.check() == []
    server.schemas.clear()
    with pytest.raises(MemdeskError, match="vectros bootstrap"):
        store.check()


def test_a_small_store_shows_deletions_and_undated_writes_at_the_next_poll(store, server):
    gone = server.add(title="Soon deleted")
    cursor = read_feed(store)[2]
    assert (store.changes(cursor, 100).records, store.changes(cursor, 100).cursor) == ((), cursor)
    del server.records[gone["id"]]
    server.add(title="Undated")
    page = store.changes(cursor, 100)
    assert page.reset and [record.title for record in page.records] == ["Undated"]


def test_a_large_store_is_polled_with_one_request_and_listed_now_and_then(store, server, monkeypatch):
    for number in range(450):
        server.add(title=f"Old {number}", updatedOn="2020-01-01")
    seen, _, cursor = read_feed(store)
    assert len(seen) == 450 and len(cursor) < 120
    server.add(title="Undated")
    added = store.create(note())
    server.requests.clear()
    seen, _, cursor = read_feed(store, cursor)
    assert (list(seen), len(server.requests), read_feed(store, cursor)[0]) == ([added.id], 1, {})
    monkeypatch.setattr(feed, "_LISTING_SECONDS", 0)
    monkeypatch.setattr(feed, "_SECONDS_PER_RECORD", 0)
    assert len(read_feed(store, cursor)[0]) == 452


@pytest.mark.parametrize("small", [200, 0])
def test_a_listing_that_lags_does_not_take_a_write_back(store, server, monkeypatch, small):
    monkeypatch.setattr(feed, "_SMALL", small)
    old = store.create(note(1))
    cursor = read_feed(store)[2]
    server.freeze_listings()
    server.add(title="By a teammate")
    new, archived = store.create(note(2)), store.update(replace(old, status="archived"))
    assert read_feed(store, cursor)[0].items() >= {new.id: new, old.id: archived}.items()
    monkeypatch.setattr(feed, "_LAG_SECONDS", 0)
    assert new.id not in read_feed(store)[0]


def test_a_first_listing_starts_again_when_its_page_cursor_has_expired(store, server):
    server.page = 1
    ids = {store.create(note(number)).id for number in range(3)}
    cursor = store.changes("", 1).cursor
    server.fail("GET /v1/records", status=400)
    assert set(read_feed(store, cursor)[0]) == ids


def test_another_key_is_another_reader(store, server, caller):
    cursor = read_feed(store)[2]
    server.key = "ssk_test_invalid_other"
    with closing(open_vectros(replace(caller, env=caller.env | {"VECTROS_API_KEY": server.key}), Settings())) as other:
        assert other.identity != store.identity and server.key not in other.identity
        assert other.changes(cursor, 10).reset
