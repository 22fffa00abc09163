"""Where secrets stand in a text, and replacing them."""

import re
from collections.abc import Iterable
from functools import cache

MASK = "[REDACTED]"

Span = tuple[int, int]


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
