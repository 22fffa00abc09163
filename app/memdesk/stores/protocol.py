"""What every store does. tests/stores/contract.py holds each one to it."""

from collections.abc import Callable, Sequence
from typing import Literal, Protocol

from memdesk.model.records import Changes, Record, Scope

Ability = Literal["history", "purge", "privacy"]
"""Keeping earlier versions; erasing for good; keeping private records from the store's other users."""


class Store(Protocol):
    """Safe for threads. Opening one is cheap and touches no network; every failure is a `MemdeskError`."""

    @property
    def name(self) -> str:
        """For messages and the console's header: `sqlite`, `vault`, `postgresql` or `vectros`."""

    @property
    def identity(self) -> str:
        """Differs between stores, and between users who see different records. Holds no secret."""

    @property
    def abilities(self) -> frozenset[Ability]: ...

    @property
    def poll_seconds(self) -> float:
        """How often to read `changes` in the background. Zero for a local store, which is read before each search."""

    def create(self, record: Record) -> Record:
        """Write a new record. Where its id exists, nothing is written, so a retry is safe. Returns what is stored."""

    def get(self, record_id: str) -> Record | None:
        """Read from the store itself, never from a cache. Records of any status are found."""

    def update(self, record: Record) -> Record:
        """Replace version `record.version` by the next one. Raises `ConflictError` if that is no longer the latest."""

    def history(self, record_id: str) -> list[Record]:
        """Earlier versions, oldest first. Empty without the `history` ability."""

    def load(self, histories: Sequence[Sequence[Record]]) -> int:
        """Add many records, each given as its versions, oldest first, keeping what it can of versions and times.

        An id that exists is left alone. Returns how many were added.
        """

    def purge(self, record_ids: Sequence[str], *, thorough: bool = False) -> None:
        """Delete records and their history. Unknown ids are passed over. Needs the `purge` ability.

        `thorough` also wipes what the store's files still hold of them, which may take a while.
        """

    def changes(self, cursor: str, limit: int) -> Changes:
        """About `limit` changes since `cursor`, which is empty at first. A change may repeat, but none is missed."""

    def check(self) -> list[str]:
        """Problems short of failure, each with its next step. Raises when the store cannot be used at all."""

    def close(self) -> None: ...


class Searchable(Protocol):
    """A store with a search of its own, whose hits join the index's."""

    def search(
        self, query: str, scope: Scope, limit: int, seconds: float, known: Callable[[str], Record | None]
    ) -> list[Record]:
        """One attempt that ends within `seconds`. Redacts the query. Raises `MemdeskError` when there is no answer.

        `known` gives the local copy of a record, which saves fetching it. A hit that is no record has version 0.
        """
