"""Reading a list that was written as one text."""

import re

_ITEM = re.compile(r"(?:\{[^{}]*+\}|[^,])++")


def split_items(text: str) -> list[str]:
    """Split at commas, except those in the braces of a glob such as `*.{ts,tsx}`."""
    return [item.strip() for item in _ITEM.findall(text)]
