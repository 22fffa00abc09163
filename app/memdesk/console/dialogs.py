"""Dialogs over the screen: one to read a text, and one to pick from a list."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from inspect import isawaitable
from itertools import groupby
from typing import Generic, TypeVar

from textual.app import App, ComposeResult
from textual.containers import Container
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input

from memdesk.console.bindings import declared, key
from memdesk.console.styled_text import joined, justify, line, styled
from memdesk.console.theme import BAD, GOOD, MUTED, WARN
from memdesk.console.widgets.bars import KeyBar
from memdesk.console.widgets.rows import Heading, RowList
from memdesk.console.widgets.text_pane import GAP, Block, TextPane, para
from memdesk.console.workers import Backend
from memdesk.model.activity import Fault
from memdesk.model.errors import MemdeskError
from memdesk.text.strings import age

T = TypeVar("T", covariant=True)


class Dialog(ModalScreen[None]):
    AUTO_FOCUS = ""

    def __init__(self, title: Content, first: Widget) -> None:
        """`first` gets the focus."""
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
        """Show the dialog. It gets the very next key, even one that was typed ahead."""
        await app.push_screen(self)
        self.set_focus(self._first)

    def action_close(self) -> None:
        if self.is_active:
            self.app.pop_screen()


class Reader(Dialog):
    BINDINGS = [key("escape,q,enter,question_mark,ctrl+c", "close", "close", "Close", show=True)]

    def __init__(self, title: Content, blocks: Iterable[Block], start: int = 0) -> None:
        """`start` is the block to scroll to."""
        self.text = TextPane(start)
        super().__init__(title, self.text)
        self._blocks = blocks

    def on_mount(self) -> None:
        self.text.show(None, styled(), self._blocks)


class Question(Dialog):
    """Shows what an action would do, and asks. Until `ask` has been called, it can only be cancelled."""

    BINDINGS = [
        key("y,enter", "agree", "yes", "Go ahead", show=True),
        key("n,escape,q,ctrl+c", "close", "no", "Change nothing", show=True),
    ]

    def __init__(self, title: str) -> None:
        self.text = TextPane()
        super().__init__(line(title), self.text)
        self._blocks: Sequence[Block] = [para(("Looking…", MUTED))]
        self._act: Callable[[], object] | None = None

    def on_mount(self) -> None:
        self.text.show(None, styled(), self._blocks)

    def ask(self, blocks: Sequence[Block], act: Callable[[], object] | None) -> None:
        """Show the blocks, before or after the dialog opens. A yes calls `act`, before the next key."""
        self._blocks, self._act = blocks, act
        if self.is_attached:
            self.text.show(None, styled(), blocks)

    def action_agree(self) -> None:
        if self._act:
            self.action_close()
            self._act()


def faults_dialog(faults: Sequence[Fault], now: float) -> Reader:
    blocks = [] if faults else [para("There is no open fault.", lead=("✓ ", GOOD)), GAP]
    for fault in faults:
        times = f"{fault.count:,} times" if fault.count > 1 else ""
        sign = ("▲ ", WARN) if fault.quiet else ("✗ ", BAD)
        blocks += [para(joined([(fault.area, "bold"), (age(now - fault.at), MUTED), (times, MUTED)]), lead=sign)]
        blocks += [para(fault.message, lead="  "), GAP]
    blocks += [para(("`memdesk doctor` checks everything, and says how to fix it.", MUTED))]
    return Reader(styled("Faults"), blocks)


@dataclass(frozen=True, slots=True)
class Option(Generic[T]):
    value: T
    label: str
    group: str = ""
    aside: str = ""
    detail: Callable[[], Iterable[Block]] = tuple

    @property
    def id(self) -> tuple[str, str, str]:
        return self.group, self.label, self.aside


class Picker(Dialog, Generic[T]):
    BINDINGS = [
        key("enter", "pick", "choose", "Choose", show=True),
        key("down,tab,ctrl+n", "move(1)", "next", "Next choice", show=True),
        key("up,shift+tab", "move(-1)", "previous", "Previous choice", show=True),
        key("escape,ctrl+c", "close", "cancel", "Cancel", show=True),
    ]

    def __init__(
        self,
        title: str,
        prompt: str,
        picked: Callable[[T], object],
        typed: Callable[[str], Sequence[Option[T]]] = lambda _: (),
    ) -> None:
        """`picked` is called with the choice, before the next key. `typed` makes extra options from the typed text."""
        self.field = Input(placeholder=prompt, compact=True)
        super().__init__(line(title), self.field)
        self.list: RowList[Option[T]] = RowList(_draw, self._describe)
        self.detail = TextPane()
        self.field.cursor_blink = self.list.can_focus = self.detail.can_focus = False
        self.list.empty = [styled(("Looking…", MUTED))]
        self._picked, self._typed = picked, typed
        self._options: Sequence[Option[T]] | None = None
        self.text = ""

    def parts(self) -> Iterable[Widget]:
        return self.field, self.list, self.detail

    def on_mount(self) -> None:
        self.filter_options()

    def set_options(self, options: Sequence[Option[T]], empty: str = "Nothing matches.") -> None:
        """Show the options, before or after the dialog opens. Those of one group must be adjacent."""
        self._options, self.list.empty = options, [styled((empty, MUTED))]
        if self.is_attached:
            self.filter_options()

    async def load_options(self, backend: Backend, find: Callable[[], Sequence[Option[T]]]) -> None:
        """Call `find` in a thread, and show its options or its error."""
        try:
            self.set_options(await backend.run(find))
        except MemdeskError as error:
            self.set_options((), str(error))

    def on_input_changed(self) -> None:
        if self.field.value != self.text:
            self.filter_options()

    def action_move(self, step: int) -> None:
        self.on_input_changed()
        self.list.action_move(step)

    async def action_pick(self) -> None:
        self.on_input_changed()
        if option := self.list.current:
            self.action_close()
            if isawaitable(result := self._picked(option.value)):
                await result

    def filter_options(self) -> None:
        """List the matching options. Until they are loaded, list nothing: the text may be the start of one."""
        self.text = self.field.value
        if self._options is None:
            return
        words = self.text.casefold().split()
        options = [one for one in self._options if all(word in one.label.casefold() for word in words)]
        extra = self._typed(self.text.strip()) if words else ()
        self.show_options([*options, *extra])

    def show_options(self, options: Sequence[Option[T]], at: int | None = 0) -> None:
        rows: list[Option[T] | Heading] = []
        for group, members in groupby(options, lambda one: one.group):
            rows += [Heading(group)] if group else []
            rows += members
        self.list.show(rows, at=at)

    def _describe(self) -> None:
        option = self.list.current
        self.detail.show(option and option.id, styled(), option.detail() if option else ())


def text_field(value: str, placeholder: str) -> Input:
    field = Input(value, placeholder, compact=True, select_on_focus=False)
    field.cursor_blink = False
    return field


def _draw(option: Option[T], width: int) -> Content:
    return justify(width, line(option.label), line(option.aside, MUTED))
