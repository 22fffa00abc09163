"""Building styled text. All text reaches the screen through here, so markup and control codes in it do nothing."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from textual.content import Content

from memdesk.console.theme import FAINT, KEY, MUTED
from memdesk.text.strings import one_line, replace_controls

Part = Content | str | tuple[str, str]
"""A text, perhaps with its style."""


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
    contents = map(_content, cells or [(column.title, MUTED) for column in columns])
    shown = [(column, cell) for column, cell in zip(columns, contents, strict=True) if column.shown_from <= width]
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
