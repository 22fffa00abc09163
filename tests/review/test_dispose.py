from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memdesk.model.candidates import Candidate, Ignore, Store
from memdesk.model.errors import MemdeskError, UnavailableError
from memdesk.model.records import Record
from memdesk.review.dispose import dispose, undo
from memdesk.review.plans import parse_choice

DEPLOY = "Deploy from the master branch only."


def bodies(user):
    return sorted(record["body"] for record in user.json("list"))


def labels(user):
    return [candidate["id"] for candidate in user.json("pending")]


def test_a_candidate_is_found_only_once_it_is_stored(user):
    user.run("propose", DEPLOY, "--session", "7172bd20")
    assert user.json("search", "deploy") == []
    [done] = user.json("dispose", "7172", "c1=stored")
    [found] = user.json("search", "deploy")
    assert (found["id"], found["body"], found["session"]) == (done["target"], DEPLOY, "7172bd20")
    assert (done["actor"], labels(user)) == ("person", [])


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
def test_one_bad_argument_stops_them_all(user, bad):
    user.propose(DEPLOY)
    user.propose("Use pnpm.")
    user.refused("dispose", "s1", "c1=stored", bad)
    assert (labels(user), bodies(user)) == (["c1", "c2"], [])


def test_a_session_prefix_must_fit_exactly_one(user):
    user.propose(DEPLOY, session="abc1")
    user.propose(DEPLOY, session="abc2")
    assert "Several sessions" in user.refused("dispose", "abc", "--list")
    assert "No session" in user.refused("dispose", "%", "--list")


def test_citing_a_record_verifies_it_and_writes_nothing(user):
    record = user.store(DEPLOY)
    archived = user.store("Old.", status="archived")
    user.propose("We deploy from master.")
    assert "archived" in user.refused("dispose", "s1", f"c1=stored:{archived.id}")
    user.run("dispose", "s1", f"c1=stored:{record.id}")
    user.run("undo")
    assert (labels(user), bodies(user)) == (["c1"], [DEPLOY])


def test_a_reason_needs_no_quotes(user):
    user.propose(DEPLOY)
    user.propose("Use pnpm.")
    done = user.json("dispose", "s1", "c1=ignored:only", "true", "today", "c2=ignored")
    assert [one["reason"] for one in done] == ["only true today", ""]


def test_a_revision_supersedes_and_undo_brings_the_old_record_back(user):
    old = user.store(DEPLOY, pinned=True)
    newer = "Deploy from the main branch, no longer master."
    assert user.propose(newer).revises == old.id
    user.run("dispose", "s1", "c1=stored")
    [record] = user.json("search", "deploy branch")
    assert (record["body"], record["pinned"]) == (newer, True)
    assert user.json("show", old.id)["superseded_by"] == record["id"]
    user.run("undo")
    assert (bodies(user), labels(user)) == ([DEPLOY], ["c1"])


def test_reopening_leaves_the_record_and_storing_again_does_not_double_it(user):
    user.propose(DEPLOY)
    user.run("dispose", "s1", "c1=stored")
    user.run("dispose", "s1", "--reopen", "c1", "not", "sure")
    assert (labels(user), bodies(user)) == (["c1"], [DEPLOY])
    user.run("dispose", "s1", "c1=stored")
    assert (labels(user), bodies(user)) == ([], [DEPLOY])


def test_undo_goes_back_one_step_at_a_time(user):
    user.propose(DEPLOY)
    user.propose("Use pnpm.")
    user.run("dispose", "s1", "c1=stored", "c2=ignored")
    user.run("undo")
    assert (labels(user), bodies(user)) == (["c2"], [DEPLOY])
    user.run("undo")
    assert (labels(user), user.run("export").out) == (["c1", "c2"], "")
    assert "nothing to undo" in user.refused("undo")


def test_one_undo_takes_back_a_batch(user):
    ids = [user.propose(text).id for text in (DEPLOY, "Use pnpm.")]
    dispose(*user.at(), [(id, Store()) for id in ids], as_one=True)
    assert len(undo(*user.at())) == 2
    assert (labels(user), bodies(user)) == (["c1", "c2"], [])


def test_undo_refuses_when_the_record_has_changed(user):
    [done] = dispose(*user.at(), [(user.propose(DEPLOY).id, Store())])
    store = user.open_store()
    store.update(replace(store.get(done.target), body="Edited by hand."))
    assert "has changed since" in user.refused("undo")
    assert (labels(user), bodies(user)) == ([], ["Edited by hand."])


def test_of_several_reviewers_one_settles(user):
    user.propose(DEPLOY)
    with ThreadPoolExecutor(4) as pool:
        runs = list(
            pool.map(lambda _: user.spawn("dispose", "s1", "c1=stored", check=False, MEMDESK_SERVICE="off"), range(4))
        )
    assert sorted(run.status for run in runs) == [0, 1, 1, 1]
    assert bodies(user) == [DEPLOY]


def test_an_agent_disposes_only_under_agent_review(user):
    user.propose(DEPLOY)
    assert "agent_review" in user.refused("dispose", "s1", "c1=stored", CLAUDECODE="1")
    [done] = user.json("dispose", "s1", "c1=stored", CLAUDECODE="1", MEMDESK_AGENT_REVIEW="true")
    assert done["actor"] == "agent"
    assert "agent_review" in user.refused("undo", CLAUDECODE="1")


def test_an_agent_does_not_see_what_another_proposed_for_itself(user):
    user.propose(DEPLOY, visibility="agent", agent="other")
    assert user.json("pending", CLAUDECODE="1") == []
    assert labels(user) == ["c1"]


def test_a_candidate_is_stored_in_its_own_project(user):
    other = user.new_repo("other")
    user.propose(DEPLOY, cwd=other)
    assert (labels(user), len(user.json("pending", "--all"))) == ([], 1)
    user.run("dispose", "s1", "c1=stored")
    assert (bodies(user), len(user.json("list", cwd=other))) == ([], 1)


def test_secrets_never_reach_the_queue(user):
    secret = "hunter2" + "Zq8xV4mK9pL"
    user.run("propose", f"Connect with postgres://app:{secret}@db/app", "--evidence", f"password={secret}")
    assert user.pending()
    assert user.holds(secret) == []


def test_a_write_that_does_not_read_back_leaves_the_candidate_pending(user, monkeypatch):
    candidate, store = user.propose(DEPLOY), user.open_store()
    load = store.load
    monkeypatch.setattr(store, "load", lambda histories: load([[replace(histories[0][0], body="Mangled.")]]))
    monkeypatch.setattr(store, "update", lambda record: record)
    with pytest.raises(MemdeskError, match="still pending"):
        dispose(*user.at(), [(candidate.id, Store())])
    assert (labels(user), bodies(user)) == (["c1"], [])


def test_a_write_of_unknown_outcome_is_finished_once_the_store_answers(user, monkeypatch):
    first, second, store = user.propose(DEPLOY), user.propose("Use pnpm."), user.open_store()

    def away(record_ids):
        raise UnavailableError("The store is away.")

    with monkeypatch.context() as patch:
        patch.setattr(store, "get_all", away)
        with pytest.raises(MemdeskError, match="finished or rolled back"):
            dispose(*user.at(), [(first.id, Store())])
        with pytest.raises(MemdeskError, match="earlier try"):
            dispose(*user.at(), [(first.id, Ignore())])
    dispose(*user.at(), [(second.id, Ignore())])
    assert (labels(user), bodies(user)) == ([], [DEPLOY])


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


def test_marked_candidates_in_the_same_words_make_one_record(user):
    same = [user.propose(DEPLOY, session) for session in ("s1", "s2")]
    other = user.propose("Deploy from the main branch only.", "s3")
    done = dispose(*user.at(), [(one.id, Store()) for one in (*same, other)], as_one=True)
    assert (done[0].target, len(bodies(user)), user.pending()) == (done[1].target, 2, [])
    undo(*user.at())
    assert (bodies(user), len(user.pending())) == ([], 3)
