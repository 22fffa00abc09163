"""The keys that settle the pending candidates."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

from memdesk.api import requests
from memdesk.api.results import with_similar
from memdesk.api.worth import TryCandidate
from memdesk.console.bindings import MARKING, key
from memdesk.console.filters import format_filter
from memdesk.console.review import facets, preview
from memdesk.console.review.listing import PendingList
from memdesk.console.review.previewing import Verb
from memdesk.console.styled_text import line, styled
from memdesk.console.theme import GOOD, MUTED
from memdesk.console.widgets.text_pane import GAP, para
from memdesk.model.candidates import TEAM, Action, CandidateSummary, Cite, Document, Ignore, Store
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Record
from memdesk.model.worth import Worth
from memdesk.text.strings import count


class ReviewPage(PendingList):
    BINDINGS = [
        key("s", "settle('store')", "store", "Store it, as the preview shows, or accept a teammate's", show=True),
        key("w", "settle('share')", "with the team", "Store it for the team"),
        key("Y", "accept_all", "accept all", "Accept all that wait from teammates, except pins and guards"),
        key("d", "settle('document')", "document", "Add it to the document that the preview shows", show=True),
        key("i", "settle('ignore')", "ignore", "Ignore it", show=True),
        key("e", "edit(False)", "edit", "Edit its text, triggers, kind, tags, visibility or reach first", show=True),
        key("O", "edit(True)", "$EDITOR", "Edit its text in $EDITOR"),
        key("S", "choose('record')", "store as", "Store it as new, in place of another record, or as already stored"),
        key("D", "choose('place')", "document in", "Choose the document, or a section that already says it"),
        key("I", "choose('reason')", "ignore because", "Ignore it with a reason"),
        *MARKING,
        key("o", "order", "group", "Order by worth, with those that are alike in groups, or by session", show=True),
        key("A", "mark_group", "mark group", "Mark its group, or unmark it"),
        key("b", "store_best", "best of group", "Store it as the best of its group, and ignore the others"),
        key("c", "turns", "context", "Read the conversation around its quote"),
        key("H", "behind", "sessions", "List the past sessions in which it would have applied"),
        key("v", "narrow", "narrow", "Narrow the list to a kind, a speaker, an origin, a project or a tag"),
        key("enter", "view", "view", "Read all of it"),
    ]

    async def action_settle(self, verb: Verb) -> None:
        from memdesk.console.review.documenting import ask_to_document

        def settle_in(places: dict[int, Document]) -> None:
            self.settle([row for row in rows if row.id in places], places.__getitem__)

        rows = self._open_rows()
        # The preview shows where `d` writes only for the row under the cursor.
        if verb == "document" and rows and rows != [self.list.current]:
            await ask_to_document(self.backend, rows, settle_in)
        else:
            act = partial(self.settle, rows, partial(self.previewer.action, verb))
            await self.confirm(verb.capitalize(), "candidate", [row.title for row in rows], act)

    async def action_accept_all(self) -> None:
        waiting = await self.backend.run_now(preview.read_teammates, self.backend)
        known = (self.backlog.known.get(one.id) for one in waiting if not one.needs_own_yes)
        if rows := [row for row in known if row and self._is_open(row)]:
            self.settle(rows, lambda _: Store())
        elif waiting:
            self.backend.say("A pin or a guard needs its own yes: s accepts the one under the cursor.", "note")
        else:
            self.backend.say("Nothing waits from teammates.", "note")

    async def action_choose(self, what: Literal["record", "place", "reason"]) -> None:
        from memdesk.console.review.alternatives import picker_for

        rows = self._open_rows()
        if len(rows) > 1 and what == "record":
            self.backend.say("S takes one candidate at a time. s stores all that are marked.", "note")
        elif rows:
            picker = picker_for(
                what, self.backend, [row.id for row in rows], lambda choice: self.settle(rows, lambda _: choice)
            )
            await picker.open(self.app)

    async def action_edit(self, outside: bool) -> None:
        from memdesk.console.editor import Editor

        async def save(draft: Record, keep: bool) -> str:
            """The next key waits for it, so an `s` typed ahead stores the new text."""
            await self.backend.run_now(self.backend.client.call, requests.EditDraft(before.id, draft, keep=keep))
            self.backend.undo_last = f"editing {before.label}", restore
            self.previewer.detail = None
            self.reload()
            return f"{before.label} edited: s stores it so, and d documents it."

        async def restore() -> str:
            await self.backend.request(requests.EditDraft(before.id, before.draft, edited=before.edited, keep=True))
            self.previewer.detail = None
            self.reload()
            return f"The edit of {before.label} is undone."

        if (row := self.list.current) and self._check_open(row):
            detail = await self.backend.run_now(preview.read_detail, self.backend, row.id)
            before = detail.candidate
            if before.source == TEAM:
                self.backend.say("It is a teammate's record. Accept it first, then edit it in Store.", "note")
                return
            await Editor(self.backend, f"Edit c{row.number}", before.draft, detail.project_key, save).edit(
                outside=outside
            )

    async def action_view(self) -> None:
        from memdesk.console.dialogs import Reader

        if row := self.list.current:
            detail = await self.backend.run_now(preview.read_detail, self.backend, row.id)
            detail.plans = self.previewer.plans_for(row.id)
            detail.tried = self.previewer.tried_for(row.id) or Worth()
            blocks = preview.blocks(detail, self.backend.caller.user_home, None)
            await Reader(styled(f"c{row.number}"), blocks).open(self.app)

    async def action_behind(self) -> None:
        from memdesk.console.worth import Figures

        for row in self.selected(marks=False):
            detail = await self.backend.run_now(preview.read_detail, self.backend, row.id)
            await Figures(self.backend, row.title, behind=True).show(TryCandidate(detail.candidate))

    async def action_turns(self) -> None:
        from memdesk.console.turns import turns_dialog

        for row in self.selected(marks=False):
            try:
                candidate = (await self.backend.run_now(preview.read_detail, self.backend, row.id)).candidate
                turns, place = await self.backend.run_now(self.backend.client.call, requests.ReadTurns(candidate))
            except MemdeskError as error:
                self.backend.say(str(error), "note")
            else:
                await turns_dialog(candidate, turns, place).open(self.app)

    async def action_narrow(self) -> None:
        from memdesk.console.dialogs import Option, Picker

        found = await self.backend.run_now(facets.read_facets, self.backend, list(self.backlog.known), self.names)
        self._facets |= found
        picker: Picker[str] = Picker("Narrow to", "filter", lambda word: self.filter_by(f"{word} {self.filter_text}"))
        counted = facets.counted(found.values())
        picker.set_options(
            [Option(format_filter(name, one), one, name.capitalize(), f"{n:,}") for name, one, n in counted]
        )
        await picker.add_class("-plain").open(self.app)

    def action_mark_group(self) -> None:
        if ids := {row.id for row in self._group()}:
            self.list.marked = self.list.marked - ids if ids <= self.list.marked else self.list.marked | ids
            self._show_marks()

    async def action_store_best(self) -> None:
        from memdesk.console.dialogs import Question

        def action_for(id: int) -> Action:
            return self.previewer.action("store", id) if id == rows[0].id else Ignore("one that is alike was stored")

        if rows := self._group():
            question = Question(f"Store c{rows[0].number}, and ignore {count(len(rows) - 1, 'other')}?")
            blocks = [para(line(rows[0].title, "bold"), lead=("store   ", GOOD)), GAP]
            blocks += [para(line(row.title), lead=("ignore  ", MUTED)) for row in rows[1:]]
            question.ask(blocks, partial(self.settle, rows, action_for))
            await question.open(self.app)

    def action_order(self) -> None:
        async def rank(row: CandidateSummary | None) -> None:
            self.order = await self.backend.request(requests.RankPending())
            self.update_rows(at=0 if self.list.current == row and not self.settling else None)
            groups = count(sum(len(group) > 1 for group in self.order), "group")
            self.backend.say(f"By worth: repeats and corrections first. {groups} of alike ones.", "note")

        if self.order is None:
            self.backend.say("Weighing the candidates…", "busy")
            self.backend.start("rank", rank, self.list.current)
        else:
            self.order = None
            self.update_rows()
            self.backend.say("By project and session.", "note")

    def settle(self, rows: Sequence[CandidateSummary], action_for: Callable[[int], Action]) -> None:
        """Queue the dispositions and move the cursor at once, so that the next key is for the next candidate."""

        async def dispose() -> str:
            try:
                settled = await self.backend.request(requests.Dispose(list(actions.items())))
            except MemdeskError as error:
                self._clear_state(actions)
                self.errors |= {id: str(error) for id in actions if id in self.backlog.known}
                self.reload()
                raise
            self._clear_state(actions)
            self.backlog.drop(actions)
            self.update_rows()
            proof = settled[0].verified if len(rows) == 1 else "all read back" if settled[0].verified else ""
            if len(outcomes := Counter(one.outcome for one in settled)) > 1:
                return f"{outcomes['stored']} stored, and {outcomes['ignored']:,} ignored."
            return with_similar(f"{what} {settled[0].outcome}{f': {proof}' if proof else ''}.", settled)

        if not rows:
            return
        actions = {row.id: action_for(row.id) for row in rows}
        what = f"c{rows[0].number}" if len(rows) == 1 else count(len(rows), "candidate")
        label = _progress_label(actions[rows[0].id])
        self.backend.write(f"{label.capitalize()} {what}", dispose)
        self.settling |= {id: f"{_progress_label(action)}…" for id, action in actions.items()}
        self.unmark()
        self.list.advance(self._is_open)
        self.list.redraw()

    def _group(self) -> list[CandidateSummary]:
        """Return the cursor's row, then the listed ones that are alike. If there are none, tell the user why."""
        for row in filter(self._check_open, self.selected(marks=False)):
            alike = (self.backlog.known.get(id) for id in self.backlog.alike.get(row.id, ()) if id != row.id)
            if others := [one for one in alike if one and self._is_open(one)]:
                return [row, *others]
            self.backend.say("o puts them in groups first." if self.order is None else "It is in no group.", "note")
        return []

    def _open_rows(self) -> list[CandidateSummary]:
        rows = self.selected()
        if len(rows) == 1 and not self._check_open(rows[0]):
            return []
        return [row for row in rows if self._is_open(row)]

    def _is_open(self, row: CandidateSummary) -> bool:
        return row.status == "pending" and row.id not in self.settling

    def _check_open(self, row: CandidateSummary) -> bool:
        """As `_is_open`, but if the candidate was settled elsewhere, say so and move on."""
        if row.status != "pending":
            self.backend.say(f"c{row.number} was {row.status} elsewhere, so that key did nothing.", "note")
            self.list.advance(self._is_open)
        return self._is_open(row)


def _progress_label(action: Action) -> str:
    if action in ("store", "share") or isinstance(action, Store | Cite):
        return "storing"
    return "documenting" if action == "document" or isinstance(action, Document) else "ignoring"
