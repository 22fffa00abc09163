"""Taking in a source: into the store, or onto the queue."""

from dataclasses import replace

from memdesk.db.batching import batches
from memdesk.desk import Desk
from memdesk.model.errors import MemdeskError
from memdesk.recall.library import catch_up, read_changes
from memdesk.transfer.entries import Entry, Progress, Source
from memdesk.transfer.placing import Place, Placer
from memdesk.transfer.queueing import Queuer, without_secrets
from memdesk.transfer.receipt import Receipt
from memdesk.transfer.storing import Writer


def take_in(
    desk: Desk, source: Source, receipt: Receipt, *, review: bool | None, place: Place, progress: Progress
) -> None:
    """With `review` None, the queue gets what a model wrote and what an agent brings."""
    receipt.source = source.name
    barred = desk.actor == "agent" and not desk.settings.agent_review
    if barred and review is False:
        raise MemdeskError("An agent's import goes to the queue. Leave out --no-review, or run it yourself.")
    queued = barred or (source.unreviewed if review is None else review)
    placer = Placer(desk, source, place, receipt)
    entries = source.entries if queued or not source.unreviewed else filter(None, map(_redacted, source.entries))
    writer, done = Queuer(desk, receipt) if queued else Writer(desk.store, receipt), 0
    writer.foresee(filter(None, map(Placer(desk, source, place, Receipt()).place, source.cited)))
    for batch in batches(filter(None, map(placer.place, entries))):
        writer.write(batch)
        progress(done := done + len(batch), source.total)
    placer.finish()
    if receipt.queued and not receipt.dry_run:
        receipt.notice("Nothing on the queue is recalled until you store it. Review it with `memdesk`.")


def _redacted(entry: Entry) -> Entry | None:
    record = without_secrets(entry.record)
    return replace(entry, versions=(record,)) if record else None


def index_imported(desk: Desk, receipt: Receipt, progress: Progress) -> None:
    """Keywords are indexed here, so that no prompt has to do it. Embedding follows in the background."""
    if not receipt.dry_run and (total := receipt.stored + receipt.updated):
        read_changes(desk, lambda read: progress(read, max(read, total)))
        desk.later(catch_up)
