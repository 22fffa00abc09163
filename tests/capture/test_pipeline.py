import json
from pathlib import Path

import pytest

from memdesk.capture.jobs import sweep
from memdesk.queue import candidates, sessions
from tests.support.stand_in import sample

RULE = "No, we always use pnpm in this repo, never npm."
OTHER = "From now on, never deploy on Fridays, because nobody is on call."
CASES = Path(__file__).parents[2] / "benchmarks" / "quality" / "capture-sets" / "dev.jsonl"


def test_a_lesson_is_on_the_queue_after_its_turn_and_only_once(world):
    talk = world.conversation()
    for prompt in ("Add lodash", RULE):
        talk.ask(prompt)
        talk.answer("Done.")
        world.finish_jobs()
    [found] = world.pending()
    assert found.evidence in RULE
    assert f"you: {RULE}" in found.context
    talk.ask("thanks")
    talk.answer("Welcome.")
    talk.end()
    world.finish_jobs()
    world.run("distill", talk.id[:8])
    assert [one.id for one in world.pending()] == [found.id]


def test_a_lesson_taken_back_a_turn_later_is_withdrawn(world):
    talk = world.conversation()
    for prompt, pending in (("Add lodash", 0), (RULE, 1), ("Actually, scratch that.", 0)):
        talk.ask(prompt)
        talk.answer("Done.")
        world.finish_jobs()
        assert len(world.pending()) == pending


@pytest.mark.parametrize(
    "later", ["Actually, scratch that.", "From now on, always use yarn in this repo, no longer pnpm."]
)
def test_a_candidate_that_a_reviewer_edited_stays(world, session, later):
    talk = session("Add lodash", RULE)
    [edited] = world.pending()
    with world.resources.queue.write() as db:
        candidates.change(db, edited.id, edited=True)
    talk.ask(later)
    talk.answer("Done.")
    world.finish_jobs()
    assert world.pending()[0].draft == edited.draft


def test_turn_by_turn_gives_what_one_run_gives(world):
    def play(case, name, between):
        repo = world.new_repo(f"{name}-{case['id']}")
        talk = world.conversation(repo)
        for turn in case["turns"]:
            if turn["role"] == "tool":
                talk.tool(turn["name"], turn["input"], turn["output"], turn.get("error", False))
            elif turn["role"] == "user":
                talk.ask(turn["text"])
            else:
                talk.answer(turn["text"])
                between()
        world.jobs.held.clear()
        world.run("distill", talk.id)
        return sorted(one["body"] for one in world.json("pending", cwd=repo))

    cases = [json.loads(line) for line in CASES.read_text().split("\n")[:8]]
    at_once = [play(case, "once", bool) for case in cases]
    assert any(at_once)
    assert [play(case, "turns", world.finish_jobs) for case in cases] == at_once


def test_a_fork_does_not_repeat_its_parent(world, session):
    parent = session("Add lodash", RULE)
    fork = world.conversation()
    fork.transcript.write_bytes(parent.transcript.read_bytes())
    fork.ask(OTHER)
    fork.answer("Noted.")
    world.finish_jobs()
    assert [(one.session, one.repeats) for one in world.pending()] == [(parent.id, 1), (fork.id, 1)]


def test_the_sweep_takes_an_idle_session_and_a_transcript_that_came_late(world):
    talk = world.conversation()
    talk.fire("Stop", last_assistant_message="")
    world.finish_jobs()
    for prompt in ("Add lodash", RULE):
        talk.ask(prompt)
        talk.write("assistant", "Done.")
    sweep(world.desk())
    assert not world.pending()
    world.ahead = 2000
    sweep(world.desk(world.new_repo("elsewhere"), MEMDESK_CAPTURE="off"))
    assert [one.project for one in world.pending()] == [world.desk().project.id]
    assert not world.faults()


def test_a_crash_before_the_commit_loses_and_doubles_nothing(world, session, monkeypatch):
    def crash(db, id, **fields):
        raise OSError("killed")

    talk = session("Add lodash")
    talk.ask(RULE)
    talk.answer("Done.")
    with monkeypatch.context() as patch:
        patch.setattr(sessions, "change", crash)
        world.refused("distill")
    assert not world.pending()
    world.run("distill")
    assert len(world.pending()) == 1


def past(world, cwd=None):
    talk = world.conversation(cwd)
    talk.id += "-past"
    talk.transcript = talk.transcript.with_stem(talk.id)
    for prompt in ("Add lodash", RULE):
        talk.write("user", prompt)
        talk.write("assistant", "Done.")


def test_backfill_goes_by_project_date_and_folder_rule(world):
    other, secret = world.new_repo("other"), world.new_repo("secret")
    for folder in (None, other, secret):
        past(world, folder)
    world.set(off_folders=secret)
    assert world.json("backfill", "--dry-run")["sessions"] == 1
    assert world.json("backfill", "--all", "--until", "1d")["sessions"] == 0
    assert not world.pending()
    assert world.json("backfill")["proposed"] == 1
    assert world.json("backfill", "--all")["sessions"] == 1
    assert world.json("backfill", "--all")["sessions"] == 0
    assert len(world.pending()) == 2


def test_backfill_spends_nothing_unasked(world, model):
    past(world)
    assert "--yes" in world.refused("backfill")
    assert not model.calls
    assert world.json("backfill", "--yes")["calls"] == len(model.calls) == 1


@pytest.mark.parametrize(
    ("goal", "minutes", "notes"), [("Add a login page", 6, 1), ("Add a login page", 2, 0), ("Explain the login", 6, 0)]
)
def test_a_working_session_gets_one_note(world, goal, minutes, notes):
    world.set(auto_notes=True)
    for _ in range(2):  # The second comes too soon after the first.
        talk = world.conversation()
        talk.ask(goal)
        talk.tool("Edit", {"file_path": str(world.repo / "login.py")})
        world.ahead += minutes * 60
        talk.answer("Done.")
        talk.end()
        world.finish_jobs()
    assert ["login.py" in one.draft.body for one in world.pending() if one.draft.kind == "session"] == [True] * notes


def test_taking_back_a_lesson_restores_the_candidate_that_it_replaced(world, session):
    session("Ship it", "No, we always deploy from master.")
    [older] = world.pending()
    talk = world.conversation()
    change = "From now on, always deploy from main, no longer master."
    for prompt, branch in (("Ship it", "master"), (change, "main"), ("Actually, scratch that.", "master")):
        talk.ask(prompt)
        talk.answer("Done.")
        world.finish_jobs()
        assert [f"from {branch}" in one.draft.body for one in world.pending()] == [True]
    assert [one.id for one in world.pending()] == [older.id]


def test_backfill_goes_on_after_a_session_that_gets_no_usable_answer(world, model):
    for _ in range(2):
        past(world)
    model.prints(sample("no-output"))
    assert "no usable answer" in world.refused("backfill", "--yes")
    assert len(model.calls) == 2


@pytest.mark.parametrize("hidden", ["in a stricter folder", "in a pause that no Stop followed"])
def test_a_session_note_holds_nothing_that_capture_passed_over(world, hidden):
    world.set(auto_notes=True, off_folders=world.repo / "inner")
    talk = world.conversation()
    talk.ask("Add a login page")
    talk.answer("Done.")
    if "folder" in hidden:
        talk.tool("Edit", {"file_path": str(world.repo / "inner" / "merger.py")})
    else:
        world.set(capture="off")
        talk.ask("Draft the merger letter")
        world.set(capture=None)
    talk.ask("Carry on")
    world.finish_jobs()
    world.ahead += 600
    talk.answer("Done.")
    talk.end()
    world.finish_jobs()
    assert not [one for one in world.pending() if "merger" in one.draft.body]
