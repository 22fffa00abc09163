"""Finding the parts of a Markdown document in which added text would be erased, hidden or shown as code."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from memdesk.text.markdown import FRONT_MATTER, line_starts, parse
from memdesk.text.strings import one_line

_CODE_SPAN = re.compile(r"(?<![`\\])(`+)[^`\n]+\1")
_COMMENT = re.compile(r"<!--(.*?)-->|\{/\*(.*?)\*/\}|^\[[^\]\n]*\]: *(?:#|<>) +([^\r\n]*)", re.S | re.M)
"""As written in HTML, in MDX, and as a link definition that nothing uses."""
_TAG = re.compile(
    r"<(/?)((?i:details|div(?! dir=)|table|blockquote|aside|section|pre|script|style|textarea)|[A-Z][a-z]\w+)"
    r"(?:\s[^<>]*)?(?<!/)>"
)
"""A capitalised name is an MDX component. A `<div dir=...>` only sets the direction of the document's own text."""
_OPEN_UNTIL_CLOSED = ("details", "pre", "script", "style", "textarea")
_BEGIN, _END = {"begin", "begins", "beginning", "start", "starts"}, {"end", "ends", "stop", "/"}
_NOT_A_GENERATOR = re.compile(r"prettier-ignore|markdownlint-(?:dis|en)able|manual additions", re.I)
_DO_NOT_EDIT = re.compile(r"do(?: not|n.t) (?:edit|modify)", re.I)
_THE_REST = re.compile(r"\bthis (?:file|page|document|readme)|below this|everything (?:below|after)", re.I)


@dataclass(frozen=True, slots=True)
class Enclosure:
    name: str
    start: int
    end: int | None
    """None when nothing closes it."""


def enclosure_at(document: str, offset: int) -> Enclosure | None:
    """Return the outermost generated block, HTML element, comment or code fence that is open at the offset."""
    starts, prose, found = line_starts(document), list(document), []
    for token in parse(document):
        if token.type in ("fence", "code_block") and token.map:
            first, last = token.map
            prose[starts[first] : starts[last]] = " " * (starts[last] - starts[first])
            # A closed fence has two lines besides its code. One in a list item or a quote ends with that.
            code_lines = len(re.findall(r".*\n|.+", token.content))
            if token.type == "fence" and token.level == 0 and last - first < code_lines + 2:
                found.append(Enclosure("the unclosed code fence", starts[first], None))
        elif token.type == "html_block" and token.map and re.match(r"\s*<!--(?!.*-->)", token.content, re.S):
            found.append(Enclosure("the unclosed comment", starts[token.map[0]], None))
    text = _CODE_SPAN.sub(_blank, "".join(prose))
    found += [*_generated_blocks(text), *_elements(_COMMENT.sub(_blank, text))]
    around = [one for one in found if one.start < offset and (one.end is None or offset < one.end)]
    return min(around, key=lambda one: one.start, default=None)


def _generated_blocks(text: str) -> Iterator[Enclosure]:
    """Pair the comments that generators write between: BEGIN and END, `toc` and `tocstop`, `TOC` and `/TOC`."""
    unpaired: list[re.Match[str]] = []
    closed: set[re.Match[str]] = set()
    for comment in _COMMENT.finditer(text):
        if _NOT_A_GENERATOR.search(comment[0]):
            continue
        words = _words(comment)
        if _END.isdisjoint(words) or _begins(comment):
            unpaired.append(comment)
            continue
        name = set(words) - _END
        same_name = [one for one in unpaired if name and name <= set(_words(one))]
        if openers := list(filter(_begins, same_name)) or same_name or list(filter(_begins, unpaired)):
            first = unpaired.index(openers[-1])
            closed.update(unpaired[first:])
            if same_name:  # Otherwise this may be a remark inside the block, whose own end is still to come.
                del unpaired[first:]
            yield Enclosure(f"the generated block {one_line(openers[-1][0], 60)}", openers[-1].start(), comment.end())
    for comment in unpaired:
        if comment not in closed and _says_the_rest_is_generated(comment):
            yield Enclosure(f"the generated text after {one_line(comment[0], 60)}", comment.start(), None)


def _says_the_rest_is_generated(comment: re.Match[str]) -> bool:
    above = FRONT_MATTER.sub("", comment.string[: comment.start()]).strip("\ufeff \r\n")
    is_about_the_rest = not above or _begins(comment) or bool(_THE_REST.search(comment[0]))
    if _DO_NOT_EDIT.search(comment[0]):
        return is_about_the_rest or bool(re.fullmatch("# .*", above))
    return is_about_the_rest and "generated" in comment[0].lower()


def _words(comment: re.Match[str]) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z]|stop\b)", " ", "".join(comment.groups("")))
    words = re.findall(r"^/|[a-z]+", spaced.strip().lower())
    return ["begin", *words] if "[[[cog" in comment[0] else words


def _begins(comment: re.Match[str]) -> bool:
    """The first such word decides, as in "BEGIN: do not edit up to the end marker"."""
    return next((word for word in _words(comment) if word in _BEGIN | _END), "") in _BEGIN


def _elements(text: str) -> Iterator[Enclosure]:
    opened: dict[str, list[int]] = {}
    for tag in _TAG.finditer(text):
        starts = opened.setdefault(tag[2].lower(), [])
        line = text[text.rfind("\n", 0, tag.start()) + 1 : tag.end()]
        if tag[1] and starts:
            yield Enclosure(f"the <{tag[2]}>", starts.pop(), tag.end())
        elif not tag[1] and (line.lstrip("\ufeff \t").startswith("<") or f"</{tag[2]}>" in text):
            starts.append(tag.start())
    for name in _OPEN_UNTIL_CLOSED:
        yield from (Enclosure(f"the unclosed <{name}>", start, None) for start in opened.get(name, ()))


def _blank(found: re.Match[str]) -> str:
    return " " * len(found[0])
