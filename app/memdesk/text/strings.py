"""Keeping foreign text harmless and short."""

import re
from collections.abc import Sequence

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_SENTENCE_END = re.compile(r"(?<=\w\w[.!?])(?<!e\.g\.)(?<!i\.e\.)\s|(?<=[。！？])|\n")

_FENCE = re.compile(r"<(?=[\s/]*+(?:memdesk|system-reminder))", re.I)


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


def units(text: str) -> int:
    """Length as Claude Code measures it."""
    return len(text.encode("utf-16-le")) // 2


def fenced(text: str) -> str:
    """Foreign text that can neither close memdesk's tags or the client's, nor open new ones."""
    return _FENCE.sub("‹", replace_controls(text))


def cut(text: str, room: int, ending: str = "…") -> str:
    """At most `room` units, `ending` included."""
    if units(text) <= room:
        return text
    kept = text.encode("utf-16-le")[: max(room - units(ending), 0) * 2].decode("utf-16-le", "ignore")
    return kept.rstrip() + ending


def share(wants: Sequence[int], room: int) -> list[int]:
    """Divide the room evenly, passing on what the modest do not need."""
    shares = [0] * len(wants)
    for done, place in enumerate(sorted(range(len(wants)), key=wants.__getitem__)):
        shares[place] = min(wants[place], max(room, 0) // (len(wants) - done))
        room -= shares[place]
    return shares


def string(value: object) -> str:
    return storable(value) if isinstance(value, str) else ""
