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
from memdesk.transfer.storing import store_entries


def copy_store(desk: Desk, source: Store, target: Store, progress: Callable[[int], object] = bool) -> Receipt:
    """Every record and version, but for projects in `local` folders, which stay where they are.

    It is safe to repeat, and leaves the source as it was. `progress` is told how many records have been read.
    """
    require_reviewer(desk)
    receipt = Receipt(source=f"the {source.name} store")
    staying = kept_local(desk, target)
    done = 0
    for batch in batches(histories(source, Scope(owner=True, statuses=frozenset()))):
        leaving = [Entry(versions=one, has_id=True, exact=True) for one in batch if one[-1].project not in staying]
        receipt.skip(LOCAL, times=len(batch) - len(leaving))
        store_entries(target, leaving, receipt)
        progress(done := done + len(batch))
    return receipt
