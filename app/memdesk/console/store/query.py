"""Parsing the Store's search text into words and filters such as `kind:fix`."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from memdesk.model.errors import MemdeskError
from memdesk.model.records import KINDS, STATUSES, VISIBILITIES, Scope

EVERYWHERE = "everywhere"
"""The project name of the records that have no project."""
STATES = (*STATUSES, *VISIBILITIES, "pinned")
_FILTER = re.compile(r'(?<!\S)(kind|tag|project|is):(?:"([^"]*)"?|(\S*))')


class Query(NamedTuple):
    words: str
    scope: Scope


def parse(text: str, names: Mapping[str, str]) -> Query:
    """Parse the text. A prefix of a kind, a project or a state is enough, so the list narrows while it is typed."""
    given: dict[str, list[str]] = {"kind": [], "tag": [], "project": [], "is": []}
    for name, quoted, plain in _FILTER.findall(text):
        given[name] += filter(None, [quoted or plain])
    kinds = _complete(given["kind"], KINDS, "kind")
    states = _complete(given["is"], STATES, "state")
    projects = _complete(given["project"], (EVERYWHERE, *sorted(set(names.values()))), "project")
    scope = Scope(
        owner=True,
        projects=frozenset(key for key, name in names.items() if name in projects) if projects else None,
        everywhere=not projects or EVERYWHERE in projects,
        kinds=frozenset(kind for kind in KINDS if kind in kinds),
        tags=frozenset(given["tag"]),
        statuses=frozenset(status for status in STATUSES if status in states) or frozenset({"active"}),
        visibilities=frozenset(visibility for visibility in VISIBILITIES if visibility in states),
        pinned="pinned" in states,
    )
    return Query(" ".join(_FILTER.sub("", text).split()), scope)


def format_filter(name: str, value: str) -> str:
    return f'{name}:"{value}"' if len(value.split()) > 1 else f"{name}:{value}"


def _complete(starts: list[str], choices: tuple[str, ...], what: str) -> set[str]:
    found: set[str] = set()
    for start in starts:
        matches = [choice for choice in choices if choice.casefold().startswith(start.casefold())]
        if not matches:
            raise MemdeskError(f'No {what} starts with "{start}". There are: {", ".join(choices[:15])}.')
        found.update([start] if start in matches else matches)
    return found
