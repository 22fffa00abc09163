"""Keeping foreign text harmless and short."""

import re

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_SENTENCE_END = re.compile(r"(?<=\w\w[.!?])(?<!e\.g\.)(?<!i\.e\.)\s|(?<=[。！？])|\n")


def replace_controls(text: str) -> str:
    """Text that a terminal shows and does not obey. Tabs and line breaks stay."""
    return _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n"))


def storable(text: str) -> str:
    """Without NUL and lone surrogates, which JSON can carry and databases cannot."""
    return _UNSTORABLE.sub("\ufffd", text)


def shorten(text: str, limit: int) -> str:
    """At most `limit` characters, cut at a space where one is near."""
    if len(text) <= limit:
        return text
    head = text[: max(limit - 1, 0)]
    space = head.rfind(" ")
    return (head[:space] if space > limit * 0.7 else head).rstrip() + "…"


def one_line(text: str, limit: int = 200) -> str:
    return shorten(replace_controls(" ".join(text.lstrip()[: limit * 8].split())), limit)


def title_of(body: str) -> str:
    """A title for text that came without one: its first sentence."""
    first = _SENTENCE_END.split(body.lstrip("# \t\r\n")[:400], maxsplit=1)[0]
    return one_line(first.rstrip(". \r") or body, 100)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def age(seconds: float) -> str:
    for unit, size in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= size:
            return f"{int(seconds // size)} {unit} ago"
    return "just now"
