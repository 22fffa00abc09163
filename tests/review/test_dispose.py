from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memdesk.model.candidates import Candidate
from memdesk.model.errors import MemdeskError, UnavailableError
from memdesk.model.records import Record
from memdesk.review.arguments import parse_choice
from memdesk.review.choices import Ignore, Store
from memdesk.review.dispose import dispose, undo

DEPLOY = "Deploy from the master branch only."


def bodies(world):
    return sorted(record["body"] for record in world.json("list"))


def labels(world):
    return [candidate["id"] for candidate in world.json("pending")]


def test_a_candidate_is_found_only_once_it_is_stored(world):
    world.run("propose", DEPLOY, "--session", "7172bd20")
    assert world.json("search", "deploy") == []
    [done] = world.json("dispose", "7172", "c1=stored")
    [found] = world.json("search", "deploy")
    assert (found["id"], found["body"], found["session"]) == (done["target"], DEPLOY, "7172bd20")
    assert (done["actor"], labels(world)) == ("person", [])


@pytest.mark.parametrize(
    "bad",
    [
        "c9=stored",
        "c2=kept",
        "c2",
        "c2=stored:m404",
        "c2=stored:",
        "c2=documented:none.md",
        "c2=ignored:covered:",
        "c1=ignored",
    ],
)
def test_one_bad_argument_stops_them_all(world, bad):
    world.propose(DEPLOY)
    world.propose("Use pnpm.")
    world.refused("dispose", "s1", "c1=stored", bad)
    assert (labels(world), bodies(world)) == (["c1", "c2"], [])


def test_a_session_prefix_must_fit_exactly_one(world):
    world.propose(DEPLOY, session="abc1")
    world.propose(DEPLOY, session="abc2")
    assert "Several sessions" in world.refused("dispose", "abc", "--list")
    assert "No session" in world.refused("dispose", "%", "--list")


def test_citing_a_record_verifies_it_and_writes_nothing(world):
    record = world.store(DEPLOY)
    archived = world.store("Old.", status="archived")
    world.propose("We deploy from master.")
    assert "archived" in world.refused("dispose", "s1", f"c1=stored:{archived.id}")
    world.run("dispose", "s1", f"c1=stored:{record.id}")
    world.run("undo")
    assert (labels(world), bodies(world)) == (["c1"], [DEPLOY])


def test_a_reason_needs_no_quotes(world):
    world.propose(DEPLOY)
    world.propose("Use pnpm.")
    done = world.json("dispose", "s1", "c1=ignored:only", "true", "today", "c2=ignored")
    assert [one["reason"] for one in done] == ["only true today", ""]


def test_a_revision_supersedes_and_undo_brings_the_old_record_back(world):
    old = world.store(DEPLOY, pinned=True)
    newer = "Deploy from the main branch, no longer master."
    assert world.propose(newer).revises == old.id
    world.run("dispose", "s1", "c1=stored")
    [record] = world.json("search", "deploy branch")
    assert (record["body"], record["pinned"]) == (newer, True)
    assert world.json("show", old.id)["superseded_by"] == record["id"]
    world.run("undo")
    assert (bodies(world), labels(world)) == ([DEPLOY], ["c1"])


def test_reopening_leaves_the_record_and_storing_again_does_not_double_it(world):
    world.propose(DEPLOY)
    world.run("dispose", "s1", "c1=stored")
    world.run("dispose", "s1", "--reopen", "c1", "not", "sure")
    assert (labels(world), bodies(world)) == (["c1"], [DEPLOY])
    world.run("dispose", "s1", "c1=stored")
    assert (labels(world), bodies(world)) == ([], [DEPLOY])


def test_undo_goes_back_one_step_at_a_time(world):
    world.propose(DEPLOY)
    world.propose("Use pnpm.")
    world.run("dispose", "s1", "c1=stored", "c2=ignored")
    world.run("undo")
    assert (labels(world), bodies(world)) == (["c2"], [DEPLOY])
    world.run("undo")
    assert (labels(world), world.run("export").out) == (["c1", "c2"], "")
    assert "nothing to undo" in world.refused("undo")


def test_one_undo_takes_back_a_batch(world):
    ids = [world.propose(text).id for text in (DEPLOY, "Use pnpm.")]
    dispose(world.desk(), [(id, Store()) for id in ids], as_one=True)
    assert len(undo(world.desk())) == 2
    assert (labels(world), bodies(world)) == (["c1", "c2"], [])


def test_undo_refuses_when_the_record_has_changed(world):
    [done] = dispose(world.desk(), [(world.propose(DEPLOY).id, Store())])
    store = world.desk().store
    store.update(replace(store.get(done.target), body="Edited by hand."))
    assert "has changed since" in world.refused("undo")
    assert (labels(world), bodies(world)) == ([], ["Edited by hand."])


def test_of_several_reviewers_one_settles(world):
    world.propose(DEPLOY)
    with ThreadPoolExecutor(4) as pool:
        runs = list(
            pool.map(lambda _: world.spawn("dispose", "s1", "c1=stored", check=False, MEMDESK_SERVICE="off"), range(4))
        )
    assert sorted(run.status for run in runs) == [0, 1, 1, 1]
    assert bodies(world) == [DEPLOY]


def test_an_agent_disposes_only_under_agent_review(world):
    world.propose(DEPLOY)
    assert "agent_review" in world.refused("dispose", "s1", "c1=stored", CLAUDECODE="1")
    [done] = world.json("dispose", "s1", "c1=stored", CLAUDECODE="1", MEMDESK_AGENT_REVIEW="true")
    assert done["actor"] == "agent"
    assert "agent_review" in world.refused("undo", CLAUDECODE="1")


def test_an_agent_does_not_see_what_another_proposed_for_itself(world):
    world.propose(DEPLOY, visibility="agent", agent="other")
    assert world.json("pending", CLAUDECODE="1") == []
    assert labels(world) == ["c1"]


def test_a_candidate_is_stored_in_its_own_project(world):
    other = world.new_repo("other")
    world.propose(DEPLOY, cwd=other)
    assert (labels(world), len(world.json("pending", "--all"))) == ([], 1)
    world.run("dispose", "s1", "c1=stored")
    assert (bodies(world), len(world.json("list", cwd=other))) == ([], 1)


def test_secrets_never_reach_the_queue(world):
    secret = "hunter2" + "Zq8xV4mK9pL"
    world.run("propose", f"Connect with postgres://app:{secret}@db/app", "--evidence", f"password={secret}")
    assert world.pending()
    assert world.holds(secret) == []


def test_a_write_that_does_not_read_back_leaves_the_candidate_pending(world, monkeypatch):
    candidate, store = world.propose(DEPLOY), world.desk().store
    load = store.load
    monkeypatch.setattr(store, "load", lambda histories: load([[replace(histories[0][0], body="Mangled.")]]))
    monkeypatch.setattr(store, "update", lambda record: record)
    with pytest.raises(MemdeskError, match="still pending"):
        dispose(world.desk(), [(candidate.id, Store())])
    assert (labels(world), bodies(world)) == (["c1"], [])


def test_a_write_of_unknown_outcome_is_finished_once_the_store_answers(world, monkeypatch):
    first, second, store = world.propose(DEPLOY), world.propose("Use pnpm."), world.desk().store

    def away(record_ids):
        raise UnavailableError("The store is away.")

    with monkeypatch.context() as patch:
        patch.setattr(store, "get_all", away)
        with pytest.raises(MemdeskError, match="finished or rolled back"):
            dispose(world.desk(), [(first.id, Store())])
        with pytest.raises(MemdeskError, match="earlier try"):
            dispose(world.desk(), [(first.id, Ignore())])
    dispose(world.desk(), [(second.id, Ignore())])
    assert (labels(world), bodies(world)) == ([], [DEPLOY])


@given(st.text() | st.from_regex(r"(stored|ignored|documented|supersedes)(:(covered:)?.*)?", fullmatch=True))
def test_any_verdict_is_a_choice_or_a_refusal_that_lists_the_forms(verdict):
    candidate = Candidate(session="s", project="p", draft=Record(title="t", body="b"))
    try:
        choice = parse_choice(candidate, verdict)
    except MemdeskError as error:
        assert "documented:PATH#ANCHOR" in str(error)
    else:
        words = {"Store": ("stored", "supersedes"), "Cite": "stored", "Document": "documented", "Ignore": "ignored"}
        assert verdict.strip().lower().startswith(words[type(choice).__name__])


def test_marked_candidates_in_the_same_words_make_one_record(world):
    same = [world.propose(DEPLOY, session) for session in ("s1", "s2")]
    other = world.propose("Deploy from the main branch only.", "s3")
    done = dispose(world.desk(), [(one.id, Store()) for one in (*same, other)], as_one=True)
    assert (done[0].target, len(bodies(world)), world.pending()) == (done[1].target, 2, [])
    undo(world.desk())
    assert (bodies(world), len(world.pending())) == ([], 3)
