"""A pane of wrapped text."""

from collections.abc import Hashable, Iterable

from textual.content import Content
from textual.strip import Strip

from memdesk.console.bindings import key
from memdesk.console.blocks import Block
from memdesk.console.widgets.lines import Lines


class Reading(Lines):
    BINDINGS = [
        key("j,down", "move(1)", "down", "Scroll down"),
        key("k,up", "move(-1)", "up", "Scroll up"),
        key("pagedown,ctrl+d", "page(1)", "page down", "A page down"),
        key("pageup,ctrl+u", "page(-1)", "page up", "A page up"),
        key("g,home", "move(-1000000)", "top", "To the top"),
        key("G,end", "move(1000000)", "bottom", "To the bottom"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._blocks: list[Block] = []
        self._lines: list[Content] = []
        self._subject: Hashable = None
        self._shown: object = None

    def show(self, subject: Hashable, title: Content, blocks: Iterable[Block]) -> None:
        """It goes back to the top for another subject."""
        blocks = list(blocks)
        texts = (title, *(text for block in blocks for text in block if text is not None))
        shown = [(text.plain, text.spans) for text in texts]
        if subject != self._subject:
            self.scroll_line_to_top(0)
        elif shown == self._shown:
            return
        self._subject, self._blocks, self._shown = subject, blocks, shown
        self.border_title = title if title.plain else None
        self.on_resize()

    def action_move(self, step: int) -> None:
        self.scroll_line_to_top(self.scroll_offset.y + step)

    def action_page(self, direction: int) -> None:
        self.action_move(direction * max(self.size.height - 2, 1))

    def on_resize(self) -> None:
        self._lines = [line for block in self._blocks for line in _wrap(block, self.room - 1)] if self.room else []
        self.set_length(len(self._lines))
        self.redraw()

    def render_line(self, y: int) -> Strip:
        place = min(y + self.scroll_offset.y, len(self._lines))
        if (strip := self.drawn.get(place)) is None:
            strip = self.drawn[place] = self.strip(self._lines[place] if place < len(self._lines) else Content(""))
        return strip


def _wrap(block: Block, width: int) -> list[Content]:
    indent = block.lead.cell_length
    room = max(width - indent, 8)
    paragraphs = block.content.split(allow_blank=True)
    lines = [line for text in paragraphs for line in (text.wrap(room) if text.cell_length > room else [text])]
    hang = Content(" " * indent) if block.hang is None else block.hang
    return [(hang if number else block.lead) + line.rstrip() for number, line in enumerate(lines)]
