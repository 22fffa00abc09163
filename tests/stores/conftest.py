from contextlib import closing

import pytest

from tests.support.postgres import Postgres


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


@pytest.fixture
def ann(postgres):
    with closing(postgres.open("ann")) as store:
        yield store


@pytest.fixture
def bob(postgres):
    with closing(postgres.open("bob")) as store:
        yield store
