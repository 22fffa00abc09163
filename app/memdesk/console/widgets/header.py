"""The screens' tabs, the store, its health and today's spend."""

from collections.abc import Sequence

from memdesk.console.ink import ACCENT, BAD, FAINT, GOOD, KEY, MUTED, WARN, ink
from memdesk.console.widgets.bars import Bar, Item
from memdesk.model.activity import Fault
from memdesk.model.text import count


class Header(Bar):
    def __init__(self, titles: Sequence[str]) -> None:
        super().__init__()
        self.titles = titles
        self.active = titles[0]
        self.pending = 0
        self.store = ""
        self.records: int | None = None
        self.spend = 0.0
        self.faults: Sequence[Fault] = ()

    def items(self) -> tuple[Sequence[Item], Sequence[Item]]:
        """The fullest form that fits."""
        for squeeze in range(5):
            left, right = self._tabs(squeeze), self._figures(squeeze)
            if sum(item.content.cell_length for item in (*left, *right)) <= self.size.width:
                break
        return left, right

    def _tabs(self, squeeze: int) -> list[Item]:
        tabs = [Item(ink((" memdesk ", f"bold {ACCENT}"), " "))] if squeeze < 1 else []
        lit = "reverse" if self.app.no_color else "on $primary 25%"
        for number, title in enumerate(self.titles, 1):
            active = title == self.active
            name = f" {title}" if active or squeeze < 4 else ""
            pending = f" {self.pending:,}" if number == 1 and self.pending else ""
            tab = ink(
                " ", (str(number), ACCENT if active else FAINT), (name, "bold" if active else MUTED), (pending, KEY)
            )
            tab = ink(tab, " " if active or pending or squeeze < 3 else "")
            tabs.append(Item(tab.stylize_before(lit) if active else tab, str(number)))
        return tabs

    def _figures(self, squeeze: int) -> list[Item]:
        loud = [fault for fault in self.faults if not fault.quiet]
        alone = any(fault.quiet and fault.area in ("search", "store") for fault in self.faults)
        if loud:
            health = ink((f"✗ {count(len(loud), 'fault')} (!)  ", f"bold {BAD}"))
        else:
            health = ink(("▲ notice (!)  " if self.faults and not alone else "", WARN))
        sound = not any(fault.area == "store" for fault in loud) and not alone
        store = ink(("● " if sound else "○ ", GOOD if sound else WARN), self.store) if self.store else ink()
        state = " local copy only" if alone else "" if self.records is None else f" {self.records:,}"
        spend = f"  ${self.spend:.2f}{' today' if squeeze < 2 else ''} "
        return [
            Item(ink(" ", health, store, (state, WARN if alone else MUTED)), "exclamation_mark"),
            Item(ink((spend, MUTED))),
        ]
