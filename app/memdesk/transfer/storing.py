"""Writing entries to a store, so that doing it again adds nothing and a change in the source arrives."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from memdesk.db.batching import batches
from memdesk.model.codec import derived_id
from memdesk.model.records import Record
from memdesk.stores.protocol import Store
from memdesk.stores.sql.store import IdsTakenError
from memdesk.transfer.entries import Entry
from memdesk.transfer.receipt import Receipt

PRESENT = "already in the store"
STANDARD_INPUT = "standard input"


class Writer:
    """For one import. A record whose id is taken gets another, and the references to it follow."""

    def __init__(self, store: Store, receipt: Receipt) -> None:
        self._store, self._receipt = store, receipt
        self._renamed: dict[str, str] = {}

    def foresee(self, cited: Iterable[Entry]) -> None:
        """Settle these entries' ids before anything that refers to them is written."""
        for entry, stored in with_stored(self._store, cited):
            id = entry.record.id
            while stored and not _is_same_record(entry, stored) and _gist(_as_kept(entry, stored)) != _gist(stored):
                id = self._rename(id, entry)
                stored = self._store.get(id)

    def write(self, entries: Sequence[Entry]) -> None:
        store, receipt = self._store, self._receipt
        _tell_limits(store, entries, receipt)
        if self._renamed:
            entries = [replace(entry, versions=tuple(map(self._with_ids, entry.versions))) for entry in entries]
        try:
            added = 0 if receipt.dry_run else store.load([entry.versions for entry in entries])
        except IdsTakenError as taken:
            if any(entry.has_id and entry.record.id in taken.ids for entry in entries):
                receipt.notice("Some records have new ids, since another member's private records have theirs.")
            self._renamed |= {id: derived_id(id, store.identity) for id in taken.ids}
            self.write(entries)
        else:
            receipt.stored += added
            if added < len(entries):
                self._compare(entries, added)

    def _compare(self, entries: Sequence[Entry], added: int) -> None:
        """Some ids were there already. Those just added read back alike, so they are taken off the count."""
        alike, receipt = 0, self._receipt
        strangers = []
        present = self._store.get_all([entry.record.id for entry in entries])
        for entry in entries:
            record = entry.record
            if (stored := present.get(record.id)) is None:
                if not receipt.dry_run:
                    receipt.skip("removed from the store while it was being imported", record.title)
                present[record.id] = record
                receipt.stored += receipt.dry_run
            elif stored.content == record.content or stored.content == _as_kept(entry, stored).content:
                alike += 1
            elif _is_same_record(entry, stored):
                present[record.id] = _reconcile(self._store, entry, stored, receipt)
            else:
                self._rename(record.id, entry)
                strangers.append(entry)
        receipt.skip(PRESENT, times=max(alike - added, 0))
        if strangers:
            self.write(strangers)

    def _rename(self, id: str, entry: Entry) -> str:
        """To an id that the same line of the same file will be given again, whatever it has come to say."""
        record = entry.record
        return self._renamed.setdefault(id, derived_id(id, record.project, _file_of(record) or _gist(record)))

    def _id(self, id: str) -> str:
        while id in self._renamed:
            id = self._renamed[id]
        return id

    def _with_ids(self, record: Record) -> Record:
        successor = record.superseded_by and self._id(record.superseded_by)
        return replace(
            record, id=self._id(record.id), links=tuple(map(self._id, record.links)), superseded_by=successor
        )


def with_stored(store: Store, entries: Iterable[Entry]) -> Iterator[tuple[Entry, Record | None]]:
    """Each with the record that has its id."""
    for batch in batches(entries):
        found = store.get_all([entry.record.id for entry in batch])
        yield from ((entry, found.get(entry.record.id)) for entry in batch)


def _is_same_record(entry: Entry, stored: Record) -> bool:
    """Two files may both number their lines from 1, so a bare id is no licence to overwrite."""
    record = entry.record
    if not entry.has_id or (entry.exact and record.created_at in (0, stored.created_at)):
        return True
    if entry.exact and any(version.content == stored.content for version in entry.versions):
        return True
    return record.project == stored.project and _file_of(record) is not None and _file_of(record) == _file_of(stored)


def _file_of(record: Record) -> str | None:
    """None for a pipe, which may be any file."""
    origin = record.origin or "an export"
    return None if origin.endswith(STANDARD_INPUT) else origin


def _gist(record: Record) -> tuple[object, ...]:
    """Its content, less what new ids would change."""
    return replace(record, links=(), superseded_by=None).content


def _as_kept(entry: Entry, stored: Record) -> Record:
    """What the source has no say in stays as it is in the store."""
    kept = [
        *(() if entry.has_visibility else ("visibility",)),
        *(() if entry.has_visibility or entry.record.agent else ("agent",)),
        *(() if entry.has_id else ("project",)),
        *(("status", "superseded_by", "pinned") if entry.key else ()),
    ]
    return replace(entry.record, **{name: getattr(stored, name) for name in kept})


def _reconcile(store: Store, entry: Entry, stored: Record, receipt: Receipt) -> Record:
    """Returns what is stored afterwards."""
    record = entry.record
    contents = [version.content for version in entry.versions]
    news: Sequence[Record] = ()
    if stored.content in contents and stored.version < record.version:
        news = entry.versions[len(contents) - contents[::-1].index(stored.content) :]
    elif not (entry.has_id or entry.key) or record.content in (old.content for old in store.history(record.id)):
        receipt.skip("changed here since, and kept as it is here", record.title)
    elif 0 < record.updated_at < stored.updated_at and (entry.exact or stored.version > 1):
        receipt.skip("changed in the source, but changed here later, and kept as it is here", record.title)
    else:
        news = [_as_kept(entry, stored)]
    receipt.updated += bool(news)
    for version in () if receipt.dry_run else news:
        stored = store.update(replace(version, version=stored.version))
    return stored


def _tell_limits(store: Store, entries: Sequence[Entry], receipt: Receipt) -> None:
    if "history" not in store.abilities and any(len(entry.versions) > 1 for entry in entries):
        receipt.notice(f"The {store.name} store cannot hold earlier versions, so each record has its latest alone.")
    if store.name == "postgresql" and any(version.author for entry in entries for version in entry.versions):
        receipt.notice("The postgresql store records your role as the author of every version.")
    if "privacy" not in store.abilities and any(entry.record.visibility != "team" for entry in entries):
        receipt.notice(f"The {store.name} store cannot hide private records from others who have access to it.")
