"""Erasing records for good."""

from collections.abc import Collection, Sequence
from contextlib import closing
from pathlib import Path

from memdesk.model.errors import MemdeskError
from memdesk.model.records import Changes, Record, Scope
from memdesk.review.journal import reviewing
from memdesk.runtime.runtime import Runtime
from memdesk.search.index import STORE, Index
from memdesk.state import origins, purge
from memdesk.stores.protocol import Store, all_records
from memdesk.text.strings import count
from memdesk.workspace import Workspace


class _Erased:
    """Tells the copies of the erased records in other stores. An id alone does not: any store may have a record 1."""

    def __init__(self, records: Sequence[Record], project_keys: Collection[str]) -> None:
        self._by_id = {record.id: record for record in records}
        self._by_text = {(record.created_at, record.title, record.body): record for record in records}
        self._project_keys = project_keys

    def is_copy(self, other: Record) -> bool:
        if same_id := self._by_id.get(other.id):
            return same_id.created_at == other.created_at or same_id.body == other.body
        same_text = self._by_text.get((other.created_at, other.title, other.body))
        return same_text is not None and same_text.project in (None, other.project)

    def __call__(self, other: Record) -> bool:
        return self.is_copy(other) or other.project in self._project_keys


def require_erasable(runtime: Runtime, workspace: Workspace) -> None:
    if workspace.actor != "person":
        raise MemdeskError("Only a person may erase records for good. Ask the user, or archive them instead.")
    if "purge" not in (store := runtime.store(workspace)).abilities:
        raise MemdeskError(f"The {store.name} store cannot erase records. Leave out --purge to archive them.")


def backups_in(home: Path) -> list[Path]:
    """List the backups that a purge deletes, since they may hold the text too."""
    return sorted(path for pattern in ("*.backup", "*.damaged-*", "vaults/*/*.backup") for path in home.glob(pattern))


def erase(
    runtime: Runtime, workspace: Workspace, records: Sequence[Record], *, whole_project: str | None = None
) -> None:
    """Erase the records and every copy of them, in the home and in the stores that it has used before.

    With `whole_project`, its candidates go too. Where a copy cannot be erased, all the others are, and then it raises.
    """
    from memdesk.stores.vault import erase_from_ledgers  # It loads YAML, which other requests do without.

    require_erasable(runtime, workspace)
    indexed = runtime.indexed(workspace)
    erased = _Erased(records, workspace.project.keys if whole_project else ())
    with reviewing(runtime, workspace):
        copies, left = _find_copies(runtime, workspace, erased)
        everywhere = [*records, *(record for found in copies.values() for record in found)]
        # The store goes after the queue and the copies: if this is interrupted, it has the records for a second try.
        purge.forget(runtime.queue, everywhere, whole_project)
        runtime.queue.erase()
        for path in backups_in(runtime.home):
            path.unlink()
        for store, found in copies.items():
            try:
                store.purge([record.id for record in found], thorough=True)
            except MemdeskError as error:
                left.append(f"{store.identity} ({error})")
        indexed.store.purge([record.id for record in records], thorough=True)
        indexed.current()
        left += erase_from_ledgers(runtime.home, erased)
        held = _erase_from_indexes(runtime.home, erased, {record.id for record in everywhere}, indexed.index.path)
        left += _name_unreached(runtime, held, [indexed.store, *copies])
    if left:
        raise MemdeskError(
            f"{count(len(records), 'record')} erased from the {indexed.store.name} store and from memdesk's home, but "
            f"a copy was left in {'; '.join(left)}. Erase it there: repeat this command with MEMDESK_STORE set to "
            "that store, or use the store's own tools."
        )


def _find_copies(
    runtime: Runtime, workspace: Workspace, erased: _Erased
) -> tuple[dict[Store, list[Record]], list[str]]:
    """Return the copies in each other store that answers, and name the stores that hold more of an erased project.

    In a store that others may use, only copies are erased: the rest was never shown to the user, and may be theirs.
    """
    from memdesk.stores.vault import used_vaults

    specs = [workspace.settings.store, *used_vaults(runtime.home), *origins.stores(runtime.queue).values()]
    if (runtime.home / "store.db").exists():
        specs.append("sqlite")
    copies, left, seen = dict[Store, list[Record]](), [], {runtime.store(workspace).identity}
    for spec in dict.fromkeys(specs):
        if spec == "vectros":  # It cannot erase, and is contacted only while it is the chosen store.
            continue
        try:
            store = runtime.store(workspace, spec)
            found = [] if store.identity in seen else list(filter(erased, all_records(store)))
        except MemdeskError:
            if spec == "sqlite":
                raise
            continue  # Its ledger or its index tells whether it has a copy.
        if store.identity not in seen:
            seen.add(store.identity)
            copies[store] = found if spec == "sqlite" else list(filter(erased.is_copy, found))
            if len(copies[store]) < len(found) and store.name != "vault":  # A vault's ledger names its notes.
                left.append(store.identity)
    return copies, left


def _erase_from_indexes(home: Path, erased: _Erased, ids: set[str], current: Path) -> set[str]:
    """Erase from the index of each store and model that was ever used. Return the kinds of store that had a copy."""
    held = set()
    for path in (home / "index").glob("*.db"):
        with closing(Index(path, None)) as index:
            indexed = [] if path == current else index.records(Scope(owner=True, statuses=frozenset()))
            if found := {record.id for record in indexed if erased(record)}:
                held.add(path.name.partition("-")[0])
            others = {record.id for record in indexed} - found
            index.apply(STORE, Changes(removed=tuple((ids - others) | found), cursor=index.cursor(STORE)))
            index.erase()
    return held


def _name_unreached(runtime: Runtime, held: set[str], reached: Sequence[Store]) -> list[str]:
    """Name the remote stores that were not reached, of each kind whose index had a copy."""
    unreached = origins.stores(runtime.queue).keys() - {store.identity for store in reached}
    names = ["vectros"] if "vectros" in held else []
    if "postgresql" in held:
        known = sorted(identity for identity in unreached if identity.startswith("postgresql"))
        if known or all(store.name != "postgresql" for store in reached):
            names += known or ["an earlier postgresql store"]
    return names
