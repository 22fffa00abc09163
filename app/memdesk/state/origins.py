"""Which folders records came from, and which stores they were copied between."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from sqlalchemy import Connection, func, select

from memdesk.model.records import digest
from memdesk.state import key_values
from memdesk.state.database import reads, writes
from memdesk.state.tables import candidates, dispositions, marks, sessions

_IMPORTED = "imported from "
_STORES = "stores"


@reads
def records_by_folder(db: Connection, among: Collection[str] | None = None) -> dict[str, set[str]]:
    """Map each folder to the ids of the records that were proposed, stored or edited there."""
    written = (
        select(dispositions.c.target, dispositions.c.folder, candidates.c.folder)
        .outerjoin_from(dispositions, candidates, candidates.c.id == dispositions.c.candidate)
        .where(dispositions.c.outcome.in_(("stored", "edited")), func.json_array_length(dispositions.c.effects) > 0)
    )
    found = defaultdict(set)
    for id, *folders in db.execute(written if among is None else written.where(dispositions.c.target.in_(among))):
        for folder in filter(None, folders):
            found[folder].add(id)
    return found


@reads
def imports(db: Connection) -> list[tuple[str, list[str]]]:
    """List what `add_import` noted: each path, with the ids of its records."""
    noted = db.scalars(select(marks.c.value).where(marks.c.key.startswith(_IMPORTED)))
    return [pair for ids_by_path in noted for pair in ids_by_path.items()]


@reads
def session_folders(db: Connection) -> dict[str, str]:
    return {row.id: row.folder for row in db.execute(select(sessions.c.id, sessions.c.folder))}


@writes
def add_import(db: Connection, ids_by_path: Mapping[str, list[str]]) -> None:
    """Note which folders these records are imported from."""
    key_values.put(db, _IMPORTED + digest(ids_by_path, 16), ids_by_path)


@writes
def add_store(db: Connection, identity: str, spec: str) -> None:
    """Note a store that records were copied to or from. `spec` must hold no password."""
    key_values.put(db, _STORES, (key_values.get(db, _STORES, 0) or {}) | {identity: spec})


@reads
def stores(db: Connection) -> dict[str, str]:
    """Map the identity of each store that was copied to or from, and of each vault written to, to its setting."""
    vaults = db.scalars(select(dispositions.c.store).where(dispositions.c.store.startswith("vault:")).distinct())
    return {vault: vault for vault in vaults} | dict(key_values.get(db, _STORES, 0) or {})
