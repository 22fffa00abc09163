"""YAML front matter: read as text, and changed without touching the rest."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import yaml

from memdesk.model.errors import MemdeskError
from memdesk.model.text import one_line

MAX_SIZE = 1_000_000

_MAX_DEPTH = 20
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})


@dataclass(frozen=True, slots=True)
class FrontMatter:
    text: str = ""
    values: dict[str, Any] = field(default_factory=dict)
    """By lower-case key. Every scalar is text or None, so that the titles `no` and `1.10` stay as they were typed."""
    spans: dict[str, tuple[int, int]] = field(default_factory=dict)
    """Where each key and its value stand in the text."""

    def with_values(self, values: Mapping[str, object]) -> str:
        """The text with these keys set. New ones go last."""
        text = self.text
        for key in sorted(values.keys() & self.spans.keys(), key=self.spans.__getitem__, reverse=True):
            start, end = self.spans[key]
            text = text[:start] + _dump({key: values[key]}).removesuffix("\n") + text[end:]
        added = {key: value for key, value in values.items() if key not in self.spans}
        return text + _dump(added) if added else text


def read_front_matter(text: str) -> FrontMatter | None:
    """None where the text is prose or a list, as between two horizontal rules."""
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
    """Works on the parser's events, which give positions and let depth be limited."""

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
                self._reach(event)
                return
            yield event

    def _value(self, event: Any, depth: int) -> Any:
        if depth > _MAX_DEPTH:
            raise MemdeskError(f"Its front matter is nested over {_MAX_DEPTH} levels deep. Flatten it.")
        value: Any
        if isinstance(event, yaml.AliasEvent):
            self._reach(event)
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

    def _reach(self, event: Any) -> None:
        """The end of a block has no width, and lies beyond any comments that follow it."""
        if event.end_mark.index > event.start_mark.index:
            self._end = event.end_mark.index


def _dump(values: Mapping[str, object]) -> str:
    return yaml.dump(values, Dumper=yaml.CSafeDumper, allow_unicode=True, sort_keys=False, width=MAX_SIZE)
