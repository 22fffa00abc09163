"""A folder of Markdown notes as a store. The files are the truth."""

from memdesk.stores.vault.store import open_vault

__all__ = ["open_vault"]
