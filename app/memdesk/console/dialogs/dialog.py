"""What every dialog does."""

from collections.abc import Iterable

from textual.app import App, ComposeResult
from textual.containers import Container
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget

from memdesk.console.bindings import declared
from memdesk.console.widgets.bars import KeyBar


class Dialog(ModalScreen[None]):
    AUTO_FOCUS = ""

    def __init__(self, title: Content, first: Widget) -> None:
        """`first` gets the keyboard."""
        super().__init__()
        self.box = Container(classes="dialog")
        self.box.border_title = title
        self._first = first

    def parts(self) -> Iterable[Widget]:
        return [self._first]

    def compose(self) -> ComposeResult:
        with self.box:
            yield from self.parts()
            yield KeyBar(declared(type(self)))

    async def open(self, app: App[object]) -> None:
        """When this returns, the next key is the dialog's, even one that was typed ahead."""
        await app.push_screen(self)
        self.set_focus(self._first)

    def action_close(self) -> None:
        if self.is_active:
            self.app.pop_screen()
