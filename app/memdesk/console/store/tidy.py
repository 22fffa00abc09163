"""The Store screen's other view: what needs a decision, with a diff of each, and the keys that settle it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from textual.content import Content

from memdesk.api import tidy
from memdesk.console.bindings import MARKING, key
from memdesk.console.page import Page
from memdesk.console.store import record_detail
from memdesk.console.store.editing import edit_record, summarize
from memdesk.console.styled_text import format_time, hint, joined, line, pane_title, styled
from memdesk.console.theme import BAD, CODE, MUTED, WARN
from memdesk.console.watcher import QueueChanged
from memdesk.console.widgets.text_pane import GAP, Block, added, clip, facts, para, section, word_diff
from memdesk.console.workers import Backend
from memdesk.model.records import Record
from memdesk.model.tidy import Item, Remedy
from memdesk.text.strings import count

_STYLES = {"conflict": BAD, "duplicate": WARN, "stale": CODE, "unused": MUTED}


class TidyPage(Page[Item]):
    TITLE = "Tidy"
    PROMPT = "filter by title or problem"
    BINDINGS = [
        key("m", "settle('merge')", "merge", "Merge the two, with the triggers, links and origins of both", show=True),
        key("s", "settle('supersede')", "supersede", "The newer record takes the place of the older", show=True),
        key("S", "settle('supersede', True)", "older wins", "The older record takes the place of the newer"),
        key("x,delete", "settle('archive')", "archive", "Archive the record, or the older of two", show=True),
        key("X", "settle('archive', True)", "archive newer", "Archive the newer of two"),
        key("b", "settle('keep')", "keep both", "Keep both, or the one record, and stop listing it", show=True),
        key("e", "edit", "edit", "Edit the record, or the newer of two"),
        key("C", "screen.show('Store')", "records", "Back to the records", show=True),
        *MARKING,
    ]

    def __init__(self, backend: Backend) -> None:
        super().__init__(backend)
        self._settling: list[Item] = []
        self._version: object = None

    def apply_change(self, change: QueueChanged) -> None:
        if self.display and self._version != (version := (change.store_version, change.last_action, change.spend)):
            self._version = version
            self.reload()

    def reload(self) -> None:
        def read() -> list[Item]:
            items = self.backend.client.call(request)
            return [one for one in items if matches(" ".join([one.problem, *(r.title for r in one.records)]))]

        matches, request = self.matcher(), tidy.ListItems(self.limit * (8 if self.filter_text else 1), widen=True)
        self.fetch(self.filter_text, read, self._show)

    def draw(self, row: Item, width: int) -> Content:
        return styled((f"{row.problem:<10}", _STYLES[row.problem]), line(row.records[0].title))

    def describe(self, row: Item) -> None:
        self.detail.show(row.id, pane_title(row.problem, *(one.id for one in row.records)), list(self._blocks(row)))

    async def leave(self) -> None:
        await self.run_action("screen.show('Store')")

    async def action_edit(self) -> None:
        for row in self.selected(marks=False):
            await edit_record(self.backend, row.records[0], self.project)

    async def action_settle(self, remedy: Remedy, reverse: bool = False) -> None:
        async def settle() -> str:
            try:
                return summarize(await self.backend.request(tidy.SettleItems(items, remedy)))
            finally:
                self._settling = [one for one in self._settling if one not in rows]
                self.reload()

        def start() -> None:
            self._settling += rows
            self.backend.write("Settling", settle)
            self.unmark()
            # The other items of these records are about to change, so the next key must not land on one.
            busy = {one.id for row in rows for one in row.records if remedy != "keep"}
            self._show([row for row in self.list.items() if busy.isdisjoint(one.id for one in row.records)])

        rows = self.selected()
        if rows and remedy in ("merge", "supersede") and not (rows := [row for row in rows if len(row.records) == 2]):
            self.backend.say(
                f"It takes two records to {remedy}. x archives this one, e edits it and b keeps it.", "note"
            )
        items = [replace(row, records=row.records[::-1]) if reverse else row for row in rows]
        await self.confirm(remedy.capitalize(), "item", [row.records[-1].title for row in items], start)

    def _show(self, items: Sequence[Item]) -> None:
        settling = {one.id for one in self._settling}
        rows = [one for one in items if one.id not in settling]
        counts = Counter(one.problem for one in rows)
        title = [
            (count(n, name) if name in ("conflict", "duplicate") else f"{n:,} {name}", MUTED)
            for name, n in counts.items()
        ]
        advice = "Conflicts, duplicates, stale and unused records are listed here."
        self.present(
            rows, ["Tidy", *title], "Nothing needs tidying.", advice, "", hint("C", "goes back to the records")
        )

    def _blocks(self, item: Item) -> Iterator[Block]:
        first, last = item.records[0], item.records[-1]
        yield para(line(first.title, "bold"))
        yield para(line(item.reason, _STYLES[item.problem]), lead=("▲ ", _STYLES[item.problem]))
        yield GAP
        if first is last and not item.instruction:
            yield from record_detail.markdown(clip(first.body))
        else:
            yield from word_diff(clip(last.body), clip(item.instruction or first.body))
        yield GAP
        if first is last:
            yield from facts(("- Record" if item.file else "Record", self._about(first)), ("+ File", item.file))
            return
        yield from facts(("- Older", self._about(last)), ("+ Newer", self._about(first)))
        if first.visibility != last.visibility:
            yield from facts(("A merge", "is refused, since their readers differ"))
        elif item.merged:
            yield from (*section("A merge writes", "a model's draft"), added(clip(item.merged)))
        else:
            yield from facts(("A merge", f"keeps the {'newer' if item.merge_order[0] is first else 'older'} text"))

    def _about(self, record: Record) -> Content:
        author = (record.author or "team") if record.visibility == "team" else ""
        place = record_detail.project_name(record, self.names)
        return joined([format_time(record.created_at, "%Y-%m-%d"), place, author, "pinned" if record.pinned else ""])
