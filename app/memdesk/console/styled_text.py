"""The console's palette, and the only way from text to something on screen: nothing here reads markup."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from textual.content import Content, Span

from memdesk.console.theme import ACCENT, BAD, FAINT, GOOD, KEY, MUTED, WARN
from memdesk.text.strings import one_line, replace_controls

MAX_PREVIEW = 4000
"""The characters of one text that a side pane shows."""

Part = Content | str | tuple[str, str]
"""A text, perhaps with its style."""

_WORD = re.compile(r"[\u2e80-\u9fff]|[^\s\u2e80-\u9fff]+")


def styled(*parts: Part) -> Content:
    return Content("").join(map(_content, parts))


def joined(parts: Iterable[Part | None], between: str = " · ") -> Content:
    """Leaves out what is empty."""
    return styled((between, FAINT)).join(content for part in parts if part and (content := _content(part)).plain)


def justify(width: int, left: Content, right: Content) -> Content:
    """One line, on which the left gives way."""
    room = max(width - right.cell_length - bool(right.plain), 0)
    return styled(fit(left, room), " " * bool(right.plain), right)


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
    min_table_width: int = 0
    """The width of the narrowest table that shows it."""


def tabulate(columns: Sequence[Column], width: int, cells: Sequence[Part] | None = None) -> Content:
    """One line of a table: the headings, when there are no cells."""
    given = cells or [(column.title, MUTED) for column in columns]
    shown = [
        (column, _content(cell)) for column, cell in zip(columns, given, strict=True) if column.min_table_width <= width
    ]
    spare = width - sum(column.width + 2 for column, _ in shown) + 2
    return Content("  ").join(
        cell.right(column.width) if column.right else fit(cell, column.width or spare) for column, cell in shown
    )


def _content(part: Part) -> Content:
    if isinstance(part, Content):
        return part
    text, style = (part, "") if isinstance(part, str) else part
    text = replace_controls(text).expandtabs(4)
    return Content.styled(text, style) if style else Content(text)


class Block(NamedTuple):
    content: Content
    lead: Content = Content("")
    """Stands before the first line."""
    hang: Content | None = None
    """Stands before the other lines. By default, spaces."""


GAP = Block(Content(""))


def para(*parts: Part, lead: Part = "") -> Block:
    return Block(styled(*parts), styled(lead))


def prefixed(content: Content, sign: Part) -> Block:
    """With the sign before every line."""
    return Block(content, styled(sign), styled(sign))


def section(title: str, aside: str = "") -> list[Block]:
    return [GAP, para((title, f"bold {ACCENT}"), (f"  {aside}", FAINT))]


def facts(*pairs: tuple[str, Part | None]) -> Iterator[Block]:
    """Names beside their values. An empty value is left out."""
    for name, value in pairs:
        if value and styled(value).plain:
            yield para(value, lead=(f"{name:<12}", MUTED))


def added(text: str) -> Block:
    return prefixed(styled((text, GOOD)), ("   + ", GOOD))


def word_diff(old: str, new: str, *, replaces: bool = True) -> list[Block]:
    """Both texts, each with the words picked out that the other lacks. One that stays is not shown as removed."""
    from rapidfuzz.distance import Indel  # difflib takes most of a minute over a page of repeated words.

    before, after = styled(old), styled(new)
    lacking, sign = (f"bold {BAD} on $error 18%", ("   - ", BAD)) if replaces else (WARN, ("   ~ ", WARN))
    old_words, new_words = (list(_WORD.finditer(text.plain)) for text in (before, after))
    changes = Indel.opcodes(*([word[0].rstrip(",.:;") for word in side] for side in (old_words, new_words)))
    gone = [old_words[one.src_start : one.src_end] for one in changes if one.tag == "delete"]
    come = [new_words[one.dest_start : one.dest_end] for one in changes if one.tag == "insert"]
    return [
        prefixed(_picked_out(before.stylize(MUTED), gone, lacking), sign),
        prefixed(_picked_out(after, come, f"bold {GOOD} on $success 18%"), ("   + ", GOOD)),
    ]


def _picked_out(text: Content, runs: list[list[re.Match[str]]], style: str) -> Content:
    return text.add_spans([Span(words[0].start(), words[-1].end(), style) for words in runs])
