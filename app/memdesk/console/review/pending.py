"""The list of pending candidates, and the preview of the one under the cursor."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

from textual.content import Content

from memdesk.console.blocks import GAP, para
from memdesk.console.ink import ACCENT, BAD, CODE, FAINT, MUTED, PREVIEWED, WARN, Part, hint, ink, joined, line, spread
from memdesk.console.link import Link
from memdesk.console.page import Page
from memdesk.console.review import preview, work
from memdesk.console.review.backlog import Backlog
from memdesk.console.review.offer import Offer
from memdesk.console.review.preview import Sheet
from memdesk.model.candidates import Headline
from memdesk.model.text import age
from memdesk.queue.glance import Glance

if TYPE_CHECKING:
    from memdesk.console.pulse import Pulse
    from memdesk.review.preview import Preview


class PendingPage(Page[Headline]):
    """When someone else settles the candidate under the cursor, its row stays until the cursor leaves it.

    So a key that was meant for it cannot fall on its neighbour.
    """

    def __init__(self, link: Link, first: Glance) -> None:
        super().__init__(link)
        self.offer = Offer(link, self.lay_out)
        self.backlog = Backlog()
        self.order: list[list[int]] | None = None
        """By worth, when that is chosen."""
        self.doing: dict[int, str] = {}
        """What is being done to each candidate that a key has been pressed on."""
        self.causes: dict[int, str] = {}
        self.sheet: Sheet | None = None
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
        self.lay_out()

    def beat(self, pulse: "Pulse") -> None:
        backlog, current = self.backlog, self.list.current
        relabelled = backlog.label(pulse.project, pulse.names, pulse.cap)
        self._live = True
        pending = [one for one in pulse.changed if one.status == "pending"]
        left = {one.id: one for one in pulse.changed if one.status != "pending"}
        if pulse.whole:
            left = {
                id: backlog.known[id]._replace(status="replaced")
                for id in backlog.known.keys() - {one.id for one in pending}
            }
        if current and current.id in left and current.id not in self.doing and pulse.pending:
            self._held = current.id
            pending.append(left.pop(current.id))
        elif self._held is not None and not pulse.pending:
            backlog.drop([self._held])
        backlog.drop(left)
        backlog.put(pending)
        for id in left:
            self.forget(id)
        if not self.doing:  # Or each write of a long batch would have the preview worked out again.
            self._records = pulse.records
        if relabelled or pulse.changed or pulse.whole:
            self.lay_out()
        elif current:
            self.describe(current)

    def reload(self) -> None:
        self.list.redraw()
        self.preview_again()

    def age(self) -> None:
        self.preview_again()

    def refilter(self) -> None:
        self.lay_out(at=0 if self.wanted else None)

    def lay_out(self, at: int | None = None) -> None:
        wanted = self._filter() if self.wanted.strip() else None
        rows = self.backlog.by_session(wanted) if self.order is None else self.backlog.by_worth(self.order, wanted)
        if self.sought in self.backlog.known:
            at, self.sought = next((place for place, row in enumerate(rows) if row.id == self.sought), at), None
        shown = f"{sum(row.id is not None for row in rows):,} of {len(self.backlog.known):,}" if wanted else ""
        title: list[Part] = ["Pending", ("by worth" if self.order is not None else "", MUTED), (shown, MUTED)]
        self.present(rows, title, *(self.offer.advice() if self._live else [""]), at=at)

    def forget(self, id: int) -> None:
        self.doing.pop(id, None)
        self.causes.pop(id, None)

    def draw(self, row: Headline, width: int) -> Content:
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
        left = ink(bracket, (f"{f'c{row.number}':<3} ", FAINT), line(row.title, FAINT if state else ""))
        return spread(width, left, ink((state, ACCENT)) if state else joined(signs, " "))

    def describe(self, row: Headline) -> None:
        if (held := self._held) is not None and held != row.id:
            self._held = None
            if held in self.backlog.known and self.backlog.known[held].status != "pending":
                self.backlog.drop([held])
                self.lay_out()
                return
        if not self._live:
            self.detail.show(row.id, self._title(row), [para(line(row.title, "bold"))])
        elif (asked := (row, self._records)) != self._asked:
            self._asked = asked
            read = partial(work.read_sheet, self.link, row.id)
            # After the cursor is painted, which would otherwise share the interpreter with this and the side pane.
            self.call_after_refresh(self.link.ask, "sheet", read, self._sheet_read, self._unread)

    def preview_again(self) -> None:
        self._asked = None
        if row := self.list.current:
            self.describe(row)

    def plans_for(self, id: int) -> "Preview | None":
        """Those on screen, if they are this candidate's."""
        return self.sheet.plans if self.sheet and self.sheet.candidate.id == id else None

    def _sheet_read(self, sheet: Sheet) -> None:
        if not (row := self.list.current) or row.id != sheet.candidate.id:
            return
        if self.sheet and self.sheet.candidate == sheet.candidate:
            sheet.plans = self.sheet.plans
        self.sheet = sheet
        self._paint(sheet)

        def planned(plans: "Preview | None", trouble: str = "") -> None:
            sheet.plans, sheet.trouble = plans, trouble
            self._paint(sheet)

        if sheet.candidate.status == "pending":
            self.link.ask(
                "plans", partial(work.read_plans, self.link, sheet.candidate), planned, partial(planned, None)
            )

    def _unread(self, cause: str) -> None:
        self.sheet = None
        self.detail.show(None, ink(), [para((cause, BAD))])

    def _paint(self, sheet: Sheet) -> None:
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
            blocks += preview.blocks(sheet, self.link.caller.user_home, PREVIEWED)
        self.detail.show(row.id, self._title(row), blocks)

    def _title(self, row: Headline) -> Content:
        where = [self.names.get(row.project, ""), row.session[:8], age(self.link.now() - row.created_at)]
        return joined([f"c{row.number}", row.kind, *(line(part, f"not bold {MUTED}") for part in where)])

    def _filter(self) -> Callable[[Headline], bool]:
        matches, names = self.matcher(), self.names
        return lambda one: matches(f"{one.title} {one.kind} {names.get(one.project, '')} {one.session[:8]}")
