"""The line above Review that guides a first run, and what Review says when nothing is pending."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from memdesk.console.styled_text import Part, hint, styled
from memdesk.console.theme import ACCENT, FAINT, WARN
from memdesk.console.widgets.bars import Bar, Item
from memdesk.text.strings import count

if TYPE_CHECKING:
    from memdesk.api.past import Past

_BAR_WIDTH = 16


class FirstRunBar(Bar):
    """Shows how far the past has been read, or that the hooks are missing, or that this is the demo."""

    def __init__(self) -> None:
        super().__init__()
        self.display = False
        self.wired = True
        self.reading: Past | None = None
        self.tour: Sequence[str] = ()
        """The lines of the demo's tour. No other home has one."""

    def update(self) -> None:
        self.display = bool(self.reading or self.tour or not self.wired)
        self.set_class(not self.wired, "-warning")
        self.refresh()

    def items(self) -> tuple[Sequence[Item], Sequence[Item]]:
        if past := self.reading:
            done, total = past.sessions_read, len(past.sessions)
            full = _BAR_WIDTH * done // max(total, 1)
            bar = styled(" ", ("━" * full, ACCENT), ("─" * (_BAR_WIDTH - full), FAINT))
            text = styled(bar, f" {done:,} of {count(total, 'session')} read, {count(past.proposed, 'candidate')} ")
            offers = {"B": "stopping…" if past.stopping.is_set() else "stops"}
        elif self.tour:
            text, offers = styled(" The demo. "), {"T": "shows where to look: triggers, a guard, history and tidy"}
        else:
            text = styled((" ▲ The hooks are not installed. ", WARN))
            offers = {"W": "wire them", "B": "backfill", "T": "try the demo"}
        return [Item(text), *(Item(styled(" ", hint(key, what), " "), key) for key, what in offers.items())], []

    def advice(self) -> list[Part]:
        """Return the text for an empty Review list."""
        steps = {"B": "find lessons in past sessions and instruction files"}
        if self.wired:
            opening = ["Nothing is pending.", "Lessons arrive here while you work with a coding agent."]
            steps["3"] = "browse the store"
        else:
            intro = "It proposes lessons from your agents' sessions, and recalls those that you keep."
            opening = ["Welcome to memdesk.", intro]
            steps = {"W": "wire the hooks into your coding agents", **steps, "T": "try the demo, in a throwaway home"}
        return [*opening, "", *(hint(key, f" {step}") for key, step in steps.items())]
