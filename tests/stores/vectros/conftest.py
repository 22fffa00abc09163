from contextlib import closing

import pytest

from memdesk.config.caller import Caller
from memdesk.config.settings import Settings
from memdesk.stores.vectros import api, open_vectros
from tests.support.vectros_server import VectrosServer


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(api, "BACKOFF", (0.01, 0.01))


@pytest.fixture
def server():
    with VectrosServer() as server:
        yield server


@pytest.fixture
def caller(server, tmp_path):
    return Caller(server.env | {"HOME": str(tmp_path), "MEMDESK_HOME": str(tmp_path / "home"), "PATH": ""}, tmp_path)


@pytest.fixture
def store(caller):
    with closing(open_vectros(caller, Settings())) as store:
        yield store


@pytest.fixture
def member(new_user, server):
    """A scratch user whose store is the loopback tenant."""
    user = new_user(store="vectros")
    user.env |= server.env
    return user
