"""Nothing from a pause is captured, and nothing else is lost to it, however late the jobs run."""

import pytest

from memdesk.capture import pipeline
from memdesk.llm.protocol import Response

WORDS = ("alpha", "beta", "gamma")
LESSONS = (
    "From now on, never deploy alpha on Fridays, because nobody is on call.",
    "No, we always use pnpm for beta, never npm.",
    "From now on, always squash the commits of gamma before merging.",
)


def say(session, prompt):
    session.ask(prompt)
    session.answer("Done.")


def among(text):
    return [word for word in WORDS if word in text]


def queued(user):
    return among(" ".join(one.draft.body + one.context for one in user.pending()))


@pytest.mark.parametrize("jobs", ["keep up", "run at the end", "are lost", "run only in the pause"])
@pytest.mark.parametrize("switch", ["capture", "off_folders"])
def test_only_the_pause_is_skipped(user, jobs, switch):
    session = user.conversation()
    for prompt, paused in zip(LESSONS, (False, True, False), strict=True):
        user.set(**{switch: {"capture": "off", "off_folders": user.repo}[switch] if paused else None})
        say(session, prompt)
        if jobs in ("are lost", "run only in the pause"):
            user.jobs.held.clear()
        if jobs == "run only in the pause" and paused:
            session.end()
        if jobs != "run at the end":
            user.finish_jobs()
    user.finish_jobs()
    user.run("distill")
    assert queued(user) == ["alpha", "gamma"]


def test_a_sweep_in_a_pause_leaves_earlier_talk_for_later(user):
    session = user.conversation()
    say(session, LESSONS[0])
    session.end()
    user.jobs.held.clear()
    config = user.home / "config.toml"
    config.write_text("capture = false\n")
    user.run_job("sweep")
    assert not user.pending()
    config.unlink()
    user.run_job("sweep")
    assert queued(user) == ["alpha"]


def test_a_turn_in_which_a_pause_begins_is_part_of_it(user):
    session = user.conversation()
    say(session, LESSONS[0])
    session.ask(LESSONS[1])
    user.set(capture="off")
    session.answer("Done.")
    user.set(capture=None)
    say(session, LESSONS[2])
    user.run("distill")
    assert queued(user) == ["alpha", "gamma"]


def test_a_fork_skips_its_parents_pause(user):
    parent = user.conversation()
    user.set(capture="off")
    say(parent, LESSONS[1])
    user.finish_jobs()
    user.set(capture=None)
    fork = user.conversation()
    fork.transcript.write_bytes(parent.transcript.read_bytes())
    say(fork, LESSONS[2])
    user.finish_jobs()
    assert queued(user) == ["gamma"]


def test_no_model_is_sent_a_pause(user, model):
    user.store("Helm charts live in deploy/.")
    session = user.conversation()
    for prompt, capture in zip(WORDS, (None, "off", None), strict=True):
        user.set(capture=capture)
        say(session, prompt)
    model.finds(query="")
    user.run_job("second pass", session.id)
    user.run("distill")
    assert [among(call["text"]) for call in model.calls] == [["alpha", "gamma"]] * 2


def test_a_pause_that_begins_during_a_model_call_is_skipped(user, monkeypatch):
    session, sent = user.conversation(), []

    class Interrupted:
        distiller = name = payer = route = "interrupted"
        prices = (0, 0)

        def ask(self, question):
            sent.append(among(question.text))
            if len(sent) == 1:
                user.set(capture="off")
                say(session, "beta")
            return Response({"lessons": []})

    monkeypatch.setattr(pipeline, "choose_model", lambda *_: Interrupted())
    say(session, "alpha")
    user.run("distill")
    assert sent == [["alpha"]]


def test_a_pause_that_begins_and_ends_within_a_turn_is_skipped(user, model):
    session = user.conversation()
    say(session, "alpha")
    session.ask("go on")
    user.set(capture="off")
    session.tool("Bash", {"command": "make beta"}, "Error: beta", failed=True)
    user.set(capture=None)
    session.answer("Done.")
    say(session, "gamma")
    user.run("distill")
    assert among(" ".join(call["text"] for call in model.calls)) == ["alpha", "gamma"]


def test_nothing_is_kept_while_both_capture_and_recall_are_paused(user):
    user.set(capture="off", recall="off")
    session = user.conversation()
    session.ask("what does the walrus earn")
    session.answer("The walrus earns 90k.")
    user.finish_jobs()
    assert user.holds("walrus") == []


def test_a_late_pick_is_not_sent_a_prompt_from_a_no_capture_folder(user, model):
    user.set(no_capture_folders=user.repo / "x")
    user.store("Helm charts live in deploy/.", cues=("zebra",))
    session = user.conversation()
    session.ask("ship the release")
    session.fire("UserPromptSubmit", prompt="ship the walrus", cwd=str(user.repo / "x"))
    user.finish_jobs()
    assert [call for call in model.calls if "walrus" in call["text"]] == []
