"""A folder of Markdown notes as a store. The files are the truth."""

from memdesk.stores.vault.store import erase_from_ledgers, open_vault, used_vaults

__all__ = ["erase_from_ledgers", "open_vault", "used_vaults"]
