"""Keeping the search index up to date with a store."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from contextlib import suppress
from functools import cached_property
from typing import Literal, Protocol, cast

from memdesk.config.settings import Settings, Timeouts
from memdesk.db.files import hold_lock
from memdesk.model.errors import BusyError, MemdeskError, UnavailableError
from memdesk.model.records import Changes, Record, Scope, new_id
from memdesk.search.embeddings import Embedder
from memdesk.search.index import STORE, Index
from memdesk.stores.protocol import Searchable, Store
from memdesk.team.feed import Wait
from memdesk.team.store import BothStores
from memdesk.threads import in_thread
from memdesk.workspace import Workspace

Progress = Callable[[int], object]

_PAGE = 1000
_SMALL_PAGE = 40
_EMBED_BATCH = 32
_REMOTE_HITS = 20
_OWN_WRITES = "own writes"
"""A source without records. Its cursor changes at each of memdesk's writes to a remote store, in any process."""


class Process(Protocol):
    """What this module needs from the `Runtime`."""

    @property
    def timeouts(self) -> Timeouts: ...

    def store(self, workspace: Workspace) -> Store: ...

    def index(self, workspace: Workspace) -> Index: ...

    def read_team(self, workspace: Workspace, wait: Wait) -> bool: ...

    def review_guards(self, workspace: Workspace, page: Changes) -> None: ...

    def embedder(self, settings: Settings) -> Embedder | None: ...

    def enqueue(self, workspace: Workspace, job: Literal["sync"]) -> None: ...

    def report(
        self, area: str, problem: BaseException | str, *, quiet: bool = False, repeating: bool = False
    ) -> None: ...

    def clear_faults(self, area: str) -> None: ...


class IndexedStore:
    """A workspace's store together with its search index. Each is opened on first use."""

    def __init__(self, process: Process, workspace: Workspace) -> None:
        self._process, self._workspace = process, workspace

    @cached_property
    def store(self) -> Store:
        return self._process.store(self._workspace)

    @cached_property
    def index(self) -> Index:
        """The index as it stands, which may lag behind the store."""
        return self._process.index(self._workspace)

    @property
    def has_own_search(self) -> bool:
        """Whether the store has a search of its own, and the settings and the folder rule allow using it."""
        workspace = self._workspace
        return hasattr(self._personal, "search") and workspace.settings.vectros_search and not workspace.rule.local

    @property
    def _personal(self) -> Store:
        """A team store is never searched, since its hits would include what the user has not accepted."""
        return self.store.personal if isinstance(self.store, BothStores) else self.store

    def embedder(self) -> Embedder | None:
        """Return the embedding model, or None where keywords work alone. The first call waits for it to load."""
        return self._process.embedder(self._workspace.settings)

    def with_model(self) -> Index:
        """Return the index as it stands, ready to search by meaning."""
        self.index.embedder = self.embedder()
        return self.index

    def current(self, *, model: bool = False, team: Wait = "command") -> Index:
        """Return the index with every change to a local store in it. A remote store gets only a moment to answer."""
        poll_seconds, team_changed = self.store.poll_seconds, self._process.read_team(self._workspace, team)
        if not poll_seconds or not self.index.cursor(STORE):
            self.read_changes()
        elif team_changed or team == "review" or time.monotonic() - self.index.synced_at > 2 * poll_seconds:
            wait([in_thread(self._read_or_report)], self._process.timeouts.remote_store)
        if model:
            self.with_model()
            self.embed_briefly(2 * _EMBED_BATCH)
        return self.index

    def sync_briefly(self) -> None:
        """Read a few changes from a local store, without waiting behind an import. A job reads any others."""
        if self.store.poll_seconds:
            return
        self.index.synced_at = time.monotonic()
        try:
            self._process.read_team(self._workspace, "hook")
            if self._read_page(_SMALL_PAGE, hurried=True).more:
                self._process.enqueue(self._workspace, "sync")
        except BusyError:
            pass
        except MemdeskError as error:
            self._process.report("store", error)

    def embed_briefly(self, limit: int = 4) -> None:
        """Embed the waiting passages if the model is loaded and they are few. A job embeds a larger number."""
        if self.index.embedder and (waiting := self.index.waiting()):
            if waiting > limit:
                self._process.enqueue(self._workspace, "sync")
            else:
                self.index.embed_pending(limit)

    def sync(self) -> None:
        """Read every change and embed every passage. A failure becomes a fault."""
        self._read_or_report()
        self.embed_waiting()
        if self.index.embedder or self._workspace.settings.embedding_model == "off":
            self._process.clear_faults("index")

    def poll(self) -> bool:
        """Sync if a local store has changed, and say whether it had. This runs often, so it is cheap otherwise."""
        cursor = self.index.cursor(STORE)
        try:
            page = self.store.changes(cursor, 1)
        except MemdeskError as error:
            self._process.report("store", error, repeating=True)
            return False
        if changed := page.more or page.cursor != cursor:
            self.sync()
        return changed

    def read_changes(self, progress: Progress = bool) -> None:
        """Read every change from the store. `progress` is told how many records have been read."""
        self.index.synced_at = time.monotonic()
        more, read = True, 0
        while more:
            page = self._read_page(_PAGE, hurried=False)
            progress(read := read + len(page.records))
            more = page.more
        self._process.clear_faults("store")
        self._process.clear_faults("search")

    def embed_waiting(self, progress: Progress = bool) -> None:
        """Embed every passage, taking turns with other processes. `progress` is told how many still wait."""
        index = self.with_model()
        while index.embedder and (left := index.waiting()):
            progress(left)
            with suppress(BusyError), hold_lock(index.path.with_suffix(".embedding"), 0.5):
                index.embed_pending(_EMBED_BATCH)

    def written(self, records: Sequence[Record] = (), removed: Sequence[str] = ()) -> None:
        """Put a write to a remote store in the index at once, since that store's change feed is slow."""
        if self.store.poll_seconds:
            index = self.index
            with hold_lock(index.path.with_suffix(".feeding"), 60):
                index.apply(STORE, Changes(records=tuple(records), removed=tuple(removed), cursor=index.cursor(STORE)))
                index.apply(_OWN_WRITES, Changes(cursor=new_id()))

    def remote_hits(self, query: str, scope: Scope, seconds: float) -> list[Record]:
        """Ask the store's own search, if it has one. When it does not answer in time, the index answers alone."""
        if not self.has_own_search:
            return []
        try:
            found = cast(Searchable, self._personal).search(query, scope, _REMOTE_HITS, seconds, self.index.get)
        except MemdeskError as error:
            self._process.report("search", f"The local copy answers alone. {error}", quiet=True)
            return []
        self._process.clear_faults("search")
        return [record for record in found if scope.admits(record)]

    def _read_or_report(self) -> None:
        try:
            self.read_changes()
        except MemdeskError as error:
            self._process.report("store", error, quiet=isinstance(error, UnavailableError))

    def _read_page(self, limit: int, *, hurried: bool) -> Changes:
        """Read the store outside the lock, so that a slow one holds nobody up. Drop the page if another came first."""
        index = self.index

        def position() -> tuple[str, str]:
            return index.cursor(STORE), index.cursor(_OWN_WRITES) if self.store.poll_seconds else ""

        cursor, _ = before = position()
        page = self.store.changes(cursor, limit)
        if page.cursor == cursor and not page.records and not page.removed:
            return page
        seconds = 60.0
        if hurried:
            seconds = 0 if page.more else self._process.timeouts.index_lock
        with hold_lock(index.path.with_suffix(".feeding"), seconds):
            if position() != before:
                return Changes(more=True)
            self._process.review_guards(self._workspace, page)
            index.apply(STORE, page)
        if page.problems is not None:
            self._process.clear_faults("notes")
        if page.problems:
            message, *others = page.problems
            if others:
                message += f" `memdesk doctor` names {len(others):,} more."
            self._process.report("notes", message)
        return page
