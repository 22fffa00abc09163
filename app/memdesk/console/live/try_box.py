"""A dialog that shows, as you type, what a prompt, a file or a command would be given."""

from collections.abc import Iterable, Iterator, Sequence

from textual.containers import Container
from textual.widget import Widget
from textual.widgets import Label

from memdesk.api import requests
from memdesk.api.results import Tried
from memdesk.console.bindings import key
from memdesk.console.dialogs import Dialog, text_field
from memdesk.console.styled_text import line, pane_title, styled
from memdesk.console.theme import BAD, GOOD, MUTED, WARN
from memdesk.console.triggers import split_list
from memdesk.console.widgets.text_pane import Block, TextPane, para, section
from memdesk.console.workers import Backend
from memdesk.model.errors import MemdeskError

_ADVICE = "Type in any field to see what a new session would be given, and why. Nothing is recorded."


class TryBox(Dialog):
    BINDINGS = [
        key("tab,down,enter", "app.focus_next", "next field", "Next field", show=True),
        key("shift+tab,up", "app.focus_previous", "previous", "Previous field"),
        key("pagedown", "page(1)", "more", "A page down"),
        key("pageup", "page(-1)", "back", "A page up"),
        key("escape,ctrl+c", "close", "close", "Close", show=True),
    ]

    def __init__(self, backend: Backend, project_name: str) -> None:
        self.fields = {
            "Prompt": text_field("", "what you would ask"),
            "File": text_field("", "a path that the agent reads, from the console's folder"),
            "Command": text_field("", "a shell command that it runs"),
        }
        super().__init__(pane_title("Try recall", project_name), self.fields["Prompt"])
        self.results = TextPane()
        self.results.can_focus = False
        self._backend = backend

    def parts(self) -> Iterable[Widget]:
        yield from (Container(Label(name), field, classes="field") for name, field in self.fields.items())
        yield self.results

    def on_mount(self) -> None:
        self.on_input_changed()

    def on_input_changed(self) -> None:
        self._backend.start("try", self._try)

    def action_page(self, direction: int) -> None:
        self.results.action_page(direction)

    async def _try(self) -> None:
        prompt, files, command = (field.value.strip() for field in self.fields.values())
        blocks = [para((_ADVICE, MUTED))]
        if prompt or files or command:
            try:
                tried = await self._backend.request(requests.TryRecall(prompt, split_list(files), command))
                blocks = list(_describe(tried))[1:]
            except MemdeskError as error:
                blocks = [para((str(error), BAD))]
        if self.is_attached:
            self.results.show((prompt, files, command), styled(), blocks)


def _describe(tried: Sequence[Tried]) -> Iterator[Block]:
    given, missed = [one for one in tried if one.given], [one for one in tried if not one.given]
    yield from section("Would be given" if given else "Nothing would be given")
    yield from _listed(given, GOOD)
    if missed:
        yield from section("Narrowly missed")
        yield from _listed(sorted(missed, key=lambda one: -one.score), WARN)


def _listed(tried: Sequence[Tried], style: str) -> Iterator[Block]:
    for one in tried:
        yield para(line(one.title), lead=(f"{one.score:.2f}  ", style))
        yield para(line(one.reason, MUTED), lead=" " * 6)
