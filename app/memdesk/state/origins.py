"""Where records came from, which stores they were copied between, and what was erased from history."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from memdesk.db import batches
from memdesk.model.records import digest
from memdesk.state import key_values
from memdesk.state.database import reads, writes
from memdesk.state.tables import candidates, dispositions, marks, sessions

_IMPORTED = "imported from "
_STORES = "stores"
_ERASURES = "erased history"


class Erasure(NamedTuple):
    """A time that was erased from the history of a session, of a project with its keys and main folder, or of all."""

    session: str
    keys: list[str]
    main: str
    since: float
    until: float

    def covers(self, session: str, project: str, main: str) -> bool:
        if self.session:
            return session == self.session
        return not self.main or (project in self.keys if project else main == self.main)


@reads
def erasures(db: Connection) -> list[Erasure]:
    """They are kept here and not in the index, so that they outlast it."""
    return [Erasure(*one) for one in key_values.get(db, _ERASURES, 0) or ()]


@writes
def add_erasure(db: Connection, erasure: Erasure) -> None:
    key_values.put(db, _ERASURES, [*erasures(db), erasure])


@reads
def quotes(db: Connection, records: Collection[str]) -> list[tuple[str, str]]:
    """List the session and the quote of each candidate that was stored as one of the records, oldest first."""
    stored = (
        select(candidates.c.session, candidates.c.evidence)
        .join_from(dispositions, candidates, candidates.c.id == dispositions.c.candidate)
        .order_by(dispositions.c.id)
    )
    rows = (row for batch in batches(records) for row in db.execute(stored.where(dispositions.c.target.in_(batch))))
    return [(session, quote) for session, quote in rows]


@reads
def records_by_folder(db: Connection, among: Collection[str] | None = None) -> dict[str, set[str]]:
    """Map each folder to the ids of the records that were proposed, stored or edited there."""
    written = (
        select(dispositions.c.target, dispositions.c.folder, candidates.c.folder)
        .outerjoin_from(dispositions, candidates, candidates.c.id == dispositions.c.candidate)
        .where(
            dispositions.c.outcome.in_(("stored", "edited", "merged")),
            func.json_array_length(dispositions.c.effects) > 0,
        )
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
