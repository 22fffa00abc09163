"""Where secrets stand in a text, and replacing them."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import pairwise

MASK = "[REDACTED]"
REACH = 160
"""How many characters away from a value its label can stand."""

Span = tuple[int, int]

_TAG = re.compile(r"<(/?)private(?:\s[^<>]{0,80})?>", re.IGNORECASE)


@cache
def pattern(source: str) -> re.Pattern[str]:
    """Compiled on first use: most texts never need most patterns."""
    return re.compile(source)


def fold(text: str) -> str:
    """Lower case with every position kept, which `str.lower` breaks for one letter."""
    return text.replace("İ", "i").lower()


def merge(spans: Iterable[Span]) -> list[Span]:
    """The spans in order. Those that overlap or touch become one."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return merged


def mask(text: str, spans: Iterable[Span], replacement: str = MASK) -> str:
    edges = pairwise([(0, 0), *merge(spans), (len(text), 0)])
    return replacement.join(text[end:start] for (_, end), (start, _) in edges)


def private_spans(text: str) -> Iterator[Span]:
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
    if not _TAG.search(text):
        return text
    joined = mask(text, private_spans(text), " ")
    # `<private<private>x</private>>` still leaves a tag behind.
    return joined[: next(private_spans(joined), (None,))[0]]


def private_texts(text: str) -> list[str]:
    return [_TAG.sub("", text[start:end]).strip() for start, end in private_spans(text)]
