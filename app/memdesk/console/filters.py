"""The `name:value` words of a filter, on Review and Store."""

import re
from collections.abc import Sequence

from memdesk.model.errors import MemdeskError


def split_filters(text: str, names: Sequence[str]) -> tuple[str, dict[str, list[str]]]:
    """Return the plain words, and the values given for each name."""
    pattern = re.compile(rf'(?<!\S)({"|".join(names)}):(?:"([^"]*)"?|(\S*))')
    given: dict[str, list[str]] = {name: [] for name in names}
    for name, quoted, plain in pattern.findall(text):
        given[name] += filter(None, [quoted or plain])
    return " ".join(pattern.sub("", text).split()), given


def format_filter(name: str, value: str) -> str:
    return f'{name}:"{value}"' if len(value.split()) > 1 else f"{name}:{value}"


def complete(starts: list[str], choices: tuple[str, ...], what: str) -> set[str]:
    """Return the choices that begin so. A start is enough, so that a filter works while it is typed."""
    found: set[str] = set()
    for start in starts:
        matches = [choice for choice in choices if choice.casefold().startswith(start.casefold())]
        if not matches:
            raise MemdeskError(f'No {what} starts with "{start}". There are: {", ".join(choices[:15])}.')
        found.update([start] if start in matches else matches)
    return found
