"""The lines above and below every screen."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.widget import Widget

from memdesk.console.bindings import key_names
from memdesk.console.styled_text import hint, line, styled
from memdesk.console.theme import ACCENT, BAD, FAINT, GOOD, KEY, MUTED, WARN
from memdesk.console.workers import Tone
from memdesk.model.activity import Fault
from memdesk.text.strings import count, one_line

_SIGNS = {"busy": ("◌", ACCENT), "done": ("✓", GOOD), "note": ("·", MUTED), "failed": ("✗", BAD)}


class Item(NamedTuple):
    content: Content
    key: str = ""
    """The key that a click on it presses."""


class Bar(Widget):
    """Items from the left and from the right. Those on the left that do not fit are left out."""

    ALLOW_SELECT = False

    def items(self) -> tuple[Sequence[Item], Sequence[Item]]:
        raise NotImplementedError

    def render(self) -> Content:
        return styled(*(item.content for item in self._placed()))

    def on_click(self, event: events.Click) -> None:
        x = event.x
        for item in self._placed():
            if 0 <= x < item.content.cell_length and item.key:
                self.app.simulate_key(item.key)
            x -= item.content.cell_length

    def _placed(self) -> list[Item]:
        left, right = self.items()
        room = self.size.width - sum(item.content.cell_length for item in right)
        placed = []
        for item in left:
            if item.content.cell_length > room:
                break
            room -= item.content.cell_length
            placed.append(item)
        return [*placed, Item(Content(" " * room)), *right]


class KeyBar(Bar):
    """The few keys that matter most here."""

    def __init__(self, left: Sequence[Binding] = (), right: Sequence[Binding] = ()) -> None:
        super().__init__()
        self.show(left, right)

    def show(self, left: Sequence[Binding], right: Sequence[Binding]) -> None:
        self._items = [_item(one) for one in left if one.show], [_item(one) for one in right if one.show]
        self.refresh()

    def items(self) -> tuple[Sequence[Item], Sequence[Item]]:
        return self._items


class Status(Widget):
    """The result of the last action. The next key clears a note or a failure. A failure stays above later messages.

    Its last line names what `u` would undo, which may be an earlier action or someone else's.
    """

    def __init__(self, undoable: Callable[[], str] = str) -> None:
        super().__init__()
        self._undoable = undoable
        self._failure = self._message = Content("")
        self._is_note = False

    def say(self, text: str, tone: Tone) -> None:
        (sign, style), self._is_note = _SIGNS[tone], tone == "note"
        if tone == "failed":
            self._failure, self._message = styled((f"{sign} {one_line(text, 700)}", style)), Content("")
        else:
            self._message = styled((f"{sign} ", style), line(text))
        self.refresh(layout=True)

    @property
    def failing(self) -> bool:
        return bool(self._failure.plain)

    def acknowledge(self) -> None:
        if self.failing or self._is_note:
            if self._is_note:
                self._message = Content("")
            self._failure, self._is_note = Content(""), False
            self.refresh(layout=True)

    def render(self) -> Content:
        action = self._undoable()
        undo = styled(hint("u", f"undoes {action}") if action else "").truncate(self.size.width, ellipsis=True)
        return Content("\n").join(part for part in (self._failure, self._message, undo) if part.plain)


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
        """Return the least compact form that fits."""
        for level in range(5):
            left, right = self._tabs(level), self._figures(level)
            if sum(item.content.cell_length for item in (*left, *right)) <= self.size.width:
                break
        return left, right

    def _tabs(self, level: int) -> list[Item]:
        """A higher `level` leaves out more."""
        tabs = [Item(styled((" memdesk ", f"bold {ACCENT}"), " "))] if level < 1 else []
        highlight = "reverse" if self.app.no_color else "on $primary 25%"
        for number, title in enumerate(self.titles, 1):
            active = title == self.active
            name = f" {title}" if active or level < 4 else ""
            pending = f" {self.pending:,}" if number == 1 and self.pending else ""
            label = styled((str(number), ACCENT if active else FAINT), (name, "bold" if active else MUTED))
            tab = styled(" ", label, (pending, KEY), " " if active or pending or level < 3 else "")
            tabs.append(Item(tab.stylize_before(highlight) if active else tab, str(number)))
        return tabs

    def _figures(self, level: int) -> list[Item]:
        errors = [fault for fault in self.faults if not fault.quiet]
        local_only = any(fault.quiet and fault.area in ("search", "store", "team") for fault in self.faults)
        if errors:
            health = styled((f"✗ {count(len(errors), 'fault')} (!)  ", f"bold {BAD}"))
        else:
            health = styled(("▲ notice (!)  " if self.faults and not local_only else "", WARN))
        healthy = not any(fault.area == "store" for fault in errors) and not local_only
        store = styled(("● " if healthy else "○ ", GOOD if healthy else WARN), self.store) if self.store else styled()
        state = " local copy only" if local_only else "" if self.records is None else f" {self.records:,}"
        spend = f"  ${self.spend:.2f}{' today' if level < 2 else ''} "
        return [
            Item(styled(" ", health, store, (state, WARN if local_only else MUTED)), "exclamation_mark"),
            Item(styled((spend, MUTED))),
        ]


def _item(binding: Binding) -> Item:
    return Item(styled(" ", hint(key_names(binding)[0], binding.description), " "), binding.key.split(",")[0])
