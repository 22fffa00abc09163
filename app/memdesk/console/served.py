"""How often each record is recalled, what that costs, and the feedback on it."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from itertools import cycle
from typing import Any

from textual.content import Content
from textual.widget import Widget

from memdesk.api import requests, worth
from memdesk.console.bindings import FEEDBACK, MARKING, key
from memdesk.console.page import Page
from memdesk.console.store import record_detail
from memdesk.console.store.editing import archive_listed
from memdesk.console.styled_text import (
    Column,
    Part,
    hint,
    joined,
    justify,
    line,
    pane_title,
    short_number,
    styled,
    tabulate,
)
from memdesk.console.theme import ACCENT, BAD, FAINT, GOOD, MUTED
from memdesk.console.workers import Backend
from memdesk.console.worth import Figures
from memdesk.model.activity import Feedback, Served
from memdesk.state import reports
from memdesk.state.servings import RECENT_DAYS
from memdesk.text.strings import age, count

_EIGHTHS = " ▁▂▃▄▅▆▇█"
_AXIS = 6

_CHARTED_DAYS = 30
_REPLAYED = 10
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
_Report = tuple[list[Served], int, dict[str, list[int]], list[dict[str, Any]]]


def sparkline(values: Sequence[int]) -> Content:
    top = max(*values, 3)  # A single serving is no peak.
    return styled(*((_EIGHTHS[-(-value * 7 // top)], ACCENT) if value else ("·", FAINT) for value in values))


class Chart(Widget):
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__(classes="pane")
        self._days: Sequence[Mapping[str, Any]] = ()

    def show(self, days: Sequence[Mapping[str, Any]]) -> None:
        """Show the result of `reports.daily`."""
        if days == self._days:
            return
        self._days = days
        servings, prompts, tokens = (sum(day[name] for day in days) for name in ("servings", "prompts", "tokens"))
        figures = (f"{servings:,} in {len(days)} days", count(prompts, "prompt"), f"{short_number(tokens)} tokens")
        self.border_title = pane_title("Servings a day", *figures)
        self.refresh()

    def render(self) -> Content:
        height, room = self.size.height - 1, self.size.width - _AXIS
        if not self._days or height < 1 or room < 1:
            return styled()
        step = max(room // len(self._days), 1)
        days = self._days[-(room // step) :]
        top = max(day["servings"] for day in days)
        levels = [-(-day["servings"] * height * 8 // (top or 1)) for day in days]
        lines = []
        for row in reversed(range(height)):
            label = short_number(top) if row == height - 1 else "" if row else "0"
            bars = (_EIGHTHS[max(min(level - row * 8, 8), 0)] * max(step - 1, 1) for level in levels)
            lines.append(styled((f"{label:>5} ", MUTED), ("".join(bar.ljust(step) for bar in bars), "$primary")))
        first = date.fromisoformat(days[0]["day"])
        dates = justify(step * len(days) - 1, styled((f"{first.day} {first:%b}", MUTED)), styled(("today", MUTED)))
        return Content("\n").join([*lines, styled(" " * _AXIS, dates)])


class ServedPage(Page[Served]):
    TITLE = "Served"
    COLUMNS = (
        Column("Record"),
        Column("Served", 6, right=True),
        Column("Sessions", 8, right=True, shown_from=90),
        Column(f"Last {RECENT_DAYS} days", RECENT_DAYS),
        Column("Last", 10, right=True),
        Column("Tokens", 6, right=True, shown_from=90),
        Column("+", 3, right=True),
        Column("-", 3, right=True),
    )
    BINDINGS = [
        key("enter", "view", "open", "Open the record", show=True),
        key("w", "worth", "worth", "Is it helping? What past sessions show"),
        key("R", "replay", "replay", "Replay this project's last sessions against today's store"),
        record_detail.BEHIND,
        key("o", "order", "order", "Order by the next column", show=True),
        key("v", "narrow", "view", "Next view: served, never served, most often noise", show=True),
        *FEEDBACK,
        key("x,delete", "archive", "archive", "Archive it, so that it is no longer recalled", show=True),
        *MARKING,
    ]

    def __init__(self, backend: Backend) -> None:
        super().__init__(backend)
        self.chart = Chart()
        self.chart.border_subtitle = joined([hint("w", "is it helping?"), hint("R", "replay"), hint("H", "sessions")])
        self._orders, self._views = cycle(_ORDERS), cycle(_VIEWS)
        self._order, self._view = next(self._orders), next(self._views)
        self._recent: dict[str, list[int]] = {}

    def above(self) -> Iterable[Chart]:
        return [self.chart]

    def reload(self) -> None:
        def read() -> _Report:
            queue, now = self.backend.queue, self.backend.now()
            if view == "Never served":
                rows, total = self.backend.client.call(requests.ListNeverServed(words, limit))
            else:
                rows, total = reports.most_served(queue, _ORDERS[order] if view == "Served" else "noise", words, limit)
            recent = reports.recent_servings(queue, [one.record for one in rows[:30_000]], now)
            return rows, total, recent, reports.daily(queue, now, _CHARTED_DAYS)

        def show(found: _Report) -> None:
            rows, total, self._recent, days = found
            self.chart.show(days)
            title = [(count(total, "record"), MUTED), (f"by {order}" if view == "Served" else "", MUTED)]
            self.present(rows, [view, *title], *_VIEWS[view])

        view, order, words, limit = self._view, self._order, self.filter_text, self.limit
        self.fetch((view, order, words), read, show)

    def draw(self, row: Served, width: int) -> Content:
        cells = (
            line(row.title),
            short_number(row.servings),
            (short_number(row.sessions), MUTED),
            sparkline(self._recent.get(row.record) or [0] * RECENT_DAYS),
            (age(self.backend.now() - row.last_at) if row.servings else "never", MUTED),
            (short_number(row.tokens), MUTED),
            (str(row.helpful or ""), GOOD),
            (str(row.noise or ""), BAD),
        )
        return tabulate(self.COLUMNS, width, cells)

    def action_other_pane(self) -> None:
        self.focus_list()  # This page has no side pane.

    def action_order(self) -> None:
        self._order = next(self._orders)
        self.reload()

    def action_narrow(self) -> None:
        self._view = next(self._views)
        self.reload()

    async def action_worth(self) -> None:
        await Figures(self.backend, "Is it helping? What was observed").show(worth.ReportWorth(widen=True))

    async def action_replay(self) -> None:
        await Figures(self.backend, "What would have been given").show(worth.Replay(None, _REPLAYED))

    async def action_behind(self) -> None:
        if row := self.list.current:
            await record_detail.list_sessions(self.backend, row.record)

    async def action_view(self) -> None:
        if row := self.list.current:
            await record_detail.view(self.backend, row.record, self.names)

    async def action_archive(self) -> None:
        await archive_listed(self, {row.record: row.title for row in self.selected()})

    def action_feedback(self, feedback: Feedback) -> None:
        for row in self.selected(marks=False):
            self.give_feedback(feedback, row.title, row.record)
