"""A pane of wrapped text."""

from collections.abc import Hashable, Iterable

from textual.content import Content
from textual.style import Style

from memdesk.console.bindings import key
from memdesk.console.styled_text import Block
from memdesk.console.widgets.rows import Lines, set_title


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

    def show(self, subject: Hashable, title: Content, blocks: Iterable[Block]) -> None:
        """Show the blocks. If the subject has changed, scroll to the top."""
        if subject != self._subject:
            self.scroll_line_to_top(0)
        self._subject, self._blocks = subject, list(blocks)
        set_title(self, title)
        self.on_resize()

    def action_move(self, step: int) -> None:
        self.scroll_line_to_top(self.scroll_offset.y + step)

    def action_page(self, direction: int) -> None:
        self.action_move(direction * max(self.size.height - 2, 1))

    def on_resize(self) -> None:
        self._lines = [line for block in self._blocks for line in _wrap(block, self.room - 1)] if self.room else []
        self.set_length(len(self._lines))
        self.redraw()

    def line(self, y: int, room: int) -> tuple[Content, Style]:
        index = y + self.scroll_offset.y
        return self._lines[index] if index < len(self._lines) else Content(""), self.visual_style


def _wrap(block: Block, width: int) -> list[Content]:
    indent = block.lead.cell_length
    room = max(width - indent, 8)
    paragraphs = block.content.split(allow_blank=True)
    lines = [line for text in paragraphs for line in (text.wrap(room) if text.cell_length > room else [text])]
    hang = Content(" " * indent) if block.hang is None else block.hang
    return [(hang if number else block.lead) + line.rstrip() for number, line in enumerate(lines)]
