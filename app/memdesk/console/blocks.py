"""Paragraphs for a reading pane."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from textual.content import Content

from memdesk.console.ink import ACCENT, BAD, FAINT, GOOD, MUTED, WARN, Part, ink

_WORD = re.compile(r"[\u2e80-\u9fff]|[^\s\u2e80-\u9fff]+")
_MOST_WORDS = 1500
"""Comparing is quadratic at worst, so words past these are shown and not compared."""


class Block(NamedTuple):
    content: Content
    lead: Content = Content("")
    """Stands before the first line."""
    hang: Content | None = None
    """Stands before the other lines. By default, spaces."""


GAP = Block(Content(""))


def para(*parts: Part, lead: Part = "") -> Block:
    return Block(ink(*parts), ink(lead))


def barred(content: Content, sign: Part) -> Block:
    """With the sign before every line."""
    return Block(content, ink(sign), ink(sign))


def section(title: str, aside: str = "") -> list[Block]:
    return [GAP, para((title, f"bold {ACCENT}"), (f"  {aside}", FAINT))]


def facts(*pairs: tuple[str, Part | None]) -> Iterator[Block]:
    """Names beside their values. An empty value is left out."""
    for name, value in pairs:
        if value and ink(value).plain:
            yield para(value, lead=(f"{name:<12}", MUTED))


def added(text: str) -> Block:
    return barred(ink((text, GOOD)), ("   + ", GOOD))


def word_diff(old: str, new: str, *, replaces: bool = True) -> list[Block]:
    """Both texts, each with the words picked out that the other lacks. One that stays is not shown as removed."""
    before, after = ink(old), ink(new)
    lacking, sign = (f"bold {BAD} on $error 18%", ("   - ", BAD)) if replaces else (WARN, ("   ~ ", WARN))
    words = [list(_WORD.finditer(text.plain))[:_MOST_WORDS] for text in (before, after)]
    bare = [[word[0].rstrip(",.:;") for word in side] for side in words]
    matcher = SequenceMatcher(None, bare[0], bare[1], autojunk=False)
    for change, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if change != "equal" and (gone := words[0][old_start:old_end]):
            before = before.stylize(lacking, gone[0].start(), gone[-1].end())
        if change != "equal" and (come := words[1][new_start:new_end]):
            after = after.stylize(f"bold {GOOD} on $success 18%", come[0].start(), come[-1].end())
    return [barred(before.stylize_before(MUTED), sign), barred(after, ("   + ", GOOD))]
