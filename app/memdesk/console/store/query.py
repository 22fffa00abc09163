"""The Store's search box: words, and filters such as `kind:fix tag:ci project:billing is:archived`."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from memdesk.model.errors import MemdeskError
from memdesk.model.records import KINDS, STATUSES, VISIBILITIES, Scope

NOWHERE = "everywhere"
"""In place of a project's name, for the records that have none."""
STATES = (*STATUSES, *VISIBILITIES, "pinned")
_FILTER = re.compile(r'(?<!\S)(kind|tag|project|is):(?:"([^"]*)"?|(\S*))')


class Query(NamedTuple):
    words: str
    scope: Scope


def parse(text: str, names: Mapping[str, str]) -> Query:
    """A kind, a project or a state may be cut short, so the list follows as it is typed."""
    given: dict[str, list[str]] = {"kind": [], "tag": [], "project": [], "is": []}
    for name, quoted, plain in _FILTER.findall(text):
        given[name] += filter(None, [quoted or plain])
    kinds = _completed(given["kind"], KINDS, "kind")
    states = _completed(given["is"], STATES, "state")
    places = _completed(given["project"], (NOWHERE, *sorted(set(names.values()))), "project")
    scope = Scope(
        owner=True,
        projects=frozenset(key for key, name in names.items() if name in places) if places else None,
        everywhere=not places or NOWHERE in places,
        kinds=frozenset(kind for kind in KINDS if kind in kinds),
        tags=frozenset(given["tag"]),
        statuses=frozenset(status for status in STATUSES if status in states) or frozenset({"active"}),
        visibilities=frozenset(visibility for visibility in VISIBILITIES if visibility in states),
        pinned="pinned" in states,
    )
    return Query(" ".join(_FILTER.sub("", text).split()), scope)


def written(name: str, value: str) -> str:
    return f'{name}:"{value}"' if len(value.split()) > 1 else f"{name}:{value}"


def _completed(starts: list[str], choices: tuple[str, ...], what: str) -> set[str]:
    found: set[str] = set()
    for start in starts:
        fitting = [choice for choice in choices if choice.casefold().startswith(start.casefold())]
        if not fitting:
            raise MemdeskError(f'No {what} starts with "{start}". There are: {", ".join(choices[:15])}.')
        found.update([start] if start in fitting else fitting)
    return found
