"""However a session is cut up by hooks, failures and crashes, each lesson is proposed once, and none from a pause."""

import re
from unittest import mock

from hypothesis import given, settings
from hypothesis import strategies as st

from memdesk.capture import pipeline
from memdesk.capture.jobs import sweep
from memdesk.capture.models.protocol import Answer, ModelError
from memdesk.queue import excerpts, sessions
from tests.support.stand_in import lesson

STEPS = ["say", "say", "say in a pause", "run jobs", "lose jobs", "compact", "sweep", "fail", "mend", "crash"]


class Echo:
    """Finds a lesson in every prompt that it is sent."""

    distiller = name = payer = route = "echo"
    prices = (0, 0)
    failing = False

    def ask(self, question):
        if self.failing:
            raise ModelError("Offline.", "offline")
        said = re.findall(r"^USER: (.*)", question.text.partition("# Conversation")[2], re.MULTILINE)
        return Answer({"lessons": [lesson(text) for text in said]})


def pause(world, talk):
    world.set(capture="off")
    talk.ask("This is said in a pause.")
    talk.answer("Noted.")
    world.set(capture=None)
    talk.fire("UserPromptSubmit", prompt="Carry on")


@settings(max_examples=15)
@given(steps=st.lists(st.sampled_from(STEPS), min_size=4, max_size=12))
def test_each_lesson_is_proposed_exactly_once(world, monkeypatch, steps):
    model, expected = Echo(), []
    monkeypatch.setattr(pipeline, "model_for", lambda desk: model)
    world.set(capture_after_chars=100, second_pass=False)
    talk = world.conversation()
    for number, step in enumerate(steps):
        if step == "say":
            talk.ask(prompt := f"Service {talk.id[:8]}_{number} listens on port {8000 + number}.")
            talk.answer("Noted.")
            expected.append(prompt)
        elif step == "say in a pause":
            pause(world, talk)
        elif step == "run jobs":
            world.finish_jobs()
        elif step == "lose jobs":
            world.jobs.held.clear()
        elif step == "compact":
            talk.compact()
        elif step == "sweep":
            world.ahead += 10_000
            sweep(world.desk())
        elif step == "crash":
            with mock.patch.object(sessions, "change", side_effect=OSError("killed")):
                world.run("distill", talk.id, check=False)
        else:
            model.failing = step == "fail"
    model.failing = False
    world.finish_jobs()
    world.run("distill", talk.id)
    found = [one for one in world.pending() if one.session == talk.id]
    assert sorted(one.draft.body for one in found) == sorted(expected)
    with world.resources.queue.read() as db:
        assert not excerpts.waiting(db)
