"""Making untrusted text safe to store, show and inject, fitting text into a size, and wording counts and ages."""

import re
from collections.abc import Sequence

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_SENTENCE_END = re.compile(r"(?<=\w\w[.!?])(?<!e\.g\.)(?<!i\.e\.)\s|(?<=[。！？])|\n")
_RESERVED_TAG = re.compile(r"<(?=[\s/]*+(?:memdesk|system-reminder))", re.I)


def replace_controls(text: str) -> str:
    """Replace the control characters that a terminal would act on. Tabs and line breaks stay."""
    return _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n"))


def storable(text: str) -> str:
    """Replace NUL and lone surrogates, which JSON can carry and databases cannot."""
    return text if text.isascii() and "\0" not in text else _UNSTORABLE.sub("\ufffd", text)


def string(value: object) -> str:
    """Return a JSON value as storable text, or "" if it is not a string."""
    return storable(value) if isinstance(value, str) else ""


def fenced(text: str) -> str:
    """Escape untrusted text, so that it can neither open nor close memdesk's tags or the host's."""
    return _RESERVED_TAG.sub("‹", replace_controls(text))


def shorten(text: str, limit: int) -> str:
    """Cut text to at most `limit` characters, at a space if one is near."""
    if len(text) <= limit:
        return text
    head = text[: max(limit - 1, 0)]
    space = head.rfind(" ")
    return (head[:space] if space > limit * 0.7 else head).rstrip() + "…"


def one_line(text: str, limit: int = 200) -> str:
    return shorten(replace_controls(" ".join(text.lstrip()[: limit * 8].split())), limit)


def title_of(body: str) -> str:
    """Make a title from the first sentence of a text."""
    first = _SENTENCE_END.split(body.lstrip("# \t\r\n")[:400], maxsplit=1)[0]
    return one_line(first.rstrip(". \r") or body, 100)


def units(text: str) -> int:
    """Return the length in UTF-16 units, which is how Claude Code measures injected text."""
    return len(text.encode("utf-16-le")) // 2


def cut(text: str, room: int, ending: str = "…") -> str:
    """Cut text to at most `room` UTF-16 units, including `ending`."""
    if units(text) <= room:
        return text
    kept = text.encode("utf-16-le")[: max(room - units(ending), 0) * 2].decode("utf-16-le", "ignore")
    return kept.rstrip() + ending


def share(wants: Sequence[int], room: int) -> list[int]:
    """Split the room evenly among the wanted sizes, smallest first, so that larger ones get the unused space."""
    shares = [0] * len(wants)
    for done, place in enumerate(sorted(range(len(wants)), key=wants.__getitem__)):
        shares[place] = min(wants[place], max(room, 0) // (len(wants) - done))
        room -= shares[place]
    return shares


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def age(seconds: float) -> str:
    for unit, size in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= size:
            return f"{int(seconds // size)} {unit} ago"
    return "just now"
