import os
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from memdesk.config.caller import AGENT_VARIABLES
from memdesk.config.settings import Settings
from memdesk.search import embeddings
from memdesk.search.embeddings import fetch_model, model_folder
from tests.support.postgres import Postgres
from tests.support.stand_in import StandIn
from tests.support.user import User

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=200 if os.environ.get("CI") else 50,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

OUTSIDE = dict(os.environ) | {"HOME": str(Path.home())}
FOREIGN = (
    "CLAUDE",
    "CODEX_",
    "COPILOT_",
    "ANTHROPIC_",
    "MEMDESK_",
    "OPENAI_",
    "VECTROS_",
    "CORTEX_",
    "PG",
    "DBUS_",
    "XDG_",
    "AGENT",
    *AGENT_VARIABLES,
)


@pytest.fixture(autouse=True)
def scratch_home(tmp_path_factory, monkeypatch):
    """Even a test that uses no `user` cannot reach the machine's own configuration or credentials."""
    home = tmp_path_factory.mktemp("home")
    for name in os.environ:
        if name.startswith(FOREIGN):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HF_HOME", OUTSIDE.get("HF_HOME", f"{OUTSIDE['HOME']}/.cache/huggingface"))
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / ".claude"))
    monkeypatch.setenv("MEMDESK_HOME", str(home / "memdesk"))


@pytest.fixture(scope="session")
def model_path(tmp_path_factory):
    """The real embedding model's folder, downloaded once to the Hugging Face cache."""
    models, name = tmp_path_factory.mktemp("models"), Settings().embedding_model
    fetch_model(name, models, OUTSIDE)
    return model_folder(name, models)


@pytest.fixture(scope="session")
def embedder(model_path):
    return embeddings.Embedder(model_path)


@pytest.fixture
def new_user(request, tmp_path_factory, monkeypatch, model_path, embedder):
    """Makes scratch users. Keywords are settings.

    The users of one worker share its embedding model. Another process has to load its own, so tests that start
    processes and do not need the model are marked `keywords`.
    """
    made, load = [], embeddings.Embedder.__init__

    def share(self, folder):
        if folder == model_path:
            vars(self).update(vars(embedder))
        else:
            load(self, folder)

    monkeypatch.setattr(embeddings.Embedder, "__init__", share)
    model = "off" if request.node.get_closest_marker("keywords") else str(model_path)

    def make(**overrides):
        made.append(User(tmp_path_factory.mktemp("w"), **{"embedding_model": model} | overrides))
        return made[-1]

    yield make
    for user in made:
        user.close()


@pytest.fixture
def user(new_user):
    return new_user()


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


@pytest.fixture(scope="session")
def postgres_server():
    with closing(Postgres()) as server:
        server.start()
        yield server


@pytest.fixture
def postgres(postgres_server):
    """With an empty store, and the members ann and bob."""
    postgres_server.set_up_team()
    return postgres_server
