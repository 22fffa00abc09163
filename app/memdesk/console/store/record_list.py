"""The list of records, searched as you type, and the one under the cursor."""

import re
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from textual.content import Content
from textual.timer import Timer

from memdesk.api import requests
from memdesk.api.results import RecordDetail, RecordPage
from memdesk.console.page import Page
from memdesk.console.store import record_detail
from memdesk.console.styled_text import MAX_PREVIEW, hint, joined, justify, line, styled
from memdesk.console.theme import CODE, FAINT, MUTED, WARN
from memdesk.console.watcher import QueueChanged
from memdesk.console.workers import Link
from memdesk.model.errors import MemdeskError
from memdesk.model.records import KINDS, STATUSES, VISIBILITIES, Record, Scope
from memdesk.text.strings import count

_REMOTE_PAUSE = 1.5
"""Each key searches the local copy. A store's own search waits for this pause, so it gets at most 40 a minute."""

NOWHERE = "everywhere"
"""In place of a project's name, for the records that have none."""
STATES = (*STATUSES, *VISIBILITIES, "pinned")
_FILTER = re.compile(r'(?<!\S)(kind|tag|project|is):(?:"([^"]*)"?|(\S*))')


class ShelfPage(Page[Record]):
    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self.leaving: set[str] = set()
        """Records that are being archived."""
        self._results = RecordPage(records=[], total=0, stale={})
        self._records: object = None
        self._described: RecordDetail | None = None
        self._pause: Timer | None = None

    def apply_change(self, change: QueueChanged) -> None:
        if change.records != self._records and self.display:
            self._records = change.records
            self.reload()

    def reload(self) -> None:
        self._search(remote=False)

    def age(self) -> None:
        """Searching again would drop what only the store's own search found."""
        if not (self._results.remote and self.filter_text.strip()):
            self.reload()

    def refilter(self) -> None:
        super().refilter()
        if self._pause:
            self._pause.stop()
        if self._results.remote and self.filter_text.strip():
            self._pause = self.set_timer(_REMOTE_PAUSE, partial(self._search, remote=True))

    def draw(self, row: Record, width: int) -> Content:
        signs = [
            ("archiving…", MUTED) if row.id in self.leaving else None,
            ("stale", WARN) if row.id in self._results.stale else None,
            ("pinned", CODE) if row.pinned else None,
            line(row.author or "team", CODE) if row.visibility == "team" else None,
            line(record_detail.project_name(row, self.names)[:12], FAINT),
        ]
        title = line(row.title, "" if row.status == "active" and row.id not in self.leaving else FAINT)
        return justify(width, styled((f"{row.kind:<11}" if width >= 50 else "", MUTED), title), joined(signs, " "))

    def describe(self, row: Record) -> None:
        known = self._described
        self._paint(known if known and known.record == row else RecordDetail(record=row))
        self.link.ask("dossier", partial(self.link.call, requests.DescribeRecord(row.id)), self._paint, str)

    def _paint(self, found: RecordDetail) -> None:
        if (row := self.list.current) and row.id == found.record.id:
            self._described = found
            blocks = record_detail.blocks(found, self.names, self.link.now(), MAX_PREVIEW)
            self.detail.show(row.id, record_detail.title(found.record), blocks)

    def _search(self, *, remote: bool) -> None:
        def read() -> RecordPage:
            return self.link.call(requests.BrowseRecords(*parse(text, names), limit, remote=remote))

        text, names, limit = self.filter_text, self.names, self.limit
        self.fetch(text, read, self._found, lane=f"search, remote={remote}")

    def _found(self, results: RecordPage) -> None:
        self._results = results
        self.present(
            results.records,
            ["Store", (count(results.total, "hit" if self.filter_text.strip() else "record"), MUTED)],
            "The store is empty.",
            "Candidates that you store on the Review screen are kept here.",
            "",
            hint("n", "writes a note now"),
        )


class Query(NamedTuple):
    words: str
    scope: Scope


def parse(text: str, names: Mapping[str, str]) -> Query:
    """A kind, a project or a state may be cut short, so the list follows as it is typed."""
    given: dict[str, list[str]] = {"kind": [], "tag": [], "project": [], "is": []}
    for name, quoted, plain in _FILTER.findall(text):
        given[name] += filter(None, [quoted or plain])
    kinds = _completed(given["kind"], KINDS, "kind")
    states = _completed(given["is"], STATES, "state")
    places = _completed(given["project"], (NOWHERE, *sorted(set(names.values()))), "project")
    scope = Scope(
        owner=True,
        projects=frozenset(key for key, name in names.items() if name in places) if places else None,
        everywhere=not places or NOWHERE in places,
        kinds=frozenset(kind for kind in KINDS if kind in kinds),
        tags=frozenset(given["tag"]),
        statuses=frozenset(status for status in STATUSES if status in states) or frozenset({"active"}),
        visibilities=frozenset(visibility for visibility in VISIBILITIES if visibility in states),
        pinned="pinned" in states,
    )
    return Query(" ".join(_FILTER.sub("", text).split()), scope)


def written(name: str, value: str) -> str:
    return f'{name}:"{value}"' if len(value.split()) > 1 else f"{name}:{value}"


def _completed(starts: list[str], choices: tuple[str, ...], what: str) -> set[str]:
    found: set[str] = set()
    for start in starts:
        fitting = [choice for choice in choices if choice.casefold().startswith(start.casefold())]
        if not fitting:
            raise MemdeskError(f'No {what} starts with "{start}". There are: {", ".join(choices[:15])}.')
        found.update([start] if start in fitting else fitting)
    return found
