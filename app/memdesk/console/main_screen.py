"""The frame around the six screens, and the keys that work on all of them."""

import gc
import importlib
import threading
from typing import TYPE_CHECKING, Any

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.screen import Screen

from memdesk.api import requests
from memdesk.api.results import Decision
from memdesk.console import workers
from memdesk.console.bindings import declared, key
from memdesk.console.page import Page
from memdesk.console.review.page import ReviewPage
from memdesk.console.widgets.bars import Header, KeyBar, Status
from memdesk.console.widgets.rows import RowList
from memdesk.console.workers import Link
from memdesk.model.activity import Fault
from memdesk.state.first_page import FirstPage
from memdesk.text.strings import count, one_line

if TYPE_CHECKING:
    from memdesk.console.watcher import QueueChanged

PAGES = {
    "Review": "review.page",
    "Live": "live.page",
    "Store": "store.page",
    "Served": "served",
    "Sessions": "sessions",
    "Settled": "settled",
}
"""Each screen's module, which is imported once the first screen is up."""
_TIMELINE = "Timeline"
AGEING_SECONDS = 30


def page_class(title: str) -> type[Page[Any]]:
    found: type[Page[Any]] = getattr(importlib.import_module(f"memdesk.console.{PAGES[title]}"), f"{title}Page")
    return found


class MainScreen(Screen[None], inherit_bindings=False):
    AUTO_FOCUS = "RowList"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (100, "-wide")]
    BINDINGS = [
        key("1", "show('Review')", "Review", "Review: the pending candidates"),
        key("2", "show('Live')", "Live", "Live: recall as it happens"),
        key("3,M", "show('Store')", "Store", "Store: search and edit the records"),
        key("4", "show('Served')", "Served", "Served: how often each record is recalled"),
        key("5", "show('Sessions')", "Sessions", "Sessions: what each one did and cost"),
        key("6", "show('Settled')", "Settled", "Settled: every disposition"),
        key("l,right", "turn(1)", "next screen", "Next screen"),
        key("h,left", "turn(-1)", "previous screen", "Previous screen"),
        key("u", "undo", "undo", "Undo the last action, with what it wrote"),
        key("exclamation_mark", "faults", "faults", "Show the open faults"),
        key("t", "app.flip_theme", "theme", "Switch between the light and the dark theme"),
        key("W", "wire", "wire", "Wire the hooks into Claude Code"),
        key("B", "run('backfill')", "backfill", "Backfill: capture from past transcripts"),
        key("T", "run('demo')", "demo", "Try the demo, in a throwaway home"),
        key("ctrl+p,colon", "palette", "palette", "Find any action by name"),
        key("question_mark,f1", "help", "help", "List the keys", show=True),
        key("q,ctrl+c", "app.quit", "quit", "Quit, once the actions under way are done"),
    ]

    def __init__(self, link: Link, first: FirstPage) -> None:
        super().__init__()
        self.link = link
        self.header, self.status, self.keys = Header(list(PAGES)), Status(), KeyBar()
        self.review = ReviewPage(link, first)
        self.page: Page[Any] = self.review
        self.last_change: QueueChanged | None = None
        self.keys_pressed = 0
        self.header.pending = first.pending
        self._pages: dict[str, Page[Any]] = {"Review": self.review}
        self._body = Container(self.review, id="body")
        self._stop = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="watcher", daemon=True)
        link.say = self.status.say

    def compose(self) -> ComposeResult:
        yield from (self.header, self._body, self.status, self.keys)

    def on_mount(self) -> None:
        self._offer_keys()
        self.set_interval(AGEING_SECONDS, lambda: self.page.age())  # noqa: PLW0108 (the page changes)
        self.call_after_refresh(self._watcher.start)

    def on_unmount(self) -> None:
        self._stop.set()
        if self._watcher.is_alive():
            self._watcher.join(2)  # watchfiles aborts the process when Python exits around it.

    def key_pressed(self) -> None:
        self.keys_pressed += 1
        self.review.sought = None
        self.status.acknowledge()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """The filter keeps its arrow keys."""
        return action != "turn" or self.focused is not self.page.box

    async def action_show(self, title: str) -> None:
        await self._turn_to(title, self._pages.get(title) or page_class(title)(self.link), title)

    async def action_timeline(self, session: str) -> None:
        from memdesk.console.live.page import LivePage

        await self._turn_to(_TIMELINE, LivePage(self.link, session), "Sessions")

    async def action_turn(self, step: int) -> None:
        titles = list(PAGES)
        await self.action_show(titles[(titles.index(self.header.active) + step) % len(titles)])

    def action_undo(self) -> None:
        def undo() -> list[Decision]:
            """Typed behind an action, it is meant for that one and for no earlier."""
            return [] if behind and self.link.last_failed else self.link.call(requests.Undo())

        def undone(taken: list[Decision]) -> str:
            if not taken:
                return "That action had failed, so u took nothing back."
            if pressed == self.keys_pressed:
                self.review.sought = taken[-1].candidate
                self.review.update_rows()
            what = f"“{one_line(taken[0].title, 60)}” is" if len(taken) == 1 else f"{count(len(taken), 'item')} are"
            return f"Undone: {what} no longer {taken[0].outcome}."

        pressed, behind = self.keys_pressed, bool(self.link.acting)
        undo_last, self.link.undo_last = self.link.undo_last, None
        if undo_last:
            undo_last()
        else:
            self.link.act("Undoing", undo, undone)

    async def action_help(self) -> None:
        from memdesk.console.help import help_dialog

        await help_dialog(key_groups(), self.page.TITLE).open(self.app)

    async def action_palette(self) -> None:
        from memdesk.console.help import palette

        self.page.enter()
        await palette(self, self.page).open(self.app)

    async def action_faults(self) -> None:
        from memdesk.console.dialogs import faults_dialog

        await faults_dialog(self.header.faults, self.link.now()).open(self.app)

    def action_wire(self) -> None:
        def wired(lines: list[str]) -> str:
            self.review.offer.check()
            return f"{' '.join(lines)} Start a new Claude Code session."

        self.link.act("Wiring the hooks", lambda: self.link.call(requests.Install()), wired)
        self.link.after_actions(lambda: self.link.ask("model", lambda: self.link.call(requests.FetchModel()), str))

    def action_run(self, command: str) -> None:
        workers.run_command(self.app, self.link, command)

    async def _turn_to(self, name: str, page: Page[Any], tab: str) -> None:
        page.names, page.project = self.review.names, self.review.project
        page.reload()  # First, so that its rows are mostly there to be painted with it.
        if name not in self._pages:
            page.display = False
            await self._body.mount(page)
            self._pages[name] = page
        left, self.page, self.header.active = self.page, page, tab
        left.display, page.display = False, True
        page.enter()
        self.header.refresh()
        self._offer_keys()
        if left is self._pages.get(_TIMELINE):
            await self._pages.pop(_TIMELINE).remove()

    def _offer_keys(self) -> None:
        self.keys.offer([*declared(type(self.page)), *declared(Page)], declared(MainScreen))

    def _watch(self) -> None:
        from memdesk.console.watcher import Watcher

        Watcher(self.link, self._stop).run(self._beat, self._lost)

    def _beat(self, change: "QueueChanged") -> None:
        def counted(found: tuple[str, int]) -> None:
            self.header.store, self.header.records = found
            self.header.refresh()

        if self.last_change is None:
            self.review.offer.check()
            self.link.ask("imports", lambda: list(map(page_class, PAGES)), lambda _: gc.freeze())
        if self.last_change is None or change.records != self.last_change.records:
            self.link.ask("count", lambda: self.link.call(requests.CountRecords()), counted)
        self.last_change = change
        self.header.pending, self.header.spend, self.header.faults = change.pending, change.spend, change.faults
        self.header.refresh()
        for page in self._pages.values():
            page.names, page.project = change.names, change.project
            page.apply_change(change)
        if change.whole:  # Or the collector walks the whole backlog each time that a screen is built.
            gc.freeze()

    def _lost(self, cause: str) -> None:
        self.header.faults = [Fault(area="queue", message=cause, at=self.link.now())]
        self.header.refresh()
        self.link.say(cause, "failed")


def key_groups() -> dict[str, list[Binding]]:
    """Return every binding under its heading, for the help and the manual."""
    from memdesk.console.editor import Editor

    shared = {"Everywhere": declared(MainScreen), "In any list": [*declared(RowList), *declared(Page)]}
    return shared | {title: declared(page_class(title)) for title in PAGES} | {"In the editor": declared(Editor)}
