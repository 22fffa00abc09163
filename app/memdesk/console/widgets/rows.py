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

from memdesk.console.bindings import key
from memdesk.console.styled_text import fit, justify, line, styled
from memdesk.console.theme import ACCENT, KEY, MUTED, WARN

_GUTTER = 2
_MARGIN = 2
_ID = attrgetter("id")


def set_title(pane: Widget, title: Content) -> None:
    """Textual paints the whole pane again for a title, even for the one that it has."""
    if (pane.border_title or "") != title.markup:
        pane.border_title = title if title.plain else None


class Lines(ScrollView, can_focus=True, inherit_bindings=False):
    """Draws only the lines in view, and of those only the ones that have changed."""

    ALLOW_SELECT = False
    ALLOW_MAXIMIZE = False

    def __init__(self) -> None:
        super().__init__()
        self._strips: LRUCache[Hashable, Strip] = LRUCache(500)
        self._painted: dict[int, Hashable] = {}

    @property
    def room(self) -> int:
        """The width that lines have."""
        return self.scrollable_content_region.width

    def line(self, y: int, room: int) -> tuple[Content, Style]:
        """What stands so far from the top of the view."""
        raise NotImplementedError

    def redraw(self) -> None:
        if not (room := self.room):  # Out of view.
            self.refresh()
            return
        for y in range(self.size.height):
            if self._painted.get(y) != self._look(*self.line(y, room), room):
                self.refresh_line(y + self.scroll_offset.y)

    def render_line(self, y: int) -> Strip:
        content, style = self.line(y, room := self.room)
        look = self._painted[y] = self._look(content, style, room)
        if (strip := self._strips.get(look)) is None:
            strips = Visual.to_strips(self, fit(content, room), room, 1, style, pad=True)
            strip = self._strips[look] = strips[0] if strips else Strip.blank(room, self.rich_style)
        return strip

    def watch_show_vertical_scrollbar(self, shown: bool) -> None:
        """Textual tells a scrollbar of no scrolling that happened before it appeared."""
        if shown:
            self.vertical_scrollbar.position = self.scroll_y

    def set_length(self, lines: int) -> None:
        self.virtual_size = Size(0, lines)

    def scroll_line_to_top(self, line: int) -> None:
        self.scroll_to(y=line, animate=False, force=True)

    def _look(self, content: Content, style: Style, room: int) -> Hashable:
        """Contents are equal when their texts are, whatever their styles."""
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
    BINDINGS = [
        key("j,down", "move(1)", "down", "Next row"),
        key("k,up", "move(-1)", "up", "Previous row"),
        key("pagedown,ctrl+d", "page(1)", "page down", "A page down"),
        key("pageup,ctrl+u", "page(-1)", "page up", "A page up"),
        key("g,home", "edge(-1)", "first", "First row"),
        key("G,end", "edge(1)", "last", "Last row"),
    ]

    def __init__(
        self,
        draw: Callable[[R, int], Content],
        moved: Callable[[], object],
        headings: Callable[[int], Content] | None = None,
    ) -> None:
        """`draw` and `headings` are given the width. `moved` is called whenever the cursor's row may have changed."""
        super().__init__()
        self.rows: Sequence[R | Heading] = ()
        self.place = 0
        self.marked: set[Hashable] = set()
        self.empty: Sequence[Content] = ()
        """What it says while it has no rows."""
        self._draw, self._moved, self._headings = draw, moved, headings
        self._fixed = int(headings is not None)
        self._drawn: LRUCache[Hashable, Content] = LRUCache(500)

    @property
    def current(self) -> R | None:
        row = self.rows[self.place] if self.rows else None
        return None if isinstance(row, Heading) else row

    def items(self) -> Iterator[R]:
        return (row for row in self.rows if not isinstance(row, Heading))

    def show(self, rows: Sequence[R | Heading], *, at: int | None = None) -> None:
        """The cursor goes to `at`. By default it keeps its row or, if that is gone, takes the next that is left."""
        old, was, top = self.rows, self.place, self.scroll_offset.y
        self.rows = rows
        if at is None:
            following = (row.id for row in old[was : was + 4] if row.id is not None)
            at = next((place for place in map(self.find, following) if place is not None), was)
        self.place = self._nearest(at, 1)
        self.set_length(len(rows) + self._fixed)
        self.scroll_line_to_top(top + self.place - was if top else 0)
        self._reveal()
        self.redraw()
        self._moved()

    def rewind(self) -> None:
        """The rows that are shown next have nothing to do with these."""
        self.rows, self.place = (), 0

    def find(self, id: Hashable) -> int | None:
        try:
            return indexOf(map(_ID, self.rows), id)
        except ValueError:
            return None

    def go(self, place: int, direction: int = 1) -> None:
        was, self.place = self.place, self._nearest(place, direction)
        self._reveal()
        for changed in (was, self.place):
            self.refresh_line(changed + self._fixed)
        self._moved()

    def advance(self, wanted: Callable[[R], bool]) -> None:
        """To the first wanted row from the cursor on or, failing that, the last one before it."""
        for place in chain(range(self.place, len(self.rows)), range(self.place - 1, -1, -1)):
            if not isinstance(row := self.rows[place], Heading) and wanted(row):
                return self.go(place)
        return None

    def action_move(self, step: int) -> None:
        self.go(self.place + step, step)

    def action_page(self, direction: int) -> None:
        self.go(self.place + direction * max(self.size.height - 2, 1), direction)

    def action_edge(self, direction: int) -> None:
        self.go(len(self.rows) if direction > 0 else 0, -direction)

    async def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        place = offset.y - self._fixed + self.scroll_offset.y if offset and offset.y >= self._fixed else len(self.rows)
        if place < len(self.rows):
            self.go(place)
            if event.chain == 2:
                self.app.simulate_key("enter")

    def on_resize(self) -> None:
        self._reveal()
        self.redraw()

    def redraw(self) -> None:
        self._drawn.clear()
        super().redraw()

    def line(self, y: int, room: int) -> tuple[Content, Style]:
        if not self.rows:
            return self._empty_line(y), self.visual_style
        place = -1 if y < self._fixed else y - self._fixed + self.scroll_offset.y
        marked = 0 <= place < len(self.rows) and self.rows[place].id in self.marked
        state = (min(place, len(self.rows)), place == self.place, marked, room)
        if (content := self._drawn.get(state)) is None:
            content = self._drawn[state] = self._content(place, marked, room - _GUTTER - 1)
        return content, self.get_visual_style("rows--cursor") if place == self.place else self.visual_style

    def _content(self, place: int, marked: bool, width: int) -> Content:
        if place >= len(self.rows):
            return Content("")
        if place < 0:
            return styled(" " * _GUTTER, self._headings(width) if self._headings else "")
        if isinstance(row := self.rows[place], Heading):
            title = styled(" ", line(row.title, f"bold {ACCENT}"), (f" · {row.aside}" if row.aside else "", MUTED))
            return justify(width + _GUTTER, title, styled((row.warning, WARN)))
        return styled(
            ("▌" if place == self.place else " ", ACCENT), ("●" if marked else " ", KEY), self._draw(row, width)
        )

    def _empty_line(self, y: int) -> Content:
        lines = [part.rstrip() for text in self.empty for part in text.wrap(max(min(self.room - 4, 56), 1)) or [text]]
        y -= max(self.size.height - len(lines), 0) * 2 // 5
        indent = " " * ((self.room - max((text.cell_length for text in lines), default=0)) // 2)
        return styled(indent, lines[y]) if 0 <= y < len(lines) else Content("")

    def _nearest(self, place: int, direction: int) -> int:
        """The closest place that is no heading, looking first in the given direction."""
        place = max(min(place, len(self.rows) - 1), 0)
        down, up = range(place, len(self.rows)), range(min(place, len(self.rows) - 1), -1, -1)
        places = chain(down, up) if direction > 0 else chain(up, down)
        return next((place for place in places if not isinstance(self.rows[place], Heading)), 0)

    def _reveal(self) -> None:
        if (height := self.size.height - self._fixed) > 0:
            margin = min(_MARGIN, (height - 1) // 2)
            top = max(min(self.scroll_offset.y, self.place - margin), self.place + margin + 1 - height)
            self.scroll_line_to_top(top)
