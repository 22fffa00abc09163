"""What Review's filter can ask about a candidate: its kind, whose words it quotes, and what proposed it."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence

from memdesk.console.filters import complete
from memdesk.console.workers import Backend
from memdesk.model.candidates import SCRIPT_SUFFIX, Candidate
from memdesk.model.records import KINDS

Facets = dict[str, Sequence[str]]
"""A candidate's values for each of `NAMES`."""

NAMES = ("kind", "speaker", "origin", "project", "tag")
_TURN = re.compile(r"(?m)^(you|agent|Bash|PowerShell|Read|Edit|Write|Grep|Glob|mcp__\S+|\w+(?=: .* → failed: )): ")


def speaker_of(candidate: Candidate) -> str:
    """Say whose words the quote is: `user`, `agent`, `tool`, or `none` for one from no conversation."""
    _, *parts = _TURN.split(candidate.context)
    quote = " ".join(candidate.evidence.split())
    holders = {who for who, text in zip(parts[::2], parts[1::2], strict=True) if quote in " ".join(text.split())}
    if "you" in holders or candidate.source == "person":
        return "user"
    if "agent" in holders or candidate.source == "agent":
        return "agent"
    return "tool" if candidate.context else "none"


def read_facets(backend: Backend, ids: Collection[int], names: Mapping[str, str]) -> dict[int, Facets]:
    from memdesk.state import candidates  # It imports SQLAlchemy, which would slow the start.

    found: dict[int, Facets] = {id: {} for id in ids}
    wanted = list(ids)
    for start in range(0, len(wanted), 500):
        for one in candidates.get_all(backend.queue, wanted[start : start + 500]):
            found[one.id] = {
                "kind": [one.draft.kind],
                "speaker": [speaker_of(one)],
                "origin": [one.source.removesuffix(SCRIPT_SUFFIX), *(["script"] if one.scripted else [])],
                "project": [names.get(one.project, "")],
                "tag": one.draft.tags,
            }
    return found


def matcher(given: Mapping[str, list[str]], known: Collection[Facets]) -> Callable[[Facets], bool]:
    """As on Store, a candidate needs one of the values given for each name, and all the tags."""
    fixed = {"kind": KINDS, "speaker": ("user", "agent", "tool", "none")}
    wanted = [{tag} for tag in given["tag"]]
    names = ["tag"] * len(wanted)
    for name, starts in given.items():
        if starts and name != "tag":
            choices = fixed.get(name) or tuple(sorted({value for one in known for value in one.get(name, ())}))
            wanted.append(complete(starts, choices, name))
            names.append(name)
    return lambda one: all(values.intersection(one.get(name, ())) for name, values in zip(names, wanted, strict=True))


def counted(pending: Collection[Facets]) -> list[tuple[str, str, int]]:
    """List each name with each of its values, and how many candidates have that."""
    return [
        (name, value, number)
        for name in NAMES
        for value, number in Counter(value for one in pending for value in one.get(name, ())).most_common()
    ]
