"""Writing entries to a store, so that doing it again adds nothing and a change in the source arrives."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from memdesk.model.codec import derived_id
from memdesk.model.records import Record
from memdesk.stores.protocol import Store
from memdesk.stores.sql.store import IdsTakenError
from memdesk.transfer.entries import Entry
from memdesk.transfer.receipt import Receipt

PRESENT = "already in the store"
STANDARD_INPUT = "standard input"


def store_entries(store: Store, entries: Sequence[Entry], receipt: Receipt) -> None:
    _tell_limits(store, entries, receipt)
    try:
        added = 0 if receipt.dry_run else store.load([entry.versions for entry in entries])
    except IdsTakenError as taken:
        if any(entry.has_id and entry.record.id in taken.ids for entry in entries):
            receipt.notice("Some records have new ids, since another member's private records have theirs.")
        own = {id: derived_id(id, store.identity) for id in taken.ids}
        return store_entries(store, [_with_ids(entry, own) for entry in entries], receipt)
    receipt.stored += added
    return None if added == len(entries) else _compare(store, entries, added, receipt)


def _compare(store: Store, entries: Sequence[Entry], added: int, receipt: Receipt) -> None:
    """Some ids were there already. Those just added read back alike, so they are taken off the count."""
    alike = 0
    strangers = []
    foreseen: dict[str, Record] = {}
    for entry in entries:
        record = entry.record
        stored = foreseen.get(record.id) or store.get(record.id)
        if stored is None and receipt.dry_run:
            foreseen[record.id] = record
            receipt.stored += 1
        elif stored and stored.content == record.content:
            alike += 1
        elif stored and _is_same_record(entry, stored):
            _reconcile(store, entry, stored, receipt)
        elif entry.has_id:
            strangers.append(_under_another_id(entry))
        else:
            receipt.skip("another user of the store has a record with the same id", record.title)
    receipt.skip(PRESENT, times=max(alike - added, 0))
    if strangers:
        store_entries(store, strangers, receipt)


def _is_same_record(entry: Entry, stored: Record) -> bool:
    """Two files may both number their lines from 1, so a bare id is no licence to overwrite."""
    record = entry.record
    from_same_file = record.origin == stored.origin and not (record.origin or "").endswith(STANDARD_INPUT)
    return entry.exact or not entry.has_id or (record.project == stored.project and from_same_file)


def _under_another_id(entry: Entry) -> Entry:
    id = derived_id(entry.record.id, entry.record.content)
    return replace(_with_ids(entry, {entry.record.id: id}), has_id=False)


def _with_ids(entry: Entry, new: Mapping[str, str]) -> Entry:
    versions = (
        replace(
            one,
            id=new.get(one.id, one.id),
            links=tuple(new.get(link, link) for link in one.links),
            superseded_by=new.get(one.superseded_by or "", one.superseded_by),
        )
        for one in entry.versions
    )
    return replace(entry, versions=tuple(versions))


def _reconcile(store: Store, entry: Entry, stored: Record, receipt: Receipt) -> None:
    record = entry.record
    contents = [version.content for version in entry.versions]
    news: Sequence[Record]
    if stored.content in contents and stored.version < record.version:
        news = entry.versions[len(contents) - contents[::-1].index(stored.content) :]
    elif not (entry.has_id or entry.key) or record.content in (old.content for old in store.history(record.id)):
        return receipt.skip("changed here since, and kept as it is here", record.title)
    elif 0 < record.updated_at < stored.updated_at and (entry.exact or stored.version > 1):
        return receipt.skip("changed in the source, but changed here later, and kept as it is here", record.title)
    elif entry.key:
        news = [replace(record, status=stored.status, superseded_by=stored.superseded_by, pinned=stored.pinned)]
        if news[0].content == stored.content:
            return receipt.skip(PRESENT)
    else:
        news = [record]
    receipt.updated += 1
    for version in () if receipt.dry_run else news:
        stored = store.update(replace(version, version=stored.version))
    return None


def _tell_limits(store: Store, entries: Sequence[Entry], receipt: Receipt) -> None:
    if "history" not in store.abilities and any(len(entry.versions) > 1 for entry in entries):
        receipt.notice(f"The {store.name} store cannot hold earlier versions, so each record has its latest alone.")
    if store.name == "postgresql" and any(version.author for entry in entries for version in entry.versions):
        receipt.notice("The postgresql store records your role as the author of every version.")
    if "privacy" not in store.abilities and any(entry.record.visibility != "team" for entry in entries):
        receipt.notice(f"The {store.name} store cannot hide private records from others who have access to it.")
