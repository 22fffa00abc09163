"""The Textual application: themes, the palette, the order of keys, and quitting."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from textual import events
from textual.app import App, SystemCommand
from textual.filter import LineFilter, NoColor
from textual.screen import Screen

import memdesk_styles
from memdesk.console import errands
from memdesk.console.bindings import declared, key_names
from memdesk.console.frame import Frame
from memdesk.console.link import Link
from memdesk.console.page import Page
from memdesk.console.themes import DARK, LIGHT
from memdesk.queue.glance import Glance


class Console(App[None]):
    TITLE = "memdesk"
    CSS_PATH = Path(memdesk_styles.__file__).with_name("console.tcss")

    def __init__(self, link: Link, first: Glance, theme: str = "dark") -> None:
        super().__init__()
        self.link = link
        self.frame = Frame(link, first)
        self.animation_level = "none"
        self._quitting = False
        link.deliver = self._deliver
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = self._saved_theme = theme if theme in self.available_themes else "dark"
        if self.theme != theme:
            self.call_later(link.say, f'There is no theme "{theme}". ctrl+p, then "theme", lists them.', "failed")

    def get_default_screen(self) -> Screen[None]:
        return self.frame

    def get_line_filters(self) -> Sequence[LineFilter]:
        """Under NO_COLOR, Textual would still paint shades of grey."""
        return [NoColor()] if self.no_color else super().get_line_filters()

    def on_mount(self) -> None:
        self.theme_changed_signal.subscribe(self, lambda _: self._save_theme())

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

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        if screen is not self.frame:
            return
        page = self.frame.page
        for owner, bindings in ((page, [*declared(type(page)), *declared(Page)]), (screen, declared(Frame))):
            for binding in bindings:
                keys = " or ".join(key_names(binding))
                yield SystemCommand(binding.tooltip, keys, partial(self.run_action, binding.action, owner))
        yield SystemCommand("Choose a theme", "any of Textual's", self.action_change_theme)

    def action_flip_theme(self) -> None:
        self.theme = "light" if self.current_theme.dark else "dark"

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

    def _save_theme(self) -> None:
        if self.theme != self._saved_theme:
            self._saved_theme = self.theme
            self.link.ask("theme", partial(errands.save_theme, self.link, self.theme), str)
