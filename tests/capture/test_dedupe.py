from pathlib import Path

import pytest

from memdesk.model.records import Record
from memdesk.state import candidates
from memdesk.text.revisions import may_contradict, relation
from tests.support.stand_in import lesson

RULE = "Always use pnpm in this repo, never npm."
RETRY = "Retry failed Stripe webhooks three times with backoff, then drop the event."
MASTER, MAIN = "Deploy from master.", "Deploy from main, no longer master."


def test_repeats_fold_and_count_sessions(user, play_session):
    for _ in range(10):
        play_session("hi there", RULE, "thanks", RULE)
    assert [one.repeats for one in user.pending()] == [10]


def test_a_model_can_name_the_candidate_that_a_paraphrase_repeats(user, model, play_session):
    model.finds(lesson(RULE))
    play_session(RULE)
    again = "The package manager for this repo is pnpm; npm breaks the lockfile."
    model.finds(lesson(again, repeats=f"candidate-{user.pending()[0].id}"))
    play_session(again)
    assert [(one.draft.body, one.repeats) for one in user.pending()] == [(RULE, 2)]


def test_small_talk_proposes_nothing(user, play_session):
    play_session("hi", "how is it going?", "I am halfway through the ticket", "thanks")
    assert not user.pending()


def test_an_echo_of_a_served_record_is_dropped(user, model):
    user.store(RULE)
    session = user.conversation()
    injected = session.ask("Should I use pnpm or npm in this repo?").context
    session.write("user", f"What is this?\n{injected}")
    session.answer(said := "This repo uses pnpm for its packages, not npm.")
    model.finds(lesson(said), lesson(RULE, said))
    assert user.json("distill")["dropped"] == 2
    assert "memdesk-notes" in injected
    assert "memdesk-notes" not in model.calls[0]["text"]


def test_what_a_person_ignored_stays_away_and_guides_the_model(user, model, play_session):
    model.finds(lesson(RULE))
    user.run("dispose", play_session(RULE).id, "c1=ignored:the lockfile shows it")
    play_session(RULE)
    assert not user.pending()
    assert "the lockfile shows it" in model.calls[-1]["text"]


def test_what_only_the_cap_ignored_is_reopened(user, model, play_session):
    model.finds(lesson(RULE))
    play_session(RULE)
    [first] = user.pending()
    with user.queue.write() as db:
        candidates.change(db, first.id, offered_days=7)
    user.run("orphan-cap", "--apply")
    assert not user.pending()
    play_session(RULE)
    assert [(one.id, one.repeats, one.offered_days) for one in user.pending()] == [(first.id, 2, 0)]


@pytest.mark.parametrize(("first", "relapses"), [("Add lodash with pnpm or npm in this repo", 1), ("hi", 0)])
def test_a_correction_after_its_record_was_served_is_a_relapse(user, model, play_session, first, relapses):
    record = user.store(RULE)
    model.finds(lesson(RULE, correction=True))
    play_session(first, RULE)
    assert [one.relapse for one in user.pending()] == [record.id] * relapses


def test_a_revision_names_the_record_or_replaces_the_candidate(user, model, play_session):
    model.finds(lesson(MASTER))
    play_session(MASTER)
    record = user.store("Releases are built from the master branch.")
    model.finds(lesson(MAIN), lesson("Releases are built from main now, no longer from the master branch.", MAIN))
    play_session(MAIN)
    assert [one.revises for one in user.pending()] == [None, record.id]
    assert user.pending()[0].draft.body == MAIN


@pytest.mark.parametrize("fields", [{"project": None}, {"visibility": "team"}])
def test_a_lesson_does_not_retire_a_record_with_other_readers(user, model, play_session, fields):
    model.finds(lesson(MAIN, revises=user.store(MASTER, **fields).id))
    play_session(MAIN)
    assert [one.revises for one in user.pending()] == [None]


def test_only_true_quotes_and_files_of_the_repository_are_kept(user, model, play_session):
    files = [str(user.repo / "a.py"), "../out.py", "/etc/hosts", "b/c.py"]
    model.finds(lesson(RULE, "use pnpm here", files=files, cues=["adding a package"]), lesson(MASTER), "junk", {})
    play_session("Please use\n  pnpm here.")
    [found] = user.pending()
    assert (found.evidence, found.draft.files) == ("use\n  pnpm here", ("a.py", "b/c.py"))
    assert found.draft.cues == ("adding a package",)


def test_a_model_sees_nothing_of_another_project_or_an_agent(user, model, play_session):
    user.store("Use pnpm in this repo, says alpha.", cwd=user.new_repo("alpha"))
    user.store("Use pnpm in this repo, says beta.", visibility="agent", agent="beta")
    user.store("Use pnpm in this repo, says gamma.")
    play_session(RULE)
    assert [name in model.calls[0]["text"] for name in ("alpha", "beta", "gamma")] == [False, False, True]


@pytest.mark.parametrize(
    ("new", "old", "expected"),
    [
        ("The billing API now times out after 30 seconds.", "The search API times out after 10 seconds.", "near"),
        ("Staging deploys now need a ticket.", "Staging deploys run from the develop branch.", "near"),
        ("The production database now listens on port 5432.", "The staging database listens on port 5433.", "near"),
        ("Stripe requests are now logged to Datadog.", "Stripe requests time out after 30 s.", "near"),
        ("We no longer retry failed Stripe webhooks in tests.", RETRY, "near"),
        ("We no longer retry failed Stripe webhooks: Stripe redelivers them, so dedupe on event.id.", RETRY, "revises"),
        (MAIN, MASTER, "revises"),
        ("Webhooks are now retried 5 times.", "Retry webhooks 3 times.", "revises"),
        ("We switched from Jest to Vitest for unit tests.", "Unit tests use Jest.", "revises"),
        (MASTER, RULE, "other"),
    ],
)
def test_relation(user, new, old, expected):
    assert relate(user, new, old) == expected


def relate(user, new, old):
    first, second = user.indexed().embedder().embed([new, old])
    return relation(Record(title="a", body=new), Record(title="b", body=old), float(first @ second))


def pairs(verdict):
    lines = Path(__file__).with_name("lesson-pairs.txt").read_text("utf-8").splitlines()
    return [line.split(" | ")[1:] for line in lines if line.startswith(verdict)]


def test_other_words_for_one_lesson_are_the_same(user):
    assert [pair for pair in pairs("same") if relate(user, *pair) != "same"] == []


def test_lessons_that_differ_are_never_the_same(user):
    assert [pair for pair in pairs("differs") if relate(user, *pair) == "same"] == []


@pytest.mark.parametrize(
    ("new", "old"),
    [
        ("Always use yarn in this repo, never npm.", RULE),
        ("Copy the data from staging to production.", "Copy the data from production to staging."),
    ],
)
def test_a_swap_may_contradict(new, old):
    assert may_contradict(Record(title="a", body=new), Record(title="b", body=old))


@pytest.mark.parametrize("verdict", [None, "stored", "ignored:obvious"])
def test_without_a_model_a_lesson_in_other_words_does_not_come_back(user, play_session, verdict):
    first = play_session("Add lodash", RULE)
    if verdict:
        user.run("dispose", first.id, f"c1={verdict}")
    play_session("Add zod", "No, always install packages with pnpm instead of npm.")
    assert [one.repeats for one in user.pending()] == ([] if verdict else [2])


@pytest.mark.parametrize(
    "quote",
    [f"USER: {RULE}", f'"{RULE}"', RULE.lower(), "Always use pnpm in this repo…", "Always use pnpm ... never npm."],
)
def test_a_quote_that_a_model_dressed_up_is_still_found(user, model, play_session, quote):
    model.finds(lesson(RULE, quote))
    play_session(f"Stop. {RULE} Thanks.")
    [found] = user.pending()
    assert "use pnpm" in found.evidence and found.evidence in RULE
