"""Every disposition: who made it, why, and what was verified."""

from functools import partial

from textual.content import Content

from memdesk.api import requests
from memdesk.api.results import Decision
from memdesk.console.bindings import MARKING, key
from memdesk.console.page import Page
from memdesk.console.store import record_detail
from memdesk.console.styled_text import Column, Part, facts, format_time, hint, joined, line, para, styled, tabulate
from memdesk.console.theme import BAD, FAINT, MUTED, OUTCOMES, WARN
from memdesk.console.workers import Link
from memdesk.model.candidates import Reopen
from memdesk.state import reports
from memdesk.state.reports import DispositionSummary
from memdesk.text.strings import age, count, one_line

_CHECKED = 1000


class SettledPage(Page[DispositionSummary]):
    TITLE = "Settled"
    DEFAULT_CLASSES = "stacked"
    PROMPT = "filter by title, outcome, actor, project or reason"
    COLUMNS = (
        Column("Outcome", 12),
        Column("Title"),
        Column("Project", 10, min_table_width=90),
        Column("By", 10),
        Column("Reason or place", 32, min_table_width=120),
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
        question = (self._capped, self.filter_text)
        self.fetch(question, partial(self._read, *question, self.limit), self._show)

    def draw(self, row: DispositionSummary, width: int) -> Content:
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

    def describe(self, row: DispositionSummary) -> None:
        blocks = [para(line(row.title, "bold"))]
        if row.id in self._vanished:
            blocks.append(para((f"It is no longer in {row.target}. r reopens it.", BAD), lead=("✗ ", BAD)))
        later = ", and undone since" if row.undone else ", and reopened since" * _was_overruled(row)
        blocks += facts(
            ("Outcome", f"{row.outcome} by {row.actor}, {format_time(row.at, '%Y-%m-%d %H:%M')}{later}"),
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
        def reopened(done: list[Decision]) -> str:
            what = f"“{one_line(done[0].title, 50)}” is" if len(done) == 1 else f"{count(len(done), 'candidate')} are"
            return f"{what} pending again · u undo"

        rows = self.selected()
        verdicts = [(row.candidate, Reopen()) for row in rows if row.candidate and row.latest]
        if verdicts:
            self.link.act("Reopening", partial(self.link.call, requests.Dispose(verdicts)), reopened)
            self.unmark()
        elif rows:
            self.link.say("Only what settled a candidate, and still stands, can be reopened.", "note")

    def action_undo(self) -> None:
        def undone(taken: list[Decision]) -> str:
            return f"Undone: “{one_line(taken[0].title, 60)}” is no longer {taken[0].outcome}."

        for row in self.selected(marks=False):
            self.link.act("Undoing", partial(self.link.call, requests.Undo(row.id)), undone)

    async def action_view(self) -> None:
        if (row := self.list.current) and row.outcome in ("stored", "edited", "archived"):
            await record_detail.view(self.app, self.link, row.target, self.names)
        else:
            self.link.say("That wrote no record to open.", "note")

    def _read(self, capped: bool, words: str, limit: int) -> tuple[list[DispositionSummary], set[int]]:
        """All that the cap took is listed, so that `a` marks all of it."""
        sought = words.lower()
        only_gone = "vanished" in sought.split()
        most = None if capped else _CHECKED if only_gone else limit
        sought = sought.replace("vanished", "documented") if only_gone else sought
        rows = reports.settled(self.link.queue, capped=capped, words=sought, limit=most)
        documented = [row.id for row in rows if row.outcome == "documented" and row.latest][:_CHECKED]
        gone = self.link.call(requests.FindVanished(documented)) if documented else set()
        return [row for row in rows if row.id in gone or not only_gone], gone

    def _show(self, found: tuple[list[DispositionSummary], set[int]]) -> None:
        rows, self._vanished = found
        if self._capped:
            title: list[Part] = ["Taken by the orphan cap", styled((count(len(rows), "candidate"), MUTED))]
            self.present(rows, title, "The orphan cap holds nothing.", hint("v", "shows every disposition"))
        else:
            advice = "What you store, document or ignore is listed here, and can be reopened."
            self.present(rows, ["Settled", ("newest first", MUTED)], "Nothing is settled yet.", advice)


def _was_overruled(row: DispositionSummary) -> bool:
    return row.candidate is not None and row.outcome != "reopened" and not row.latest
