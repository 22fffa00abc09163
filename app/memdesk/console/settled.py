"""Every disposition: who made it, why, and what was verified."""

from functools import partial

from textual.content import Content

from memdesk.api import requests
from memdesk.console.bindings import MARKING, key
from memdesk.console.page import Page
from memdesk.console.store import record_detail
from memdesk.console.styled_text import Column, Part, format_time, hint, joined, line, pane_title, styled, tabulate
from memdesk.console.theme import BAD, FAINT, MUTED, OUTCOMES, WARN
from memdesk.console.widgets.text_pane import facts, para
from memdesk.console.workers import Backend
from memdesk.model.candidates import Reopen
from memdesk.model.session_ids import short_id
from memdesk.state import reports
from memdesk.state.reports import DispositionSummary
from memdesk.text.strings import age, count, one_line

_MAX_CHECKED = 1000
_OF_A_RECORD = ("stored", "edited", "archived", "merged", "superseded", "kept")


class SettledPage(Page[DispositionSummary]):
    TITLE = "Settled"
    DEFAULT_CLASSES = "stacked"
    PROMPT = "filter by title, outcome, actor, project or reason"
    COLUMNS = (
        Column("Outcome", 12),
        Column("Title"),
        Column("Project", 10, shown_from=90),
        Column("By", 10),
        Column("Reason or place", 32, shown_from=120),
        Column("When", 10, right=True),
    )
    BINDINGS = [
        key("r", "reopen", "reopen", "Return it to pending; what was written stays", show=True),
        key("U", "undo", "undo this", "Undo this one, with what it wrote", show=True),
        key("v", "narrow", "capped only", "Narrow to what the orphan cap took, or show all", show=True),
        key("enter", "view", "open", "Open its record", show=True),
        *MARKING,
    ]

    def __init__(self, backend: Backend) -> None:
        super().__init__(backend)
        self._capped = False
        self._vanished: set[int] = set()

    def reload(self) -> None:
        query = (self._capped, self.filter_text)
        self.fetch(query, partial(self._read, *query, self.limit), self._show)

    def draw(self, row: DispositionSummary, width: int) -> Content:
        sign, style = OUTCOMES[row.outcome]
        state = ("undone", MUTED) if row.undone else ("vanished", BAD) if row.id in self._vanished else None
        cells = (
            (f"{sign} {row.outcome}", FAINT if row.undone else style),
            joined([state, line(row.title, f"strike {FAINT}" if row.undone else "")]),
            line(self.names.get(row.project or "", ""), MUTED),
            (row.actor, MUTED if row.actor == "person" else WARN),
            line(row.reason or row.target, MUTED),
            (age(self.backend.now() - row.at), MUTED),
        )
        return tabulate(self.COLUMNS, width, cells)

    def describe(self, row: DispositionSummary) -> None:
        blocks = [para(line(row.title, "bold"))]
        if row.id in self._vanished:
            blocks.append(para((f"It is no longer in {row.target}. r reopens it.", BAD), lead=("✗ ", BAD)))
        reopened = row.candidate is not None and row.outcome != "reopened" and not row.latest
        later = ", and undone since" if row.undone else ", and reopened since" if reopened else ""
        blocks += facts(
            ("Outcome", f"{row.outcome} by {row.actor}, {format_time(row.at, '%Y-%m-%d %H:%M')}{later}"),
            ("Reason", row.reason),
            ("Verified", row.verified or ("nothing was written", MUTED)),
        )
        where = (self.names.get(row.project or "", ""), short_id(row.session or ""))
        self.detail.show(row.id, pane_title(f"c{row.number}" if row.number else row.target, *where), blocks)

    def action_narrow(self) -> None:
        self._capped = not self._capped
        self.unmark()
        self.reload()

    async def action_reopen(self) -> None:
        async def reopen() -> str:
            done = await self.backend.request(requests.Dispose(verdicts))
            what = f"“{one_line(done[0].title, 50)}” is" if len(done) == 1 else f"{count(len(done), 'candidate')} are"
            return f"{what} pending again."

        def start() -> None:
            self.backend.write("Reopening", reopen)
            self.unmark()

        rows = self.selected()
        titles = {row.candidate: row.title for row in rows if row.candidate and row.latest}
        if verdicts := [(id, Reopen()) for id in titles]:
            await self.confirm("Reopen", "candidate", list(titles.values()), start)
        elif rows:
            self.backend.say("Only a candidate's latest disposition can be reopened.", "note")

    def action_undo(self) -> None:
        async def undo(id: int) -> str:
            undone = await self.backend.request(requests.Undo(id))
            return f"Undone: “{one_line(undone[0].title, 60)}” is no longer {undone[0].outcome}."

        for row in self.selected(marks=False):
            self.backend.write("Undoing", undo, row.id)

    async def action_view(self) -> None:
        if (row := self.list.current) and row.outcome in _OF_A_RECORD:
            await record_detail.view(self.backend, row.target, self.names)
        else:
            self.backend.say("That disposition has no record to open.", "note")

    def _read(self, capped: bool, words: str, limit: int) -> tuple[list[DispositionSummary], set[int]]:
        """Return the rows, and the ids of those whose text has vanished from its document."""
        words = words.lower()
        only_vanished = "vanished" in words.split()
        if only_vanished:
            words, limit = words.replace("vanished", "documented"), _MAX_CHECKED
        # List all that the cap took, so that `a` marks all of it.
        rows = reports.settled(self.backend.queue, capped=capped, words=words, limit=None if capped else limit)
        documented = [row.id for row in rows if row.outcome == "documented" and row.latest][:_MAX_CHECKED]
        vanished = self.backend.client.call(requests.FindVanished(documented)) if documented else set()
        return [row for row in rows if row.id in vanished or not only_vanished], vanished

    def _show(self, found: tuple[list[DispositionSummary], set[int]]) -> None:
        rows, self._vanished = found
        if self._capped:
            title: list[Part] = ["Taken by the orphan cap", styled((count(len(rows), "candidate"), MUTED))]
            self.present(rows, title, "The orphan cap holds nothing.", hint("v", "shows every disposition"))
        else:
            advice = "What you store, document or ignore is listed here, and can be reopened."
            self.present(rows, ["Settled", ("newest first", MUTED)], "Nothing is settled yet.", advice)
