"""Paragraphs for a reading pane."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from textual.content import Content, Span

from memdesk.console.ink import ACCENT, BAD, FAINT, GOOD, MUTED, WARN, Part, ink

_WORD = re.compile(r"[\u2e80-\u9fff]|[^\s\u2e80-\u9fff]+")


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
    from rapidfuzz.distance import Indel  # difflib takes most of a minute over a page of repeated words.

    before, after = ink(old), ink(new)
    lacking, sign = (f"bold {BAD} on $error 18%", ("   - ", BAD)) if replaces else (WARN, ("   ~ ", WARN))
    old_words, new_words = (list(_WORD.finditer(text.plain)) for text in (before, after))
    changes = Indel.opcodes(*([word[0].rstrip(",.:;") for word in side] for side in (old_words, new_words)))
    gone = [old_words[one.src_start : one.src_end] for one in changes if one.tag == "delete"]
    come = [new_words[one.dest_start : one.dest_end] for one in changes if one.tag == "insert"]
    return [
        barred(_picked_out(before.stylize(MUTED), gone, lacking), sign),
        barred(_picked_out(after, come, f"bold {GOOD} on $success 18%"), ("   + ", GOOD)),
    ]


def _picked_out(text: Content, runs: list[list[re.Match[str]]], style: str) -> Content:
    return text.add_spans([Span(words[0].start(), words[-1].end(), style) for words in runs])
