"""A clock that is a year wrong for a minute loses nothing, and blocks nothing afterwards."""

from contextlib import contextmanager

import pytest

from memdesk.capture.jobs import sweep
from memdesk.queue import marks
from tests.support.stand_in import StandIn, lesson, sample

DAY = 86_400
RULE = "No, we always use pnpm in this repo, never npm."


@pytest.fixture
def world(new_world):
    return new_world(embedding_model="off")


@pytest.fixture(params=[365, -365], ids=["ahead", "behind"])
def wrong_clock(world, request):
    @contextmanager
    def a_minute():
        world.ahead += request.param * DAY
        yield
        world.ahead -= request.param * DAY - 60

    return a_minute


def work(world, prompt="hello"):
    """A whole session, with its chores."""
    talk = world.conversation()
    talk.ask(prompt)
    talk.answer("Done.")
    talk.end()
    world.finish_jobs()
    return talk


def test_reap_keeps_what_is_recent_and_goes_on(world, wrong_clock):
    def recalls():
        return world.json("reap")["pruned"]["recalls"]

    work(world)
    with world.resources.queue.write() as db:
        marks.put(db, "scratch", "kept", world.resources.clock() + DAY)
    with wrong_clock():
        work(world)
    with world.resources.queue.read() as db:
        assert marks.get(db, "scratch", world.resources.clock()) == "kept"
    world.ahead += 40 * DAY
    assert recalls() >= 1
    for _ in range(2):
        work(world)
        world.ahead += DAY
    assert recalls() == 0


def test_the_cap_takes_nothing_early_and_goes_on(world, wrong_clock):
    world.set(orphan_cap_days=2)
    world.propose("Releases are cut on Tuesdays.", session=work(world).id)
    work(world)
    with wrong_clock():
        work(world)
    earlier = world.conversation(CLAUDE_CODE_ENTRYPOINT="sdk-cli")  # It makes no offer.
    earlier.answer("Done.")
    world.finish_jobs()
    assert "1 candidate" in work(world).opening.message
    assert [one.offered_days for one in world.pending()] == [1]
    world.ahead += DAY
    work(world)
    assert world.pending() == []


def test_a_session_without_an_end_is_still_swept_and_offered(world, wrong_clock):
    with wrong_clock():
        talk = world.conversation()
        talk.ask("Add lodash")
        talk.ask(RULE)
    world.jobs.held.clear()
    world.ahead += 3600
    sweep(world.desk())
    assert "1 candidate" in world.conversation().opening.message


def test_a_back_off_ends(world, wrong_clock):
    model = StandIn(world)
    model.prints(sample("api-error"))
    with wrong_clock():
        work(world, RULE)
    model.finds(lesson(RULE))
    world.ahead += 3600
    sweep(world.desk())
    assert len(world.pending()) == 1


def test_each_day_has_its_own_budget(world, wrong_clock):
    model = StandIn(world)
    model.finds(cost=1.0)
    with wrong_clock():
        work(world)
    work(world)
    work(world)
    assert len(model.calls) == 2
