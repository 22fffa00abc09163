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
    from markdown_it.token import Token

FRONT_MATTER = re.compile(r"\A\ufeff?(---|\+\+\+)[ \t]*(?:\r\n?|\n).*?[\r\n]\1[ \t]*(?:\r\n?|\n)", re.S)


@dataclass(frozen=True, slots=True, kw_only=True)
class Section:
    """A heading and its own text, up to the next heading. Text before the first has an empty title and anchor."""

    title: str
    anchor: str
    text: str
    start: int
    end: int
    """The offsets in the document between which its text stands."""


def decode_document(data: bytes) -> str | None:
    """Return the text, with any byte order mark, or None unless it is UTF-8. Unmarked UTF-16 shows by its NULs."""
    try:
        return None if b"\0" in data else data.decode()
    except UnicodeDecodeError:
        return None


def anchor_of(title: str) -> str:
    """Return the anchor that GitHub gives a heading."""
    words = re.sub(r"!?\[([^\[\]]*)\]\([^()]*\)", r"\1", title)
    return re.sub(r"[^\w\- ]", "", words.strip().lower()).replace(" ", "-")


def file_of(place: str) -> str:
    """Return the path in `PATH#ANCHOR`. A path may itself hold a #."""
    return re.sub(r"#[\w-]*$", "", place)


def sections(document: str) -> list[Section]:
    starts = line_starts(document)
    found = []
    seen: Counter[str] = Counter()
    title, anchor, start = "", "", 0
    for token, following in pairwise(parse(document)):
        if token.type == "heading_open" and token.level == 0 and token.map:
            end = starts[token.map[0]]
            found.append(Section(title=title, anchor=anchor, text=document[start:end].strip(), start=start, end=end))
            title, start = following.content, starts[token.map[1]]
            plain = anchor_of(title)
            anchor = f"{plain}-{seen[plain]}" if seen[plain] else plain
            seen[plain] += 1
    found.append(Section(title=title, anchor=anchor, text=document[start:].strip(), start=start, end=len(document)))
    return [section for section in found if section.title or section.text]


def final_list_marker(document: str) -> str | None:
    """Return the marker of the bullet list with which the document ends, if it ends with one."""
    tokens = parse(document)
    return tokens[-1].markup if tokens and tokens[-1].type == "bullet_list_close" else None


def parse(document: str) -> list["Token"]:
    """Return the blocks, without any front matter. `line_starts` turns their line numbers into offsets."""
    blanked = FRONT_MATTER.sub(lambda found: "\n" * len(re.findall(r"\r\n?|\n", found[0])), document)
    return _parser().parse(blanked.removeprefix("\ufeff"))


def line_starts(document: str) -> list[int]:
    return [0, *(found.end() for found in re.finditer(r"\r\n|\r|\n", document)), len(document)]


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").enable("table").disable("inline")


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
