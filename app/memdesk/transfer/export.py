"""Reading a whole store out."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from memdesk.db import batches
from memdesk.db.files import replacing
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Record, Scope
from memdesk.runtime.runtime import Runtime
from memdesk.state import projects
from memdesk.stores.protocol import Store
from memdesk.transfer.entries import Entry, Progress, Report, every_record
from memdesk.transfer.importer import Writer
from memdesk.transfer.jsonl import to_line
from memdesk.transfer.projects import LOCAL, kept_local
from memdesk.workspace import Workspace


def histories(store: Store, scope: Scope) -> Iterator[tuple[Record, ...]]:
    """Each record's versions, oldest first."""
    for record in filter(scope.admits, every_record(store)):
        earlier = store.history(record.id) if record.version > 1 else []
        yield (*(old for old in earlier if old.version < record.version), record)


def export_lines(runtime: Runtime, workspace: Workspace, *, widen: bool) -> Iterator[str]:
    workspace.require_recall()
    scope = workspace.scope(widen=widen, statuses=frozenset())
    readable = Scope(owner=scope.owner, statuses=frozenset())
    keys = projects.current_keys(runtime.queue)
    return (
        to_line(list(filter(readable.admits, versions)), keys)
        for versions in histories(runtime.store(workspace), scope)
    )


def save_lines(path: Path, lines: Iterable[str], progress: Progress) -> int:
    """The file is whole or as it was, and only its owner can read it. Returns how many lines it has."""
    path = path.resolve()
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise MemdeskError(f"Cannot write a file at {path}. Name a file in a folder that exists.")
    written = 0
    with replacing(path, 0o600) as file:
        for batch in batches(lines):
            file.write("".join(batch).encode())
            progress(written := written + len(batch), None)
    return written


def copy_store(
    runtime: Runtime, workspace: Workspace, source: Store, progress: Callable[[int], object] = bool
) -> Report:
    """Into the chosen store: every record and version, but for projects in `local` folders, which stay where they are.

    It is safe to repeat, and leaves the source as it was. `progress` is told how many records have been read.
    """
    workspace.require_reviewer()
    receipt = Report(source=f"the {source.name} store")
    target, staying = runtime.store(workspace, workspace.settings.store), kept_local(runtime.queue, workspace)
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
