"""Watching the queue, and telling the console what changed."""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from watchfiles import watch

from memdesk.api import requests
from memdesk.console.workers import Link
from memdesk.model.activity import Fault
from memdesk.model.candidates import CandidateSummary
from memdesk.model.errors import explain
from memdesk.model.records import day_of
from memdesk.state import candidates, faults, projects, reports, spend
from memdesk.state.database import Queue


@dataclass(frozen=True, slots=True, kw_only=True)
class QueueChanged:
    changed: list[CandidateSummary]
    whole: bool
    """`changed` is every pending candidate, in place of all that were sent before."""
    pending: int
    project: str
    """That of the console's folder, if it is a known one."""
    names: dict[str, str]
    cap: int | None
    """The orphan cap's days."""
    spend: float
    faults: list[Fault]
    records: object
    """Differs whenever the store's records may have changed."""


class Watcher:
    def __init__(self, link: Link, stop: threading.Event) -> None:
        self._link, self._stop = link, stop
        self._revision: int | None = None
        self._pending: set[int] = set()

    def run(self, apply_change: Callable[[QueueChanged], object], failed: Callable[[str], object]) -> None:
        """Until stopped. After a failure, such as a bad config.toml, it tries again at each wake."""
        link, queue, seen, cause = self._link, None, None, ""
        for _ in self._wakes():
            try:
                if queue is None or queue.replaced():
                    queue, seen, self._revision = link.queue, None, None
                if any((link.caller.home / "spool").glob("*.json")):
                    link.call(requests.DrainSpool())
                files = _stamps(link.caller.home)
                if (state := (queue.data_version(), files, day_of(link.now()))) != seen:
                    link.deliver(apply_change, self._read(queue, files))
                    seen, cause = state, ""
            except Exception as error:
                queue = None
                if cause != (cause := explain(error)):
                    self._link.deliver(failed, cause)

    def _wakes(self) -> Iterator[object]:
        """File events are hints, so there is also a wake each second. Where there are none to be had, only those."""
        yield None
        while not self._stop.is_set():
            with suppress(OSError, RuntimeError):
                yield from watch(
                    self._link.caller.home,
                    watch_filter=None,
                    recursive=False,
                    step=20,
                    debounce=60,
                    rust_timeout=1000,
                    yield_on_timeout=True,
                    stop_event=self._stop,
                )
            if not self._stop.wait(1):
                yield None

    def _read(self, queue: Queue, files: object) -> QueueChanged:
        workspace = self._link.client.workspace()
        checkout, settings = workspace.checkout, workspace.settings
        with queue.snapshot() as snapshot:
            changed = candidates.summaries(snapshot, after=self._revision) if self._revision else []
            self._pending -= {one.id for one in changed}
            self._pending |= {one.id for one in changed if one.status == "pending"}
            # A candidate that is erased leaves no revision behind.
            if whole := self._revision is None or len(self._pending) != candidates.count_pending(snapshot):
                changed = candidates.summaries(snapshot, statuses=["pending"])
                self._pending = {one.id for one in changed}
            self._revision, settled = reports.latest_changes(snapshot)
            project = projects.get(snapshot, checkout.key) if checkout.key else projects.find(snapshot, checkout)
            return QueueChanged(
                changed=changed,
                whole=whole,
                pending=len(self._pending),
                project=project.id if project else "",
                names=projects.names(snapshot),
                cap=settings.orphan_cap_days if settings.orphan_cap else None,
                spend=spend.spent_today(snapshot, self._link.now()),
                faults=faults.uncleared(snapshot),
                records=(settled, files),
            )


def _stamps(home: Path) -> list[tuple[str, int]]:
    """When the settings, the embedded store and the index were last written."""
    stamps = []
    for path in (home / "config.toml", *home.glob("*.db-wal"), *home.glob("index/*.db-wal")):
        with suppress(OSError):
            if path.name != "queue.db-wal" and (found := path.stat()).st_size:
                stamps.append((path.name, found.st_mtime_ns))
    return stamps
