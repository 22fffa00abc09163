"""What the Line API widgets share."""

from collections.abc import Hashable

from textual.cache import LRUCache
from textual.content import Content
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.style import Style
from textual.visual import Visual

from memdesk.console.ink import fit


class Lines(ScrollView, can_focus=True, inherit_bindings=False):
    """Draws only the lines in view, and remembers them."""

    ALLOW_SELECT = False
    ALLOW_MAXIMIZE = False

    def __init__(self) -> None:
        super().__init__()
        self.drawn: LRUCache[Hashable, Strip] = LRUCache(500)

    @property
    def room(self) -> int:
        """The width that lines have."""
        return self.scrollable_content_region.width

    def redraw(self) -> None:
        self.drawn.clear()
        self.refresh()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self.drawn.clear()

    def watch_show_vertical_scrollbar(self, shown: bool) -> None:
        """Textual tells a scrollbar of no scrolling that happened before it appeared."""
        if shown:
            self.vertical_scrollbar.position = self.scroll_y

    def set_length(self, lines: int) -> None:
        self.virtual_size = Size(0, lines)

    def scroll_line_to_top(self, line: int) -> None:
        self.scroll_to(y=line, animate=False, force=True)

    def strip(self, content: Content, style: Style | None = None) -> Strip:
        room = self.room
        strips = Visual.to_strips(self, fit(content, room), room, 1, style or self.visual_style, pad=True)
        return strips[0] if strips else Strip.blank(room, self.rich_style)
