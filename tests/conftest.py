import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from memdesk.config.caller import AGENT_VARIABLES
from memdesk.config.settings import Settings
from memdesk.search.embeddings import fetch_model, model_folder
from tests.support.user import User

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

OUTSIDE = dict(os.environ) | {"HOME": str(Path.home())}
FOREIGN = (
    "CLAUDE",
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


@pytest.fixture
def new_user(tmp_path_factory, model_path):
    """Makes scratch users. Keywords are settings."""
    made = []

    def make(**overrides):
        made.append(User(tmp_path_factory.mktemp("w"), **{"embedding_model": str(model_path)} | overrides))
        return made[-1]

    yield make
    for user in made:
        user.close()


@pytest.fixture
def user(new_user):
    return new_user()
