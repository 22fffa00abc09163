"""Watching the queue for changes."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from watchfiles import watch

from memdesk.api import requests
from memdesk.console.workers import Backend
from memdesk.model.activity import Fault
from memdesk.model.candidates import CandidateSummary, Disposition, RecordChange
from memdesk.model.errors import MemdeskError, explain
from memdesk.model.records import day_of
from memdesk.state import candidates, dispositions, faults, projects, reports, spend
from memdesk.state.database import Queue
from memdesk.text.strings import count, one_line

_ACTIONS = {
    "stored": "storing",
    "documented": "documenting",
    "ignored": "ignoring",
    "reopened": "reopening",
    "edited": "editing",
    "archived": "archiving",
    "merged": "merging",
    "superseded": "superseding",
    "kept": "keeping",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class QueueChanged:
    changed: list[CandidateSummary]
    complete: bool
    """Whether `changed` lists every pending candidate, and so replaces all earlier ones."""
    pending: int
    project: str
    """The project of the console's folder, or empty."""
    names: dict[str, str]
    cap_days: int | None
    spend: float
    faults: list[Fault]
    last_action: str
    """What the `Undo` request would take back, or empty."""
    store_version: object
    """Differs whenever the store's records may have changed."""


class Watcher:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._queue: Queue | None = None
        self._state: object = None
        self._revision: int | None = None
        self._pending: set[int] = set()

    def poll(self) -> QueueChanged | None:
        """Return what changed since the last call, if anything. After a failure, the next call reads everything."""
        backend = self._backend
        try:
            if self._queue is None or self._queue.replaced():
                self._queue, self._state, self._revision = backend.queue, None, None
            if any((backend.caller.home / "spool").glob("*.json")):
                backend.client.call(requests.DrainSpool())
            files = _modified_times(backend.caller.home)
            previous, self._state = self._state, (self._queue.data_version(), files, day_of(backend.now()))
            return None if self._state == previous else self._read(self._queue, files)
        except Exception as error:
            self._queue = None
            raise MemdeskError(explain(error)) from error  # So it is not logged again every second.

    def wakeups(self, stop: threading.Event) -> Iterator[object]:
        """Yield when a file in the home changes, and at least once a second, since file events can be missed."""
        while not stop.is_set():
            with suppress(OSError, RuntimeError):
                yield from watch(
                    self._backend.caller.home,
                    watch_filter=None,
                    recursive=False,
                    step=20,
                    debounce=60,
                    rust_timeout=1000,
                    yield_on_timeout=True,
                    stop_event=stop,
                )
            if not stop.wait(1):
                yield None

    def _read(self, queue: Queue, files: object) -> QueueChanged:
        workspace = self._backend.client.workspace()
        checkout, settings = workspace.checkout, workspace.settings
        with queue.snapshot() as snapshot:
            changed = candidates.summaries(snapshot, after=self._revision) if self._revision else []
            self._pending -= {one.id for one in changed}
            self._pending |= {one.id for one in changed if one.status == "pending"}
            # An erased candidate leaves no revision, so only the count shows that it is gone.
            if complete := self._revision is None or len(self._pending) != candidates.count_pending(snapshot):
                changed = candidates.summaries(snapshot, statuses=["pending"])
                self._pending = {one.id for one in changed}
            self._revision, settled = reports.latest_changes(snapshot)
            project = projects.get(snapshot, checkout.key) if checkout.key else projects.find(snapshot, checkout)
            last = dispositions.last_action(snapshot)
            return QueueChanged(
                changed=changed,
                complete=complete,
                pending=len(self._pending),
                project=project.id if project else "",
                names=projects.names(snapshot),
                cap_days=settings.orphan_cap_days if settings.orphan_cap else None,
                spend=spend.spent_today(snapshot, self._backend.now()),
                faults=faults.uncleared(snapshot),
                last_action=_name_action(*last) if last else "",
                store_version=(settled, files),
            )


def _name_action(last: Disposition, size: int) -> str:
    changes = [one for one in last.effects if isinstance(one, RecordChange)]
    moved = any(one.before and one.before.project != one.after.project for one in changes)
    noun = "record" if last.candidate is None else "candidate"
    what = f"“{one_line(last.title, 200)}”" if size == 1 else count(size, noun)
    whose = "an agent's " if last.actor == "agent" else ""
    return f"{whose}{'moving' if moved else _ACTIONS[last.outcome]} {what}"


def _modified_times(home: Path) -> list[tuple[str, int]]:
    """When the settings, the embedded store and the index were last written."""
    times = []
    for path in (home / "config.toml", *home.glob("*.db-wal"), *home.glob("index/*.db-wal")):
        with suppress(OSError):
            if path.name != "queue.db-wal" and (found := path.stat()).st_size:
                times.append((path.name, found.st_mtime_ns))
    return times
