"""Records in a Vectros tenant, on its `memory` schema."""

from memdesk.stores.vectros.store import VectrosStore, open_vectros

__all__ = ["VectrosStore", "open_vectros"]
