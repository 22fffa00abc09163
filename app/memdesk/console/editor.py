"""Editing a record or a candidate's draft, here or in $EDITOR."""

import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Awaitable, Callable, Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from textual.containers import Container
from textual.widget import Widget
from textual.widgets import Label, Select, TextArea

from memdesk.api import requests
from memdesk.api.results import Secrets
from memdesk.console.bindings import key
from memdesk.console.dialogs import Dialog, text_field
from memdesk.console.styled_text import line
from memdesk.console.theme import WARN
from memdesk.console.triggers import MEANINGS, join_list, split_list, with_triggers
from memdesk.console.widgets.bars import Status
from memdesk.console.widgets.text_pane import GAP, TextPane, para
from memdesk.console.workers import Backend, run_in_terminal
from memdesk.model.errors import MemdeskError, explain
from memdesk.model.records import KINDS, MAX_METADATA, TRIGGERS, VISIBILITIES, Record, check
from memdesk.text.strings import one_line, replace_controls, storable, title_of

T = TypeVar("T")
Save = Callable[[Record, bool], Awaitable[str]]
"""Saves the record, with what looks like a secret if told to keep it, and returns a message for the status line."""


class SecretsQuestion(Dialog):
    BINDINGS = [
        key("m,enter,ctrl+s", "answer(False)", "mask it", "Save, with [REDACTED] in its place", show=True),
        key("k", "answer(True)", "keep it", "Save the text as typed", show=True),
        key("escape,ctrl+c", "close", "back to the text", "Go on editing", show=True),
    ]

    def __init__(self, found: Secrets, save: Callable[[bool], Awaitable[None]]) -> None:
        self.text = TextPane()
        super().__init__(line("This looks like a secret"), self.text)
        self._found, self._save = found, save

    def on_mount(self) -> None:
        kept = "Kept, it is saved as typed, and given to agents when it is recalled."
        advice = para(kept if self._found.may_keep else "Only a person may keep it.")
        self.text.show(None, line(""), [*(para(line(one, WARN), lead="· ") for one in self._found.pieces), GAP, advice])

    async def action_answer(self, keep: bool) -> None:
        if self._found.may_keep or not keep:
            self.action_close()
            await self._save(keep)


class Editor(Dialog):
    """Stays open until the text is saved, so that a failure loses nothing."""

    BINDINGS = [
        key("ctrl+s", "save", "save", "Save", show=True),
        key("ctrl+o", "outside", "$EDITOR", "Go on in $EDITOR", show=True),
        key("tab", "app.focus_next", "next field", "Next field", show=True),
        key("shift+tab", "app.focus_previous", "previous field", "Previous field"),
        key("escape", "cancel", "cancel", "Cancel; twice when there are changes", show=True),
    ]

    def __init__(self, backend: Backend, title: str, record: Record, project: str, save: Save, label: str = "") -> None:
        """`project` is the key that "this project" stands for, or empty.

        With a `label`, `save` joins the queue of writes. Without one it runs at once, and the next key waits for it.
        """
        self.body = TextArea(replace_controls(record.body), compact=True, highlight_cursor_line=False)
        super().__init__(line(title), self.body)
        self._backend, self._record, self._project, self._save = backend, record, record.project or project, save
        self._label = label
        self.heading = text_field(one_line(record.title), "its first sentence")
        self.tags = text_field(one_line(", ".join(record.tags), 5000), "separated by commas")
        projects = {"this project": self._project} if self._project else {}
        self.kind = _menu({kind: kind for kind in KINDS}, record.kind)
        self.visibility = _menu({one: one for one in VISIBILITIES if one != "agent" or record.agent}, record.visibility)
        self.project = _menu(projects | {"every project": ""}, record.project or "")
        self.pinned = _menu({"when it fits": False, "always (pinned)": True}, record.pinned)
        self.guard = _menu({"no": False, "holds a matching command back once": True}, record.guard)
        self._shown_triggers = {name: one_line(join_list(getattr(record, name)), MAX_METADATA) for name in TRIGGERS}
        self.triggers = {
            name: text_field(text, f"{MEANINGS[name]}, another, …") for name, text in self._shown_triggers.items()
        }
        self.status = Status()
        self.body.cursor_blink = False
        self._shown = (self.heading.value, self.body.text, self.tags.value)
        self._warned: Record | None = None

    def parts(self) -> Iterable[Widget]:
        yield Container(Label("Title"), self.heading, classes="field")
        yield self.body
        yield Container(Label("Tags"), self.tags, classes="field")
        yield Container(
            Label("Kind"), self.kind, Label("Visibility", classes="second"), self.visibility, classes="field"
        )
        yield Container(Label("For"), self.project, Label("Recalled", classes="second"), self.pinned, classes="field")
        for name, field in self.triggers.items():
            yield Container(Label(name.capitalize()), field, classes="field")
        yield Container(Label("Guard"), self.guard, classes="field")
        yield self.status

    def on_mount(self) -> None:
        if len(self.body.text) < 1000:
            self.body.move_cursor(self.body.document.end)

    async def edit(self, *, outside: bool = False) -> None:
        """Open the editor. With `outside`, go straight to $EDITOR and save its text."""
        await self.open(self._backend.app)
        if outside and self.action_outside():
            await self.action_save()

    async def action_save(self) -> None:
        self.status.acknowledge()
        try:
            record = check(self._edited())
            if record.guard and not record.commands:
                raise MemdeskError("A guard needs a command to hold back. Give one under Commands, or set Guard to no.")
            texts = [record.title, record.body, *record.tags, *record.cues, *record.commands, *record.errors]
            found = await self._backend.run_now(self._backend.client.call, requests.FindSecrets(texts, self._record))
        except MemdeskError as error:
            self.status.say(str(error), "failed")
            return
        if record == self._record:
            self._backend.say("Nothing changed.", "note")
            self.action_close()
        elif not self.body.read_only:
            save = partial(self._start_saving, record, " What was marked <private> is left out." * found.private)
            if found.pieces:
                await SecretsQuestion(found, save).open(self.app)
            else:
                await save(True)  # Whatever looks like a secret in it was kept earlier.

    def action_outside(self) -> bool:
        try:
            text = _edit_outside(self._backend, f"# {self.heading.value}\n\n{self.body.text}\n")
        except (MemdeskError, OSError) as error:
            self.status.say(explain(error), "failed")
            return False
        first, _, rest = replace_controls(text).lstrip().partition("\n")
        titled = first.rstrip() == "#" or first.startswith("# ")
        self.heading.value = first[1:].strip() if titled else ""
        self.body.text = (rest if titled else f"{first}\n{rest}").strip()
        return True

    def action_cancel(self) -> None:
        if open_menu := next((menu for menu in self.query(Select) if menu.expanded), None):
            open_menu.expanded = False
            open_menu.focus()
        elif self._edited() in (self._record, self._warned):
            self.action_close()
        else:
            self._warned = self._edited()
            self.status.say("Esc again drops your changes. ctrl+s keeps them.", "note")

    async def _start_saving(self, record: Record, note: str, keep: bool) -> None:
        self.body.read_only = True  # Anything typed while it saves would be lost.
        self.status.say("Saving…", "busy")
        if self._label:
            self._backend.write(self._label, self._save_and_close, record, note, keep)
        else:
            with suppress(MemdeskError):  # The editor shows it.
                self._backend.say(await self._save_and_close(record, note, keep), "done")

    async def _save_and_close(self, record: Record, note: str, keep: bool) -> str:
        try:
            message = await self._save(record, keep)
        except MemdeskError as error:
            self.body.read_only = False
            self.status.say(str(error), "failed")
            raise
        self.action_close()
        return message + note

    def _edited(self) -> Record:
        """Return the record as edited. An untouched field keeps its exact value, even if it could not be shown."""
        record, (title, body, tags) = self._record, self._shown
        text = record.body if self.body.text == body else storable(self.body.text).strip()
        named = record.title if self.heading.value == title else storable(self.heading.value).strip()
        typed = tuple(dict.fromkeys(filter(None, (tag.strip() for tag in storable(self.tags.value).split(",")))))
        # A title that was made from the first sentence changes with the text.
        derived = text != record.body and named == record.title == title_of(record.body)
        retyped = {name: one.value for name, one in self.triggers.items() if one.value != self._shown_triggers[name]}
        return replace(
            with_triggers(record, **{name: split_list(value) for name, value in retyped.items()}),
            title=title_of(text) if derived or not named else named,
            body=text,
            tags=record.tags if self.tags.value == tags else typed,
            kind=self.kind.selection or record.kind,
            visibility=self.visibility.selection or record.visibility,
            project=self.project.selection or None,
            pinned=bool(self.pinned.selection),
            guard=bool(self.guard.selection),
        )


def _menu(choices: dict[str, T], value: T) -> Select[T]:
    return Select(choices.items(), value=value, allow_blank=False, compact=True)


def _edit_outside(backend: Backend, text: str) -> str:
    env, default = backend.caller.env, "notepad" if sys.platform == "win32" else "vi"
    try:
        name, *options = shlex.split((env.get("VISUAL") or env.get("EDITOR") or "").replace(os.sep, "/")) or [default]
    except ValueError as error:
        raise MemdeskError(f"$VISUAL or $EDITOR is not a command: {error}.") from None
    path = Path(tempfile.mkdtemp(prefix="memdesk-"), "record.md")
    with ExitStack() as cleanup:
        cleanup.callback(shutil.rmtree, path.parent, ignore_errors=True)
        path.write_text(text, "utf-8")
        if status := run_in_terminal(backend, [backend.caller.which(name) or name, *options, str(path)]):
            raise MemdeskError(f"{name} ended with status {status}, so its changes were discarded.")
        try:
            return path.read_text("utf-8-sig")
        except UnicodeError:
            cleanup.pop_all()
            raise MemdeskError(f"{name} did not save it as UTF-8. Your text is kept in {path}.") from None
