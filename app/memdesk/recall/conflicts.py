"""Reading the stored pairs of records that nobody has settled, so that an agent is not given both sides of one."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import cast

from memdesk.model.records import Hit, Scope
from memdesk.model.tidy import Item, Pair, Problem
from memdesk.search.index import STORE, Index
from memdesk.state.database import Queue
from memdesk.state.tidy import without_kept


def open_items(queue: Queue, index: Index, pairs: Sequence[Pair], scope: Scope) -> list[Item]:
    """Describe those of the conflicts and duplicates that are in the scope, unless a person chose to keep both."""
    if not pairs:
        return []
    records = index.get_all({id for pair in pairs for id in (pair.newer, pair.older)}, scope)
    items = [
        Item(
            problem=cast(Problem, pair.likeness),
            records=(records[pair.newer], records[pair.older]),
            reason=pair.reason,
            merged=pair.merged or "",
        )
        for pair in pairs
        if pair.newer in records and pair.older in records
    ]
    return without_kept(queue, items)


def overruled(queue: Queue, index: Index, ids: Collection[str], scope: Scope) -> set[str]:
    """Return those of the records that a newer one contradicts."""
    return {item.records[1].id for item in _conflicts(queue, index, ids, scope)}.intersection(ids)


def prefer_newer(queue: Queue, index: Index, hits: Sequence[Hit], scope: Scope) -> tuple[Hit, ...]:
    """Put the newest record that contradicts a hit in its place, and note on each hit the older ones that disagree."""
    found: dict[str, Hit] = {}
    for first in hits:
        hit, older, seen = first, [], set()
        while hit.source == STORE and hit.record.id not in seen:
            seen.add(id := hit.record.id)
            pairs = [item.records for item in _conflicts(queue, index, [id], scope)]
            older = [old.id for new, old in pairs if new.id == id]
            if newer := [new for new, _ in pairs if new.id != id]:
                newest = max(newer, key=lambda record: record.created_at)
                hit = replace(hit, record=newest, passage=0, reason=f"newer than {id}, which it contradicts")
        found.setdefault(hit.record.id, replace(hit, disagree=tuple(older)))
    return tuple(found.values())


def _conflicts(queue: Queue, index: Index, ids: Collection[str], scope: Scope) -> list[Item]:
    return open_items(queue, index, [pair for pair in index.pairs.of(ids) if pair.likeness == "conflict"], scope)
