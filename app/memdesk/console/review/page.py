"""Review's keys."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

from memdesk.api import requests
from memdesk.api.results import Decision
from memdesk.console.bindings import MARKING, key
from memdesk.console.review import preview
from memdesk.console.review.pending import PendingPage
from memdesk.console.review.preview import CandidateDetail
from memdesk.console.styled_text import styled
from memdesk.model.candidates import Action, Candidate, CandidateSummary, Cite, Document, Ignore, Store
from memdesk.model.records import Record
from memdesk.text.strings import count


class ReviewPage(PendingPage):
    TITLE = "Review"
    PROMPT = "filter by title, kind, project or session"
    BINDINGS = [
        key("s", "settle('store')", "store", "Store it, as the preview shows", show=True),
        key("d", "settle('document')", "document", "Add it to the document that the preview shows", show=True),
        key("i", "ignore", "ignore", "Ignore it", show=True),
        key("e", "edit(False)", "edit", "Edit its text, kind, tags, visibility or reach first", show=True),
        key("O", "edit(True)", "$EDITOR", "Edit its text in $EDITOR"),
        key("S", "choose('record')", "store as", "Store it as new, in place of another record, or as already stored"),
        key("D", "choose('place')", "document in", "Choose the document, or a section that already says it"),
        key("I", "choose('reason')", "ignore because", "Ignore it with a reason"),
        *MARKING,
        key("o", "order", "order", "Order by worth, with look-alikes together, or by session", show=True),
        key("enter", "view", "view", "Read all of it"),
    ]

    def action_settle(self, verb: Literal["store", "document"]) -> None:
        self.settle([(row, self._as_shown(row, verb)) for row in self._open_rows()])

    def action_ignore(self) -> None:
        self.settle([(row, Ignore()) for row in self._open_rows()])

    async def action_choose(self, what: Literal["record", "place", "reason"]) -> None:
        from memdesk.console.review.alternatives import picker_for

        rows = self._open_rows()
        if len(rows) > 1 and what == "record":
            self.link.say("S takes one candidate at a time. s stores all that are marked.", "note")
        elif rows:
            read = partial(preview.read_detail, self.link, rows[0].id)
            await picker_for(what, self.link, read, lambda action: self.settle([(row, action) for row in rows])).open(
                self.app
            )

    async def action_edit(self, outside: bool) -> None:
        from memdesk.console.editor import Editor, edit

        if (row := self.list.current) and self._is_open(row) and (sheet := await self._read(row)):
            save = partial(self._save_edit, sheet.candidate)
            editor = Editor(self.link, f"Edit c{row.number}", sheet.candidate.draft, sheet.project_key, save)
            await edit(self.app, editor, outside=outside)

    async def action_view(self) -> None:
        from memdesk.console.dialogs import Reader

        if (row := self.list.current) and (sheet := await self._read(row)):
            sheet.plans = self.plans_for(row.id)
            blocks = preview.blocks(sheet, self.link.caller.user_home, None)
            await Reader(styled(f"c{row.number}"), blocks).open(self.app)

    def action_order(self) -> None:
        def weighed(order: list[list[int]]) -> None:
            self.order = order
            self.update_rows(at=0 if self.list.current == row and not self.doing else None)
            self.link.say("By worth: repeats and corrections first, look-alikes together.", "note")

        row = self.list.current
        if self.order is None:
            self.link.say("Weighing the candidates…", "busy")
            self.link.ask("worth", partial(self.link.call, requests.RankPending()), weighed)
        else:
            self.order = None
            self.update_rows()
            self.link.say("By project and session.", "note")

    def settle(self, actions: Sequence[tuple[CandidateSummary, Action]]) -> None:
        """The cursor moves on at once, so the next key is for the next candidate."""
        if not actions:
            return
        ids = [row.id for row, _ in actions]
        what = f"c{actions[0][0].number}" if len(ids) == 1 else count(len(ids), "candidate")
        doing = _doing(actions[0][1])

        def done(settled: list[Decision]) -> str:
            self.backlog.drop(ids)
            for id in ids:
                self.forget(id)
            self.update_rows()
            proof = settled[0].verified if len(ids) == 1 else "all read back" if settled[0].verified else ""
            return f"{what} {settled[0].outcome}{f': {proof}' if proof else ''} · u undo"

        def failed(cause: str) -> None:
            for id in ids:
                self.forget(id)
            self.causes |= {id: cause for id in ids if id in self.backlog.known}
            self.reload()

        job = partial(self.link.call, requests.Dispose([(row.id, action) for row, action in actions]))
        self.link.act(f"{doing.capitalize()} {what}", job, done, failed)
        self.doing |= dict.fromkeys(ids, f"{doing}…")
        self.unmark()
        self._move_on()
        self.list.redraw()

    def _open_rows(self) -> list[CandidateSummary]:
        rows = self.selected()
        if len(rows) == 1 and not self._is_open(rows[0]):
            return []
        return [row for row in rows if row.status == "pending" and row.id not in self.doing]

    def _is_open(self, row: CandidateSummary) -> bool:
        if row.status != "pending":
            self.link.say(f"c{row.number} was {row.status} elsewhere, so that key did nothing.", "note")
            self._move_on()
        return row.status == "pending" and row.id not in self.doing

    def _move_on(self) -> None:
        self.list.advance(lambda row: row.status == "pending" and row.id not in self.doing)

    def _as_shown(self, row: CandidateSummary, verb: Literal["store", "document"]) -> Action:
        plans = self.plans_for(row.id)
        plan = "" if plans is None else plans.storing if verb == "store" else plans.documenting
        return verb if isinstance(plan, str) else plan.choice

    async def _read(self, row: CandidateSummary) -> CandidateDetail | None:
        return await self.link.wait_for(partial(preview.read_detail, self.link, row.id))

    async def _save_edit(self, before: Candidate, draft: Record, finished: Callable[[str], object]) -> None:
        """The next key waits for it, so an `s` typed ahead stores the new text."""

        def told(news: str, _: object = None) -> str:
            self.sheet = None
            self.reload()
            return news

        def save() -> bool:
            self.link.call(requests.EditDraft(before.id, draft))
            return True

        if await self.link.wait_for(save, finished):
            self.link.say(told(f"{before.label} edited: s stores it so, and d documents it · u undo"), "done")
            restore = partial(self.link.call, requests.EditDraft(before.id, before.draft, edited=before.edited))
            undone = partial(told, f"The edit of {before.label} is undone.")
            self.link.undo_last = partial(self.link.act, "Undoing", restore, undone)
            finished("")


def _doing(action: Action) -> str:
    if action == "store" or isinstance(action, Store | Cite):
        return "storing"
    return "documenting" if action == "document" or isinstance(action, Document) else "ignoring"
