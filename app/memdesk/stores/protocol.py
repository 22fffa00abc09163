"""The interface of every store. tests/stores/contract.py tests each one against it."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal, Protocol

from memdesk.model.errors import ConflictError, MemdeskError
from memdesk.model.records import Changes, Record, Scope
from memdesk.text.strings import one_line

Ability = Literal["history", "purge", "privacy"]
"""Keeping earlier versions; erasing for good; keeping private records from the store's other users."""
LocalLookup = Callable[[str], Record | None]

_PAGE_SIZE = 1000


class IdsTakenError(MemdeskError):
    """Records that the writer cannot see have these ids. Nothing of that batch was written."""

    def __init__(self, ids: set[str]) -> None:
        super().__init__(
            f"The id {one_line(min(ids), 60)} is taken by a record that another member keeps private, "
            "so yours was not written. Give it another id."
        )
        self.ids = ids


class Store(Protocol):
    """Safe for threads. Opening one is cheap and touches no network; every failure is a `MemdeskError`."""

    name: str
    """For messages and the console's header: `sqlite`, `vault`, `postgresql` or `vectros`."""
    identity: str
    """Differs between stores, and between users who see different records. Holds no secret."""
    abilities: frozenset[Ability]
    poll_seconds: float
    """How often to read `changes` in the background. Zero for a local store, which is read before each search."""
    edited_outside: bool = False
    """Whether other programs change this local store, so that a job has to watch it."""

    def next_poll(self) -> float:
        """Return the seconds until the next background read. A store that bills for reads waits longer when idle."""
        return self.poll_seconds

    def create(self, record: Record) -> Record:
        """Write a new record. Where its id exists, nothing is written, so a retry is safe. Returns what is stored."""
        self.load([[record]])
        return self.get(record.id) or record

    def get(self, record_id: str) -> Record | None:
        return self.get_all([record_id]).get(record_id)

    def get_all(self, record_ids: Collection[str]) -> dict[str, Record]:
        """Return the records that exist, of any status, by id. Reads the store itself, never a cache."""

    def update(self, record: Record) -> Record:
        return self.update_all([record])[0]

    def update_all(self, records: Sequence[Record]) -> list[Record]:
        """Save each record as the version after `record.version`. Returns what is stored, in the same order.

        Raises `ConflictError` at the first whose version is no longer the latest. Earlier ones may have been written.
        """

    def history(self, record_id: str) -> list[Record]:
        """Earlier versions, oldest first. Empty without the `history` ability."""
        return []

    def writers(self, record: Record) -> list[str]:
        """Name everyone else who had a hand in this version, by more than its own word. Empty if that is unknown."""
        return []

    def load(self, histories: Sequence[Sequence[Record]]) -> int:
        """Add many records, each given as its versions, oldest first, keeping what it can of versions and times.

        An id that exists is left alone. Returns how many were added.
        """

    def purge(self, record_ids: Sequence[str], *, thorough: bool = False) -> None:
        """Delete records and their history. Unknown ids are ignored. Needs the `purge` ability.

        `thorough` also wipes what the store's files still hold of them, which may take a while.
        """

    def changes(self, cursor: str, limit: int) -> Changes:
        """About `limit` changes since `cursor`, which is empty at first. A change may repeat, but none is missed."""

    def check(self) -> list[str]:
        """List problems, each with its next step. Raises if the store cannot be used at all."""

    def close(self) -> None: ...


class Searchable(Protocol):
    """A store with a search of its own, whose hits join the index's."""

    def search(self, query: str, scope: Scope, limit: int, seconds: float, known: LocalLookup) -> list[Record]:
        """Search once, within `seconds`, with the query redacted. Raises `MemdeskError` if there is no answer.

        `known` returns the local copy of a record, which saves fetching it. A hit that is not a record has version 0.
        """


def all_records(store: Store) -> Iterator[Record]:
    """Yield each record once, whatever its status, even if it changes during the iteration."""
    seen: set[str] = set()
    cursor, more = "", True
    while more:
        page = store.changes(cursor, _PAGE_SIZE)
        cursor, more = page.cursor, page.more
        for record in page.records:
            if record.id not in seen:
                seen.add(record.id)
                yield record


def conflict_error(record: Record) -> ConflictError:
    return ConflictError(f"Record {record.id} was changed or removed meanwhile. Look at it again.")


def next_version(old: Record, record: Record) -> Record:
    return replace(record, version=old.version + 1, created_at=old.created_at, updated_at=round(time.time(), 3))


def initial_times(record: Record) -> dict[str, Any]:
    """Return a new record's times, with any left at zero filled in."""
    created = record.created_at or record.updated_at or round(time.time(), 3)
    return {"created_at": created, "updated_at": record.updated_at or created}


def read_cursor(cursor: str, birth: str, latest: int) -> tuple[int, bool]:
    """Return the position to read after, and whether to start over: the database is another, or a restored backup."""
    given_birth, _, position = cursor.partition(":")
    after = int(position) if position.isdecimal() else 0
    reset = bool(cursor) and (given_birth != birth or after > latest)
    return 0 if reset else after, reset
