"""A pane of wrapped text, and the blocks that it shows."""

import re
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from textual.content import Content, Span
from textual.geometry import Size
from textual.style import Style

from memdesk.console.bindings import MOVING
from memdesk.console.styled_text import Part, styled
from memdesk.console.theme import ACCENT, BAD, FAINT, GOOD, MUTED, WARN
from memdesk.console.widgets.rows import Lines, set_title

MAX_PREVIEW = 4000
"""How many characters of one text a side pane shows."""

_WORD = re.compile(r"[\u2e80-\u9fff]|[^\s\u2e80-\u9fff]+")


class Block(NamedTuple):
    content: Content
    lead: Content = Content("")
    """Goes before the first line."""
    hang: Content | None = None
    """Goes before the other lines. By default, spaces."""


GAP = Block(Content(""))


class TextPane(Lines):
    BINDINGS = [*MOVING]

    def __init__(self, start: int = 0) -> None:
        """`start` is a block to scroll to, once the pane has a size."""
        super().__init__()
        self._start = start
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

    def on_resize(self) -> None:
        self._lines = [line for block in self._blocks for line in _wrap(block, self.room - 1)] if self.room else []
        self.virtual_size = Size(0, len(self._lines))
        if self._start and self._lines:
            self.call_after_refresh(self.scroll_to_block, self._start)
            self._start = 0
        self.redraw()

    def line(self, y: int, room: int) -> tuple[Content, Style]:
        index = y + self.scroll_offset.y
        return self._lines[index] if index < len(self._lines) else Content(""), self.visual_style

    def scroll_to_block(self, index: int) -> None:
        above = sum(len(_wrap(block, self.room - 1)) for block in self._blocks[:index])
        self.scroll_line_to_top(above - self.size.height // 3)


def clip(text: str, limit: int | None = MAX_PREVIEW) -> str:
    rest = len(text) - limit if limit else 0
    return f"{text[:limit]}… ({rest:,} more characters)" if rest > 0 else text


def para(*parts: Part, lead: Part = "") -> Block:
    return Block(styled(*parts), styled(lead))


def prefixed(content: Content, sign: Part) -> Block:
    """Put the sign before every line."""
    return Block(content, styled(sign), styled(sign))


def section(title: str, aside: str = "") -> list[Block]:
    return [GAP, para((title, f"bold {ACCENT}"), (f"  {aside}", FAINT))]


def facts(*pairs: tuple[str, Part | None]) -> Iterator[Block]:
    """List names beside their values, leaving out empty values."""
    for name, value in pairs:
        if value and styled(value).plain:
            yield para(value, lead=(f"{name:<12}", MUTED))


def added(text: str) -> Block:
    return prefixed(styled((text, GOOD)), ("   + ", GOOD))


def word_diff(old: str, new: str, *, replaces: bool = True) -> list[Block]:
    """Show both texts with the differing words highlighted. `old` is shown as removed only if `new` replaces it."""
    from rapidfuzz.distance import Indel  # difflib takes most of a minute over a page of repeated words.

    before, after = styled(old), styled(new)
    removed_style, sign = (f"bold {BAD} on $error 18%", ("   - ", BAD)) if replaces else (WARN, ("   ~ ", WARN))
    old_words, new_words = (list(_WORD.finditer(text.plain)) for text in (before, after))
    changes = Indel.opcodes(*([word[0].rstrip(",.:;") for word in side] for side in (old_words, new_words)))
    removed = [old_words[one.src_start : one.src_end] for one in changes if one.tag == "delete"]
    inserted = [new_words[one.dest_start : one.dest_end] for one in changes if one.tag == "insert"]
    return [
        prefixed(_highlight(before.stylize(MUTED), removed, removed_style), sign),
        prefixed(_highlight(after, inserted, f"bold {GOOD} on $success 18%"), ("   + ", GOOD)),
    ]


def _highlight(text: Content, runs: list[list[re.Match[str]]], style: str) -> Content:
    return text.add_spans([Span(words[0].start(), words[-1].end(), style) for words in runs])


def _wrap(block: Block, width: int) -> list[Content]:
    indent = block.lead.cell_length
    room = max(width - indent, 8)
    paragraphs = block.content.split(allow_blank=True)
    lines = [line for text in paragraphs for line in (text.wrap(room) if text.cell_length > room else [text])]
    hang = Content(" " * indent) if block.hang is None else block.hang
    return [(hang if number else block.lead) + line.rstrip() for number, line in enumerate(lines)]
