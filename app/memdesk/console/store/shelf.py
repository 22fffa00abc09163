"""The list of records, searched as you type, and the one under the cursor."""

from functools import partial

from textual.content import Content
from textual.timer import Timer

from memdesk.console.ink import CODE, FAINT, MUTED, PREVIEWED, WARN, hint, ink, joined, line, spread
from memdesk.console.link import Link
from memdesk.console.page import Page
from memdesk.console.pulse import Pulse
from memdesk.console.store import dossier
from memdesk.console.store.query import parse
from memdesk.model.records import Record
from memdesk.model.text import count
from memdesk.recall import browsing
from memdesk.recall.browsing import Dossier, Shelf

_REMOTE_PAUSE = 1.5
"""Each key searches the local copy. A store's own search waits for this pause, so it gets at most 40 a minute."""


class ShelfPage(Page[Record]):
    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self.leaving: set[str] = set()
        """Records that are being archived."""
        self._shelf = Shelf(records=[], total=0, stale={})
        self._records: object = None
        self._dossier: Dossier | None = None
        self._pause: Timer | None = None

    def beat(self, pulse: Pulse) -> None:
        if pulse.records != self._records and self.display:
            self._records = pulse.records
            self.reload()

    def reload(self) -> None:
        self._search(remote=False)

    def age(self) -> None:
        """Searching again would drop what only the store's own search found."""
        if not (self._shelf.remote and self.wanted.strip()):
            self.reload()

    def refilter(self) -> None:
        super().refilter()
        if self._pause:
            self._pause.stop()
        if self._shelf.remote and self.wanted.strip():
            self._pause = self.set_timer(_REMOTE_PAUSE, partial(self._search, remote=True))

    def draw(self, row: Record, width: int) -> Content:
        signs = [
            ("archiving…", MUTED) if row.id in self.leaving else None,
            ("stale", WARN) if row.id in self._shelf.stale else None,
            ("pinned", CODE) if row.pinned else None,
            line(row.author or "team", CODE) if row.visibility == "team" else None,
            line(dossier.project_name(row, self.names)[:12], FAINT),
        ]
        title = line(row.title, "" if row.status == "active" and row.id not in self.leaving else FAINT)
        return spread(width, ink((f"{row.kind:<11}" if width >= 50 else "", MUTED), title), joined(signs, " "))

    def describe(self, row: Record) -> None:
        known = self._dossier
        self._paint(known if known and known.record == row else Dossier(record=row))
        self.link.ask("dossier", partial(self.link.call, browsing.dossier, row.id), self._paint, str)

    def _paint(self, found: Dossier) -> None:
        if (row := self.list.current) and row.id == found.record.id:
            self._dossier = found
            blocks = dossier.blocks(found, self.names, self.link.now(), PREVIEWED)
            self.detail.show(row.id, dossier.title(found.record), blocks)

    def _search(self, *, remote: bool) -> None:
        def read() -> Shelf:
            return self.link.call(browsing.browse, *parse(text, names), limit, remote=remote)

        text, names, limit = self.wanted, self.names, self.limit
        self.fetch(text, read, self._found, lane=f"search, remote={remote}")

    def _found(self, shelf: Shelf) -> None:
        self._shelf = shelf
        self.present(
            shelf.records,
            ["Store", (count(shelf.total, "hit" if self.wanted.strip() else "record"), MUTED)],
            "The store is empty.",
            "Candidates that you store on the Review screen are kept here.",
            "",
            hint("n", "writes a note now"),
        )
