"""Mending recall: teaching a record that was missed, and narrowing a trigger that gave noise."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from memdesk.api import requests
from memdesk.console import triggers
from memdesk.console.dialogs import Option, Picker
from memdesk.console.live.trigger_dialog import NarrowDialog, TeachDialog
from memdesk.console.store.editing import read_later, read_record
from memdesk.console.widgets.text_pane import Block, clip, facts, para
from memdesk.console.workers import Backend
from memdesk.model.activity import Recall, Serving
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Record, Scope
from memdesk.state import projects, reports, sessions
from memdesk.text.strings import one_line

_MAX_FOUND = 30
_LISTS = {"cue": "cues", "file": "files", "command": "commands", "guard": "commands", "error": "errors"}
"""The record's list for each word that starts a trigger's reason."""


class RecordPicker(Picker[str]):
    """Lists a recall's near misses, then the records of its session's project, which are searched as you type."""

    BINDINGS = Picker.BINDINGS  # The key bar shows only a class's own.

    def __init__(self, backend: Backend, recall: Recall, picked: Callable[[str], object]) -> None:
        super().__init__("Which record was wanted?", "search the records", picked)
        self._backend, self._recall = backend, recall

    def filter_options(self) -> None:
        self.text = self.field.value
        words = self.text.strip()
        misses = [
            Option(one.record, one.title, "Narrowly missed", f"{one.score:.2f}", partial(_paragraph, one.reason))
            for one in self._recall.missed
            if not words
        ]
        self.show_options(misses)
        self._backend.start("options", self._search, words, misses)

    async def _search(self, words: str, misses: Sequence[Option[str]]) -> None:
        try:
            records, empty = await self._backend.run(self._find, words), "Nothing matches."
        except MemdeskError as error:
            records, empty = [], str(error)
        if self.is_attached and words == self.text.strip():
            group, listed = "Found" if words else "Newest", {one.value for one in misses}
            found = [
                Option(one.id, one.title, group, one.kind, partial(_paragraph, one.body))
                for one in records
                if one.version and one.id not in listed
            ]
            self.list.empty = [para(empty).content]
            self.show_options([*misses, *found], at=None if misses else 0)

    def _find(self, words: str) -> Sequence[Record]:
        session = sessions.get(self._backend.queue, self._recall.session)
        project = session and projects.get(self._backend.queue, session.project)
        scope = Scope(owner=True, projects=project.keys if project else None)
        return self._backend.client.call(requests.BrowseRecords(words, scope, _MAX_FOUND)).records


async def teach(backend: Backend, recall: Recall) -> None:
    """Ask which record the moment needed, then for the trigger that gives it next time."""

    async def ask_for_trigger(id: str) -> None:
        async def save(name: str, text: str) -> str:
            changed = await backend.run(_change_trigger, backend, id, name, "", text)
            return f'“{one_line(record.title, 40)}” {"now has" if changed else "already has"} the {name[:-1]} "{text}".'

        record = await backend.run_now(read_record, backend, id)
        proposals = await backend.run_now(backend.client.call, requests.ProposeTriggers(recall, record))
        about = _about(record.title, recall)
        await TeachDialog(backend, "Give it next time by", about, proposals or [("cues", "")], save).open(backend.app)

    await RecordPicker(backend, recall, ask_for_trigger).open(backend.app)


async def offer_narrowing(backend: Backend, recall: Recall, serving: Serving) -> None:
    """After a serving was marked as noise, offer to edit or remove the trigger that gave it, if it still has it."""

    def find_trigger() -> str:
        record = read_record(backend, serving.record)
        texts: tuple[str, ...] = getattr(triggers.with_later(record, read_later(backend, record)), name)
        # A guard's reason is in lower case.
        return next((one for one in texts if one_line(f'{word} "{one}"', 200).lower() == serving.reason.lower()), "")

    async def save(name: str, text: str) -> str:
        if not await backend.run(_change_trigger, backend, serving.record, name, old, text):
            backend.undo_last = marking
            return f"“{one_line(serving.title, 50)}” marked noise. Its {name[:-1]} is unchanged."
        if marking:
            [edit] = await backend.run(partial(reports.settled, backend.queue, words=serving.record, limit=1))
            backend.undo_last = f"narrowing “{one_line(serving.title, 50)}” and its mark", partial(undo, edit.id)
        result = f'is now "{text}"' if text else "is removed"
        return f'The {name[:-1]} "{old}" {result}, and the record read back.'

    async def undo(edit: int) -> str:
        await backend.request(requests.Undo(edit))
        return f"The trigger is back. {await marking[1]() if marking else ''}"

    marking, word = backend.undo_last, serving.reason.partition(" ")[0]
    if not (name := _LISTS.get(word, "")):
        return
    try:
        old = await backend.run_now(find_trigger)
    except MemdeskError:  # The record is gone, so the mark is all there is to do.
        return
    if old:
        title = "Marked as noise. Narrow the trigger that gave it?"
        await NarrowDialog(backend, title, _about(serving.title, recall), [(name, old)], save).open(backend.app)


def _change_trigger(backend: Backend, id: str, name: str, old: str, new: str) -> bool:
    """Put `new` in place of `old` in one of the record's lists; either may be empty. Returns whether it changed."""
    record = backend.client.call(requests.GetRecord(id))
    before = triggers.with_later(record, read_later(backend, record))
    texts = (new if text == old else text for text in (*getattr(before, name), new))
    after = triggers.with_triggers(before, **{name: tuple(dict.fromkeys(filter(None, texts)))})
    if after == before:
        return False
    after = replace(triggers.keep_one(after), guard=after.guard and bool(after.commands))
    backend.client.call(requests.EditRecords([(record, after)]))
    return True


def _about(title: str, recall: Recall) -> list[Block]:
    return list(facts(("Record", (title, "bold")), (recall.trigger.capitalize(), (recall.excerpt, "italic"))))


def _paragraph(text: str) -> list[Block]:
    return [para(clip(text, 1000))]
