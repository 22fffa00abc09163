"""The store as its owner looks through it: across all projects, with history and signs of age."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from memdesk.desk import Desk
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Record, Scope
from memdesk.queue import reports
from memdesk.recall.library import current_index, index_of
from memdesk.recall.search import counted, fetch, has_own_search, listed, search
from memdesk.recall.staleness import gone_from
from memdesk.stores.protocol import Ability

_MOST_HITS = 100
_CHECKED = 500
"""So many records of a listing are checked for citations that have gone."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Shelf:
    records: list[Record]
    total: int
    stale: dict[str, list[str]]
    """What a record cites in vain, by its id."""
    remote: bool = False
    """Whether the store has a search of its own."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Dossier:
    record: Record
    history: Sequence[Record] = ()
    """Its earlier versions, and before them the records that it superseded. Oldest first."""
    gone: Sequence[str] = ()
    served: reports.Served | None = None
    store: str = ""
    abilities: frozenset[Ability] = frozenset({"history", "purge", "privacy"})


def census(desk: Desk) -> tuple[str, int]:
    """The store's name, and how many active records it holds."""
    return desk.store.name, counted(desk, _everything())


def browse(desk: Desk, words: str, scope: Scope, limit: int, *, remote: bool) -> Shelf:
    """The best for the words, of which the last may be unfinished. Without any, the newest."""
    if words:
        records = [hit.record for hit in search(desk, words, scope, _MOST_HITS, prefix=True, remote=remote)]
    else:
        records = listed(desk, scope, limit)
    total = len(records) if words else counted(desk, scope)
    return Shelf(records=records, total=total, stale=_stale(desk, records[:_CHECKED]), remote=has_own_search(desk))


def dossier(desk: Desk, id: str) -> Dossier:
    """For a record, or for a section of a document that was served."""
    record = index_of(desk, model=False).get(id) or desk.store.get(id)
    if record is None:
        raise MemdeskError(f"Record {id} is no longer in the {desk.store.name} store.")
    history = reversed(current_index(desk, model=False).superseded_by(id))
    with desk.queue.read() as db:
        served = next(iter(reports.served(db, id)), None)
    return Dossier(
        record=record,
        history=[*history, *(desk.store.history(id) if record.version > 1 else ())],
        gone=_stale(desk, [record]).get(id, ()),
        served=served,
        store=desk.store.name,
        abilities=desk.store.abilities,
    )


def latest(desk: Desk, id: str) -> Record:
    return fetch(desk, id, _everything(statuses=frozenset()))


def never_served(desk: Desk, words: str, limit: int) -> tuple[list[reports.Served], int]:
    """The oldest whose title or id holds all the words, and how many there are."""
    with desk.queue.read() as db:
        served = reports.ever_served(db)
    titles = [one for one in current_index(desk, model=False).titles(_everything()) if one[0] not in served]
    for word in words.casefold().split():
        titles = [one for one in titles if word in " ".join(one).casefold()]
    return [reports.Served(id, title, 0, 0, 0, 0, 0, 0) for id, title in titles[:limit]], len(titles)


def facets(desk: Desk, scope: Scope | None = None) -> tuple[Counter[str], Counter[str], Counter[str | None]]:
    """How many active records each kind, tag and project key has."""
    kinds, tags, projects = Counter[str](), Counter[str](), Counter[str | None]()
    for kind, project, labels, number in current_index(desk, model=False).tally(scope or _everything()):
        kinds[kind] += number
        projects[project] += number
        tags.update(dict.fromkeys(labels, number))
    return kinds, tags, projects


def _everything(**filters: Any) -> Scope:
    return Scope(owner=True, **filters)


def _stale(desk: Desk, records: Sequence[Record]) -> dict[str, list[str]]:
    """Only where the project has a checkout on this machine."""
    by_project = defaultdict(list)
    for record in records:
        if record.project and record.status == "active":
            by_project[record.project].append(record)
    stale: dict[str, list[str]] = {}
    for project, own in by_project.items():
        if not (there := desk.in_project(project)).rule.off and there.checkout.root.is_dir():
            stale |= gone_from(there, own)
    return stale
