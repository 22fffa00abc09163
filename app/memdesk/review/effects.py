"""Making, checking and taking back the changes that a disposition consists of. Each step is safe to repeat."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from memdesk.db.files import write_atomically
from memdesk.desk import Desk
from memdesk.model.candidates import Effect, FileChange, RecordChange
from memdesk.model.errors import ConflictError
from memdesk.model.records import Record
from memdesk.recall.library import written
from memdesk.review.documents import digest, read_document

State = Literal["before", "after", "other"]


def state(desk: Desk, effect: Effect) -> State:
    """Read from the store or the file itself."""
    if isinstance(effect, FileChange):
        path = Path(effect.path)
        found = digest(path.read_bytes()) if path.is_file() else None
        return "after" if found == effect.after else "before" if found == effect.before else "other"
    return _record_state(effect, desk.store.get(effect.after.id))


def apply(desk: Desk, effect: Effect) -> None:
    if isinstance(effect, FileChange):
        if state(desk, effect) != "before":
            raise ConflictError(f"{effect.path} was changed meanwhile. Try again.")
        text = "" if effect.before is None else read_document(Path(effect.path))
        _write(effect, text[: effect.offset] + effect.text + text[effect.offset :])
    elif effect.before:
        written(desk, [desk.store.update(replace(effect.after, version=effect.before.version))])
    else:
        stored = desk.store.create(effect.after)
        if stored.content != effect.after.content:  # What an earlier try left under this id.
            stored = desk.store.update(replace(effect.after, version=stored.version))
        written(desk, [stored])


def revert(desk: Desk, effect: Effect, *, keep: bool = False) -> None:
    """Leaves alone what someone else has changed since, but a record that was to be created goes in any state.

    With `keep`, that record is archived and not deleted.
    """
    if isinstance(effect, FileChange):
        if state(desk, effect) == "after" and effect.before is None:
            Path(effect.path).unlink()
        elif state(desk, effect) == "after":
            text = read_document(Path(effect.path))
            _write(effect, text[: effect.offset] + text[effect.offset + len(effect.text) :])
        return
    current = desk.store.get(effect.after.id)
    if current is None or _record_state(effect, current) == "before":
        return
    if effect.before is None and not keep and "purge" in desk.store.abilities:
        desk.store.purge([current.id])
        written(desk, removed=[current.id])
    elif effect.before is None:
        written(desk, [desk.store.update(replace(current, status="archived"))])
    elif _record_state(effect, current) == "after":
        written(desk, [desk.store.update(replace(effect.before, version=current.version))])


def describe(effect: Effect) -> str:
    return effect.path if isinstance(effect, FileChange) else f"record {effect.after.id}"


def _record_state(effect: RecordChange, current: Record | None) -> State:
    if current and current.content == effect.after.content:
        return "after"
    if effect.before is None:
        return "before" if current is None or current.status == "archived" else "other"
    return "before" if current and current.content == effect.before.content else "other"


def _write(effect: FileChange, text: str) -> None:
    write_atomically(Path(effect.path), text.encode(), private=False)
