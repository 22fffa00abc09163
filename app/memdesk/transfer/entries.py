"""What every importer gives."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from memdesk.model.records import Record
from memdesk.stores.protocol import Store

Progress = Callable[[float, float | None], object]
"""Told how many are done and, where known, the total."""

_PAGE = 1000


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    versions: tuple[Record, ...]
    """Oldest first."""
    key: str | None = None
    """What the source calls it, whatever it comes to say. Without this or an id, it is known by its content."""
    has_id: bool = False
    has_project: bool = False
    has_visibility: bool = False
    exact: bool = False
    """It was read from a memdesk store, so a record with its id and its time of creation is the same record."""

    @property
    def record(self) -> Record:
        return self.versions[-1]


@dataclass(frozen=True, slots=True, kw_only=True)
class Source:
    name: str
    entries: Iterable[Entry]
    cited: Iterable[Entry] = ()
    """Read once more: those of its entries with an id, to which others may refer."""
    total: int | None = None
    projects: Mapping[str, str] = field(default_factory=dict)
    """Those that its entries name, each with what that project was called when the source was made."""
    names_folders: bool = False
    """Its projects are folders' names, which mean nothing until memdesk has been used in that folder."""
    unreviewed: bool = False
    """A model wrote it, and no person has read it."""


def every_record(store: Store) -> Iterator[Record]:
    """Whatever its status. One that changes meanwhile comes once."""
    seen: set[str] = set()
    cursor, more = "", True
    while more:
        page = store.changes(cursor, _PAGE)
        cursor, more = page.cursor, page.more
        for record in page.records:
            if record.id not in seen:
                seen.add(record.id)
                yield record
