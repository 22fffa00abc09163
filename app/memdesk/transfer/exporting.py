"""Reading a whole store out."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from memdesk.db.batching import batches
from memdesk.db.files import replacing
from memdesk.desk import Desk
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Record, Scope
from memdesk.recall.earlier_keys import present_keys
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
    keys = present_keys(desk)
    return (to_line(list(filter(readable.admits, versions)), keys) for versions in histories(desk.store, scope))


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
