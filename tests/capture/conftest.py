import pytest

from tests.support.stand_in import StandIn


@pytest.fixture
def model(user):
    return StandIn(user)


@pytest.fixture
def play_session(user):
    """Plays a whole session in which the user says these things, and runs its background jobs."""

    def play(*prompts, cwd=None, **env):
        session = user.conversation(cwd, **env)
        for prompt in prompts:
            session.ask(prompt)
            session.answer("Done.")
        session.end()
        user.finish_jobs()
        return session

    return play
