"""The Textual application: themes, the order of keys, and quitting."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from textual import events
from textual.app import App
from textual.filter import LineFilter, NoColor
from textual.screen import Screen

import memdesk_styles
from memdesk.config.loading import save_settings
from memdesk.console.main_screen import MainScreen
from memdesk.console.theme import DARK, LIGHT
from memdesk.console.workers import Backend
from memdesk.model.errors import MemdeskError
from memdesk.state.first_page import FirstPage


class Console(App[None], inherit_bindings=False):
    """Leaves out Textual's ctrl+q, which would quit from the editor, and its palette, which drops keys typed ahead."""

    TITLE = "memdesk"
    ENABLE_COMMAND_PALETTE = False
    CSS_PATH = Path(memdesk_styles.__file__).with_name("console.tcss")

    def __init__(self, backend: Backend, first: FirstPage, theme: str = "dark") -> None:
        super().__init__()
        self.backend = backend
        self.main_screen = MainScreen(backend, first)
        self.animation_level = "none"
        self._quitting = False
        backend.app, backend.say = self, self.main_screen.status.say
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = theme if theme in self.available_themes else "dark"
        self._styled_for = self.theme
        self.stylesheet.set_variables(self.get_css_variables())
        if self.theme != theme:
            self.call_later(backend.say, f'There is no theme "{theme}". ctrl+p, then "theme", lists them.', "failed")

    def refresh_css(self, animate: bool = True) -> None:
        """Choosing the first theme would have the stylesheet parsed a second time before the first frame."""
        if self._styled_for != self.theme:
            self._styled_for = self.theme
            super().refresh_css(animate)

    def get_default_screen(self) -> Screen[None]:
        return self.main_screen

    def get_line_filters(self) -> Sequence[LineFilter]:
        """Under NO_COLOR, Textual would still paint shades of grey."""
        return [NoColor()] if self.no_color else super().get_line_filters()

    async def on_event(self, event: events.Event) -> None:
        """Wait until a text field has handled its key, so that text and commands apply in the order typed."""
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

    async def run_action(self, *args: Any, **options: Any) -> bool:
        """Show an action's error in the status line."""
        try:
            return await super().run_action(*args, **options)
        except MemdeskError as error:
            self.backend.say(str(error), "failed")
            return True

    def action_use_theme(self, theme: str) -> None:
        self.theme = theme
        self.backend.start("theme", lambda: self.backend.run(save_settings, self.backend.caller, {"theme": theme}))

    def action_flip_theme(self) -> None:
        self.action_use_theme("light" if self.current_theme.dark else "dark")

    async def action_quit(self) -> None:
        if past := self.main_screen.review.first_run.reading:
            past.stopping.set()
        if self._quitting or not (self.backend.writes or past):
            self.exit()
        else:
            self._quitting = True
            self.backend.say("Finishing what is under way. q again leaves at once.", "busy")
            self.backend.start("quit", self._quit_when_done)

    async def _quit_when_done(self) -> None:
        while self.backend.writes or self.main_screen.review.first_run.reading:
            await asyncio.sleep(0.02)
        self._quitting = False
        if not self.main_screen.status.failing:
            self.exit()
