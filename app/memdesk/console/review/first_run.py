"""What Review offers before the hooks are installed, and says when nothing is pending."""

from collections.abc import Sequence

from memdesk.console.styled_text import Part, hint, joined, styled
from memdesk.console.theme import WARN
from memdesk.console.widgets.bars import Bar, Item


class FirstRunBar(Bar):
    """On a first run, offers to install the hooks, to backfill, or to try the demo."""

    def items(self) -> tuple[Sequence[Item], Sequence[Item]]:
        offers = {"W": "wire them", "B": "backfill", "T": "try the demo"}
        warning = Item(styled((" ▲ The hooks are not installed. ", WARN)))
        return [warning, *(Item(styled(" ", hint(key, what), " "), key) for key, what in offers.items())], []

    def advice(self) -> list[Part]:
        """Return the text for an empty Review list."""
        if not self.display:
            return [
                "Nothing is pending.",
                "Lessons arrive here while you work with a coding agent.",
                "",
                joined([hint("B", "backfill from past sessions"), hint("3", "browse the store")], "    "),
            ]
        steps = {
            "W": "wire the hooks into your coding agents",
            "B": "backfill from past sessions",
            "T": "try the demo, in a throwaway home",
        }
        intro = "It proposes lessons from your agents' sessions, and recalls those that you keep."
        return ["Welcome to memdesk.", intro, "", *(hint(key, f" {step}") for key, step in steps.items())]
