"""Servings over time: a bar chart, and sparklines."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from textual.content import Content
from textual.widget import Widget

from memdesk.console.ink import ACCENT, FAINT, MUTED, ink, joined, short_number, spread
from memdesk.model.text import count

_EIGHTHS = " ▁▂▃▄▅▆▇█"
_AXIS = 6


def sparkline(values: Sequence[int]) -> Content:
    top = max(*values, 3)  # A single serving is no peak.
    return ink(*((_EIGHTHS[-(-value * 7 // top)], ACCENT) if value else ("·", FAINT) for value in values))


class Chart(Widget):
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__(classes="pane")
        self._days: Sequence[Mapping[str, Any]] = ()

    def show(self, days: Sequence[Mapping[str, Any]]) -> None:
        """From `reports.daily`."""
        if days == self._days:
            return
        self._days = days
        servings, prompts, tokens = (sum(day[name] for day in days) for name in ("servings", "prompts", "tokens"))
        figures = (f"{servings:,} in {len(days)} days", count(prompts, "prompt"), f"{short_number(tokens)} tokens")
        self.border_title = joined(["Servings a day", *((figure, f"not bold {MUTED}") for figure in figures)])
        self.refresh()

    def render(self) -> Content:
        height, room = self.size.height - 1, self.size.width - _AXIS
        if not self._days or height < 1 or room < 1:
            return ink()
        step = max(room // len(self._days), 1)
        days = self._days[-(room // step) :]
        top = max(day["servings"] for day in days)
        levels = [-(-day["servings"] * height * 8 // (top or 1)) for day in days]
        lines = []
        for row in reversed(range(height)):
            label = short_number(top) if row == height - 1 else "" if row else "0"
            bars = (_EIGHTHS[max(min(level - row * 8, 8), 0)] * max(step - 1, 1) for level in levels)
            lines.append(ink((f"{label:>5} ", MUTED), ("".join(bar.ljust(step) for bar in bars), "$primary")))
        first = date.fromisoformat(days[0]["day"])
        dates = spread(step * len(days) - 1, ink((f"{first.day} {first:%b}", MUTED)), ink(("today", MUTED)))
        return Content("\n").join([*lines, ink(" " * _AXIS, dates)])
