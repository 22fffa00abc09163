"""The help dialog, the palette and the manual's key reference, all made from the bindings themselves."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from textual.binding import Binding
from textual.screen import Screen

from memdesk.console.bindings import declared, key_names
from memdesk.console.dialogs import Option, Picker, Reader
from memdesk.console.page import Page
from memdesk.console.styled_text import styled
from memdesk.console.theme import ACCENT, CODE, KEY, WARN
from memdesk.console.widgets.text_pane import Block, para, section

_SIGNS = (
    ("≈", CODE, "It revises a stored record"),
    ("!", WARN, "You were correcting the agent"),
    ("╭ ╰", ACCENT, "These are alike"),
    ("×3", WARN, "It came up in three sessions"),
    ("↻", WARN, "You had to say it again, although its record had been recalled"),
)


def reference(groups: dict[str, list[Binding]]) -> str:
    """Return the manual's key reference: a Markdown heading and table for each group."""
    tables = []
    for title, bindings in groups.items():
        rows = (f"| {' '.join(f'`{name}`' for name in key_names(one))} | {one.tooltip} |\n" for one in bindings)
        tables.append(f"## {title}\n\n| key | does |\n|---|---|\n{''.join(rows)}")
    return "\n".join(tables)


def help_dialog(groups: dict[str, list[Binding]], page: str) -> Reader:
    """List every key, starting with those of `page`."""
    blocks: list[Block] = []
    for title in dict.fromkeys([page, *groups]):
        blocks += section(title)
        blocks += (para(one.tooltip, lead=(f"  {' '.join(key_names(one)):<15}", KEY)) for one in groups[title])
        if title == "Review":
            blocks += (para(meaning, lead=(f"  {sign:<15}", style)) for sign, style, meaning in _SIGNS)
    return Reader(styled("Keys"), blocks[1:])


def palette(screen: Screen[None], page: Page[Any]) -> Picker[Callable[[], Awaitable[object]]]:
    """List the page's actions, then the global ones, then the themes."""
    app = screen.app
    groups = (
        (page.TITLE, page, [*declared(type(page)), *declared(Page)]),
        ("Everywhere", screen, [one for one in declared(type(screen)) if one.action != "palette"]),
    )
    actions = (
        Option(partial(app.run_action, one.action, owner), one.tooltip, title, " ".join(key_names(one)))
        for title, owner, bindings in groups
        for one in bindings
    )
    themes = (
        Option(partial(app.run_action, ("app", "use_theme", (name,))), f"Use the theme {name}", "Themes")
        for name in sorted(app.available_themes)
    )
    picker: Picker[Callable[[], Awaitable[object]]] = Picker("Actions", "find an action by name", lambda run: run())
    picker.set_options([*actions, *themes])
    return picker.add_class("-list")
