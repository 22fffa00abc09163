"""The Textual application: themes, the order of keys, and quitting."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from textual import events
from textual.app import App
from textual.filter import LineFilter, NoColor
from textual.screen import Screen
from textual.theme import Theme

import memdesk_styles
from memdesk.console import workers
from memdesk.console.main_screen import MainScreen
from memdesk.console.workers import Link
from memdesk.state.first_page import FirstPage

DARK = Theme(
    name="dark",
    primary="#7aa2f7",
    secondary="#5fc9c0",
    accent="#f2a65a",
    success="#7fcf8f",
    warning="#e5c07b",
    error="#f2748a",
    foreground="#d9deec",
    background="#14161f",
    surface="#1b1e2b",
    panel="#242939",
    variables={
        "text-primary": "#8fb1ff",
        "text-secondary": "#6fd3ca",
        "text-accent": "#f7b267",
        "text-success": "#8fdb9d",
        "text-warning": "#e9c783",
        "text-error": "#ff8a9d",
    },
)
LIGHT = Theme(
    name="light",
    dark=False,
    primary="#3563d4",
    secondary="#0b7f86",
    accent="#c2570c",
    success="#1f8a45",
    warning="#a06a00",
    error="#cc2f4a",
    foreground="#161a28",
    background="#fbfaf7",
    surface="#f1f0ec",
    panel="#e6e6e4",
    variables={
        "text-primary": "#2a53bd",
        "text-secondary": "#086d73",
        "text-accent": "#b04a05",
        "text-success": "#17703a",
        "text-warning": "#8a5a00",
        "text-error": "#b8233d",
    },
)


class Console(App[None], inherit_bindings=False):
    """Without Textual's ctrl+q, which quits from inside the editor, and its palette, which drops keys typed ahead."""

    TITLE = "memdesk"
    ENABLE_COMMAND_PALETTE = False
    CSS_PATH = Path(memdesk_styles.__file__).with_name("console.tcss")

    def __init__(self, link: Link, first: FirstPage, theme: str = "dark") -> None:
        super().__init__()
        self.link = link
        self.frame = MainScreen(link, first)
        self.animation_level = "none"
        self._quitting = False
        link.deliver = self._deliver
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = theme if theme in self.available_themes else "dark"
        if self.theme != theme:
            self.call_later(link.say, f'There is no theme "{theme}". ctrl+p, then "theme", lists them.', "failed")

    def get_default_screen(self) -> Screen[None]:
        return self.frame

    def get_line_filters(self) -> Sequence[LineFilter]:
        """Under NO_COLOR, Textual would still paint shades of grey."""
        return [NoColor()] if self.no_color else super().get_line_filters()

    async def on_event(self, event: events.Event) -> None:
        """A field takes its keys in a task of its own. Waiting for it keeps text and commands in the order typed."""
        typed = isinstance(event, events.Key) and not event.is_forwarded
        if typed:
            self.frame.key_pressed()
        field = self.focused if typed else None
        await super().on_event(event)
        if field and field is self.focused and field.check_consume_key("a", "a"):
            taken = asyncio.Event()
            field.call_later(taken.set)
            with suppress(TimeoutError):
                await asyncio.wait_for(taken.wait(), 1)

    def action_use_theme(self, theme: str) -> None:
        self.theme = theme
        self.link.ask("theme", partial(workers.save_theme, self.link, theme), str)

    def action_flip_theme(self) -> None:
        self.action_use_theme("light" if self.current_theme.dark else "dark")

    async def action_quit(self) -> None:
        if self._quitting or not self.link.acting:
            self.exit()
        else:
            self._quitting = True
            self.link.say("Finishing what is under way. q again leaves at once.", "busy")
            self.link.after_actions(self._quit_unless_failed)

    def _quit_unless_failed(self) -> None:
        self._quitting = False
        if not self.frame.status.failing:
            self.exit()

    def _deliver(self, *call: object) -> None:
        with suppress(RuntimeError):  # The console has closed.
            self.call_later(self._receive, *call)

    def _receive(self, then: Callable[[object], object], result: object) -> object:
        return None if self._exit else then(result)
