"""Reading a whole store out."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from sqlalchemy import select

from memdesk.db.batching import batches
from memdesk.desk import Desk
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Record, Scope
from memdesk.queue.tables import aliases, former_keys, projects
from memdesk.stores.protocol import Store
from memdesk.transfer.entries import Progress, every_record
from memdesk.transfer.jsonl import to_line


def histories(store: Store, scope: Scope) -> Iterator[tuple[Record, ...]]:
    """Each record's versions, oldest first."""
    for record in filter(scope.admits, every_record(store)):
        earlier = store.history(record.id) if record.version > 1 else []
        yield (*(old for old in earlier if old.version < record.version), record)


def export_lines(desk: Desk, *, widen: bool) -> Iterator[str]:
    scope = desk.scope(widen=widen, statuses=frozenset())
    readable = Scope(owner=scope.owner, statuses=frozenset())
    keys = _present_keys(desk)
    return (to_line(list(filter(readable.admits, versions)), keys) for versions in histories(desk.store, scope))


def _present_keys(desk: Desk) -> dict[str, str]:
    """For each key that a project has given up, as on gaining a remote: no other machine could connect the two."""
    given_up = former_keys.c.key.not_in(select(aliases.c.alias))
    query = select(former_keys.c.key, projects.c.key).where(former_keys.c.project == projects.c.id, given_up)
    with desk.queue.read() as db:
        return {row[0]: row[1] for row in db.execute(query)}


def save_lines(path: Path, lines: Iterable[str], progress: Progress) -> int:
    """The file is whole or as it was, and only its owner can read it. Returns how many lines it has."""
    path = path.resolve()
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise MemdeskError(f"Cannot write a file at {path}. Name a file in a folder that exists.")
    written = 0
    handle, draft = tempfile.mkstemp(prefix=".", suffix=".tmp", dir=path.parent)
    try:
        with open(handle, "w", encoding="utf-8", newline="") as file:
            for batch in batches(lines):
                file.writelines(batch)
                progress(written := written + len(batch), None)
            file.flush()
            os.fsync(handle)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
    return written
