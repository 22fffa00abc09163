"""Finding the words of a query in a text, to mark them or to show the part that has them."""

import re
from collections.abc import Sequence


def pattern_for(marks: Sequence[str]) -> re.Pattern[str]:
    """Match each mark where it starts a word or a part of an identifier, to the end of that word."""
    options = "|".join(map(re.escape, sorted(marks, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z])|(?![A-Za-z]))(?i:{options})[a-z]*")


def part_with(text: str, marks: Sequence[str], size: int) -> str:
    """Return at most `size` characters, from where the most different marks stand."""
    if len(text) <= size:
        return text
    folded = text.lower()
    starts = [0, *(max(folded.find(mark) - size // 5, 0) for mark in marks)]
    start = max(starts, key=lambda at: sum(mark in folded[at : at + size - 2] for mark in marks))
    if not start:
        return text[: size - 1] + "…"
    start = min(start, len(text) - size + 1)
    return "…" + (text[start:] if len(text) - start < size else text[start : start + size - 2] + "…")
