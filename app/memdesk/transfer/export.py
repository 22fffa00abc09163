"""Exporting a store as JSON Lines, or copying it into another store."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from memdesk.db import batches
from memdesk.db.disk import sync_to_disk
from memdesk.db.files import open_replacement
from memdesk.local_records import LocalRecords
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Record, Scope
from memdesk.runtime.runtime import Runtime
from memdesk.state import projects
from memdesk.stores.protocol import Store, all_records
from memdesk.transfer.entries import Entry, Progress, Report
from memdesk.transfer.importer import Writer, note_store
from memdesk.transfer.jsonl import to_line
from memdesk.transfer.projects import SKIPPED_LOCAL
from memdesk.workspace import Workspace


def export_lines(runtime: Runtime, workspace: Workspace, *, widen: bool) -> Iterator[str]:
    workspace.require_recall()
    scope = workspace.scope(widen=widen, statuses=frozenset())
    readable = Scope(owner=scope.owner, statuses=frozenset())
    note_store(runtime, workspace)
    keys = projects.current_keys(runtime.queue)
    return (
        to_line(list(filter(readable.admits, versions)), keys)
        for versions in _histories(runtime.store(workspace), scope)
    )


def save_lines(path: Path, lines: Iterable[str], progress: Progress) -> int:
    """Write the file atomically, readable only by its owner, and return the number of lines."""
    path = path.resolve()
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise MemdeskError(f"Cannot write a file at {path}. Name a file in a folder that exists.")
    written = 0
    with open_replacement(path, 0o600) as file:
        for batch in batches(lines):
            file.write("".join(batch).encode())
            progress(written := written + len(batch), None)
    sync_to_disk(path.parent)
    return written


def copy_store(
    runtime: Runtime, workspace: Workspace, source: Store, progress: Callable[[int], object] = bool
) -> Report:
    """Copy every record and version into the chosen store, except those that must stay in the embedded one.

    It is safe to repeat, and leaves the source unchanged. `progress` is called with the number of records read.
    """
    workspace.require_reviewer()
    report = Report(source=f"the {source.name} store")
    target, local = runtime.store(workspace, workspace.settings.store), LocalRecords(runtime.queue, workspace)
    writer, done = Writer(target, report), 0
    for batch in batches(_histories(source, Scope(owner=True, statuses=frozenset()))):
        entries = (Entry(versions=one, has_id=True, has_visibility=True, exact=True) for one in batch)
        to_copy = [entry for entry in entries if target.name == "sqlite" or not _stays(entry.versions, local)]
        report.skip(SKIPPED_LOCAL, times=len(batch) - len(to_copy))
        new = [entry for entry in to_copy if not _was_imported_from(target, entry.record)]
        report.skip("imported from that very vault, which still has the note", times=len(to_copy) - len(new))
        writer.write(new)
        progress(done := done + len(batch))
    return report


def count_private(runtime: Runtime, workspace: Workspace, source: Store) -> int:
    """Count the records that `copy_store` would take out of the source, and that are not shared with the team."""
    local = LocalRecords(runtime.queue, workspace)
    histories = _histories(source, Scope(owner=True, statuses=frozenset()))
    return sum(versions[-1].visibility != "team" and not _stays(versions, local) for versions in histories)


def _stays(versions: Iterable[Record], local: LocalRecords) -> bool:
    """The earlier versions count too, since they would be copied with the record."""
    return any(version in local for version in versions)


def _histories(store: Store, scope: Scope) -> Iterator[tuple[Record, ...]]:
    """Yield each record's versions, oldest first."""
    for record in filter(scope.admits, all_records(store)):
        earlier = store.history(record.id) if record.version > 1 else []
        yield (*(old for old in earlier if old.version < record.version), record)


def _was_imported_from(target: Store, record: Record) -> bool:
    """Whether the record came from a note still in the target vault. Its origin is then `<vault's name>/<path>`."""
    if target.name != "vault" or record.version > 1:
        return False
    root = Path(target.identity.removeprefix("vault:"))
    folder, _, path = (record.origin or "").partition("/")
    return folder == root.name and os.path.isfile(root / path)
