"""Splitting a note into front matter, heading, text and footer, and editing the front matter in place."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import yaml

from memdesk.model.errors import MemdeskError
from memdesk.text.strings import one_line

MAX_SIZE = 1_000_000

_MAX_DEPTH = 20
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})

_NEWLINE = re.compile(r"\r\n|\r|\n")
_OPENING = re.compile(r"\s*+---[ \t]*\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.M)
_KEY = re.compile(r"\s*+[\w-]++:(?!//)")
_HEADING = re.compile(r"\s*+#[^\S\n]++(?P<title>[^\n]++)(?P<labels>\s*+tags:[ \t]*+#[^\n]*+)?")
_FOOTER = re.compile(r"\n---[ \t]*+(?:\n\s*+(?:tags|captured|updated):[^\n]*+){1,5}+\s*+\Z")
_LABEL = re.compile(r"^[ \t]*+(tags|captured|updated):(.*)", re.M)
_CONFLICT = re.compile(r"^(?:<{7}|>{7}) ", re.M)


@dataclass(frozen=True, slots=True)
class FrontMatter:
    text: str = ""
    values: dict[str, Any] = field(default_factory=dict)
    """By lower-case key. Every scalar is text or None, so that the titles `no` and `1.10` stay as they were typed."""
    spans: dict[str, tuple[int, int]] = field(default_factory=dict)
    """Where each key and its value stand in the text."""

    def with_values(self, values: Mapping[str, object]) -> str:
        """Return the text with these keys set. New ones go last."""
        text = self.text
        for key in sorted(values.keys() & self.spans.keys(), key=self.spans.__getitem__, reverse=True):
            start, end = self.spans[key]
            text = text[:start] + _to_yaml({key: values[key]}).removesuffix("\n") + text[end:]
        added = {key: value for key, value in values.items() if key not in self.spans}
        return text + _to_yaml(added) if added else text


@dataclass(frozen=True, slots=True, kw_only=True)
class Layout:
    newline: str
    front: FrontMatter
    heading: str
    """The title's line, with Cortex's line of tags if that follows it."""
    text: str
    footer: str
    title: str
    """The heading's text."""
    labels: dict[str, str]
    """Cortex's `tags`, `captured` and `updated`."""


def split_note(data: bytes) -> Layout:
    """The first line's ending counts as the file's, so a stray carriage return in a record's text survives."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise MemdeskError("It is not UTF-8 text. Save it as UTF-8.") from None
    if "\0" in text:
        raise MemdeskError("It holds a NUL character. Remove that, or save it as UTF-8 if it is UTF-16.")
    newline = found[0] if (found := _NEWLINE.search(text)) else "\n"
    text = text.replace(newline, "\n")
    front = FrontMatter()
    try:
        front, content = _split_front_matter(text)
    finally:  # A merge conflict also breaks the YAML, and is the more useful error.
        # A record may quote conflict markers on purpose. Its front matter then says how many.
        markers = count_conflict_markers(text)
        if markers > 1 and str(markers) != front.values.get("memdesk_conflict_markers"):
            raise MemdeskError("It has git's conflict markers. Resolve the conflict, or indent them if it is a quote.")
    verbatim = front.values.get("memdesk_verbatim") == "true"
    heading = None if verbatim else _HEADING.match(content)
    start = heading.end() if heading else 0
    footer = None if verbatim else _FOOTER.match(content, max(content.rfind("\n---"), start))
    end = footer.start() if footer else len(content)
    labels: dict[str, str] = {}
    for name, value in _LABEL.findall(content[:start] + content[end:]):
        labels[name] = f"{labels.get(name, '')} {value}".strip()
    return Layout(
        newline=newline,
        front=front,
        heading=content[:start],
        text=content[start:end],
        footer=content[end:],
        title=heading["title"].strip() if heading else "",
        labels=labels,
    )


def count_conflict_markers(text: str) -> int:
    return len(_CONFLICT.findall(text))


def _split_front_matter(text: str) -> tuple[FrontMatter, str]:
    if opening := _OPENING.match(text):
        closing = _CLOSING.search(text, opening.end())
        if closing and (front := _parse_front_matter(text[opening.end() : closing.start()])):
            return front, text[closing.end() :]
        if _KEY.match(text, opening.end()):
            raise MemdeskError(
                "Its front matter is not a list of keys. Put a plain space after each key's colon."
                if closing
                else "Its front matter has no end. Close it with a line of `---`."
            )
    return FrontMatter(), text


def _parse_front_matter(text: str) -> FrontMatter | None:
    """Returns None if the text is prose or a list, as between two horizontal rules."""
    if len(text) > MAX_SIZE:
        raise MemdeskError(f"Its front matter is over the limit of {MAX_SIZE:,} characters. Shorten it.")
    try:
        return _Reader(text).read()
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or "it holds a control character"
        raise MemdeskError(
            f"Its front matter is not valid YAML{f' near line {mark.line + 2}' if mark else ''} ({cause}). "
            "Correct it; a value that holds `: ` or starts with a sign needs quotes."
        ) from None


class _Reader:
    """Reads the YAML parser's events, because they give positions and allow a limit on depth."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._events: Iterator[Any] = yaml.parse(text, Loader=yaml.CBaseLoader)
        self._anchors: dict[str, Any] = {}
        self._end = 0

    def read(self) -> FrontMatter | None:
        found = FrontMatter(self._text)
        first = next((event for event in self._events if isinstance(event, yaml.NodeEvent)), None)
        if first is None:
            return found
        if not isinstance(first, yaml.MappingStartEvent):
            return None
        for event in self._until_end():
            key = str(self._value(event, 2)).lower()
            value = self._value(next(self._events), 1)
            if key in found.values and found.values[key] != value:
                raise MemdeskError(f"Its front matter has two values for `{one_line(key, 40)}`. Keep one.")
            start = event.start_mark.index
            found.values[key] = value
            found.spans[key] = start, start + len(self._text[start : self._end].rstrip())
        for _ in self._events:  # What follows the mapping may be an error.
            pass
        return found

    def _until_end(self) -> Iterator[Any]:
        for event in self._events:
            if isinstance(event, yaml.MappingEndEvent | yaml.SequenceEndEvent):
                self._extend_span(event)
                return
            yield event

    def _value(self, event: Any, depth: int) -> Any:
        if depth > _MAX_DEPTH:
            raise MemdeskError(f"Its front matter is nested over {_MAX_DEPTH} levels deep. Flatten it.")
        value: Any
        if isinstance(event, yaml.AliasEvent):
            self._extend_span(event)
            found = self._anchors.get(event.anchor or "")
            return found if isinstance(found, str) or depth == 1 else None
        if isinstance(event, yaml.ScalarEvent):
            self._end = event.end_mark.index if event.end_mark else self._end
            value = None if not event.style and event.value in _NULLS else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._until_end()]
        else:
            value = {
                str(self._value(key, depth + 1)): self._value(next(self._events), depth + 1)
                for key in self._until_end()
            }
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _extend_span(self, event: Any) -> None:
        """The end of a block has no width, and lies beyond any comments that follow it."""
        if event.end_mark.index > event.start_mark.index:
            self._end = event.end_mark.index


def _to_yaml(values: Mapping[str, object]) -> str:
    return yaml.dump(values, Dumper=yaml.CSafeDumper, allow_unicode=True, sort_keys=False, width=MAX_SIZE)
