"""What a first run offers: to wire the hooks, to backfill, or to try the demo. It never takes the keyboard."""

from collections.abc import Callable, Sequence
from functools import partial

from memdesk.api import requests
from memdesk.console.styled_text import Part, hint, joined, styled
from memdesk.console.theme import WARN
from memdesk.console.widgets.bars import Bar, Item
from memdesk.console.workers import Link


class Offer(Bar):
    def __init__(self, link: Link, changed: Callable[[], object]) -> None:
        super().__init__()
        self._link, self._changed = link, changed
        self.display = False

    def check(self) -> None:
        def checked(wired: bool) -> None:
            if self.display == wired:
                self.display = not wired
                self._changed()

        self._link.ask("wiring", partial(self._link.call, requests.CheckInstalled()), checked)

    def items(self) -> tuple[Sequence[Item], Sequence[Item]]:
        offers = {"W": "wire them", "B": "backfill", "T": "try the demo"}
        said = Item(styled((" ▲ The hooks are not installed. ", WARN)))
        return [said, *(Item(styled(" ", hint(key, what), " "), key) for key, what in offers.items())], []

    def advice(self) -> list[Part]:
        """For an empty list."""
        if not self.display:
            return [
                "Nothing is pending.",
                "Lessons arrive here while you work in Claude Code.",
                "",
                joined([hint("B", "backfill from past sessions"), hint("3", "browse the store")], "    "),
            ]
        steps = {
            "W": "wire the hooks into Claude Code",
            "B": "backfill from past sessions",
            "T": "try the demo, in a throwaway home",
        }
        intro = "It proposes lessons from your Claude Code sessions, and recalls those that you keep."
        return [
            "Welcome to memdesk.",
            intro,
            "",
            *(hint(key, f" {step}") for key, step in steps.items()),
        ]
