import pytest

from tests.stores.contract import StoreContract


class TestVectros(StoreContract):
    @pytest.fixture(autouse=True)
    def short_pages(self, server):
        server.page = 2
