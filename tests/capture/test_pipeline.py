import json
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from memdesk.capture import enqueue
from memdesk.capture.dedupe import Deduplicator
from memdesk.capture.pipeline import capture
from memdesk.state import candidates, sessions
from tests.support.stand_in import sample

RULE = "No, we always use pnpm in this repo, never npm."
OTHER = "From now on, never deploy on Fridays, because nobody is on call."
CASES = Path(__file__).parents[2] / "benchmarks" / "quality" / "capture-sets" / "dev.jsonl"


def test_a_lesson_is_on_the_queue_after_its_turn_and_only_once(user):
    session = user.conversation()
    for prompt in ("Add lodash", RULE):
        session.ask(prompt)
        session.answer("Done.")
        user.finish_jobs()
    [found] = user.pending()
    assert found.evidence in RULE
    assert f"you: {RULE}" in found.context
    session.ask("thanks")
    session.answer("Welcome.")
    session.end()
    user.finish_jobs()
    user.run("distill", session.id[:8])
    assert [one.id for one in user.pending()] == [found.id]


def test_a_lesson_taken_back_a_turn_later_is_withdrawn(user):
    session = user.conversation()
    for prompt, pending in (("Add lodash", 0), (RULE, 1), ("Actually, scratch that.", 0)):
        session.ask(prompt)
        session.answer("Done.")
        user.finish_jobs()
        assert len(user.pending()) == pending


@pytest.mark.parametrize(
    "later", ["Actually, scratch that.", "From now on, always use yarn in this repo, no longer pnpm."]
)
def test_a_candidate_that_a_reviewer_edited_stays(user, play_session, later):
    session = play_session("Add lodash", RULE)
    [edited] = user.pending()
    with user.queue.write() as db:
        candidates.change(db, edited.id, edited=True)
    session.ask(later)
    session.answer("Done.")
    user.finish_jobs()
    assert user.pending()[0].draft == edited.draft


def test_turn_by_turn_gives_what_one_run_gives(user):
    def play(case, name, between):
        repo = user.new_repo(f"{name}-{case['id']}")
        session = user.conversation(repo)
        for turn in case["turns"]:
            if turn["role"] == "tool":
                session.tool(turn["name"], turn["input"], turn["output"], turn.get("error", False))
            elif turn["role"] == "user":
                session.ask(turn["text"])
            else:
                session.answer(turn["text"])
                between()
        user.jobs.held.clear()
        user.run("distill", session.id)
        return sorted(one["body"] for one in user.json("pending", cwd=repo))

    cases = [json.loads(line) for line in CASES.read_text().split("\n")[:8]]
    at_once = [play(case, "once", bool) for case in cases]
    assert any(at_once)
    assert [play(case, "turns", user.finish_jobs) for case in cases] == at_once


def test_a_fork_does_not_repeat_its_parent(user, play_session):
    parent = play_session("Add lodash", RULE)
    fork = user.conversation()
    fork.transcript.write_bytes(parent.transcript.read_bytes())
    fork.ask(OTHER)
    fork.answer("Noted.")
    user.finish_jobs()
    assert [(one.session, one.repeats) for one in user.pending()] == [(parent.id, 1), (fork.id, 1)]


def test_the_sweep_takes_an_idle_session_and_a_transcript_that_came_late(user):
    session = user.conversation()
    session.fire("Stop", last_assistant_message="")
    user.finish_jobs()
    for prompt in ("Add lodash", RULE):
        session.ask(prompt)
        session.write("assistant", "Done.")
    user.run_job("sweep")
    assert not user.pending()
    user.ahead = 2000
    user.run_job("sweep", cwd=user.new_repo("elsewhere"), MEMDESK_CAPTURE="off")
    assert [one.project for one in user.pending()] == [user.workspace().project.id]
    assert not user.faults()


def test_a_crash_before_the_commit_loses_and_doubles_nothing(user, play_session, monkeypatch):
    def crash(db, id, **fields):
        raise OSError("killed")

    session = play_session("Add lodash")
    session.ask(RULE)
    session.answer("Done.")
    with monkeypatch.context() as patch:
        patch.setattr(sessions, "change", crash)
        user.refused("distill")
    assert not user.pending()
    user.run("distill")
    assert len(user.pending()) == 1


def past(user, cwd=None):
    session = user.conversation(cwd)
    session.id += "-past"
    session.transcript = session.transcript.with_stem(session.id)
    for prompt in ("Add lodash", RULE):
        session.write("user", prompt)
        session.write("assistant", "Done.")


def test_backfill_goes_by_project_date_and_folder_rule(user):
    other, secret = user.new_repo("other"), user.new_repo("secret")
    for folder in (None, other, secret):
        past(user, folder)
    user.set(off_folders=secret)
    assert user.json("backfill", "--dry-run")["sessions"] == 1
    assert user.json("backfill", "--all", "--until", "1d")["sessions"] == 0
    assert not user.pending()
    assert user.json("backfill")["proposed"] == 1
    assert user.json("backfill", "--all")["sessions"] == 1
    assert user.json("backfill", "--all")["sessions"] == 0
    assert len(user.pending()) == 2


def test_backfill_spends_nothing_unasked(user, model):
    past(user)
    assert "--yes" in user.refused("backfill")
    assert not model.calls
    assert user.json("backfill", "--yes")["calls"] == len(model.calls) == 1


def test_backfill_asks_also_when_the_price_is_unknown(user):
    past(user)
    user.set(distiller="openai", openai_url="http://127.0.0.1:9/v1", openai_model="small")
    assert "unknown price" in user.run("backfill", "--dry-run").out
    assert "--yes" in user.refused("backfill")


@pytest.mark.parametrize(
    ("goal", "minutes", "notes"), [("Add a login page", 6, 1), ("Add a login page", 2, 0), ("Explain the login", 6, 0)]
)
def test_a_working_session_gets_one_note(user, goal, minutes, notes):
    user.set(auto_notes=True)
    for _ in range(2):  # The second comes too soon after the first.
        session = user.conversation()
        session.ask(goal)
        session.tool("Edit", {"file_path": str(user.repo / "login.py")})
        user.ahead += minutes * 60
        session.answer("Done.")
        session.end()
        user.finish_jobs()
    assert ["login.py" in one.draft.body for one in user.pending() if one.draft.kind == "session"] == [True] * notes


def test_taking_back_a_lesson_restores_the_candidate_that_it_replaced(user, play_session):
    play_session("Ship it", "No, we always deploy from master.")
    [older] = user.pending()
    session = user.conversation()
    change = "From now on, always deploy from main, no longer master."
    for prompt, branch in (("Ship it", "master"), (change, "main"), ("Actually, scratch that.", "master")):
        session.ask(prompt)
        session.answer("Done.")
        user.finish_jobs()
        assert [f"from {branch}" in one.draft.body for one in user.pending()] == [True]
    assert [one.id for one in user.pending()] == [older.id]


def test_backfill_goes_on_after_a_session_that_gets_no_usable_answer(user, model):
    for _ in range(2):
        past(user)
    model.prints(sample("no-output"))
    assert "no usable answer" in user.refused("backfill", "--yes")
    assert len(model.calls) == 2


@pytest.mark.parametrize("hidden", ["in a stricter folder", "in a pause that no Stop followed"])
def test_a_session_note_holds_nothing_that_capture_passed_over(user, hidden):
    user.set(auto_notes=True, off_folders=user.repo / "inner")
    session = user.conversation()
    session.ask("Add a login page")
    session.answer("Done.")
    if "folder" in hidden:
        session.tool("Edit", {"file_path": str(user.repo / "inner" / "merger.py")})
    else:
        user.set(capture="off")
        session.ask("Draft the merger letter")
        user.set(capture=None)
    session.ask("Carry on")
    user.finish_jobs()
    user.ahead += 600
    session.answer("Done.")
    session.end()
    user.finish_jobs()
    assert not [one for one in user.pending() if "merger" in one.draft.body]


def test_two_sessions_that_file_one_lesson_at_once_make_one_candidate(user, monkeypatch):
    """The first to compare its lesson with the queue goes on only when the other has too, or is waiting for it."""
    both_here, real_compare, real_hold = threading.Event(), Deduplicator.add, enqueue.hold_lock
    compared, asked = [], []

    def hold(*arguments):
        asked.append(arguments)
        if len(asked) == 2:
            both_here.set()
        return real_hold(*arguments)

    def compare(*arguments):
        compared.append(result := real_compare(*arguments))
        if len(compared) == 2:
            both_here.set()
        assert both_here.wait(60)
        return result

    monkeypatch.setattr(enqueue, "hold_lock", hold)
    monkeypatch.setattr(Deduplicator, "add", compare)
    sessions = [user.conversation(), user.conversation()]
    for session in sessions:
        session.ask("From now on always use pnpm in this repo, never npm.")

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda session: capture(*user.at(), session.id), sessions))

    assert [candidate.repeats for candidate in user.pending()] == [2]
