from tests.stores.contract import StoreContract


class TestVault(StoreContract):
    pass
