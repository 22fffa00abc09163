"""Building styled text. All text reaches the screen through here, so markup and control codes in it do nothing."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from textual.content import Content, Span

from memdesk.console.theme import ACCENT, BAD, FAINT, GOOD, KEY, MUTED, WARN
from memdesk.text.strings import one_line, replace_controls

MAX_PREVIEW = 4000
"""How many characters of one text a side pane shows."""

Part = Content | str | tuple[str, str]
"""A text, perhaps with its style."""

_WORD = re.compile(r"[\u2e80-\u9fff]|[^\s\u2e80-\u9fff]+")


def styled(*parts: Part) -> Content:
    return Content("").join(map(_content, parts))


def joined(parts: Iterable[Part | None], between: str = " · ") -> Content:
    """Join the parts that are not empty."""
    return styled((between, FAINT)).join(content for part in parts if part and (content := _content(part)).plain)


def pane_title(title: Part, *details: str) -> Content:
    return joined([title, *(line(detail, f"not bold {MUTED}") for detail in details)])


def justify(width: int, left: Content, right: Content) -> Content:
    """Put `left` and `right` at the two ends of a line, and shorten `left` if they do not fit."""
    gap = " " if right.plain else ""
    return styled(fit(left, width - right.cell_length - len(gap)), gap, right)


def fit(content: Content, width: int) -> Content:
    return content.truncate(width, ellipsis=True, pad=True) if width > 0 else Content("")


def hint(key: str, meaning: str) -> Content:
    return styled((key, KEY), (f" {meaning}", MUTED))


def line(text: str, style: str = "") -> Content:
    return styled((one_line(text, 400), style))


def clip(text: str, limit: int | None = MAX_PREVIEW) -> str:
    rest = len(text) - limit if limit else 0
    return f"{text[:limit]}… ({rest:,} more characters)" if rest > 0 else text


def format_time(at: float, form: str = "%H:%M:%S") -> str:
    return datetime.fromtimestamp(at, UTC).astimezone().strftime(form)


def short_path(path: Path | str, home: Path) -> str:
    return f"~/{Path(path).relative_to(home).as_posix()}" if home in Path(path).parents else str(path)


def short_number(number: int) -> str:
    return f"{number:,}" if number < 10_000 else f"{number / 1000:.0f}k" if number < 10**6 else f"{number / 1e6:.1f}M"


class Column(NamedTuple):
    title: str
    width: int = 0
    """Zero takes what the others leave."""
    right: bool = False
    shown_from: int = 0
    """The width of the narrowest table that shows it."""


def tabulate(columns: Sequence[Column], width: int, cells: Sequence[Part] | None = None) -> Content:
    """Draw one row of a table or, without `cells`, its headings."""
    given = cells or [(column.title, MUTED) for column in columns]
    shown = [
        (column, _content(cell)) for column, cell in zip(columns, given, strict=True) if column.shown_from <= width
    ]
    spare = width - sum(column.width + 2 for column, _ in shown) + 2
    return Content("  ").join(
        cell.right(column.width) if column.right else fit(cell, column.width or spare) for column, cell in shown
    )


class Block(NamedTuple):
    content: Content
    lead: Content = Content("")
    """Goes before the first line."""
    hang: Content | None = None
    """Goes before the other lines. By default, spaces."""


GAP = Block(Content(""))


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


def _content(part: Part) -> Content:
    if isinstance(part, Content):
        return part
    text, style = (part, "") if isinstance(part, str) else part
    text = replace_controls(text).expandtabs(4)
    return Content.styled(text, style) if style else Content(text)


def _highlight(text: Content, runs: list[list[re.Match[str]]], style: str) -> Content:
    return text.add_spans([Span(words[0].start(), words[-1].end(), style) for words in runs])
