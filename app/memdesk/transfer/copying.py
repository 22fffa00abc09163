"""Copying one store into another."""

import os
from collections.abc import Callable
from pathlib import Path

from memdesk.db.batching import batches
from memdesk.desk import Desk
from memdesk.model.records import Record, Scope
from memdesk.review.dispose import require_reviewer
from memdesk.stores.protocol import Store
from memdesk.transfer.entries import Entry
from memdesk.transfer.exporting import histories
from memdesk.transfer.placing import LOCAL, kept_local
from memdesk.transfer.receipt import Receipt
from memdesk.transfer.storing import Writer


def copy_store(desk: Desk, source: Store, progress: Callable[[int], object] = bool) -> Receipt:
    """Into the chosen store: every record and version, but for projects in `local` folders, which stay where they are.

    It is safe to repeat, and leaves the source as it was. `progress` is told how many records have been read.
    """
    require_reviewer(desk)
    receipt = Receipt(source=f"the {source.name} store")
    target, staying = desk.store_named(desk.settings.store), kept_local(desk)
    writer, done = Writer(target, receipt), 0
    for batch in batches(histories(source, Scope(owner=True, statuses=frozenset()))):
        entries = (Entry(versions=one, has_id=True, has_visibility=True, exact=True) for one in batch)
        leaving = [entry for entry in entries if entry.record.project not in staying]
        receipt.skip(LOCAL, times=len(batch) - len(leaving))
        new = [entry for entry in leaving if not _is_note_of(target, entry.record)]
        receipt.skip("imported from that very vault, which still has the note", times=len(leaving) - len(new))
        writer.write(new)
        progress(done := done + len(batch))
    return receipt


def _is_note_of(target: Store, record: Record) -> bool:
    """An imported note's origin is its path from the folder above its vault."""
    if target.name != "vault" or record.version > 1:
        return False
    root = Path(target.identity.removeprefix("vault:"))
    folder, _, path = (record.origin or "").partition("/")
    return folder == root.name and os.path.isfile(root / path)
