"""A list of any length, whose cursor stays on its row whatever arrives or leaves."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import chain
from operator import attrgetter, indexOf
from typing import Generic, NamedTuple, Protocol, TypeVar

from textual import events
from textual.cache import LRUCache
from textual.content import Content
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.style import Style
from textual.visual import Visual
from textual.widget import Widget

from memdesk.console.bindings import MOVING
from memdesk.console.styled_text import Column, fit, justify, line, styled, tabulate
from memdesk.console.theme import ACCENT, KEY, MUTED, WARN

_GUTTER = 2
_MARGIN = 2
_ID = attrgetter("id")


def set_title(pane: Widget, title: Content) -> None:
    """Set the title only if it differs, because Textual repaints the whole pane either way."""
    if (pane.border_title or "") != title.markup:
        pane.border_title = title if title.plain else None


class Lines(ScrollView, can_focus=True, inherit_bindings=False):
    """Draws only the lines in view, and of those only the ones that have changed."""

    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self._strips: LRUCache[Hashable, Strip] = LRUCache(500)
        self._painted: dict[int, Hashable] = {}

    @property
    def room(self) -> int:
        """The width that lines have."""
        return self.scrollable_content_region.width

    def line(self, y: int, room: int) -> tuple[Content, Style]:
        """Return the line `y` rows from the top of the view."""
        raise NotImplementedError

    def redraw(self) -> None:
        if not (room := self.room):  # Out of view.
            self.refresh()
            return
        for y in range(self.size.height):
            if self._painted.get(y) != self._cache_key(*self.line(y, room), room):
                self.refresh_line(y + self.scroll_offset.y)

    def render_line(self, y: int) -> Strip:
        content, style = self.line(y, room := self.room)
        cache_key = self._painted[y] = self._cache_key(content, style, room)
        if (strip := self._strips.get(cache_key)) is None:
            strips = Visual.to_strips(self, fit(content, room), room, 1, style, pad=True)
            strip = self._strips[cache_key] = strips[0] if strips else Strip.blank(room, self.rich_style)
        return strip

    def watch_show_vertical_scrollbar(self, shown: bool) -> None:
        """Position a new scrollbar. Textual does not tell it about earlier scrolling."""
        if shown:
            self.vertical_scrollbar.position = self.scroll_y

    def action_move(self, step: int) -> None:
        raise NotImplementedError

    def action_page(self, direction: int) -> None:
        self.action_move(direction * max(self.size.height - 2, 1))

    def scroll_line_to_top(self, line: int) -> None:
        self.scroll_to(y=line, animate=False, force=True)

    def _cache_key(self, content: Content, style: Style, room: int) -> Hashable:
        """Include the spans, because `Content` compares only its text."""
        return content.plain, tuple(content.spans), style, room, self.app.theme


class Row(Protocol):
    @property
    def id(self) -> Hashable: ...


R = TypeVar("R", bound=Row)


class Heading(NamedTuple):
    """A line that the cursor passes over."""

    title: str
    aside: str = ""
    warning: str = ""
    id: None = None


class RowList(Lines, Generic[R]):
    COMPONENT_CLASSES = {"rows--cursor"}
    BINDINGS = [*MOVING]

    def __init__(self, draw: Callable[[R, int], Content], moved: Callable[[], object], columns: Sequence[Column] = ()):
        """`draw` is given a row and the width. `moved` is called whenever the cursor's row may have changed."""
        super().__init__()
        self.rows: Sequence[R | Heading] = ()
        self.cursor = 0
        self.marked: set[Hashable] = set()
        self.empty: Sequence[Content] = ()
        """The text to show while there are no rows."""
        self._draw, self._moved, self._columns = draw, moved, columns
        self._header = 1 if columns else 0
        self._drawn: LRUCache[Hashable, Content] = LRUCache(500)

    @property
    def current(self) -> R | None:
        row = self.rows[self.cursor] if self.rows else None
        return None if isinstance(row, Heading) else row

    def items(self) -> Iterator[R]:
        return (row for row in self.rows if not isinstance(row, Heading))

    def show(self, rows: Sequence[R | Heading], *, at: int | None = None) -> None:
        """Show the rows with the cursor `at` an index. By default it stays on its row, or the next if that is gone."""
        old, previous, top = self.rows, self.cursor, self.scroll_offset.y
        self.rows = rows
        if at is None:
            following = (row.id for row in old[previous : previous + 4] if row.id is not None)
            at = next((index for index in map(self.find, following) if index is not None), previous)
        self.cursor = self._nearest(at, 1)
        self.virtual_size = Size(0, len(rows) + self._header)
        self.scroll_line_to_top(top + self.cursor - previous if top else 0)
        self._scroll_to_cursor()
        self.redraw()
        self._moved()

    def set_columns(self, columns: Sequence[Column]) -> None:
        self._columns, self._header = columns, 1 if columns else 0

    def reset(self) -> None:
        """Forget the rows, so that the next `show` starts at the top."""
        self.rows, self.cursor = (), 0

    def find(self, id: Hashable) -> int | None:
        try:
            return indexOf(map(_ID, self.rows), id)
        except ValueError:
            return None

    def move_to(self, index: int, direction: int = 1) -> None:
        previous, self.cursor = self.cursor, self._nearest(index, direction)
        self._scroll_to_cursor()
        for changed in (previous, self.cursor):
            self.refresh_line(changed + self._header)
        self._moved()

    def advance(self, matches: Callable[[R], bool]) -> None:
        """Move to the first matching row from the cursor on, or else to the last one before it."""
        for index in chain(range(self.cursor, len(self.rows)), range(self.cursor - 1, -1, -1)):
            if not isinstance(row := self.rows[index], Heading) and matches(row):
                self.move_to(index)
                return

    def action_move(self, step: int) -> None:
        self.move_to(self.cursor + step, step)

    async def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        y = offset.y - self._header if offset else -1
        if y >= 0 and (index := y + self.scroll_offset.y) < len(self.rows):
            self.move_to(index)
            if event.chain == 2:
                self.app.simulate_key("enter")

    def on_resize(self) -> None:
        self._scroll_to_cursor()
        self.redraw()

    def redraw(self) -> None:
        self._drawn.clear()
        super().redraw()

    def line(self, y: int, room: int) -> tuple[Content, Style]:
        if not self.rows:
            return self._empty_line(y), self.visual_style
        index = -1 if y < self._header else y - self._header + self.scroll_offset.y
        marked = 0 <= index < len(self.rows) and self.rows[index].id in self.marked
        state = (min(index, len(self.rows)), index == self.cursor, marked, room)
        if (content := self._drawn.get(state)) is None:
            content = self._drawn[state] = self._content(index, marked, room - _GUTTER - 1)
        return content, self.get_visual_style("rows--cursor") if index == self.cursor else self.visual_style

    def _content(self, index: int, marked: bool, width: int) -> Content:
        if index >= len(self.rows):
            return Content("")
        if index < 0:
            return styled(" " * _GUTTER, tabulate(self._columns, width))
        if isinstance(row := self.rows[index], Heading):
            title = styled(" ", line(row.title, f"bold {ACCENT}"), (f" · {row.aside}" if row.aside else "", MUTED))
            return justify(width + _GUTTER, title, styled((row.warning, WARN)))
        bar, mark = "▌" if index == self.cursor else " ", "●" if marked else " "
        return styled((bar, ACCENT), (mark, KEY), self._draw(row, width))

    def _empty_line(self, y: int) -> Content:
        lines = [part.rstrip() for text in self.empty for part in text.wrap(max(min(self.room - 4, 56), 1)) or [text]]
        y -= max(self.size.height - len(lines), 0) * 2 // 5
        indent = " " * ((self.room - max((text.cell_length for text in lines), default=0)) // 2)
        return styled(indent, lines[y]) if 0 <= y < len(lines) else Content("")

    def _nearest(self, index: int, direction: int) -> int:
        """Return the closest index that is not a heading, looking first in the given direction."""
        index = max(min(index, len(self.rows) - 1), 0)
        down, up = range(index, len(self.rows)), range(min(index, len(self.rows) - 1), -1, -1)
        places = chain(down, up) if direction > 0 else chain(up, down)
        return next((index for index in places if not isinstance(self.rows[index], Heading)), 0)

    def _scroll_to_cursor(self) -> None:
        if (height := self.size.height - self._header) > 0:
            margin = min(_MARGIN, (height - 1) // 2)
            top = max(min(self.scroll_offset.y, self.cursor - margin), self.cursor + margin + 1 - height)
            self.scroll_line_to_top(top)
