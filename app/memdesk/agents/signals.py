"""Listing records by source and signal, which are other words for kinds."""

import re
from collections.abc import Iterator
from itertools import count, islice

from memdesk.desk import Desk
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Kind, Record, Scope
from memdesk.recall.library import current_index
from memdesk.recall.search import listed

PAIRS: dict[tuple[str, str], frozenset[Kind]] = {
    ("fact", "verification"): frozenset({"fact", "preference", "project"}),
    ("decision", "commit"): frozenset({"decision"}),
    ("constraint", "discovery"): frozenset({"constraint"}),
    ("instruction", "discovery"): frozenset({"convention"}),
    ("status", "update"): frozenset({"status", "session"}),
    ("task", "result"): frozenset({"task"}),
    ("execution", "failure"): frozenset({"fix", "gotcha"}),
    ("strategy", "pattern"): frozenset({"strategy"}),
    ("insight", "inference"): frozenset({"insight"}),
}
NAMED_PAIRS = ", ".join("/".join(pair) for pair in PAIRS)

_PAGE = 2000


def kinds_of(source: str | None, signal: str | None) -> frozenset[Kind]:
    """Empty, which lets every kind through, when neither is given."""
    if source is None and signal is None:
        return frozenset()
    if source is None or signal is None:
        raise MemdeskError(f"Give --source and --signal together, or neither. The pairs are {NAMED_PAIRS}.")
    if (source.lower(), signal.lower()) not in PAIRS:
        raise MemdeskError(f"{source}/{signal} is not a pair of source and signal. The pairs are {NAMED_PAIRS}.")
    return PAIRS[source.lower(), signal.lower()]


def pair_of(kind: Kind) -> tuple[str, str]:
    return next(pair for pair, kinds in PAIRS.items() if kind in kinds)


def about(desk: Desk, scope: Scope, entity: str, limit: int) -> list[Record]:
    """Newest first. An entity is a record's author or agent, or a name in its text, tags, files or links."""
    if not entity.strip():
        return listed(desk, scope, limit)
    name = re.compile(rf"(?<![a-z0-9]){re.escape(entity.strip())}(?![a-z0-9])", re.I)

    def mentions(one: Record) -> bool:
        places = (one.author or "", one.agent or "", one.title, *one.tags, *one.files, *one.links, one.body)
        return any(map(name.search, places))

    return list(islice(filter(mentions, _likely(desk, scope, entity)), limit))


def _likely(desk: Desk, scope: Scope, entity: str) -> Iterator[Record]:
    """SQL passes over those that lack the name's longest run of letters, which spares decoding the whole store."""
    index, letters = current_index(desk, model=False), max(re.findall("[A-Za-z0-9]*", entity[:200]), key=len)
    for offset in count(0, _PAGE):
        yield from (page := index.spelling(letters, scope, _PAGE, offset))
        if len(page) < _PAGE:
            return
