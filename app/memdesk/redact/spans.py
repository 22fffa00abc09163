"""Where secrets stand in a text, and replacing them."""

import re
from collections.abc import Iterable, Iterator
from functools import cache

MASK = "[REDACTED]"

Span = tuple[int, int]

_TAG = re.compile(r"<(/?)private(?:\s[^<>]{0,80})?>", re.IGNORECASE)


@cache
def pattern(source: str) -> re.Pattern[str]:
    """Compiled on first use: most texts never need most patterns."""
    return re.compile(source)


def fold(text: str) -> str:
    """Lower case with every position kept, which `str.lower` breaks for one letter."""
    return text.replace("İ", "i").lower()


def mask(text: str, spans: Iterable[Span]) -> str:
    """Spans that overlap or touch become one mask."""
    pieces: list[str] = []
    position = 0
    for start, end in sorted(spans):
        if start > position or not pieces:
            pieces += text[position:start], MASK
        position = max(position, end)
    return "".join(pieces) + text[position:]


def private_spans(text: str) -> Iterator[tuple[int, int]]:
    """The outermost spans, with their tags. One that is never closed runs to the end."""
    depth = start = 0
    for tag in _TAG.finditer(text):
        if not tag[1]:
            start = start if depth else tag.start()
            depth += 1
        elif depth:
            depth -= 1
            if not depth:
                yield start, tag.end()
    if depth:
        yield start, len(text)


def drop_private(text: str) -> str:
    """A space stands in for each span, so that its neighbours cannot join into a new tag or token."""
    kept, position = [], 0
    for start, end in private_spans(text):
        kept.append(text[position:start])
        position = end
    if not kept:
        return text
    kept.append(text[position:])
    joined = " ".join(kept)
    # `<private<private>x</private>>` still leaves a tag behind.
    return joined[: next(private_spans(joined), (None,))[0]]


def private_texts(text: str) -> list[str]:
    return [_TAG.sub("", text[start:end]).strip() for start, end in private_spans(text)]
