"""The base of every page: a list, a filter, and a pane that describes the row under the cursor."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar

from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Input

from memdesk.api import requests
from memdesk.console.bindings import key
from memdesk.console.styled_text import Column, Part, hint, joined, styled
from memdesk.console.theme import KEY, MUTED, WARN
from memdesk.console.widgets.rows import Heading, R, RowList, set_title
from memdesk.console.widgets.text_pane import TextPane, para
from memdesk.console.workers import Backend
from memdesk.model.activity import Feedback
from memdesk.model.errors import MemdeskError
from memdesk.text.strings import count, one_line

if TYPE_CHECKING:
    from memdesk.console.watcher import QueueChanged

T = TypeVar("T")

_FIRST_ROWS = 200


class Page(Container, Generic[R]):
    TITLE: ClassVar[str]
    COLUMNS: ClassVar[Sequence[Column]] = ()
    PROMPT = "filter"
    BINDINGS = [
        key("slash", "filter", "filter", "Filter the list as you type", show=True),
        key("escape", "back", "back", "Back out one step: the pane, the marks, the filter"),
        key("tab,shift+tab", "other_pane", "other pane", "Go to the other pane"),
        key("J", "scroll_detail(3)", "scroll down", "Scroll the side pane down"),
        key("K", "scroll_detail(-3)", "scroll up", "Scroll the side pane up"),
    ]

    def __init__(self, backend: Backend) -> None:
        super().__init__()
        self.backend = backend
        self.list = RowList(self.draw, self.cursor_moved, self.COLUMNS)
        self.detail = TextPane()
        self.pane = Container(classes="list pane")
        self.filter_box = FilterBox(self)
        self.names: dict[str, str] = {}
        """Project names, by id and by key."""
        self.project = ""
        """The project of the console's folder, or empty."""
        self.filter_text = ""
        self.limit = _FIRST_ROWS
        """How many rows to read. It grows as the cursor nears the last."""
        self._requested: object = None
        self._shown: object = None

    def compose(self) -> ComposeResult:
        yield from self.above()
        with Container(classes="panes"):
            with self.pane:
                yield self.list
                yield self.filter_box
            yield self.detail.add_class("pane")

    def above(self) -> Iterable[Widget]:
        return ()

    def draw(self, row: R, width: int) -> Content:
        raise NotImplementedError

    def describe(self, row: R) -> None:
        """Fill the side pane, if the page has one."""

    def reload(self) -> None:
        """Read the rows again. Called when it comes into view, and when the queue changes."""
        raise NotImplementedError

    def apply_change(self, change: "QueueChanged") -> None:
        if self.display:
            self.reload()

    def refresh_ages(self) -> None:
        """Called as time passes, for the ages shown and for what changes outside the queue."""
        self.reload()

    def refilter(self) -> None:
        self.limit = _FIRST_ROWS
        self.reload()

    def fetch(self, query: object, read: Callable[[], T], show: Callable[[T], None], group: str = "") -> None:
        """Call `read` in a thread and `show` its result, unless the `query` (the filter and the view) has changed."""

        async def load() -> None:
            try:
                update = partial(show, await self.backend.run(read))
            except MemdeskError as error:
                update = partial(self._show_error, str(error))
            if query == self._requested:
                if query != self._shown:
                    self.list.reset()
                self._shown = query
                update()

        self._requested = query
        self.backend.start(group or self.TITLE, load)

    def matcher(self, typed: str | None = None) -> Callable[[str], bool]:
        """Return a test of whether a text contains every word of `typed`, by default the whole filter."""
        words = (self.filter_text if typed is None else typed).casefold().split()
        return lambda text: all(map(text.casefold().__contains__, words))

    def present(self, rows: Sequence[R | Heading], title: Iterable[Part], *empty: Part, at: int | None = None) -> None:
        """Show the rows. `empty` is the text for a list without any: a statement, then what to do about it."""
        if self.filter_text.strip():
            empty = ("Nothing matches.", hint("esc", "clears the filter"))
        advice = [styled(part).stylize_before(MUTED) for part in empty[1:]]
        self.list.empty = [styled(empty[0]).stylize("bold"), styled(), *advice]
        set_title(self.pane, joined(title))
        self.set_class(not rows, "-empty")
        self.list.show(rows, at=at)
        if self.list.marked:
            self._show_marks()

    def selected(self, *, marks: bool = True) -> Sequence[R]:
        """Return the listed rows that are marked, or else the cursor's row. If there is none, tell the user why."""
        if not self._is_current():
            return []
        if marks and self.list.marked:
            if not (rows := self._marked()):
                self.backend.say("No marked row is listed any more, so that key did nothing.", "note")
                self.unmark()
            return rows
        if not self.list.current:
            self.backend.say("There is nothing to act on.", "note")
        return [self.list.current] if self.list.current else []

    async def confirm(self, verb: str, noun: str, titles: Sequence[str], act: Callable[[], object]) -> None:
        """Call `act`: at once for one row, and for several only when the user has seen how many and agreed."""
        from memdesk.console.dialogs import Question

        if len(titles) > 1:
            question = Question(f"{verb} {count(len(titles), noun)}?")
            question.ask([para(one_line(title, 200), lead="· ") for title in titles], act)
            await question.open(self.app)
        elif titles:
            act()

    def unmark(self) -> None:
        self.list.marked.clear()
        self._show_marks()

    def filter_by(self, text: str) -> None:
        if text != self.filter_text:
            self.filter_text = self.filter_box.value = text
            self.refilter()
        self.filter_box.display = bool(text) or self.screen.focused is self.filter_box

    def focus_list(self) -> None:
        """Focus the list now. `Widget.focus` would do so only after the keys typed ahead."""
        self.screen.set_focus(self.list, scroll_visible=False)

    async def leave(self) -> None:
        """Handle Esc when the page has no filter or marks to clear."""

    def cursor_moved(self) -> None:
        if self.list.cursor + 50 > self.limit:
            self.limit *= 8
            self.reload()
        if row := self.list.current:
            self.describe(row)
        else:
            self.detail.show(None, styled(), ())

    def give_feedback(self, feedback: Feedback, title: str, record: str, serving: int | None = None) -> None:
        """Mark a serving as helpful or as noise. By default it is the record's latest serving."""
        undo: requests.MarkServing | None = None

        async def mark() -> str:
            nonlocal undo
            marked, before = await self.backend.request(requests.MarkServing(record, serving, feedback))
            undo = requests.MarkServing(record, marked, before)
            self.reload()
            return f"“{one_line(title, 50)}” marked {feedback}."

        async def restore() -> str:
            if undo:
                await self.backend.request(undo)
            self.reload()
            return f"“{one_line(title, 50)}” is marked as it was before."

        self.backend.write("Marking", mark)
        self.backend.undo_last = f"marking “{one_line(title, 50)}” {feedback}", restore

    def action_mark(self) -> None:
        for row in self.selected(marks=False):
            self.list.marked ^= {row.id}
            self.list.action_move(1)
            self._show_marks()

    def action_mark_all(self) -> None:
        if self._is_current():
            shown = {row.id for row in self.list.items()}
            self.list.marked = set() if shown <= self.list.marked else shown
            self._show_marks()
            if self._shown is not None and len(self.list.marked) == self.limit:
                self.backend.say(f"Only the {self.limit:,} that are listed so far are marked. G lists more.", "note")

    def action_filter(self) -> None:
        self.filter_box.display = True
        self.screen.set_focus(self.filter_box, scroll_visible=False)

    async def action_back(self) -> None:
        focused = self.screen.focused
        self.focus_list()
        if focused is self.list and self.list.marked:
            self.unmark()
        elif focused is self.list and not self.filter_text:
            await self.leave()
        elif focused is not self.detail:
            self.filter_by("")

    def action_other_pane(self) -> None:
        other = self.detail if self.screen.focused is self.list and self.list.rows else self.list
        self.screen.set_focus(other, scroll_visible=False)

    def action_scroll_detail(self, step: int) -> None:
        self.detail.action_move(step)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Leave keys such as enter and delete to the filter while it has the focus."""
        return self.screen.focused is not self.filter_box or action in ("back", "other_pane")

    def on_input_changed(self) -> None:
        self.filter_by(self.filter_box.value)

    def _is_current(self) -> bool:
        """Check that the list answers the latest query. Otherwise a key typed ahead would act on the wrong rows."""
        if self._requested != self._shown:
            self.backend.say("The list was still being read, so that key did nothing.", "note")
        return self._requested == self._shown

    def _marked(self) -> list[R]:
        return [row for row in self.list.items() if row.id in self.list.marked]

    def _show_marks(self) -> None:
        self.pane.border_subtitle = styled((f"{len(self._marked()):,} marked", KEY)) if self.list.marked else None
        self.list.refresh()

    def _show_error(self, cause: str) -> None:
        self.present([], [self.TITLE], "")
        self.list.empty = [styled((cause, WARN))]
        self.list.redraw()


class FilterBox(Input):
    BINDINGS = [
        key("enter", "keep", "keep", "Keep the filter and go to the list"),
        key("down", "move(1)", "down", "Next row"),
        key("up", "move(-1)", "up", "Previous row"),
    ]

    def __init__(self, page: Page[R]) -> None:
        super().__init__(placeholder=page.PROMPT, compact=True, select_on_focus=False)
        self.page = page
        self.cursor_blink = self.display = False

    def action_keep(self) -> None:
        self.page.focus_list()
        self.page.filter_by(self.value)

    def action_move(self, step: int) -> None:
        self.page.list.action_move(step)
