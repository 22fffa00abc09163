"""Splitting a Markdown document into sections, and writing a lesson as an item that is safe to add to one."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

from memdesk.model.records import Record
from memdesk.text.strings import one_line, replace_controls

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_FRONT_MATTER = re.compile(r"\A---\r?\n.*?\n---\r?\n", re.S)


@dataclass(frozen=True, slots=True, kw_only=True)
class Section:
    """A heading and its own text, up to the next heading. Text before the first has an empty title and anchor."""

    title: str
    anchor: str
    text: str
    end: int
    """The offset in the document at which it ends."""


def anchor_of(title: str) -> str:
    """Return the anchor that GitHub gives a heading."""
    words = re.sub(r"!?\[([^\[\]]*)\]\([^()]*\)", r"\1", title)
    return re.sub(r"[^\w\- ]", "", words.strip().lower()).replace(" ", "-")


def sections(document: str) -> list[Section]:
    starts = [0, *(found.end() for found in re.finditer(r"\r\n|\r|\n", document)), len(document)]
    blanked = _FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), document.removeprefix("\ufeff"))
    tokens = _parser().parse(blanked)
    found = []
    seen: Counter[str] = Counter()
    title, anchor, start = "", "", 0
    for token, following in pairwise(tokens):
        if token.type == "heading_open" and token.level == 0 and token.map:
            end = starts[token.map[0]]
            found.append(Section(title=title, anchor=anchor, text=document[start:end].strip(), end=end))
            title, start = following.content, starts[token.map[1]]
            plain = anchor_of(title)
            anchor = f"{plain}-{seen[plain]}" if seen[plain] else plain
            seen[plain] += 1
    found.append(Section(title=title, anchor=anchor, text=document[start:].strip(), end=len(document)))
    return [section for section in found if section.title or section.text]


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").disable("inline")


def as_item(lesson: Record, marker: str = "-") -> str:
    """Format a lesson as one list item, escaped so that it starts no heading, comment, tag or unclosed code block."""
    body = replace_controls(lesson.body).strip()
    if not body.casefold().startswith(lesson.title.removesuffix("…").casefold()):
        body = f"**{one_line(lesson.title).rstrip('.:')}.** {body}"
    balanced = len(re.findall(r"^[ \t]*```", body, re.M)) % 2 == 0
    lines, in_code = [], False
    for line in body.split("\n"):
        if balanced and line.lstrip().startswith("```"):
            in_code = not in_code
        elif not in_code:
            line = re.sub(r"(`+)[^`]*\1|<", lambda found: found[0] if found[1] else r"\<", line)
            line = re.sub(r"^(\s*)(#|```|~~~|[-=]+\s*$)", r"\1\\\2", line)
            line = re.sub(r"(?<!\S)@(?=[\w~./])", r"\\@", line)  # In CLAUDE.md, @path imports a file.
        lines.append(f"  {line}".rstrip())
    return marker + "\n".join(lines)[1:]
