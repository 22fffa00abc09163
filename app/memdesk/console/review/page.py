"""The pending candidates, a preview of the one under the cursor, and the keys that settle them."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Literal

from textual.content import Content

from memdesk.api import requests
from memdesk.console.bindings import MARKING, key
from memdesk.console.filters import format_filter, split_filters
from memdesk.console.page import Page
from memdesk.console.review import facets, preview
from memdesk.console.review.backlog import Backlog
from memdesk.console.review.first_run import FirstRunBar
from memdesk.console.review.preview import CandidateDetail
from memdesk.console.styled_text import Part, hint, joined, justify, line, pane_title, styled
from memdesk.console.theme import ACCENT, BAD, CODE, FAINT, GOOD, MUTED, WARN
from memdesk.console.widgets.text_pane import GAP, MAX_PREVIEW, para
from memdesk.console.workers import Backend
from memdesk.model.candidates import Action, CandidateSummary, Cite, Document, Ignore, Preview, Store
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Record
from memdesk.model.session_ids import short_id
from memdesk.state.first_page import FirstPage
from memdesk.text.strings import age, count

if TYPE_CHECKING:
    from memdesk.console.watcher import QueueChanged


class ReviewPage(Page[CandidateSummary]):
    """If the candidate under the cursor is settled elsewhere, its row is held until the cursor leaves it.

    Otherwise a key that was meant for it would act on its neighbour.
    """

    TITLE = "Review"
    PROMPT = "words, or kind: speaker: origin:"
    BINDINGS = [
        key("s", "settle('store')", "store", "Store it, as the preview shows", show=True),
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
        key("v", "narrow", "narrow", "Narrow the list to a kind, a speaker, an origin, a project or a tag"),
        key("enter", "view", "view", "Read all of it"),
    ]

    def __init__(self, backend: Backend, first: FirstPage) -> None:
        super().__init__(backend)
        self.first_run = FirstRunBar()
        self.first_run.display = False
        self.backlog = Backlog()
        self.order: list[list[int]] | None = None
        """The ids by worth, in groups of similar candidates. None while ordered by session."""
        self.settling: dict[int, str] = {}
        """The progress label of each candidate whose disposition is queued."""
        self.errors: dict[int, str] = {}
        self.previewed: CandidateDetail | None = None
        self.restored: int | None = None
        """A candidate that an undo is bringing back, for the cursor to go to."""
        self._facets: dict[int, facets.Facets] = {}
        """Read only once a filter asks for them."""
        self._held: int | None = None
        self._preview_key: object = None
        self._store_version: object = None
        self._watching = False
        self.names, self.project = first.names, first.project
        self.backlog.label(first.project, first.names, None)
        self.backlog.put(first.headlines)

    def above(self) -> Iterable[FirstRunBar]:
        return [self.first_run]

    def on_mount(self) -> None:
        self.update_rows()

    async def check_hooks(self) -> None:
        """Show the first-run offer only while the hooks are not installed."""
        installed = await self.backend.request(requests.CheckInstalled())
        if self.first_run.display == installed:
            self.first_run.display = not installed
            self.update_rows()

    def apply_change(self, change: "QueueChanged") -> None:
        backlog, current = self.backlog, self.list.current
        relabelled = backlog.label(change.project, change.names, change.cap_days)
        self._watching = True
        pending = [one for one in change.changed if one.status == "pending"]
        gone = {one.id: one for one in change.changed if one.status != "pending"}
        if change.complete:
            missing = backlog.known.keys() - {one.id for one in pending}
            gone = {id: backlog.known[id]._replace(status="replaced") for id in missing}
        if current and current.id in gone and current.id not in self.settling and change.pending:
            self._held = current.id
            pending.append(gone.pop(current.id))
        elif self._held is not None and not change.pending:
            backlog.drop([self._held])
        backlog.drop(gone)
        backlog.put(pending)
        self._clear_state(gone)
        for one in pending:
            self._facets.pop(one.id, None)
        if not self.settling:  # Otherwise each write of a long batch would reload the preview.
            self._store_version = change.store_version
        if relabelled or change.changed or change.complete:
            self.update_rows()
        elif current:
            self.describe(current)

    def reload(self) -> None:
        self.list.redraw()
        self.refresh_ages()

    def refresh_ages(self) -> None:
        self._preview_key = None
        if row := self.list.current:
            self.describe(row)

    def cursor_moved(self) -> None:
        if not self.list.current:
            self._preview_key = None  # The pane is emptied, so the same row has to be previewed again.
        super().cursor_moved()

    def refilter(self) -> None:
        self.update_rows(at=0 if self.filter_text else None)

    def update_rows(self, at: int | None = None) -> None:
        words, given = split_filters(self.filter_text, facets.NAMES)
        if any(given.values()) and self.backlog.known.keys() - self._facets.keys():
            self._requested = self.filter_text  # No key acts on the rows until they are those of this filter.
            self.backend.start("facets", self._load_facets, at)
            return
        self._requested = None
        try:
            matches = self._filter(words, given) if self.filter_text.strip() else None
        except MemdeskError as error:
            self._show_error(str(error))
            return
        rows = self.backlog.by_session(matches) if self.order is None else self.backlog.by_worth(self.order, matches)
        if self.restored in self.backlog.known:
            at, self.restored = next((index for index, row in enumerate(rows) if row.id == self.restored), at), None
        shown = f"{sum(row.id is not None for row in rows):,} of {len(self.backlog.known):,}" if matches else ""
        title: list[Part] = ["Pending", ("by worth" if self.order is not None else "", MUTED), (shown, MUTED)]
        self.present(rows, title, *(self.first_run.advice() if self._watching else [""]), at=at)

    def draw(self, row: CandidateSummary, width: int) -> Content:
        by_worth = self.order is not None
        bracket = (self.backlog.brackets.get(row.id, " "), ACCENT) if by_worth else ""
        state = self.settling.get(row.id) or (f"{row.status} elsewhere" if row.status != "pending" else "")
        signs = [
            ("✗ failed", BAD) if row.id in self.errors else None,
            ("edited", CODE) if row.edited else None,
            (f"×{row.repeats}", WARN) if row.repeats > 1 else None,
            ("↻", WARN) if row.relapse else ("!", WARN) if row.correction else None,
            ("≈", CODE) if row.revises else None,
            line(self.names.get(row.project, "")[:12], FAINT) if by_worth else None,
        ]
        left = styled(bracket, (f"{f'c{row.number}':<3} ", FAINT), line(row.title, FAINT if state else ""))
        return justify(width, left, styled((state, ACCENT)) if state else joined(signs, " "))

    def describe(self, row: CandidateSummary) -> None:
        if (held := self._held) is not None and held != row.id:
            self._held = None
            if held in self.backlog.known and self.backlog.known[held].status != "pending":
                self.backlog.drop([held])
                self.update_rows()
                return
        if not self._watching:
            self.detail.show(row.id, self._title(row), [para(line(row.title, "bold"))])
        elif (preview_key := (row, self._store_version, len(self.backlog.alike.get(row.id, ())))) != self._preview_key:
            self._preview_key = preview_key
            # Wait until the cursor is painted, so that loading the preview does not slow that down.
            self.call_after_refresh(self.backend.start, "preview", self._load_preview, row.id)

    async def action_settle(self, verb: Literal["store", "document", "ignore"]) -> None:
        from memdesk.console.review.documenting import ask_to_document

        def settle_in(places: dict[int, Document]) -> None:
            self.settle([row for row in rows if row.id in places], places.__getitem__)

        rows = self._open_rows()
        # The preview shows where `d` writes only for the row under the cursor.
        if verb == "document" and rows and rows != [self.list.current]:
            await ask_to_document(self.backend, rows, settle_in)
        else:
            act = partial(self.settle, rows, partial(self._previewed_action, verb))
            await self.confirm(verb.capitalize(), "candidate", [row.title for row in rows], act)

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
            self.previewed = None
            self.reload()
            return f"{before.label} edited: s stores it so, and d documents it."

        async def restore() -> str:
            await self.backend.request(requests.EditDraft(before.id, before.draft, edited=before.edited, keep=True))
            self.previewed = None
            self.reload()
            return f"The edit of {before.label} is undone."

        if (row := self.list.current) and self._check_open(row):
            detail = await self.backend.run_now(preview.read_detail, self.backend, row.id)
            before = detail.candidate
            await Editor(self.backend, f"Edit c{row.number}", before.draft, detail.project_key, save).edit(
                outside=outside
            )

    async def action_view(self) -> None:
        from memdesk.console.dialogs import Reader

        if row := self.list.current:
            detail = await self.backend.run_now(preview.read_detail, self.backend, row.id)
            detail.plans = self._plans_for(row.id)
            blocks = preview.blocks(detail, self.backend.caller.user_home, None)
            await Reader(styled(f"c{row.number}"), blocks).open(self.app)

    async def action_turns(self) -> None:
        from memdesk.console.review.turns import turns_dialog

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
            return self._previewed_action("store", id) if id == rows[0].id else Ignore("one that is alike was stored")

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
            return f"{what} {settled[0].outcome}{f': {proof}' if proof else ''}."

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

    def _clear_state(self, ids: Iterable[int]) -> None:
        for id in ids:
            self.settling.pop(id, None)
            self.errors.pop(id, None)

    def _previewed_action(self, verb: Literal["store", "document", "ignore"], id: int) -> Action:
        """Return the choice that the preview shows or, if it shows none yet, the verb alone."""
        if verb == "ignore":
            return Ignore()
        plans = self._plans_for(id)
        plan = "" if plans is None else plans.storing if verb == "store" else plans.documenting
        return verb if isinstance(plan, str) else plan.choice

    def _plans_for(self, id: int) -> Preview | None:
        return self.previewed.plans if self.previewed and self.previewed.candidate.id == id else None

    async def _load_facets(self, at: int | None) -> None:
        missing = self.backlog.known.keys() - self._facets.keys()
        self._facets |= await self.backend.run(facets.read_facets, self.backend, missing, self.names)
        self.update_rows(at)

    async def _load_preview(self, id: int) -> None:
        """Show the candidate first. What `s` and `d` would do takes longer, so another worker adds it."""
        try:
            detail = await self.backend.run(preview.read_detail, self.backend, id)
        except MemdeskError as error:
            self.previewed = None
            self.detail.show(None, styled(), [para((str(error), BAD))])
            return
        if not (row := self.list.current) or row.id != id:
            return
        if self.previewed and self.previewed.candidate == detail.candidate:
            detail.plans = self.previewed.plans
        self.previewed = detail
        self._show_preview(detail)
        if detail.candidate.status == "pending":
            self.backend.start("plans", self._load_plans, detail)

    async def _load_plans(self, detail: CandidateDetail) -> None:
        try:
            detail.plans = await self.backend.request(requests.PreviewCandidate(detail.candidate))
        except MemdeskError as error:
            detail.plans, detail.error = None, str(error)
        self._show_preview(detail)

    def _show_preview(self, detail: CandidateDetail) -> None:
        if detail is not self.previewed or not (row := self.list.current) or row.id != detail.candidate.id:
            return
        if row.status != "pending":
            advice = para(f"It was {row.status} elsewhere. ", hint("j", "moves on"))
            blocks = [para(line(row.title, "bold")), GAP, advice]
        else:
            blocks = [para((self.errors[row.id], BAD), lead=("✗ ", BAD)), GAP] if row.id in self.errors else []
            if alike := self.backlog.alike.get(row.id):
                keys = joined([hint("b", "stores this, ignores the rest"), hint("A", "marks all")])
                blocks.append(para((f"{len(alike):,} alike  ", ACCENT), keys))
            blocks += preview.blocks(detail, self.backend.caller.user_home, MAX_PREVIEW)
        self.detail.show(row.id, self._title(row), blocks)

    def _title(self, row: CandidateSummary) -> Content:
        where = [self.names.get(row.project, ""), short_id(row.session), age(self.backend.now() - row.created_at)]
        return pane_title(joined([f"c{row.number}", row.kind]), *where)

    def _filter(self, words: str, given: dict[str, list[str]]) -> Callable[[CandidateSummary], bool]:
        matches, fits, names = self.matcher(words), facets.matcher(given, self._facets.values()), self.names
        return lambda one: (
            matches(f"{one.title} {one.kind} {names.get(one.project, '')} {short_id(one.session)}")
            and fits(self._facets.get(one.id, {}))
        )


def _progress_label(action: Action) -> str:
    if action == "store" or isinstance(action, Store | Cite):
        return "storing"
    return "documenting" if action == "document" or isinstance(action, Document) else "ignoring"
