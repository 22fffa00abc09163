from contextlib import closing

import pytest


@pytest.fixture
def ann(postgres):
    with closing(postgres.open("ann")) as store:
        yield store


@pytest.fixture
def bob(postgres):
    with closing(postgres.open("bob")) as store:
        yield store
