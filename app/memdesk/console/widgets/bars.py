"""The lines above and below every screen."""

from collections.abc import Sequence
from typing import NamedTuple

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.widget import Widget

from memdesk.console.bindings import key_names
from memdesk.console.ink import ACCENT, BAD, GOOD, MUTED, hint, ink, line
from memdesk.console.link import Tone
from memdesk.model.text import one_line

_SIGNS = {"busy": ("◌", ACCENT), "done": ("✓", GOOD), "note": ("·", MUTED), "failed": ("✗", BAD)}


class Item(NamedTuple):
    content: Content
    key: str = ""
    """What a click on it presses."""


class Bar(Widget):
    """Items from the left and from the right. Those on the left that do not fit are left out."""

    ALLOW_SELECT = False

    def items(self) -> tuple[Sequence[Item], Sequence[Item]]:
        raise NotImplementedError

    def render(self) -> Content:
        return ink(*(item.content for item in self._placed()))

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
        self.offer(left, right)

    def offer(self, left: Sequence[Binding], right: Sequence[Binding]) -> None:
        self._items = [_item(one) for one in left if one.show], [_item(one) for one in right if one.show]
        self.refresh()

    def items(self) -> tuple[Sequence[Item], Sequence[Item]]:
        return self._items


class Status(Widget):
    """What the last action came to. A note stays until the next key, as does a failure, above any later news."""

    def __init__(self) -> None:
        super().__init__()
        self._failure = self._news = Content("")
        self._noted = False

    def say(self, text: str, tone: Tone) -> None:
        (sign, style), self._noted = _SIGNS[tone], tone == "note"
        if tone == "failed":
            self._failure, self._news = ink((f"{sign} {one_line(text, 700)}", style)), Content("")
        else:
            said, undoable, _ = text.partition(" · u undo")
            self._news = ink((f"{sign} ", style), line(said), ink("  ", hint("u", "undo")) if undoable else "")
        self.refresh(layout=True)

    @property
    def failing(self) -> bool:
        return bool(self._failure.plain)

    def acknowledge(self) -> None:
        if self.failing or self._noted:
            self._failure, self._news, self._noted = Content(""), Content("") if self._noted else self._news, False
            self.refresh(layout=True)

    def render(self) -> Content:
        return Content("\n").join(part for part in (self._failure, self._news) if part.plain)


def _item(binding: Binding) -> Item:
    return Item(ink(" ", hint(key_names(binding)[0], binding.description), " "), binding.key.split(",")[0])
