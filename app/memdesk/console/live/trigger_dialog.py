"""A dialog that takes one trigger."""

from collections.abc import Awaitable, Callable, Iterable, Sequence

from textual.containers import Container
from textual.widget import Widget
from textual.widgets import Label

from memdesk.console.bindings import key
from memdesk.console.dialogs import Dialog, text_field
from memdesk.console.styled_text import line, styled
from memdesk.console.theme import CODE, MUTED
from memdesk.console.triggers import MEANINGS
from memdesk.console.widgets.bars import Status
from memdesk.console.widgets.text_pane import GAP, Block, TextPane, para
from memdesk.console.workers import Backend
from memdesk.model.errors import MemdeskError
from memdesk.model.records import TRIGGERS
from memdesk.text.strings import one_line, storable

Save = Callable[[str, str], Awaitable[str]]
"""Given one of `TRIGGERS` and the text, saves the trigger and returns a message for the status line."""


class TriggerDialog(Dialog):
    """Stays open until the trigger is saved, so that a failure loses nothing."""

    def __init__(
        self, backend: Backend, title: str, about: Sequence[Block], proposals: Sequence[tuple[str, str]], save: Save
    ) -> None:
        """Each proposal is one of `TRIGGERS` and a text. The first fills the field."""
        self._list, text = proposals[0]
        self.field = text_field(one_line(text, 1000), "")
        super().__init__(line(title), self.field)
        self.label, self.text, self.status = Label(), TextPane(), Status()
        self.text.can_focus = False
        self._backend, self._about, self._proposals, self._save = backend, about, proposals, save
        self._chosen = 0
        self._saving = False

    def parts(self) -> Iterable[Widget]:
        return Container(self.label, self.field, classes="field"), self.text, self.status

    def on_mount(self) -> None:
        self._show()

    def action_propose(self, step: int) -> None:
        self._chosen = (self._chosen + step) % len(self._proposals)
        self._list, self.field.value = self._proposals[self._chosen]
        self.field.action_end()
        self._show()

    def action_next_type(self) -> None:
        self._list = TRIGGERS[(TRIGGERS.index(self._list) + 1) % len(TRIGGERS)]
        self._show()

    def action_save(self) -> None:
        if text := storable(self.field.value).strip():
            self._write(text)
        else:
            self.status.say(f"It is empty. Type {MEANINGS[self._list]}.", "note")

    def action_remove(self) -> None:
        self._write("")

    def _write(self, text: str) -> None:
        async def save(name: str) -> str:
            try:
                message = await self._save(name, text)
            except MemdeskError as error:
                self._saving = False
                self.status.say(str(error), "failed")
                raise
            self.action_close()
            return message

        if not self._saving:
            self._saving = True
            self.status.acknowledge()
            self.status.say("Saving…", "busy")
            self._backend.write("Saving", save, self._list)

    def _show(self) -> None:
        self.label.update(self._list[:-1].capitalize())
        blocks = [para((MEANINGS[self._list], MUTED), lead=" " * 9), GAP]
        if len(self._proposals) > 1:
            for number, (name, text) in enumerate(self._proposals):
                lead = f"{'▸' if number == self._chosen else ' '} {name[:-1]:<10}"
                blocks.append(para(line(text, CODE), lead=(lead, MUTED)))
            blocks.append(GAP)
        self.text.show(None, styled(), [*blocks, *self._about])


class TeachDialog(TriggerDialog):
    BINDINGS = [
        key("enter", "save", "add", "Add the trigger", show=True),
        key("down", "propose(1)", "next proposal", "Next proposal", show=True),
        key("up", "propose(-1)", "previous", "Previous proposal"),
        key("tab", "next_type", "type", "Make it a cue, a file, a command or an error", show=True),
        key("escape,ctrl+c", "close", "cancel", "Cancel", show=True),
    ]


class NarrowDialog(TriggerDialog):
    BINDINGS = [
        key("enter", "save", "save", "Save the trigger as edited", show=True),
        key("ctrl+x", "remove", "remove it", "Remove the trigger", show=True),
        key("escape,ctrl+c", "close", "keep it", "Keep the trigger as it is", show=True),
    ]
