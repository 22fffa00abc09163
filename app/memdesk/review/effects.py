"""Making, checking and taking back the changes that dispositions consist of. Each step is safe to repeat.

Effects come in batches, since a store writes 500 records about as fast as one. A batch changes each record only once.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from memdesk.db.files import write_atomically
from memdesk.model.candidates import Effect, FileChange, RecordChange
from memdesk.model.errors import ConflictError
from memdesk.model.records import Record
from memdesk.review.documents import checksum, read_document
from memdesk.search.sync import IndexedStore

State = Literal["before", "after", "other"]


def states(indexed: IndexedStore, effects: Sequence[Effect]) -> list[State]:
    """Read from the store or the file whether each effect is not yet made, made, or overwritten by another change."""
    current = _read_records(indexed, effects)
    return [
        _file_state(effect) if isinstance(effect, FileChange) else _record_state(effect, current.get(effect.after.id))
        for effect in effects
    ]


def apply(indexed: IndexedStore, effects: Sequence[Effect]) -> None:
    """Make the changes. A record is created before the one that it supersedes is retired."""
    changed = []
    for effect in effects:
        if isinstance(effect, FileChange):
            _insert_text(effect)
        elif effect.before:
            changed.append(replace(effect.after, version=effect.before.version))
        else:
            stored = indexed.store.create(effect.after)
            if stored.content != effect.after.content:  # What an earlier try left under this id.
                stored = indexed.store.update(replace(effect.after, version=stored.version))
            indexed.written([stored])
    if changed:
        indexed.written(indexed.store.update_all(changed))


def revert(indexed: IndexedStore, effects: Sequence[Effect], *, keep: bool = False) -> None:
    """Take the changes back, except where someone else has changed the record or file since.

    A record that was created is deleted in any case or, with `keep`, archived.
    """
    found = _read_records(indexed, effects)
    restored, created = [], []
    for effect in effects:
        if isinstance(effect, FileChange):
            _remove_text(effect)
        elif current := found.get(effect.after.id):
            state = _record_state(effect, current)
            if effect.before and state == "after":
                restored.append(replace(effect.before, version=current.version))
            elif not effect.before and state != "before":
                created.append(current)
    if restored:
        indexed.written(indexed.store.update_all(restored))
    if created and not keep and "purge" in indexed.store.abilities:
        indexed.store.purge(ids := [record.id for record in created])
        indexed.written(removed=ids)
    elif created:
        indexed.written(indexed.store.update_all([replace(record, status="archived") for record in created]))


def _read_records(indexed: IndexedStore, effects: Sequence[Effect]) -> dict[str, Record]:
    ids = [effect.after.id for effect in effects if isinstance(effect, RecordChange)]
    return indexed.store.get_all(ids) if ids else {}


def _record_state(effect: RecordChange, current: Record | None) -> State:
    if current and current.content == effect.after.content:
        return "after"
    if effect.before is None:
        return "before" if current is None or current.status == "archived" else "other"
    return "before" if current and current.content == effect.before.content else "other"


def _file_state(effect: FileChange) -> State:
    path = Path(effect.path)
    found = checksum(path.read_bytes()) if path.is_file() else None
    return "after" if found == effect.after else "before" if found == effect.before else "other"


def _insert_text(effect: FileChange) -> None:
    path = Path(effect.path)
    if _file_state(effect) != "before":
        raise ConflictError(f"{path} was changed meanwhile. Try again.")
    text = "" if effect.before is None else read_document(path)
    write_atomically(path, (text[: effect.offset] + effect.text + text[effect.offset :]).encode(), private=False)


def _remove_text(effect: FileChange) -> None:
    if _file_state(effect) != "after":
        return
    path, end = Path(effect.path), effect.offset + len(effect.text)
    if effect.before is None:
        path.unlink()
    else:
        text = read_document(path)
        write_atomically(path, (text[: effect.offset] + text[end:]).encode(), private=False)
