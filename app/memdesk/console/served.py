"""How often each record is recalled, what that costs, and what people made of it."""

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

from textual.content import Content

from memdesk.console import feedback
from memdesk.console.bindings import FEEDBACK, key
from memdesk.console.ink import BAD, GOOD, MUTED, Column, Part, hint, line, short_number, tabulate
from memdesk.console.link import Link
from memdesk.console.page import Page
from memdesk.console.store import dossier
from memdesk.console.widgets.chart import Chart, sparkline
from memdesk.model.activity import Feedback
from memdesk.model.text import age, count
from memdesk.queue import reports
from memdesk.queue.reports import Served
from memdesk.queue.servings import RECENT_DAYS
from memdesk.recall.browsing import never_served

_CHARTED_DAYS = 30
_ORDERS = {
    "servings": "servings",
    "sessions": "sessions",
    "tokens": "tokens",
    "last served": "last_at",
    "helpful": "helpful",
}
_VIEWS: dict[str, tuple[Part, Part]] = {
    "Served": ("Nothing has been served yet.", "Once a stored record is recalled into a prompt, it is counted here."),
    "Never served": ("Every record has been served.", hint("v", "shows the next view")),
    "Most often noise": ("Nothing is marked as noise.", hint("-", "marks a serving that did not help")),
}


class _Figures(NamedTuple):
    rows: list[Served]
    total: int
    recent: dict[str, list[int]]
    days: list[dict[str, Any]]


class ServedPage(Page[Served]):
    TITLE = "Served"
    COLUMNS = (
        Column("Record"),
        Column("Served", 6, right=True),
        Column("Sessions", 8, right=True, least=90),
        Column(f"Last {RECENT_DAYS} days", RECENT_DAYS),
        Column("Last", 10, right=True),
        Column("Tokens", 6, right=True, least=90),
        Column("+", 3, right=True),
        Column("-", 3, right=True),
    )
    BINDINGS = [
        key("enter", "view", "open", "Open the record", show=True),
        key("o", "order", "order", "Order by the next column", show=True),
        key("v", "narrow", "view", "Next view: served, never served, most often noise", show=True),
        *FEEDBACK,
    ]

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self.chart = Chart()
        self._order, self._view = "servings", "Served"
        self._recent: dict[str, list[int]] = {}

    def above(self) -> Iterable[Chart]:
        return [self.chart]

    def reload(self) -> None:
        question = (self._view, self._order, self.wanted)
        self.fetch(question, partial(self._read, *question, self.limit), self._show)

    def draw(self, row: Served, width: int) -> Content:
        cells = (
            line(row.title),
            short_number(row.servings),
            (short_number(row.sessions), MUTED),
            sparkline(self._recent.get(row.record) or [0] * RECENT_DAYS),
            (age(self.link.now() - row.last_at) if row.servings else "never", MUTED),
            (short_number(row.tokens), MUTED),
            (str(row.helpful or ""), GOOD),
            (str(row.noise or ""), BAD),
        )
        return tabulate(self.COLUMNS, width, cells)

    def describe(self, row: Served) -> None:
        """It has no side pane: the row says it all."""

    def action_other_pane(self) -> None:
        self.enter()

    def action_order(self) -> None:
        self._order = _after(self._order, _ORDERS)
        self.reload()

    def action_narrow(self) -> None:
        self._view = _after(self._view, _VIEWS)
        self.reload()

    async def action_view(self) -> None:
        if row := self.list.current:
            await dossier.view(self.app, self.link, row.record, self.names)

    def action_judge(self, verdict: Feedback) -> None:
        for row in self.chosen():
            feedback.judge(self.link, row.title, verdict, row.record, None, self.reload)

    def _read(self, view: str, order: str, words: str, limit: int) -> _Figures:
        now = self.link.now()
        with self.link.desk().queue.read() as db:
            if view == "Never served":
                rows, total = self.link.call(never_served, words, limit)
            else:
                rows, total = reports.most_served(db, _ORDERS[order] if view == "Served" else "noise", words, limit)
            recent = reports.recent_servings(db, [one.record for one in rows[:30_000]], now)
            return _Figures(rows, total, recent, reports.daily(db, now, _CHARTED_DAYS))

    def _show(self, found: _Figures) -> None:
        self._recent = found.recent
        self.chart.show(found.days)
        order = f"by {self._order}" if self._view == "Served" else ""
        self.present(
            found.rows, [self._view, (count(found.total, "record"), MUTED), (order, MUTED)], *_VIEWS[self._view]
        )


def _after(present: str, choices: Iterable[str]) -> str:
    names = list(choices)
    return names[(names.index(present) + 1) % len(names)]
