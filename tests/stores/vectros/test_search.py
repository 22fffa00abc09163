import json
from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memdesk.config.settings import Settings, Timeouts
from memdesk.model.errors import MemdeskError, UnavailableError
from memdesk.model.records import Record, Scope
from memdesk.stores.vectros import open_vectros
from memdesk.stores.vectros.search import SEARCHES_A_MINUTE, clean_query
from tests.stores.contract import note
from tests.support.user import eventually
from tests.support.vectros_server import FIREWALL

LESSON = "Stripe redelivers webhooks for three days, so dedupe on the event id."
PROMPT = "Why does Stripe redeliver webhooks, and should we dedupe on the event id?"
SECRET = "ghp_" + "a1B2c3D4e5F6" * 3
AWKWARD = [
    "<b>",
    "../",
    "localhost",
    "127.0.0.1",
    "select",
    "from",
    "union",
    "drop",
    "table",
    "update",
    "set",
    "🙂" * 900,
]


@given(st.lists(st.sampled_from([*AWKWARD, "delete", "insert", "into", " ", " ", "\ud800", '"']) | st.text(max_size=5)))
def test_any_prompt_makes_a_query_that_fits_and_passes_the_firewall(parts):
    query = clean_query("".join(parts))
    assert not FIREWALL.search(query)
    assert len(json.dumps(query, ensure_ascii=False).encode()) < 7500


def test_a_query_keeps_its_words_and_loses_its_secrets():
    assert (
        clean_query(f"update the user_id table, {SECRET} 数据库 <private>x</private>")
        == "update the user_id table 数据库"
    )


def test_only_current_records_of_the_project_are_found_with_documents_and_other_types(store, server):
    for title, fields in {
        "ours": {"project": "shop"}, "theirs": {"project": "fleet"}, "old": {"status": "superseded"},
        "gone": {"status": "archived"}, "bot's": {"visibility": "agent", "agent": "bot"},
    }.items():  # fmt: skip
        store.create(Record(title=title, body=LESSON, **fields))
    server.add(title="foreign", body=LESSON)
    server.add("candidate", title="unreviewed", body=LESSON)
    server.add("decision", title="A decision", body=LESSON)
    server.add("decision", title="A retired decision", body=LESSON, status="superseded")
    server.add_document("Payments guide", LESSON)
    found = store.search(PROMPT, Scope(projects=frozenset({"shop"})), 20, 30)
    assert {record.title for record in found} == {"ours", "foreign", "A decision", "Payments guide"}
    assert server.seen("POST /v1/search")[0].body["textMode"] == "OR"


def test_a_hurried_search_takes_passages_from_its_first_hits_alone(store, server):
    for number in range(5):
        server.add_document(f"Guide {number}", LESSON)
    server.add(title="Last", body="Stripe.")
    found = [store.search(PROMPT, Scope(), 20, seconds, lambda _: note()) for seconds in (2, 30)]
    assert [[record.version for record in hits] for hits in found] == [[0, 0, 0, 1], [0, 0, 0, 0, 0, 1]]


def test_a_prompt_costs_one_request_once_the_local_copy_has_the_hits(member, server):
    server.add(title="Stripe webhooks", body=LESSON)
    session = member.conversation()
    member.finish_jobs()
    server.requests.clear()
    assert session.ask(f"{PROMPT} See <code>../hooks</code> on localhost, {SECRET}").context.count(LESSON) == 1
    [request] = server.requests
    assert SECRET not in str(request.body) and member.faults() == []


def test_what_only_vectros_has_is_recalled_through_the_same_gate(member, server):
    session = member.conversation()
    member.finish_jobs()
    server.add(title="Stripe webhooks", body=LESSON)
    server.add_document("Office plants", "We should water the ferns on the windowsill every Monday.")
    server.add_document("Helm guide", "Helm upgrades in staging need the atomic flag, or a failed release stays.")
    context = session.ask(PROMPT).context
    assert LESSON in context and "ferns" not in context
    assert (
        "need the atomic flag" in session.ask("Do helm upgrades in staging need the atomic flag for a release?").context
    )


def test_a_record_is_verified_and_found_while_indexing_lags(member, server):
    server.lag = 3600
    member.propose(LESSON)
    assert server.stored() == server.stored("candidate") == server.seen("POST") == []
    member.run("dispose", "s1", "c1=stored")
    assert server.seen(f"GET /v1/records/{server.stored()[0]['id']}")
    assert [hit["body"] for hit in member.json("search", "stripe webhooks")] == [LESSON]


@pytest.mark.parametrize(
    ("mishap", "attempts"),
    [({"stall": 60}, 1), ({"status": 429, "headers": {"Retry-After": 50}}, 1), ({"status": 500}, 2)],
)
def test_the_local_copy_answers_alone_and_a_costly_failure_is_met_once(member, server, mishap, attempts):
    member.run("remember", LESSON)
    member.finish_jobs()
    member.runtime.timeouts = replace(member.runtime.timeouts, remote_store=Timeouts().remote_store)
    server.fail("POST /v1/search", times=9, **mishap)
    assert all(LESSON in member.conversation().ask(PROMPT).context for _ in range(2))
    assert len(server.seen("POST /v1/search")) == attempts
    member.runtime.flush()
    assert [(fault.area, fault.quiet) for fault in member.faults()] == [("search", True)]


def test_a_pause_binds_the_next_process_but_not_a_patient_search(store, server, caller):
    server.fail("POST /v1/search", stall=60)
    with closing(open_vectros(caller, Settings())) as later:
        for one in (store, later):
            with pytest.raises(UnavailableError, match="slow"):
                one.search(PROMPT, Scope(), 5, 1)
        assert len(server.requests) == 1
        assert later.search(PROMPT, Scope(), 5, 30) == store.search(PROMPT, Scope(), 5, 2) == []


def test_a_hit_that_is_slow_to_fetch_is_left_out(store, server):
    server.add(title="Slow", body=LESSON)
    server.add_document("Quick", LESSON)
    server.fail("GET /v1/records/", stall=60)
    assert [record.title for record in store.search(PROMPT, Scope(), 5, 1.5)] == ["Quick"]


def test_searching_as_you_type_leaves_room_for_writes_on_the_free_plan(member, server):
    server.rate = 60
    member.run("remember", LESSON)
    assert all(member.json("search", PROMPT[:length]) for length in range(15, len(PROMPT)))
    assert len(server.seen("POST /v1/search")) == SEARCHES_A_MINUTE
    member.run("remember", "Use pnpm, not npm.")


def test_the_firewall_is_not_mistaken_for_a_bad_key(store, server):
    server.fail(status=403, body="<html>Request blocked</html>")
    with pytest.raises(MemdeskError, match="firewall"):
        store.search(PROMPT, Scope(), 5, 30)


def test_a_local_folder_sends_nothing(member, server):
    member.set(local_folders=member.repo)
    member.run("remember", LESSON)
    assert LESSON in member.conversation().ask(PROMPT).context
    member.finish_jobs()
    assert server.requests == []


def test_a_write_that_cannot_be_verified_leaves_the_candidate_pending_and_ends_as_one_record(member, server):
    member.propose(LESSON)
    server.fail("POST /v1/records", applied=True, times=99)
    server.fail("GET", status=503, times=99)
    member.refused("dispose", "s1", "c1=stored")
    assert (len(member.pending()), len(server.stored())) == (1, 1)
    server.mishaps.clear()
    member.run("dispose", "s1", "c1=stored", check=False)
    assert (member.pending(), [row["status"] for row in server.stored()]) == ([], ["ACTIVE"])
    member.run("undo")
    assert (len(member.pending()), [row["status"] for row in server.stored()]) == (1, ["ARCHIVED"])


def test_without_the_service_a_hook_ends_while_vectros_still_hangs(member, server):
    member.set(service="off", embedding_model="off")
    member.run("init")
    member.run("remember", LESSON)
    member.finish_jobs()
    session = member.conversation(wired=True)
    server.fail("POST /v1/search", stall=60, times=9)
    assert eventually(lambda: LESSON in session.ask(PROMPT).context)


def test_no_remote_search_follows_a_session_into_a_local_folder(member, server):
    (clients := member.repo / "clients").mkdir()
    member.set(local_folders=clients)
    session = member.conversation()
    member.finish_jobs()

    session.fire("UserPromptSubmit", prompt=PROMPT, cwd=str(clients))
    assert server.seen("POST /v1/search") == []
    session.ask(PROMPT)
    assert len(server.seen("POST /v1/search")) == 1


@pytest.mark.parametrize(("folder", "carried"), [("docs", True), ("clients", False)])
def test_the_last_prompt_carries_over_but_never_out_of_a_stricter_folder(member, server, folder, carried):
    member.set(local_folders=member.repo / "clients")
    session = member.conversation()
    member.finish_jobs()
    session.fire("UserPromptSubmit", prompt=PROMPT, cwd=str(member.repo / folder))
    server.requests.clear()

    session.ask("ok, do that")

    assert any("webhooks" in search.body["query"] for search in server.seen("POST /v1/search")) == carried
