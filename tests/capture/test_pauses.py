"""Nothing from a pause is captured, and nothing else is lost to it, however late the jobs run."""

import pytest

from memdesk.capture import pipeline
from memdesk.capture.jobs import second_pass, sweep
from memdesk.capture.models.protocol import Answer

WORDS = ("alpha", "beta", "gamma")
LESSONS = (
    "From now on, never deploy alpha on Fridays, because nobody is on call.",
    "No, we always use pnpm for beta, never npm.",
    "From now on, always squash the commits of gamma before merging.",
)


def say(talk, prompt):
    talk.ask(prompt)
    talk.answer("Done.")


def among(text):
    return [word for word in WORDS if word in text]


def queued(world):
    return among(" ".join(one.draft.body + one.context for one in world.pending()))


@pytest.mark.parametrize("jobs", ["keep up", "run at the end", "are lost", "run only in the pause"])
@pytest.mark.parametrize("switch", ["capture", "off_folders"])
def test_only_the_pause_is_skipped(world, jobs, switch):
    talk = world.conversation()
    for prompt, paused in zip(LESSONS, (False, True, False), strict=True):
        world.set(**{switch: {"capture": "off", "off_folders": world.repo}[switch] if paused else None})
        say(talk, prompt)
        if jobs in ("are lost", "run only in the pause"):
            world.jobs.held.clear()
        if jobs == "run only in the pause" and paused:
            talk.end()
        if jobs != "run at the end":
            world.finish_jobs()
    world.finish_jobs()
    world.run("distill")
    assert queued(world) == ["alpha", "gamma"]


def test_a_sweep_in_a_pause_leaves_earlier_talk_for_later(world):
    talk = world.conversation()
    say(talk, LESSONS[0])
    talk.end()
    world.jobs.held.clear()
    config = world.home / "config.toml"
    config.write_text("capture = false\n")
    sweep(world.desk())
    assert not world.pending()
    config.unlink()
    sweep(world.desk())
    assert queued(world) == ["alpha"]


def test_a_turn_in_which_a_pause_begins_is_part_of_it(world):
    talk = world.conversation()
    say(talk, LESSONS[0])
    talk.ask(LESSONS[1])
    world.set(capture="off")
    talk.answer("Done.")
    world.set(capture=None)
    say(talk, LESSONS[2])
    world.run("distill")
    assert queued(world) == ["alpha", "gamma"]


def test_a_fork_skips_its_parents_pause(world):
    parent = world.conversation()
    world.set(capture="off")
    say(parent, LESSONS[1])
    world.finish_jobs()
    world.set(capture=None)
    fork = world.conversation()
    fork.transcript.write_bytes(parent.transcript.read_bytes())
    say(fork, LESSONS[2])
    world.finish_jobs()
    assert queued(world) == ["gamma"]


def test_no_model_is_sent_a_pause(world, model):
    world.store("Helm charts live in deploy/.")
    talk = world.conversation()
    for prompt, capture in zip(WORDS, (None, "off", None), strict=True):
        world.set(capture=capture)
        say(talk, prompt)
    model.finds(query="")
    second_pass(world.desk(), talk.id)
    world.run("distill")
    assert [among(call["text"]) for call in model.calls] == [["alpha", "gamma"]] * 2


def test_a_pause_that_begins_during_a_model_call_is_skipped(world, monkeypatch):
    talk, sent = world.conversation(), []

    class Interrupted:
        distiller = name = payer = route = "interrupted"
        prices = (0, 0)

        def ask(self, question):
            sent.append(among(question.text))
            if len(sent) == 1:
                world.set(capture="off")
                say(talk, "beta")
            return Answer({"lessons": []})

    monkeypatch.setattr(pipeline, "model_for", lambda desk: Interrupted())
    say(talk, "alpha")
    world.run("distill")
    assert sent == [["alpha"]]
