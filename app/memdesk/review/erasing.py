"""Erasing records for good, with every copy of their text in the home."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from memdesk.desk import Desk
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Changes, Record
from memdesk.queue.forgetting import forget
from memdesk.recall.engine.index import STORE, Index
from memdesk.recall.library import current_index
from memdesk.review.journal import reviewing


def require_erasable(desk: Desk) -> None:
    if desk.actor != "person":
        raise MemdeskError("Only a person may erase records for good. Ask the user, or archive them instead.")
    if "purge" not in desk.store.abilities:
        raise MemdeskError(f"The {desk.store.name} store cannot erase records. Leave out --purge to archive them.")


def backups_in(desk: Desk) -> list[Path]:
    """A purge deletes these, since they may hold the text too."""
    return sorted(path for pattern in ("*.backup", "*.damaged-*") for path in desk.home.glob(pattern))


def erase(desk: Desk, records: Sequence[Record], *, whole_project: str | None = None) -> None:
    """With `whole_project`, its candidates go too."""
    require_erasable(desk)
    ids = tuple(record.id for record in records)
    with reviewing(desk):
        # The store goes after the queue: if this is interrupted, the records are still there for a second try.
        with desk.queue.write() as db:
            forget(db, records, whole_project)
        desk.queue.erase()
        for path in backups_in(desk):
            path.unlink()
        desk.store.purge(ids, thorough=True)
        current_index(desk, model=False)
        for path in (desk.home / "index").glob("*.db"):  # One for each store and model that was ever used.
            with closing(Index(path, None)) as index:
                index.apply(STORE, Changes(removed=ids, cursor=index.cursor(STORE)))
                index.erase()
