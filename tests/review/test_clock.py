"""A clock that is a year wrong for a minute loses nothing, and blocks nothing afterwards."""

from contextlib import contextmanager

import pytest

from memdesk.state import key_values
from tests.support.stand_in import StandIn, lesson, sample

DAY = 86_400
RULE = "No, we always use pnpm in this repo, never npm."


@pytest.fixture
def user(new_user):
    return new_user(embedding_model="off")


@pytest.fixture(params=[365, -365], ids=["ahead", "behind"])
def wrong_clock(user, request):
    @contextmanager
    def a_minute():
        user.ahead += request.param * DAY
        yield
        user.ahead -= request.param * DAY - 60

    return a_minute


def work(user, prompt="hello"):
    """A whole session, with its chores."""
    session = user.conversation()
    session.ask(prompt)
    session.answer("Done.")
    session.end()
    user.finish_jobs()
    return session


def test_reap_keeps_what_is_recent_and_goes_on(user, wrong_clock):
    def recalls():
        return user.json("reap")["pruned"]["recalls"]

    work(user)
    with user.queue.write() as db:
        key_values.put(db, "scratch", "kept", user.runtime.now() + DAY)
    with wrong_clock():
        work(user)
    with user.queue.read() as db:
        assert key_values.get(db, "scratch", user.runtime.now()) == "kept"
    user.ahead += 40 * DAY
    assert recalls() >= 1
    for _ in range(2):
        work(user)
        user.ahead += DAY
    assert recalls() == 0


def test_the_cap_takes_nothing_early_and_goes_on(user, wrong_clock):
    user.set(orphan_cap_days=2)
    user.propose("Releases are cut on Tuesdays.", session=work(user).id)
    work(user)
    with wrong_clock():
        work(user)
    earlier = user.conversation(CLAUDE_CODE_ENTRYPOINT="sdk-cli")  # It makes no offer.
    earlier.answer("Done.")
    user.finish_jobs()
    assert "1 candidate" in work(user).opening.message
    assert [one.offered_days for one in user.pending()] == [1]
    user.ahead += DAY
    work(user)
    assert user.pending() == []


def test_a_session_without_an_end_is_still_swept_and_offered(user, wrong_clock):
    with wrong_clock():
        session = user.conversation()
        session.ask("Add lodash")
        session.ask(RULE)
    user.jobs.held.clear()
    user.ahead += 3600
    user.run_job("sweep")
    assert "1 candidate" in user.conversation().opening.message


def test_a_back_off_ends(user, wrong_clock):
    model = StandIn(user)
    model.prints(sample("api-error"))
    with wrong_clock():
        work(user, RULE)
    model.finds(lesson(RULE))
    user.ahead += 3600
    user.run_job("sweep")
    assert len(user.pending()) == 1


def test_each_day_has_its_own_budget(user, wrong_clock):
    model = StandIn(user)
    model.finds(cost=1.0)
    with wrong_clock():
        work(user)
    work(user)
    work(user)
    assert len(model.calls) == 2
