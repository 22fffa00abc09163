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

import memdesk_styles
from memdesk.console import workers
from memdesk.console.main_screen import MainScreen
from memdesk.console.theme import DARK, LIGHT
from memdesk.console.workers import Link
from memdesk.state.first_page import FirstPage


class Console(App[None], inherit_bindings=False):
    """Without Textual's ctrl+q, which quits from inside the editor, and its palette, which drops keys typed ahead."""

    TITLE = "memdesk"
    ENABLE_COMMAND_PALETTE = False
    CSS_PATH = Path(memdesk_styles.__file__).with_name("console.tcss")

    def __init__(self, link: Link, first: FirstPage, theme: str = "dark") -> None:
        super().__init__()
        self.link = link
        self.main_screen = MainScreen(link, first)
        self.animation_level = "none"
        self._quitting = False
        link.deliver = self._deliver
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = theme if theme in self.available_themes else "dark"
        if self.theme != theme:
            self.call_later(link.say, f'There is no theme "{theme}". ctrl+p, then "theme", lists them.', "failed")

    def get_default_screen(self) -> Screen[None]:
        return self.main_screen

    def get_line_filters(self) -> Sequence[LineFilter]:
        """Under NO_COLOR, Textual would still paint shades of grey."""
        return [NoColor()] if self.no_color else super().get_line_filters()

    async def on_event(self, event: events.Event) -> None:
        """A field takes its keys in a task of its own. Waiting for it keeps text and commands in the order typed."""
        typed = isinstance(event, events.Key) and not event.is_forwarded
        if typed:
            self.main_screen.key_pressed()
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
        if not self.main_screen.status.failing:
            self.exit()

    def _deliver(self, *call: object) -> None:
        with suppress(RuntimeError):  # The console has closed.
            self.call_later(self._receive, *call)

    def _receive(self, then: Callable[[object], object], result: object) -> object:
        return None if self._exit else then(result)
