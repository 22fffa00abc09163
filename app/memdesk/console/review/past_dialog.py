"""The step from an empty store to a useful one: what there is to read, what that costs, and reading it."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from memdesk.api import requests
from memdesk.console.bindings import key
from memdesk.console.dialogs import Dialog
from memdesk.console.review.listing import PendingList
from memdesk.console.styled_text import line, styled
from memdesk.console.theme import BAD, KEY, MUTED, WARN
from memdesk.console.widgets.text_pane import GAP, Block, TextPane, facts, para
from memdesk.model.errors import MemdeskError
from memdesk.state import key_values
from memdesk.text.strings import count, shorten

if TYPE_CHECKING:
    from memdesk.api.past import Past

_OFFERED = "offered to read the past"


class PastDialog(Dialog):
    """Enter is no yes here, since the dialog can open by itself and a yes can cost money."""

    BINDINGS = [
        key("y", "read(True)", "go ahead", "Read them, with the model that is shown", show=True),
        key("r", "read(False)", "free rules", "Read them with the rules, which call no model", show=True),
        key("a", "widen", "all projects", "Look in every project, or only in this one", show=True),
        key("escape,n,q,ctrl+c", "skip", "skip", "Read nothing now", show=True),
    ]

    def __init__(self, review: PendingList) -> None:
        self.text = TextPane()
        super().__init__(line("Start from what you have"), self.text)
        self._review, self._backend = review, review.backend
        self._past: Past | None = None
        self._widen = self._priced = False

    async def offer(self) -> None:
        """Open unasked if the store is empty, there is something to read, and the user has never answered.

        Where it could take a key that was meant for something else, only say how to open it.
        """
        backend, review, pressed = self._backend, self._review, self._backend.keys_pressed
        answered = await backend.run(key_values.get, backend.queue, _OFFERED, 0)
        if answered or (await backend.request(requests.CountRecords()))[1]:
            return
        self._past = None if review.backlog.known else await backend.run(self._find, False)
        if pressed == backend.keys_pressed and review.display and review.screen.is_active:
            if review.backlog.known:
                backend.say("B finds more lessons, in past sessions and instruction files.", "note")
            elif self._past and not self._past.is_empty:
                await self.open(backend.app)

    def on_mount(self) -> None:
        self._backend.start("estimate", self._estimate)

    def action_widen(self) -> None:
        self._widen, self._past, self._priced = not self._widen, None, False
        self._backend.start("estimate", self._estimate)

    def action_skip(self) -> None:
        self._close()
        self._backend.say("Nothing was read. B offers it again.", "note")

    async def action_read(self, with_model: bool) -> None:
        """A model is called only once its cost is on the screen."""
        if (past := self._past) and not past.is_empty and (self._priced or not with_model):
            self._close()
            self._review.first_run.reading = past
            self._backend.start("past", self._read, past, with_model)
            await self._review.run_action("screen.show('Review')")

    def _close(self) -> None:
        self._past = None
        self.action_close()
        self._backend.start("offered", lambda: self._backend.run(key_values.put, self._backend.queue, _OFFERED, True))

    def _find(self, widen: bool) -> "Past":
        from memdesk.api.past import Past  # Slow, so it is imported in a thread.

        return Past.find(self._backend.client, widen=widen)

    async def _estimate(self) -> None:
        widen, calls, cost, models = self._widen, 0, 0.0, set[str]()
        self._priced = False
        try:
            self._show(para(("Looking for past sessions and instruction files…", MUTED)))
            past = self._past or await self._backend.run(self._find, widen)
            if widen != self._widen or not self.is_attached:
                return
            self._past, estimates = past, past.estimates()
            for number in range(len(past.sessions)):
                self._show(*_choices(f"Working out the cost… {number:,} of {len(past.sessions):,}"))
                one = await self._backend.run(next, estimates)
                if self._past is not past or not self.is_attached:
                    return
                calls, cost, models = calls + one.calls, cost + one.cost, models | {one.model}
        except MemdeskError as error:
            self._show(*(_choices((str(error), BAD)) if self._past else [para((str(error), BAD))]))
            return
        self._priced = True
        if past.is_empty:
            self._show(para("There is no past session or instruction file left to read."))
        elif not calls:
            self._show(*_choices("Read them. Here that takes no model, so it is free.", rules=False))
        else:
            budget = past.workspace.settings.daily_budget
            over = f" It stops at your daily budget of ${budget:g}, and B goes on another day." if cost > budget else ""
            dollars = f"about ${max(cost, 0.01):,.2f} at list prices" if cost else "at an unknown price"
            price = f"Read them with a model: {dollars}, in {count(calls, 'call')}."
            sent = f" Sessions are sent, without secrets, to {'; '.join(sorted(filter(None, models)))}."
            self._show(*_choices((price, "bold"), sent, (over, WARN)))

    def _show(self, *blocks: Block) -> None:
        found = []
        if (past := self._past) and not past.is_empty:
            agents = Counter(one.host.title for one in past.sessions)
            sessions = ", ".join(f"{number:,} from {agent}" for agent, number in agents.most_common())
            files = f"{len(past.files):,}: {shorten(', '.join(past.file_names), 110)}" if past.files else "none"
            found = [para("memdesk can find lessons in these. None is stored until you have reviewed it."), GAP]
            found += facts(("In", past.project or "all projects"), ("Sessions", sessions or "none"), ("Files", files))
            found.append(GAP)
        self.text.show(None, styled(), [*found, *blocks])

    async def _read(self, past: "Past", with_model: bool) -> None:
        """Read in a thread while Review shows the progress, then put the best candidates first."""
        backend, review, warnings = self._backend, self._review, list[str]()
        review.first_run.update()
        ticking, pressed = review.set_interval(0.2, review.first_run.refresh), backend.keys_pressed
        try:
            finished = await backend.run(past.read, with_model, warnings.append)
            found = f"{count(past.proposed, 'candidate')} found"
            advice = ", best first. s stores one, and i ignores it." if past.proposed else "."
            backend.say(f"{found}{advice}" if finished else "Stopped. What was read is kept, and B goes on.", "done")
            if warnings:
                backend.say(warnings[-1], "failed")
        finally:
            ticking.stop()
            review.first_run.reading = None
            review.first_run.update()
            review.order = await backend.request(requests.RankPending())
            # Someone who has begun to review keeps their place.
            if review.order and (past.stopping.is_set() or pressed == backend.keys_pressed or not review.display):
                review.restored = review.order[0][0]
            review.update_rows()


def _choices(*go_ahead: str | tuple[str, str], rules: bool = True) -> Iterator[Block]:
    yield para(*go_ahead, lead=("y    ", KEY))
    if rules:
        yield para("Use the rules: free, and nothing is sent, but they find less.", lead=("r    ", KEY))
    yield para("Skip. B brings this back.", lead=("esc  ", KEY))
