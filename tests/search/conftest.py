import pytest

from memdesk.model.records import Changes
from memdesk.search.index import STORE, Index


@pytest.fixture
def make_index(tmp_path):
    """Opens the one file, adds records and embeds them."""
    opened = []

    def make(records=(), embedder=None):
        opened.append(index := Index(tmp_path / "index.db", embedder))
        if records:
            index.apply(STORE, Changes(records=tuple(records), cursor="1"))
            index.embed_pending(10_000)
        return index

    yield make
    for index in opened:
        index.close()


@pytest.fixture(params=["model", "keywords"])
def either(request, make_index):
    """As `make_index`, once with the model and once without."""
    embedder = request.getfixturevalue("embedder") if request.param == "model" else None
    return lambda records: make_index(records, embedder)
