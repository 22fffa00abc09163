"""Erasing records for good."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from memdesk.model.errors import MemdeskError
from memdesk.model.records import Changes, Record
from memdesk.review.journal import reviewing
from memdesk.runtime.runtime import Runtime
from memdesk.search.index import STORE, Index
from memdesk.state import purge
from memdesk.workspace import Workspace


def require_erasable(runtime: Runtime, workspace: Workspace) -> None:
    if workspace.actor != "person":
        raise MemdeskError("Only a person may erase records for good. Ask the user, or archive them instead.")
    if "purge" not in (store := runtime.store(workspace)).abilities:
        raise MemdeskError(f"The {store.name} store cannot erase records. Leave out --purge to archive them.")


def backups_in(home: Path) -> list[Path]:
    """List the backups that a purge deletes, since they may hold the text too."""
    return sorted(path for pattern in ("*.backup", "*.damaged-*") for path in home.glob(pattern))


def erase(
    runtime: Runtime, workspace: Workspace, records: Sequence[Record], *, whole_project: str | None = None
) -> None:
    """Erase the records and every copy of their text in the home. With `whole_project`, its candidates go too."""
    require_erasable(runtime, workspace)
    indexed, ids = runtime.indexed(workspace), tuple(record.id for record in records)
    with reviewing(runtime, workspace):
        # The store goes after the queue: if this is interrupted, the records are still there for a second try.
        purge.forget(runtime.queue, records, whole_project)
        runtime.queue.erase()
        for path in backups_in(runtime.home):
            path.unlink()
        indexed.store.purge(ids, thorough=True)
        indexed.current()
        for path in (runtime.home / "index").glob("*.db"):  # One for each store and model that was ever used.
            with closing(Index(path, None)) as index:
                index.apply(STORE, Changes(removed=ids, cursor=index.cursor(STORE)))
                index.erase()
