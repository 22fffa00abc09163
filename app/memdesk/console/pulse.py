"""Watching the queue, and telling the console what changed."""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from watchfiles import watch

from memdesk.console.link import Link
from memdesk.desk import Desk
from memdesk.hooks.spool import drain_spool
from memdesk.model.activity import Fault
from memdesk.model.candidates import Headline
from memdesk.model.errors import explain
from memdesk.queue import candidates, faults, projects, reports, spending
from memdesk.queue.tables import day_of


@dataclass(frozen=True, slots=True, kw_only=True)
class Pulse:
    changed: list[Headline]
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

    def run(self, beat: Callable[[Pulse], object], failed: Callable[[str], object]) -> None:
        """Until stopped. After a failure, such as a bad config.toml, it tries again at each wake."""
        desk, seen, cause = None, None, ""
        for _ in self._wakes():
            try:
                if desk is None or desk.queue.replaced():
                    desk, seen, self._revision = self._link.desk(), None, None
                if any((desk.home / "spool").glob("*.json")):
                    drain_spool(desk)
                files = _stamps(desk.home)
                if (state := (desk.queue.data_version(), files, day_of(desk.now()))) != seen:
                    desk, seen, cause = self._link.desk(), state, ""
                    self._link.deliver(beat, self._read(desk, files))
            except Exception as error:
                desk = None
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

    def _read(self, desk: Desk, files: object) -> Pulse:
        checkout = desk.checkout
        with desk.queue.read() as db:
            db.exec_driver_sql("BEGIN")
            changed = candidates.headlines(db, after=self._revision) if self._revision else []
            self._pending -= {one.id for one in changed}
            self._pending |= {one.id for one in changed if one.status == "pending"}
            # A candidate that is erased leaves no revision behind.
            if whole := self._revision is None or len(self._pending) != candidates.count_pending(db):
                changed = candidates.headlines(db, statuses=["pending"])
                self._pending = {one.id for one in changed}
            self._revision, settled = reports.progress(db)
            project = projects.get(db, checkout.key) if checkout.key else projects.find(db, checkout)
            return Pulse(
                changed=changed,
                whole=whole,
                pending=len(self._pending),
                project=project.id if project else "",
                names=projects.names(db),
                cap=desk.settings.orphan_cap_days if desk.settings.orphan_cap else None,
                spend=spending.spent_today(db, desk.now()),
                faults=faults.uncleared(db),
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
