"""What the Line API widgets share."""

from collections.abc import Hashable

from textual.cache import LRUCache
from textual.content import Content
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.style import Style
from textual.visual import Visual
from textual.widget import Widget

from memdesk.console.ink import fit


def retitle(pane: Widget, title: Content) -> None:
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
