"""Every disposition: who made it, why, and what was verified."""

from collections.abc import Callable
from functools import partial

from textual.content import Content

from memdesk.console.bindings import MARKING, key
from memdesk.console.blocks import facts, para
from memdesk.console.ink import (
    BAD,
    FAINT,
    MUTED,
    OUTCOMES,
    WARN,
    Column,
    Part,
    clock,
    hint,
    ink,
    joined,
    line,
    tabulate,
)
from memdesk.console.link import Link
from memdesk.console.page import Page
from memdesk.console.store import dossier
from memdesk.model.candidates import Disposition
from memdesk.model.text import age, count, one_line
from memdesk.queue import reports
from memdesk.queue.reports import Settled
from memdesk.review.choices import Reopen
from memdesk.review.dispose import dispose, undo
from memdesk.review.vanished import vanished

_CHECKED = 1000


class SettledPage(Page[Settled]):
    TITLE = "Settled"
    DEFAULT_CLASSES = "stacked"
    PROMPT = "filter by title, outcome, actor, project or reason"
    COLUMNS = (
        Column("Outcome", 12),
        Column("Title"),
        Column("Project", 10, least=90),
        Column("By", 10),
        Column("Reason or place", 32, least=120),
        Column("When", 10, right=True),
    )
    BINDINGS = [
        key("r", "reopen", "reopen", "Return it to pending; what was written stays", show=True),
        key("U", "undo", "undo this", "Undo this one, with what it wrote", show=True),
        key("v", "narrow", "capped only", "Narrow to what the orphan cap took, or show all", show=True),
        key("enter", "view", "open", "Open its record", show=True),
        *MARKING,
    ]

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self._capped = False
        self._vanished: set[int] = set()

    def reload(self) -> None:
        limit = None if self.wanted or self._capped else self.limit
        self.link.ask("settled", partial(self._read, self._capped, self.matcher(), limit), self._show)

    def draw(self, row: Settled, width: int) -> Content:
        sign, style = OUTCOMES[row.outcome]
        state = ("undone", MUTED) if row.undone else ("vanished", BAD) if row.id in self._vanished else None
        cells = (
            (f"{sign} {row.outcome}", FAINT if row.undone else style),
            joined([state, line(row.title, f"strike {FAINT}" if row.undone else "")]),
            line(self.names.get(row.project or "", ""), MUTED),
            (row.actor, MUTED if row.actor == "person" else WARN),
            line(row.reason or row.target, MUTED),
            (age(self.link.now() - row.at), MUTED),
        )
        return tabulate(self.COLUMNS, width, cells)

    def describe(self, row: Settled) -> None:
        blocks = [para(line(row.title, "bold"))]
        if row.id in self._vanished:
            blocks.append(para((f"It is no longer in {row.target}. r reopens it.", BAD), lead=("✗ ", BAD)))
        later = ", and undone since" if row.undone else ", and reopened since" * _was_overruled(row)
        blocks += facts(
            ("Outcome", f"{row.outcome} by {row.actor}, {clock(row.at, '%Y-%m-%d %H:%M')}{later}"),
            ("Reason", row.reason),
            ("Verified", row.verified or ("nothing was written", MUTED)),
        )
        where = (self.names.get(row.project or "", ""), (row.session or "")[:8])
        title = joined([f"c{row.number}" if row.number else row.target, *((one, f"not bold {MUTED}") for one in where)])
        self.detail.show(row.id, title, blocks)

    def action_narrow(self) -> None:
        self._capped = not self._capped
        self.unmark()
        self.reload()

    def action_reopen(self) -> None:
        def reopened(done: list[Disposition]) -> str:
            what = f"“{one_line(done[0].title, 50)}” is" if len(done) == 1 else f"{count(len(done), 'candidate')} are"
            return f"{what} pending again · u undo"

        verdicts = [(row.candidate, Reopen()) for row in self.chosen() if row.candidate and row.latest]
        if verdicts:
            self.link.act("Reopening", partial(self.link.call, dispose, verdicts, as_one=True), reopened)
            self.unmark()
        else:
            self.link.say("Only what settled a candidate, and still stands, can be reopened.", "note")

    def action_undo(self) -> None:
        if row := self.list.current:
            news = f"Undone: “{one_line(row.title, 60)}” is no longer {row.outcome}."
            self.link.act("Undoing", partial(self.link.call, undo, row.id), lambda _: news)

    async def action_view(self) -> None:
        if (row := self.list.current) and row.outcome in ("stored", "edited", "archived"):
            await dossier.view(self.app, self.link, row.target, self.names)
        else:
            self.link.say("That wrote no record to open.", "note")

    def _read(self, capped: bool, matches: Callable[[str], bool], limit: int | None) -> tuple[list[Settled], set[int]]:
        desk, names = self.link.desk(), self.names
        with desk.queue.read() as db:
            rows = reports.settled(db, capped=capped, limit=limit)
        gone = vanished(desk, [row.id for row in rows if row.outcome == "documented" and row.latest][:_CHECKED])

        def text(row: Settled) -> str:
            place = f"{names.get(row.project or '', '')} {(row.session or '')[:8]} {row.target}"
            return f"{row.outcome} {row.title} {row.actor} {row.reason} {place} {'vanished' * (row.id in gone)}"

        return [row for row in rows if matches(text(row))], gone

    def _show(self, found: tuple[list[Settled], set[int]]) -> None:
        rows, self._vanished = found
        if self._capped:
            title: list[Part] = ["Taken by the orphan cap", ink((count(len(rows), "candidate"), MUTED))]
            self.present(rows, title, "The orphan cap holds nothing.", hint("v", "shows every disposition"))
        else:
            advice = "What you store, document or ignore is listed here, and can be reopened."
            self.present(rows, ["Settled", ("newest first", MUTED)], "Nothing is settled yet.", advice)


def _was_overruled(row: Settled) -> bool:
    return row.candidate is not None and row.outcome != "reopened" and not row.latest
