"""The header, status line and key bar around the six pages, and the keys that work on all of them."""

import asyncio
import gc
import importlib
from typing import TYPE_CHECKING, Any

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.screen import Screen
from textual.worker import get_current_worker

from memdesk.api import requests
from memdesk.console.bindings import declared, key
from memdesk.console.page import Page
from memdesk.console.review.page import ReviewPage
from memdesk.console.styled_text import styled
from memdesk.console.theme import KEY
from memdesk.console.widgets.bars import Header, KeyBar, Status
from memdesk.console.widgets.rows import RowList
from memdesk.console.widgets.text_pane import para
from memdesk.console.workers import MEMDESK, Backend, run_in_terminal
from memdesk.model.activity import Fault
from memdesk.model.errors import MemdeskError
from memdesk.state.first_page import FirstPage
from memdesk.text.strings import count, one_line

if TYPE_CHECKING:
    from memdesk.console.watcher import QueueChanged, Watcher

PAGES = {
    "Review": "review.page",
    "Live": "live.page",
    "Store": "store.page",
    "Served": "served",
    "Sessions": "sessions",
    "Settled": "settled",
}
"""Each page's module. They are imported after the first paint."""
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
        key("l,right", "switch(1)", "next screen", "Next screen"),
        key("h,left", "switch(-1)", "previous screen", "Previous screen"),
        key("u", "undo", "undo", "Undo the last action, with what it wrote"),
        key("exclamation_mark", "faults", "faults", "Show the open faults"),
        key("t", "app.flip_theme", "theme", "Switch between the light and the dark theme"),
        key("W", "install", "wire", "Wire the hooks into your coding agents"),
        key("B", "read_past", "backfill", "Find lessons in past sessions and instruction files, or stop that"),
        key("T", "demo", "demo", "Try the demo, in a throwaway home; in the demo, see where to look"),
        key("ctrl+p,colon", "palette", "palette", "Find any action by name"),
        key("question_mark,f1", "help", "help", "List the keys", show=True),
        key("q,ctrl+c", "app.quit", "quit", "Quit, once the actions under way are done"),
    ]

    def __init__(self, backend: Backend, first: FirstPage) -> None:
        super().__init__()
        self.backend = backend
        self.header, self.status, self.keys = Header(list(PAGES)), Status(lambda: backend.undoable), KeyBar()
        self.review = ReviewPage(backend, first)
        self.page: Page[Any] = self.review
        self.last_change: QueueChanged | None = None
        self.header.pending = first.pending
        self._pages: dict[str, Page[Any]] = {"Review": self.review}
        self._body = Container(self.review, id="body")

    def compose(self) -> ComposeResult:
        yield from (self.header, self._body, self.status, self.keys)

    def on_mount(self) -> None:
        self._show_keys()
        self.set_interval(AGEING_SECONDS, lambda: self.page.refresh_ages())  # noqa: PLW0108 (the page changes)
        self.call_after_refresh(self.run_worker, self._watch)

    def key_pressed(self) -> None:
        self.backend.keys_pressed += 1
        self.review.restored = None
        self.status.acknowledge()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Leave the arrow keys to the filter while it has the focus."""
        return action != "switch" or self.focused is not self.page.filter_box

    async def action_show(self, title: str) -> None:
        await self._show_page(title, self._pages.get(title) or page_class(title)(self.backend), title)

    async def action_timeline(self, session: str) -> None:
        from memdesk.console.live.page import LivePage

        await self._show_page(_TIMELINE, LivePage(self.backend, session), "Sessions")

    async def action_tidy(self) -> None:
        from memdesk.console.store.tidy import TidyPage

        await self._show_page("Tidy", self._pages.get("Tidy") or TidyPage(self.backend), "Store")

    async def action_switch(self, step: int) -> None:
        titles = list(PAGES)
        await self.action_show(titles[(titles.index(self.header.active) + step) % len(titles)])

    def action_undo(self) -> None:
        async def undo(keys_pressed: int, queued: bool) -> str:
            if queued and self.backend.last_write_failed:  # The key was meant for that write, not for an earlier one.
                return "That action had failed, so u took nothing back."
            undone = await self.backend.request(requests.Undo())
            if keys_pressed == self.backend.keys_pressed:
                self.review.restored = undone[-1].candidate
                self.review.update_rows()
            what = f"“{one_line(undone[0].title, 60)}” is" if len(undone) == 1 else f"{count(len(undone), 'item')} are"
            return f"Undone: {what} no longer {undone[0].outcome}."

        if self.backend.undo_last:
            self.backend.write("Undoing", self.backend.undo_last[1])
        else:
            self.backend.write("Undoing", undo, self.backend.keys_pressed, bool(self.backend.writes))

    async def action_help(self) -> None:
        from memdesk.console.help import help_dialog

        await help_dialog(key_groups(), self.page.TITLE).open(self.app)

    async def action_palette(self) -> None:
        from memdesk.console.help import palette

        self.page.focus_list()
        await palette(self, self.page).open(self.app)

    async def action_faults(self) -> None:
        from memdesk.console.dialogs import faults_dialog

        await faults_dialog(self.header.faults, self.backend.now()).open(self.app)

    def action_install(self) -> None:
        async def install() -> str:
            lines = await self.backend.request(requests.Install())
            self.backend.start("model", lambda: self.backend.request(requests.FetchModel()))
            self.backend.start("hooks", self._greet)
            return f"{' '.join(lines)} Start a new session of your agent."

        self.backend.write("Wiring the hooks", install)

    async def action_read_past(self) -> None:
        from memdesk.console.review.past_dialog import PastDialog

        if past := self.review.first_run.reading:
            past.stopping.set()
        else:
            await PastDialog(self.review).open(self.app)

    async def action_demo(self) -> None:
        from memdesk.console.dialogs import Reader

        if tour := self.review.first_run.tour:
            blocks = [para(text, lead=(f"{keys:<7}", KEY)) for keys, _, text in (one.partition("\t") for one in tour)]
            await Reader(styled("Where to look"), blocks).open(self.app)
        elif run_in_terminal(self.backend, [*MEMDESK, "demo"]):
            raise MemdeskError("`memdesk demo` failed. Run it in a terminal to see why.")

    async def _greet(self) -> None:
        """Show what a first run needs. Once the hooks are there, an empty store gets the offer to read the past."""
        await self.review.check_hooks()
        if self.review.first_run.wired:
            from memdesk.console.review.past_dialog import PastDialog

            await PastDialog(self.review).offer()

    async def _show_page(self, name: str, page: Page[Any], tab: str) -> None:
        page.names, page.project = self.review.names, self.review.project
        page.reload()  # Start early, so that the rows are usually ready for the first paint.
        if name not in self._pages:
            page.display = False
            await self._body.mount(page)
            self._pages[name] = page
        previous, self.page, self.header.active = self.page, page, tab
        previous.display, page.display = False, True
        page.focus_list()
        self.header.refresh()
        self._show_keys()
        if previous is self._pages.get(_TIMELINE):
            await self._pages.pop(_TIMELINE).remove()

    def _show_keys(self) -> None:
        self.keys.show([*declared(type(self.page)), *declared(Page)], declared(MainScreen))

    async def _watch(self) -> None:
        """Apply each change to the queue. After a failure, such as a bad config.toml, keep trying."""

        def make_watcher() -> "Watcher":
            from memdesk.console.watcher import Watcher  # Slow, so it is imported in a thread.

            return Watcher(self.backend)

        watcher, last_error = await self.backend.run_now(make_watcher), ""
        gc.enable()
        wakeups = watcher.wakeups(get_current_worker().cancelled_event)
        while True:
            try:
                if change := await self.backend.run(watcher.poll):
                    self._apply_change(change)
                    last_error = ""
            except MemdeskError as error:
                if str(error) != last_error:
                    last_error = str(error)
                    self.header.faults = [Fault(area="queue", message=last_error, at=self.backend.now())]
                    self.header.refresh()
                    self.backend.say(last_error, "failed")
            # Not in a daemon thread: watchfiles aborts the process if Python exits while it waits.
            await asyncio.to_thread(next, wakeups, None)

    def _apply_change(self, change: "QueueChanged") -> None:
        if self.last_change is None:
            self.backend.start("hooks", self._greet)
            self.backend.start("imports", self._import_pages)
            if change.pending > 20:  # So that `o` finds the candidates embedded.
                self.backend.start("embed", self.backend.request, requests.RankPending())
        if self.last_change is None or change.store_version != self.last_change.store_version:
            self.backend.start("count", self._count_records)
        self.last_change = change
        if change.last_action != self.backend.last_action:
            self.backend.last_action = change.last_action
            self.status.refresh(layout=True)
        self.header.pending, self.header.spend, self.header.faults = change.pending, change.spend, change.faults
        self.header.refresh()
        for page in self._pages.values():
            page.names, page.project = change.names, change.project
            page.apply_change(change)
        if change.complete:  # Otherwise the collector walks the whole backlog each time a page is built.
            gc.freeze()

    async def _import_pages(self) -> None:
        await self.backend.run(lambda: [page_class(title) for title in PAGES])
        gc.freeze()

    async def _count_records(self) -> None:
        self.header.store, self.header.records = await self.backend.request(requests.CountRecords())
        self.header.refresh()


def key_groups() -> dict[str, list[Binding]]:
    """Return every binding under its heading, for the help and the manual."""
    from memdesk.console.editor import Editor
    from memdesk.console.store.tidy import TidyPage

    shared = {"Everywhere": declared(MainScreen), "In any list": [*declared(RowList), *declared(Page)]}
    pages = {title: declared(page_class(title)) for title in PAGES}
    return shared | pages | {"Tidy": declared(TidyPage), "In the editor": declared(Editor)}
