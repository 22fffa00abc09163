"""How the console's keys are declared and named."""

from textual.binding import Binding
from textual.keys import format_key

_NAMES = {"escape": "esc", "enter": "enter", "delete": "del", "pageup": "pgup", "pagedown": "pgdn"}


def key(keys: str, action: str, label: str, meaning: str, *, show: bool = False) -> Binding:
    """`label` is for the key bar, and `meaning` for the help, the palette and the manual.

    Priority bindings run as the key is read, so keys typed ahead apply in order.
    """
    return Binding(keys, action, label, show=show, priority=True, tooltip=meaning, id=action)


def key_names(binding: Binding) -> list[str]:
    return [_NAMES.get(name) or format_key(name) for name in binding.key.split(",")]


def declared(owner: type) -> list[Binding]:
    """Return the class's own bindings, without inherited ones."""
    return [binding for binding in vars(owner).get("BINDINGS", ()) if isinstance(binding, Binding)]


MOVING = [
    key("j,down", "move(1)", "down", "Next row"),
    key("k,up", "move(-1)", "up", "Previous row"),
    key("pagedown,ctrl+d", "page(1)", "page down", "A page down"),
    key("pageup,ctrl+u", "page(-1)", "page up", "A page up"),
    key("g,home", "move(-1_000_000_000)", "first", "First row"),
    key("G,end", "move(1_000_000_000)", "last", "Last row"),
]
MARKING = [
    key("space", "mark", "mark", "Mark or unmark, to act on several at once", show=True),
    key("a", "mark_all", "mark all", "Mark all that the filter shows, or unmark them"),
]
FEEDBACK = [
    key("plus,equals_sign", "feedback('helpful')", "helpful", "Mark the serving helpful", show=True),
    key("minus", "feedback('noise')", "noise", "Mark the serving as noise, so similar prompts get it less", show=True),
]
