"""However a session is cut up by hooks, failures and crashes, each lesson is proposed once, and none from a pause."""

import re
from unittest import mock

from hypothesis import given, settings
from hypothesis import strategies as st

from memdesk.capture import pipeline
from memdesk.llm.protocol import ModelError, Response
from memdesk.state import capture_progress, sessions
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
        return Response({"lessons": [lesson(text) for text in said]})


def pause(user, session):
    user.set(capture="off")
    session.ask("This is said in a pause.")
    session.answer("Noted.")
    user.set(capture=None)
    session.fire("UserPromptSubmit", prompt="Carry on")


@settings(max_examples=15)
@given(steps=st.lists(st.sampled_from(STEPS), min_size=4, max_size=12))
def test_each_lesson_is_proposed_exactly_once(user, monkeypatch, steps):
    model, expected = Echo(), []
    monkeypatch.setattr(pipeline, "choose_model", lambda *_: model)
    user.set(capture_after_chars=100, second_pass=False)
    session = user.conversation()
    for number, step in enumerate(steps):
        if step == "say":
            session.ask(prompt := f"Service {session.id[:8]}_{number} listens on port {8000 + number}.")
            session.answer("Noted.")
            expected.append(prompt)
        elif step == "say in a pause":
            pause(user, session)
        elif step == "run jobs":
            user.finish_jobs()
        elif step == "lose jobs":
            user.jobs.held.clear()
        elif step == "compact":
            session.compact()
        elif step == "sweep":
            user.ahead += 10_000
            user.run_job("sweep")
        elif step == "crash":
            with mock.patch.object(sessions, "change", side_effect=OSError("killed")):
                user.run("distill", session.id, check=False)
        else:
            model.failing = step == "fail"
    model.failing = False
    user.finish_jobs()
    user.run("distill", session.id)
    found = [one for one in user.pending() if one.session == session.id]
    assert sorted(one.draft.body for one in found) == sorted(expected)
    with user.queue.read() as db:
        assert not capture_progress.waiting_characters(db)
