"""Reading the stored pairs of records that nobody has settled, so that an agent is not given both sides of one."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import cast

from memdesk.model.records import Hit, Record, Scope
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
    """Return those of the records that give way to one that contradicts them."""
    return {loser.id for item in _conflicts(queue, index, ids, scope) if (loser := _loser(item)).id in ids}


def prefer_newer(queue: Queue, index: Index, hits: Sequence[Hit], scope: Scope) -> tuple[Hit, ...]:
    """Put the newest record that overrules a hit in its place, and note on each hit the older ones that disagree."""
    found: dict[str, Hit] = {}
    for first in hits:
        hit, older, seen = first, [], set()
        while hit.source == STORE and hit.record.id not in seen:
            seen.add(id := hit.record.id)
            items = _conflicts(queue, index, [id], scope)
            older = [item.records[1].id for item in items if item.records[0].id == id]
            if winners := [one for item in items if _loser(item).id == id for one in item.records if one.id != id]:
                newest = max(winners, key=lambda record: record.created_at)
                hit = replace(hit, record=newest, passage=0, reason=f"in place of {id}, which it contradicts")
        found.setdefault(hit.record.id, replace(hit, disagree=tuple(older)))
    return tuple(found.values())


def _loser(conflict: Item) -> Record:
    """The older record gives way. But a team record may have come unread, so it overrules a pin only as a pin."""
    newer, older = conflict.records
    return newer if older.pinned and newer.visibility == "team" and not newer.pinned else older


def _conflicts(queue: Queue, index: Index, ids: Collection[str], scope: Scope) -> list[Item]:
    return open_items(queue, index, [pair for pair in index.pairs.of(ids) if pair.likeness == "conflict"], scope)
