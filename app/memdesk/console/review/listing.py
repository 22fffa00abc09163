"""The list of pending candidates, and the preview of the one under the cursor."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from textual.content import Content

from memdesk.api import requests
from memdesk.console.filters import split_filters
from memdesk.console.page import Page
from memdesk.console.review import facets, preview
from memdesk.console.review.backlog import Backlog
from memdesk.console.review.first_run import FirstRunBar
from memdesk.console.review.preview import CandidateDetail
from memdesk.console.review.previewing import Previewer
from memdesk.console.styled_text import Part, hint, joined, justify, line, pane_title, styled
from memdesk.console.theme import ACCENT, BAD, CODE, FAINT, MUTED, WARN
from memdesk.console.widgets.text_pane import GAP, MAX_PREVIEW, para
from memdesk.console.workers import Backend
from memdesk.model.candidates import CandidateSummary
from memdesk.model.errors import MemdeskError
from memdesk.model.session_ids import short_id
from memdesk.state.first_page import FirstPage
from memdesk.text.strings import age

if TYPE_CHECKING:
    from memdesk.console.watcher import QueueChanged


class PendingList(Page[CandidateSummary]):
    """If the candidate under the cursor is settled elsewhere, its row is held until the cursor leaves it.

    Otherwise a key that was meant for it would act on its neighbour.
    """

    TITLE = "Review"
    PROMPT = "words, or kind: speaker: origin:"

    def __init__(self, backend: Backend, first: FirstPage) -> None:
        super().__init__(backend)
        self.first_run = FirstRunBar()
        self.backlog = Backlog()
        self.order: list[list[int]] | None = None
        """The ids by worth, in groups of similar candidates. None while ordered by session."""
        self.settling: dict[int, str] = {}
        """The progress label of each candidate whose disposition is queued."""
        self.errors: dict[int, str] = {}
        self.previewer = Previewer(backend, self._has_cursor, self._show_preview)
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
        """Find out whether the hooks are installed, and whether this home is the demo's."""
        bar, tour = self.first_run, self.backend.caller.home / "tour.txt"
        bar.wired = await self.backend.request(requests.CheckInstalled())
        bar.tour = tour.read_text("utf-8").splitlines() if tour.exists() else []
        bar.update()
        if not self.backlog.known:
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
            self.call_after_refresh(self.backend.start, "preview", self.previewer.load, row.id)

    def _clear_state(self, ids: Iterable[int]) -> None:
        for id in ids:
            self.settling.pop(id, None)
            self.errors.pop(id, None)

    async def _load_facets(self, at: int | None) -> None:
        missing = self.backlog.known.keys() - self._facets.keys()
        self._facets |= await self.backend.run(facets.read_facets, self.backend, missing, self.names)
        self.update_rows(at)

    def _has_cursor(self, id: int) -> bool:
        return bool(self.list.current and self.list.current.id == id)

    def _show_preview(self, detail: CandidateDetail | str) -> None:
        if isinstance(detail, str) or not (row := self.list.current):
            self.detail.show(None, styled(), [para((str(detail), BAD))])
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
