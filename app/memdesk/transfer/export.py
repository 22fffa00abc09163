"""Exporting a store as JSON Lines, or copying it into another store."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from memdesk.db import batches
from memdesk.db.files import open_replacement
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Record, Scope
from memdesk.runtime.runtime import Runtime
from memdesk.state import projects
from memdesk.stores.protocol import Store
from memdesk.transfer.entries import Entry, Progress, Report, all_records
from memdesk.transfer.importer import Writer
from memdesk.transfer.jsonl import to_line
from memdesk.transfer.projects import SKIPPED_LOCAL, local_project_keys
from memdesk.workspace import Workspace


def export_lines(runtime: Runtime, workspace: Workspace, *, widen: bool) -> Iterator[str]:
    workspace.require_recall()
    scope = workspace.scope(widen=widen, statuses=frozenset())
    readable = Scope(owner=scope.owner, statuses=frozenset())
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
    return written


def copy_store(
    runtime: Runtime, workspace: Workspace, source: Store, progress: Callable[[int], object] = bool
) -> Report:
    """Copy every record and version into the chosen store, except those of projects in `local` folders.

    It is safe to repeat, and leaves the source unchanged. `progress` is called with the number of records read.
    """
    workspace.require_reviewer()
    report = Report(source=f"the {source.name} store")
    target, local_keys = (
        runtime.store(workspace, workspace.settings.store),
        local_project_keys(runtime.queue, workspace),
    )
    writer, done = Writer(target, report), 0
    for batch in batches(_histories(source, Scope(owner=True, statuses=frozenset()))):
        entries = (Entry(versions=one, has_id=True, has_visibility=True, exact=True) for one in batch)
        to_copy = [entry for entry in entries if entry.record.project not in local_keys]
        report.skip(SKIPPED_LOCAL, times=len(batch) - len(to_copy))
        new = [entry for entry in to_copy if not _was_imported_from(target, entry.record)]
        report.skip("imported from that very vault, which still has the note", times=len(to_copy) - len(new))
        writer.write(new)
        progress(done := done + len(batch))
    return report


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
