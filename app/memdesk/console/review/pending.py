"""The list of pending candidates, and the preview of the one under the cursor."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING

from textual.content import Content

from memdesk.api import requests
from memdesk.console.page import Page
from memdesk.console.review import preview
from memdesk.console.review.first_run import Offer
from memdesk.console.review.preview import CandidateDetail
from memdesk.console.styled_text import GAP, MAX_PREVIEW, Part, hint, joined, justify, line, para, styled
from memdesk.console.theme import ACCENT, BAD, CODE, FAINT, MUTED, WARN
from memdesk.console.widgets.rows import Heading
from memdesk.console.workers import Link
from memdesk.model.candidates import CandidateSummary, Preview
from memdesk.state.first_page import FirstPage
from memdesk.text.strings import age

if TYPE_CHECKING:
    from memdesk.console.watcher import QueueChanged


@dataclass(slots=True)
class _Group:
    first: int
    """Its oldest candidate when it appeared. Groups keep their order as they are worked through."""
    members: dict[int, CandidateSummary] = field(default_factory=dict)
    rows: list[CandidateSummary | Heading] | None = None


class Backlog:
    def __init__(self) -> None:
        self.known: dict[int, CandidateSummary] = {}
        self.brackets: dict[int, str] = {}
        """In the order by worth, the signs that tie look-alikes together."""
        self._groups: dict[tuple[str, str], _Group] = {}
        self._project = ""
        self._names: dict[str, str] = {}
        self._cap: int | None = None

    def label(self, project: str, names: dict[str, str], cap: int | None) -> bool:
        """Set the project that comes first, and what the headings say. True when any of it is new."""
        if (project, names, cap) == (self._project, self._names, self._cap):
            return False
        self._project, self._names, self._cap = project, names, cap
        for group in self._groups.values():
            group.rows = None
        return True

    def put(self, headlines: Iterable[CandidateSummary]) -> None:
        for one in sorted(headlines, key=attrgetter("id")):
            if (old := self.known.get(one.id)) and (old.project, old.session) != (one.project, one.session):
                self.drop([one.id])
            if (group := self._groups.get((one.project, one.session))) is None:
                group = self._groups[one.project, one.session] = _Group(one.id)
            self.known[one.id] = group.members[one.id] = one
            group.rows = None

    def drop(self, ids: Iterable[int]) -> None:
        for id in ids:
            if one := self.known.pop(id, None):
                group = self._groups[one.project, one.session]
                del group.members[id]
                group.rows = None
                if not group.members:
                    del self._groups[one.project, one.session]

    def by_session(self, wanted: Callable[[CandidateSummary], bool] | None) -> list[CandidateSummary | Heading]:
        """This project first, and in each project the newest session."""
        rows: list[CandidateSummary | Heading] = []
        order = sorted(
            (place[0] != self._project, place[0], -group.first, place) for place, group in self._groups.items()
        )
        for *_, place in order:
            group = self._groups[place]
            group.rows = group.rows or self._rows(group)
            if wanted is None:
                rows += group.rows
            elif members := [row for row in group.rows if isinstance(row, CandidateSummary) and wanted(row)]:
                rows += [group.rows[0], *members]
        return rows

    def by_worth(
        self, order: list[list[int]], wanted: Callable[[CandidateSummary], bool] | None
    ) -> list[CandidateSummary | Heading]:
        """What arrived after `order` was worked out comes last."""
        left = {id: one for id, one in self.known.items() if wanted is None or wanted(one)}
        rows: list[CandidateSummary | Heading] = []
        self.brackets = {}
        for group in order:
            if len(alike := [id for id in group if id in left]) > 1:
                self.brackets |= dict.fromkeys(alike, "│") | {alike[0]: "╭", alike[-1]: "╰"}
            rows += map(left.pop, alike)
        return [*rows, Heading("Arrived since"), *left.values()] if left else rows

    def _rows(self, group: _Group) -> list[CandidateSummary | Heading]:
        members = sorted(group.members.values())
        offered = max(one.offered_days for one in members)
        warning = f"day {offered} of {self._cap}" if self._cap and offered else ""
        return [Heading(self._names.get(members[0].project, ""), members[0].session[:8], warning), *members]


class PendingPage(Page[CandidateSummary]):
    """When someone else settles the candidate under the cursor, its row stays until the cursor leaves it.

    So a key that was meant for it cannot fall on its neighbour.
    """

    def __init__(self, link: Link, first: FirstPage) -> None:
        super().__init__(link)
        self.offer = Offer(link, self.update_rows)
        self.backlog = Backlog()
        self.order: list[list[int]] | None = None
        """By worth, when that is selected."""
        self.doing: dict[int, str] = {}
        """What is being done to each candidate that a key has been pressed on."""
        self.causes: dict[int, str] = {}
        self.sheet: CandidateDetail | None = None
        self.sought: int | None = None
        """A candidate that an undo is bringing back, for the cursor to go to."""
        self._held: int | None = None
        self._asked: object = None
        self._records: object = None
        self._live = False
        self.names, self.project = first.names, first.project
        self.backlog.label(first.project, first.names, None)
        self.backlog.put(first.headlines)

    def above(self) -> Iterable[Offer]:
        return [self.offer]

    def on_mount(self) -> None:
        self.update_rows()

    def apply_change(self, change: "QueueChanged") -> None:
        backlog, current = self.backlog, self.list.current
        relabelled = backlog.label(change.project, change.names, change.cap)
        self._live = True
        pending = [one for one in change.changed if one.status == "pending"]
        left = {one.id: one for one in change.changed if one.status != "pending"}
        if change.whole:
            left = {
                id: backlog.known[id]._replace(status="replaced")
                for id in backlog.known.keys() - {one.id for one in pending}
            }
        if current and current.id in left and current.id not in self.doing and change.pending:
            self._held = current.id
            pending.append(left.pop(current.id))
        elif self._held is not None and not change.pending:
            backlog.drop([self._held])
        backlog.drop(left)
        backlog.put(pending)
        for id in left:
            self.forget(id)
        if not self.doing:  # Or each write of a long batch would have the preview worked out again.
            self._records = change.records
        if relabelled or change.changed or change.whole:
            self.update_rows()
        elif current:
            self.describe(current)

    def reload(self) -> None:
        self.list.redraw()
        self.preview_again()

    def age(self) -> None:
        self.preview_again()

    def refilter(self) -> None:
        self.update_rows(at=0 if self.filter_text else None)

    def update_rows(self, at: int | None = None) -> None:
        wanted = self._filter() if self.filter_text.strip() else None
        rows = self.backlog.by_session(wanted) if self.order is None else self.backlog.by_worth(self.order, wanted)
        if self.sought in self.backlog.known:
            at, self.sought = next((place for place, row in enumerate(rows) if row.id == self.sought), at), None
        shown = f"{sum(row.id is not None for row in rows):,} of {len(self.backlog.known):,}" if wanted else ""
        title: list[Part] = ["Pending", ("by worth" if self.order is not None else "", MUTED), (shown, MUTED)]
        self.present(rows, title, *(self.offer.advice() if self._live else [""]), at=at)

    def forget(self, id: int) -> None:
        self.doing.pop(id, None)
        self.causes.pop(id, None)

    def draw(self, row: CandidateSummary, width: int) -> Content:
        by_worth = self.order is not None
        bracket = (self.backlog.brackets.get(row.id, " "), ACCENT) if by_worth else ""
        state = self.doing.get(row.id) or (f"{row.status} elsewhere" if row.status != "pending" else "")
        signs = [
            ("✗ failed", BAD) if row.id in self.causes else None,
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
        if not self._live:
            self.detail.show(row.id, self._title(row), [para(line(row.title, "bold"))])
        elif (asked := (row, self._records)) != self._asked:
            self._asked = asked
            read = partial(preview.read_detail, self.link, row.id)
            # After the cursor is painted, which would otherwise share the interpreter with this and the side pane.
            self.call_after_refresh(self.link.ask, "sheet", read, self._sheet_read, self._unread)

    def preview_again(self) -> None:
        self._asked = None
        if row := self.list.current:
            self.describe(row)

    def plans_for(self, id: int) -> Preview | None:
        """Those on screen, if they are this candidate's."""
        return self.sheet.plans if self.sheet and self.sheet.candidate.id == id else None

    def _sheet_read(self, sheet: CandidateDetail) -> None:
        if not (row := self.list.current) or row.id != sheet.candidate.id:
            return
        if self.sheet and self.sheet.candidate == sheet.candidate:
            sheet.plans = self.sheet.plans
        self.sheet = sheet
        self._paint(sheet)

        def planned(plans: Preview | None, trouble: str = "") -> None:
            sheet.plans, sheet.trouble = plans, trouble
            self._paint(sheet)

        if sheet.candidate.status == "pending":
            self.link.ask(
                "plans",
                partial(self.link.call, requests.PreviewCandidate(sheet.candidate)),
                planned,
                partial(planned, None),
            )

    def _unread(self, cause: str) -> None:
        self.sheet = None
        self.detail.show(None, styled(), [para((cause, BAD))])

    def _paint(self, sheet: CandidateDetail) -> None:
        if sheet is not self.sheet or not (row := self.list.current) or row.id != sheet.candidate.id:
            return
        if row.status != "pending":
            blocks = [
                para(line(row.title, "bold")),
                GAP,
                para(f"It was {row.status} elsewhere. ", hint("j", "moves on")),
            ]
        else:
            blocks = [para((self.causes[row.id], BAD), lead=("✗ ", BAD)), GAP] if row.id in self.causes else []
            blocks += preview.blocks(sheet, self.link.caller.user_home, MAX_PREVIEW)
        self.detail.show(row.id, self._title(row), blocks)

    def _title(self, row: CandidateSummary) -> Content:
        where = [self.names.get(row.project, ""), row.session[:8], age(self.link.now() - row.created_at)]
        return joined([f"c{row.number}", row.kind, *(line(part, f"not bold {MUTED}") for part in where)])

    def _filter(self) -> Callable[[CandidateSummary], bool]:
        matches, names = self.matcher(), self.names
        return lambda one: matches(f"{one.title} {one.kind} {names.get(one.project, '')} {one.session[:8]}")
