"""JSON with comments. A change touches only the text of the values that differ, so comments and layout stay."""

import json
import re
from typing import Any, NamedTuple

_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|(//[^\r\n]*|/\*.*?\*/|\A\ufeff)|/\*.*', re.DOTALL)
_BETWEEN = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder(parse_constant=str)  # A float NaN would never equal itself.
_decode = _DECODER.raw_decode


class _Member(NamedTuple):
    key: str | int
    start: int
    value: int
    end: int


def loads(text: str) -> Any:
    """Parse the text, or raise `ValueError`. One with no value is an empty object."""
    return _DECODER.decode(bare) if (bare := _blanked(text)).strip() else {}


def rewrite(text: str, wanted: Any) -> str:
    """Return the text with as little changed as it takes to hold the wanted value. New members go last."""
    if wanted and not _blanked(text).strip():
        text += "\n{}\n" if text.strip() and not text.endswith("\n") else "{}\n"
    indent = found[1] if (found := re.search(r'\n([ \t]+)"', text)) else "  "
    while (present := loads(text)) != wanted:
        bare = _blanked(text)
        text = _edit_once(text, bare, len(bare) - len(bare.lstrip()), present, wanted, indent, 0)
    return text


def _blanked(text: str) -> str:
    """Replace each comment by as many spaces, so that places in the result are places in the text."""
    return _STRING_OR_COMMENT.sub(lambda found: re.sub(".", " ", found[0]) if found[1] else found[0], text)


def _edit_once(text: str, bare: str, start: int, old: Any, new: Any, indent: str, depth: int) -> str:
    """Mend the first difference within the value that begins at `start`."""
    end, newline = _decode(bare, start)[1], "\r\n" if "\r\n" in text else "\n"

    def written(value: Any, level: int) -> str:
        return json.dumps(value, indent=indent, ensure_ascii=False).replace("\n", newline + indent * level)

    if type(old) is not type(new) or not isinstance(old, dict | list):
        return text[:start] + written(new, depth) + text[end:]
    members = _members(bare, start)
    for member in {one.key: one for one in members}.values():  # Of two equal keys, the last counts.
        key: Any = member.key
        if isinstance(old, dict) and key not in new:
            return _without(text, bare, member)
        if isinstance(old, list) and (key >= len(new) or (len(old) > len(new) and old[key] != new[key])):
            return _without(text, bare, member)
        if old[key] != new[key]:
            return _edit_once(text, bare, member.value, old[key], new[key], indent, depth + 1)
    key = next(key for key in new if key not in old) if isinstance(old, dict) else len(old)
    added = (f"{json.dumps(key)}: " if isinstance(old, dict) else "") + written(new[key], depth + 1)
    place = len(text[: end - 1].rstrip())
    if place == end - 1 and not members:
        added += newline + indent * depth
    before = f"{text[: members[-1].end]},{text[members[-1].end : place]}" if members else text[:place]
    return before + newline + indent * (depth + 1) + added + text[place:]


def _members(bare: str, start: int) -> list[_Member]:
    members: list[_Member] = []
    at = _skip(bare, start + 1)
    while bare[at] not in "]}":
        key, after_key = _decode(bare, at) if bare[start] == "{" else (len(members), at)
        value = _skip(bare, after_key)
        members.append(_Member(key, at, value, _decode(bare, value)[1]))
        at = _skip(bare, members[-1].end)
    return members


def _skip(bare: str, at: int) -> int:
    found = _BETWEEN.match(bare, at)
    return found.end() if found else at


def _without(text: str, bare: str, member: _Member) -> str:
    """Take out the member and one comma. Comments within it stay."""
    before, after = text[: member.start], text[member.end :]
    earlier, later = bare[: member.start].rstrip(), bare[member.end :]
    if later.lstrip().startswith(","):
        after = after[: later.index(",")] + after[later.index(",") + 1 :]
    elif earlier.endswith(","):
        before = before[: len(earlier) - 1] + before[len(earlier) :]
    comments = filter(None, _STRING_OR_COMMENT.findall(text, member.start, member.end))
    newline = "\r\n" if "\r\n" in text else "\n"
    kept = "".join(comment + newline for comment in comments)
    if not kept and text[len(earlier) - 1 : member.start].rstrip() + after.lstrip()[:1] in ("{}", "[]"):
        return before.rstrip() + after.lstrip()
    gap = before[len(earlier.removesuffix(",").rstrip()) :].rstrip().rpartition("\n")[2]
    may_join = "//" not in gap or after.startswith(newline)  # Or a comment would swallow what follows.
    return before.rstrip() + after if may_join and not kept else before + kept + after
