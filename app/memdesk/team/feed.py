"""Reading a team store's changes into this home's copy of it, which is all that recall and search ever read."""

import math
import time
from collections.abc import Collection, Sequence
from concurrent import futures
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from memdesk.db import batches
from memdesk.model.errors import UnavailableError
from memdesk.model.records import Changes, Record, digest
from memdesk.state import candidates, key_values, projects, team
from memdesk.state.team import Entry
from memdesk.team.choice import Team
from memdesk.team.review import Inbox, decide
from memdesk.team.store import BothStores, Process
from memdesk.threads import in_thread
from memdesk.workspace import Workspace

Wait = Literal["never", "hook", "command", "review", "job"]
"""Who reads a team store, which decides how long they wait for it."""

_PAGE = 200
_SMALL_PAGE = 40


class TeamReader:
    """Reads team stores for one process. A store that is away becomes a fault, and holds nobody up for long."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._reads: dict[str, tuple[Future[None], float]] = {}
        """The last read of each remote store, and when it began."""
        self._intervals: dict[str, float] = {}
        """The seconds between polls that each store last asked for."""

    def next_poll(self, which: Team) -> float:
        if which.identity in self._intervals:
            return self._intervals[which.identity]
        if which.folder:
            return 0
        return 45 if which.name == "vectros" else 2

    def read(self, stores: BothStores, workspace: Workspace, wait: Wait) -> bool:
        process, which, feed = self._process, stores.team, _Feed(stores, workspace)
        position = team.position(process.queue, which.identity)
        asks_git = workspace.settings.team_trust and "*" not in workspace.settings.team_trust
        if wait == "hook" and which.folder and asks_git:
            process.enqueue(workspace, "team")
        elif wait != "never" and which.folder:
            self._read(feed, hurried=wait == "hook")
        elif wait not in ("never", "hook"):
            reading, began = self._reads.get(which.identity, (None, -math.inf))
            is_due = wait != "command" or time.monotonic() - began > 2 * self.next_poll(which)
            if starts := is_due and (reading is None or reading.done()):
                reading = in_thread(partial(self._read, feed, hurried=False))
                self._reads[which.identity] = reading, time.monotonic()
            if reading and (starts or wait == "review"):
                seconds = process.timeouts.remote_store * (3 if wait == "review" else 1)
                futures.wait([reading], None if wait == "job" else seconds)
        feed.apply_verdicts()
        return position != team.position(process.queue, which.identity)

    def _read(self, feed: "_Feed", *, hurried: bool) -> None:
        process, stores, more = self._process, feed.stores, True
        try:
            feed.reconsider()
            while more:
                page = feed.read_page(_SMALL_PAGE if hurried else _PAGE)
                if page.problems is not None:
                    process.clear_faults("team notes")
                if page.problems:
                    process.report("team notes", page.problems[0])
                if (more := page.more) and hurried:
                    process.enqueue(feed.workspace, "team")
                    break
            self._intervals[stores.team.identity] = stores.shared.next_poll()
        except Exception as error:
            process.report("team", error, quiet=isinstance(error, UnavailableError), repeating=True)
        else:
            process.clear_faults("team")


class _Feed:
    def __init__(self, stores: BothStores, workspace: Workspace) -> None:
        self.stores, self.workspace, self._process = stores, workspace, stores.process
        self._queue, self._key = stores.process.queue, stores.team.identity

    def read_page(self, limit: int) -> Changes:
        """Read the store outside any lock. The page is dropped if a write or another reader came first."""
        stores, queue, key = self.stores, self._queue, self._key
        position, cursor = team.position(queue, key), self._saved("cursor") or ""
        if team.being_written(queue, key):
            stores.finish_writes()
            return Changes(more=True)
        page = stores.shared.changes(cursor, limit)
        if page.cursor == cursor and not page.records and not page.removed:
            return page
        gone = [one.record for one in team.changed(queue, key, 0)] if page.reset else page.removed
        latest = dict.fromkeys(gone) | stores.as_latest(page.records)
        return page if self._take(latest, position, page.cursor) else Changes(more=True)

    def reconsider(self) -> None:
        """Look at the waiting records again if the user trusts other authors, or has other projects, than before."""
        settings, queue = self.workspace.settings, self._queue
        state = digest((settings.team_trust, settings.local_folders, sorted(projects.names(queue))), 16)
        if self._saved("state") != state:
            for some in batches([one.record for one in team.waiting(queue, self._key)], _PAGE):
                position, entries = team.position(queue, self._key), team.get_all(queue, self._key, some)
                if not self._take({id: one.latest for id, one in entries.items()}, position):
                    return
            key_values.put(queue, f"{self._key} state", state)

    def apply_verdicts(self) -> None:
        """Show what the user has accepted since the last call, and hide what they took back. It reads no store."""
        after = self._saved("revision") or 0
        if candidates.teammates_changed(self._queue, after)[0]:
            inbox = self._inbox()
            with self._queue.transaction() as transaction:
                ids, revision = candidates.teammates_changed(transaction, after)
                entries = team.get_all(transaction, self._key, ids).values()
                before = [replace(one) for one in entries]
                for entry in entries:
                    decide(transaction, self._key, entry, inbox)
                team.save(transaction, self._key, (new for old, new in zip(before, entries, strict=True) if new != old))
                key_values.put(transaction, f"{self._key} revision", revision)

    def _take(self, latest: dict[str, Record | None], position: int, cursor: str | None = None) -> bool:
        """Save these versions, unless the copy has changed since `position`."""
        entries, inbox = team.get_all(self._queue, self._key, latest), self._inbox()
        new = [one for id, one in latest.items() if one and not (id in entries and entries[id].shown == one)]
        trusted = self._trusted(new)
        with self._queue.transaction() as transaction:
            if team.position(transaction, self._key) != position:
                return False
            for id, record in latest.items():
                if record or id in entries:
                    entry = entries.setdefault(id, Entry(record=id))
                    entry.latest = record
                    decide(transaction, self._key, entry, inbox, trusted=id in trusted)
            team.save(transaction, self._key, entries.values())
            if cursor is not None:
                key_values.put(transaction, f"{self._key} cursor", cursor)
        return True

    def _trusted(self, records: Sequence[Record]) -> Collection[str]:
        """A record's `author` is free text in most stores, so the store is asked who really wrote it."""
        if not (names := {name.lower() for name in self.workspace.settings.team_trust}):
            return ()
        if "*" in names:
            return {one.id for one in records}
        writers = ((one.id, self.stores.shared.writers(one)) for one in records)
        return {id for id, found in writers if found and names.issuperset(map(str.lower, found))}

    def _inbox(self) -> Inbox:
        return Inbox(self._queue, self.workspace, self._process.last_known_project(self.workspace), self._process.now())

    def _saved(self, name: str) -> Any:
        return key_values.get(self._queue, f"{self._key} {name}", 0)
