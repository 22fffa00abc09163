"""What a model does for recall: it writes missing triggers, and picks records for new work."""

from tests.recall.test_triggers import LESSON, before, read, run
from tests.support.stand_in import lesson


def triggers(number=1, **fields):
    return {
        "number": number,
        "cues": [],
        "files": [],
        "commands": [],
        "errors": [],
        "pin": False,
        "guard": False,
    } | fields


def test_later_triggers_apply_at_once_and_change_no_record(user, model):
    record = user.store(LESSON)
    user.store("It has its own.", cues=("release",))
    model.finds(notes=[triggers(commands=["make wipe"], pin=True, guard=True), triggers(7, cues=["x"]), "junk"])

    assert user.json("triggers")["written"] == 1

    assert "its own" not in model.calls[0]["text"]
    assert user.open_store().get(record.id) == record
    session = user.conversation()
    assert (before(session, "make wipe"), "<memdesk-notes>" in session.opening.context) == ("", False)
    assert LESSON in run(session, "make wipe").context


def test_they_are_paid_for_once_and_give_way_to_a_new_text_or_a_persons_own(user, model):
    record = user.store(LESSON)
    model.finds(notes=[triggers(files=["a.py"])])
    user.conversation()
    user.finish_jobs()
    user.run("index", "--rebuild")
    assert (user.json("triggers")["written"], len(model.calls)) == (0, 1)
    assert LESSON in read(user.conversation(), "a.py").context

    user.run("edit", record.id, "--body", "Ask the purser first.")
    assert user.json("triggers")["written"] == 1
    user.run("edit", record.id, "--files", "b.py")
    assert read(user.conversation(), "a.py").printed == ""


def test_a_purge_erases_them(user, model):
    record = user.store(LESSON)
    model.finds(notes=[triggers(cues=["walrus"])])
    user.run("triggers")
    assert user.holds("walrus")
    user.run("forget", record.id, "--purge", "--yes")
    assert user.holds("walrus") == []


def test_nothing_of_a_local_folder_is_sent_and_nothing_at_all_without_the_second_pass(user, model):
    (user.repo / "clients").mkdir()
    (user.repo / "clients/walrus.txt").touch()
    user.git(user.repo, "add", ".")
    user.set(local_folders=user.repo / "clients")
    user.run("remember", "The walrus pays late.", cwd=user.repo / "clients")
    user.store(LESSON)
    model.finds(notes=[])
    assert user.json("triggers", MEMDESK_SECOND_PASS="false")["by"] == "rules"
    user.conversation(MEMDESK_SECOND_PASS="false").ask("ship the release")
    user.finish_jobs()
    assert model.calls == []

    user.conversation().ask("ship the release")
    user.run_job("refresh")
    user.finish_jobs()

    assert [(LESSON[:20] in call["text"], "walrus" in call["text"]) for call in model.calls] == [(True, False)] * 2


def test_the_pick_arrives_with_the_next_hook_and_leaves_capture_half_the_budget(user, model):
    user.set(second_pass_seconds=0)
    user.store(LESSON, id="m1", cues=("zebra",))
    user.store("Charts live in deploy/.", id="m2", cues=("zebra",))
    model.finds(notes=[1, 99, "x"], cost=0.5)
    session = user.conversation()
    session.ask("thanks")
    user.finish_jobs()
    assert model.calls == []

    assert session.ask("ship the release").printed == ""
    user.finish_jobs()

    context = run(session, "ls").context
    assert (LESSON in context, "deploy/" in context) == (True, False)
    session.ask("now tag the release")
    user.finish_jobs()
    assert len(model.calls) == 1


def test_a_cue_that_is_a_sentence_does_not_keep_a_record_from_getting_triggers(user, model):
    user.store(LESSON, cues=("when somebody wants to empty the staging database",))
    model.finds(notes=[triggers(commands=["make wipe"])])
    assert [user.json("triggers")["written"] for _ in range(2)] == [1, 0]
    assert LESSON in run(user.conversation(), "make wipe").context


def test_a_model_that_fails_at_the_pick_still_captures(user, model):
    user.store(LESSON, cues=("zebra",))
    model.finds(lesson("Always squash before merging."))
    session = user.conversation()
    session.ask("Always squash before merging.")
    user.finish_jobs()
    session.end()
    user.finish_jobs()
    assert (len(model.calls), len(user.pending())) == (2, 1)
