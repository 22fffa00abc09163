"""Copying one store into another."""

from collections.abc import Callable

from memdesk.desk import Desk
from memdesk.model.records import Scope
from memdesk.review.dispose import require_reviewer
from memdesk.stores.protocol import Store
from memdesk.transfer.entries import Entry, batches
from memdesk.transfer.exporting import histories
from memdesk.transfer.placing import LOCAL, kept_local
from memdesk.transfer.receipt import Receipt
from memdesk.transfer.storing import Writer


def copy_store(desk: Desk, source: Store, target: Store, progress: Callable[[int], object] = bool) -> Receipt:
    """Every record and version, but for projects in `local` folders, which stay where they are.

    It is safe to repeat, and leaves the source as it was. `progress` is told how many records have been read.
    """
    require_reviewer(desk)
    receipt = Receipt(source=f"the {source.name} store")
    staying = kept_local(desk, target)
    writer, done = Writer(target, receipt), 0
    for batch in batches(histories(source, Scope(owner=True, statuses=frozenset()))):
        entries = (Entry(versions=one, has_id=True, has_visibility=True, exact=True) for one in batch)
        leaving = [entry for entry in entries if entry.record.project not in staying]
        receipt.skip(LOCAL, times=len(batch) - len(leaving))
        writer.write(leaving)
        progress(done := done + len(batch))
    return receipt
