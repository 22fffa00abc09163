"""The help sheet, the palette and the manual's key reference, all made from the bindings themselves."""

from collections.abc import Awaitable, Callable
from functools import partial

from textual.binding import Binding

from memdesk.console.bindings import declared, key_names
from memdesk.console.blocks import Block, para, section
from memdesk.console.dialogs.editor import Editor
from memdesk.console.dialogs.picker import Option, Picker
from memdesk.console.dialogs.reader import Reader
from memdesk.console.frame import PAGES, Frame, page_class
from memdesk.console.ink import CODE, KEY, WARN, ink
from memdesk.console.page import Page
from memdesk.console.widgets.rows import RowList

_SIGNS = (
    ("≈", CODE, "It revises a stored record"),
    ("!", WARN, "You were correcting the agent"),
    ("×3", WARN, "It came up in three sessions"),
    ("↻", WARN, "You had to say it again, although its record had been recalled"),
)


def reference() -> str:
    """Markdown: a heading and a table for each group of keys."""
    tables = []
    for title, bindings in _groups().items():
        rows = (f"| {' '.join(f'`{name}`' for name in key_names(one))} | {one.tooltip} |\n" for one in bindings)
        tables.append(f"## {title}\n\n| key | does |\n|---|---|\n{''.join(rows)}")
    return "\n".join(tables)


def help_sheet(page: str) -> Reader:
    """That screen's keys first."""
    groups = _groups()
    blocks: list[Block] = []
    for title in dict.fromkeys([page, *groups]):
        blocks += section(title)
        blocks += (para(one.tooltip, lead=(f"  {' '.join(key_names(one)):<15}", KEY)) for one in groups[title])
        if title == "Review":
            blocks += (para(meaning, lead=(f"  {sign:<15}", style)) for sign, style, meaning in _SIGNS)
    return Reader(ink("Keys"), blocks[1:])


def palette(frame: Frame) -> Picker[Callable[[], Awaitable[object]]]:
    """This screen's actions first, and the themes last."""
    app, page = frame.app, frame.page
    groups = (
        (page.TITLE, page, [*declared(type(page)), *declared(Page)]),
        ("Everywhere", frame, [one for one in declared(Frame) if one.action != "palette"]),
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
    picker.offer([*actions, *themes])
    return picker.add_class("-list")


def _groups() -> dict[str, list[Binding]]:
    shared = {"Everywhere": declared(Frame), "In any list": [*declared(RowList), *declared(Page)]}
    return shared | {title: declared(page_class(title)) for title in PAGES} | {"In the editor": declared(Editor)}
