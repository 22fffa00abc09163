"""Splitting an instruction file, such as CLAUDE.md, into lessons that each make sense alone."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise, zip_longest
from typing import TYPE_CHECKING

from memdesk.text.markdown import line_starts, parse
from memdesk.text.strings import one_line, storable, title_of

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode as Node

_MAX_CHARS = 1200
"""A longer bullet is split into its sub-bullets, and a longer list of short items into several lessons.

A longer heading or lead-in is a lesson of its own, since it would otherwise be copied into each lesson under it.
"""
_MAX_LEAD_IN = 200
_MAX_ROW = 100
_MAX_JOINED = 20_000
"""No further block is added to a lesson of this length."""

_LISTS = ("bullet_list", "ordered_list")
_MARKER = re.compile(r"\s*(?:[-*+]|\d+[.)])(?:\s+(?:\[[ xX]\] )?|$)")
_MARKUP = re.compile(
    r"^<claude-mem-context>(?:(?!^<claude-mem-context>).)*?^</claude-mem-context>"
    r"|^ {0,3}</?(?![^>\n]*(?:example|good|bad))[\w-]+>[ \t]*\r?$",
    re.M | re.S,
)
"""claude-mem's log of activity, and lone tags, which would hide the Markdown between them from the parser."""
_FILE_TITLE = re.compile(r"\.md\b|\b(?:claude|gemini|copilot)\b|^(?:\w+ )?(?:agents|memory|instructions)$", re.I)
_NOT_A_LESSON = re.compile(
    r"<!--(?:(?!-->).)*-->|(?:@\S++\s*+)++|(?:[\W\d]*?\[[^\[\]\n]*\]\(#[^()\n]*\))++\W*"
    r"|\W*(?:table of )?contents\W*"
    r"|This (?:file|document) (?:provides|contains|gives) (?:guidance|instructions)[^\n]{0,100}|\W*",
    re.I | re.S,
)
"""A comment, imports, a table of contents, or the sentence with which generated files open."""
_NOTE_LINK = re.compile(r"\[[^\[\]\n]*\]\([^()\n:]*\.md\)")
_LEAD_IN = re.compile(r"(?:[:：][*_]*|\A\*\*[^*\n]{1,60}(?<![.!])\*\*)\Z")
_ADDITION = re.compile(
    r"[>*_\s]*(?:otherwise|then|for example|e\.g|examples?|exceptions?|why|how to apply)\b[,.:* ]", re.I
)
_REFERS_BACK = re.compile(
    r"[>*_\s]*(?:(?:this|these)(?! (?:project|repo|code|app))|that|those|it|they|instead|however|but|reason|rationale"
    r"|good|bad|wrong|correct|[✅❌])(?!\w)",
    re.I,
)
_RULE = re.compile(
    r"\b(?:never|always|must|should|do not|don['’]t|avoid|prefer)\b|(?:^|[:*] )(?:use|run|keep|no|before|when)\b", re.I
)
_RULES = re.compile(r"\b(?:rule|principle|convention|guideline|gotcha|pitfall|practice|note|lesson)s\b", re.I)
_STEPS = re.compile(r"\b(?:steps|in (?:this )?order|as follows)\W*$", re.I)
_NAMED = re.compile(r"\**`[^`]+`\**\s*(?:[-–—:：(#→].{0,100})?|\*\*[^*]+\*\*.{0,90}(?<![.!])")
_LAST_SENTENCE = re.compile(r".*[.!?。]\s+(?=\S)", re.S)


@dataclass(frozen=True, slots=True)
class Lesson:
    title: str
    body: str
    """Empty for text that is no lesson, such as a table of contents."""
    lines: frozenset[int]
    """The lines that it needs, from 0. It shares its headings and its lead-in with its neighbours."""


@dataclass(frozen=True, slots=True)
class _Part:
    text: str = ""
    lines: frozenset[int] = frozenset()
    lead_in: str = ""

    def followed_by(self, other: "_Part", gap: str = "\n\n") -> "_Part":
        return _Part(f"{self.text}{gap}{other.text}".strip("\n"), self.lines | other.lines, self.lead_in)

    def under(self, lead: "_Part") -> "_Part":
        return _Part(self.text, self.lines | lead.lines, f"{lead.text} {self.lead_in}".strip())


@lru_cache(maxsize=64)
def split_lessons(document: str, *, titled: bool = False, index: bool = False) -> tuple[Lesson, ...]:
    """Split the document by its structure. Each lesson begins with the headings above it.

    The document's own title is left out of those, unless it is `titled` by its subject. In an `index`, a link to a
    note is no lesson.
    """
    from markdown_it.tree import SyntaxTreeNode

    plain = _MARKUP.sub(lambda found: "\n" * found[0].count("\n"), document).replace("\xa0", " ")
    blocks, splitter = SyntaxTreeNode(parse(plain)).children, _Splitter(document, plain, index)
    has_title = [at for at, block in enumerate(blocks) if block.tag == "h1"] == [0]
    starts = [at for at, block in enumerate(blocks) if _is_heading(block)]
    above: list[Node] = []
    lessons = []
    for start, end in pairwise([-1, *starts, len(blocks)]):
        if start >= 0:
            above = [*(heading for heading in above if heading.tag < blocks[start].tag), blocks[start]]
        names = [heading.children[0].content.replace("**", "").strip(" :：") for heading in above]
        if names and (
            (above[0].tag == "h1" and _FILE_TITLE.search(names[0])) or (has_title and names[1:] and not titled)
        ):
            del names[0]
        lines = frozenset(line for heading in above for line in _lines(heading))
        parts = splitter.section(blocks[start + 1 : end], "".join(names[-1:]))
        lessons += [_lesson(part, list(filter(None, names)), lines) for part in parts]
    return tuple(lessons)


def _lesson(part: _Part, headings: Sequence[str], lines: frozenset[int]) -> Lesson:
    if not part.text:
        return Lesson("", "", part.lines | lines)
    subject = f"{' > '.join(headings)}:" if headings else ""
    is_block = _MARKER.match(part.text) or part.text.startswith(("```", "~~~", "    ", ">", "<"))
    body = f"{subject} {part.lead_in}".strip() + ("\n" if is_block else " ") + part.text
    plain = re.sub(r"^[\s>]*(?:```|~~~).*|^[\s>#]*(?:(?:[-*+]|\d+[.)]) )?|\*\*", "", part.text, flags=re.M)
    heading = one_line(f"{headings[-1]}:", 50) if headings else ""
    lead_in = one_line(_last_sentence(part.lead_in).replace("**", ""), 80)
    title = one_line(f"{heading} {lead_in} {title_of(' '.join(plain.split()) or part.text)}", 160)
    return Lesson(storable(title), storable(body.strip()), part.lines | lines)


class _Splitter:
    def __init__(self, document: str, plain: str, index: bool) -> None:
        self._source = [document[a:b].strip("\ufeff").rstrip() for a, b in pairwise(line_starts(document))]
        self._blank = {line for line, (a, b) in enumerate(pairwise(line_starts(plain))) if not plain[a:b].strip()}
        self._index = index

    def section(self, blocks: Sequence["Node"], heading: str) -> list[_Part]:
        """Split the blocks under one heading. A part without text stands for lines that are no lesson."""
        parts: list[_Part] = []
        others: list[_Part] = []
        is_open = in_example = False
        for block, following in zip_longest(blocks, blocks[1:]):
            before_list = following is not None and following.type in _LISTS
            part, lead_in = self._part(block), parts[-1].text if is_open else ""
            if not part.text:
                others += [] if block.type == "hr" else [part]
            elif _has_items(block, part.text, heading, lead_in) and not (is_open and in_example):
                lead = parts.pop() if is_open else _Part()
                if len(lead.text) > _MAX_LEAD_IN and (last := _last_sentence(lead.text)) != lead.text:
                    parts.append(_Part(lead.text.removesuffix(last).strip(), lead.lines, lead.lead_in))
                    lead = _Part(last, lead.lines)
                if len(lead.text) > _MAX_CHARS:
                    parts.append(lead)
                    lead = _Part()
                items = self._rows(block) if block.type == "table" else self._items(block, lead.text)
                for item in sorted(items, key=lambda item: max(item.lines)):
                    (parts if item.text else others).append(item.under(lead))
            elif parts and len(parts[-1].text) < _MAX_JOINED and (is_open or _continues(block, part.text, before_list)):
                parts.append(parts.pop().followed_by(part))
            elif block.type == "paragraph" and _has_a_rule_a_line(part.text):
                parts += [_Part(self._source[line], frozenset([line])) for line in sorted(part.lines)]
            else:
                parts.append(part)
            is_open = block.type == "paragraph" and _leads_in(part.text, before_list)
            in_example = bool(_ADDITION.match(part.text))
        if is_open and parts[-1].text.rstrip("*_").endswith((":", "：")) and not _LAST_SENTENCE.match(parts[-1].text):
            others.append(_Part("", parts.pop().lines))
        return parts + others

    def _items(self, block: "Node", lead_in: str) -> Iterator[_Part]:
        """Yield a part for each item, but keep together those that only name things, such as folders or commands."""
        items: list[tuple[_Part, list[Node]]] = []
        for item in block.children:
            part = self._part(item)
            if items and items[-1][0].text and _ADDITION.match(part.text):
                items.append((items.pop()[0].followed_by(part, "\n"), []))
            else:
                items.append((part, item.children))
        names, leads_to_names = [], lead_in and not _RULE.search(_last_sentence(lead_in))
        for part, inner in items:
            is_short = leads_to_names and len(part.text) <= 45
            if part.text and (is_short or _NAMED.fullmatch(part.text)) and not _RULE.search(part.text):
                names.append(part)
            elif (
                len(part.text) > _MAX_CHARS
                and [one.type for one in inner] == ["paragraph", "bullet_list"]
                and len((lead := self._part(inner[0])).text) <= _MAX_CHARS
            ):
                yield from (one.under(lead) for one in self._items(inner[1], lead.text))
            else:
                yield part
        yield from _gathered(names)

    def _rows(self, table: "Node") -> Iterator[_Part]:
        """Yield each long row as a part, and the short ones together. Each cell is named by its column."""
        head, *rows = (row for group in table.children for row in group.children)
        columns = [cell.children[0].content for cell in head.children]
        short, top = [], min(_lines(table))
        for row in rows:
            cells = zip(columns, (cell.children[0].content for cell in row.children), strict=True)
            text = "; ".join(f"{column}: {cell}" if column else cell for column, cell in cells if cell)
            part = _Part(text, _lines(row) | {top, top + 1})
            if len(text) > _MAX_ROW or _RULE.search(text):
                yield part
            else:
                short.append(part)
        yield from _gathered(short)

    def _part(self, block: "Node") -> _Part:
        lines = _lines(block)
        last = max(lines - self._blank, default=min(lines))  # An item also spans the tags that follow it.
        lines = frozenset(range(min(lines), last + 1))
        first, *rest = (self._source[line] for line in sorted(lines))
        if block.type in ("list_item", "paragraph") and (marker := _MARKER.match(first)):
            indent = re.compile(rf"^(?: {{1,{marker.end()}}}|\t)")
            first, rest = first[marker.end() :], [indent.sub("", line) for line in rest]
        text = "\n".join([first, *rest]).strip("\n")
        is_nothing = _NOT_A_LESSON.fullmatch(text) or (self._index and _NOTE_LINK.match(text))
        return _Part("" if is_nothing else text, lines)


def _is_heading(block: "Node") -> bool:
    return block.type == "heading" and len(block.children[0].content) <= _MAX_CHARS


def _has_items(block: "Node", text: str, heading: str, lead_in: str) -> bool:
    """Whether it is a table, or a list other than of steps, which make sense only together. People number rules too."""
    if block.type not in _LISTS:
        return block.type == "table"
    if len(text) > 2 * _MAX_CHARS or _RULES.search(_last_sentence(lead_in) or heading):
        return True
    if block.type == "bullet_list":
        return not _STEPS.search(lead_in)
    return len(re.findall(r"\b(?:never|always)\b", text, re.I)) * 2 >= len(block.children)


def _leads_in(text: str, before_list: bool) -> bool:
    """Whether a paragraph introduces the next block: it ends in a colon, is all bold, or is a label above a list."""
    return bool(_LEAD_IN.search(text) or (before_list and re.fullmatch(r".{0,60}[^.!?。*_]", text)))


def _continues(block: "Node", text: str, before_list: bool) -> bool:
    """Whether a block belongs to the text before it, as code, steps and a sentence that refers back do."""
    if block.type in ("fence", "code_block", "ordered_list") or _ADDITION.match(text):
        return True
    return bool(_REFERS_BACK.match(text)) and not (before_list and _leads_in(text, before_list))


def _has_a_rule_a_line(text: str) -> bool:
    """Whether a paragraph is really a list that was written without bullets."""
    lines = text.split("\n")
    stand_alone = all(line.endswith((".", "!")) and not _REFERS_BACK.match(line) for line in lines)
    return len(lines) > 2 and stand_alone and sum(bool(_RULE.search(line)) for line in lines) * 2 >= len(lines)


def _last_sentence(text: str) -> str:
    return text[before.end() :] if (before := _LAST_SENTENCE.match(text)) else text


def _gathered(items: Sequence[_Part]) -> list[_Part]:
    if len(items) == 1:
        return list(items)
    parts: list[_Part] = []
    for item in items:
        joined = parts.pop() if parts and len(parts[-1].text) + len(item.text) < _MAX_CHARS else _Part()
        parts.append(joined.followed_by(_Part(f"- {item.text}", item.lines), "\n"))
    return parts


def _lines(block: "Node") -> frozenset[int]:
    return frozenset(range(*block.map or (0, 0)))
