import pytest

from tests.support.stand_in import StandIn


@pytest.fixture
def model(world):
    return StandIn(world)


@pytest.fixture
def session(world):
    """Plays a whole session in which the user says these things, and runs its background jobs."""

    def play(*prompts, cwd=None, **env):
        talk = world.conversation(cwd, **env)
        for prompt in prompts:
            talk.ask(prompt)
            talk.answer("Done.")
        talk.end()
        world.finish_jobs()
        return talk

    return play
