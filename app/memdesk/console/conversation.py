"""Reading a past conversation, and turning one of its turns into a candidate."""

from collections.abc import Iterator, Sequence

from textual.content import Content

from memdesk.api import history
from memdesk.api.requests import Request
from memdesk.console.bindings import key
from memdesk.console.dialogs import Dialog
from memdesk.console.styled_text import format_time, line, pane_title
from memdesk.console.theme import FAINT
from memdesk.console.turns import turn_blocks
from memdesk.console.widgets.text_pane import Block, TextPane, facts, para
from memdesk.console.workers import Backend
from memdesk.model.candidates import Candidate
from memdesk.model.errors import MemdeskError
from memdesk.model.history import Passage
from memdesk.model.session_ids import short_id
from memdesk.text.marking import pattern_for
from memdesk.text.strings import one_line

PROPOSE = key("p", "propose", "propose", "Make a candidate of the passage", show=True)
_TURNS = 20


class Conversation(Dialog):
    """The turns around one, which has a bar beside it."""

    BINDINGS = [
        PROPOSE,
        key("n", "step(1)", "next turn", "Move the bar to the next turn", show=True),
        key("N", "step(-1)", "previous turn", "Move the bar to the previous turn", show=True),
        key("escape,q,enter,ctrl+c", "close", "close", "Close", show=True),
    ]

    def __init__(self, backend: Backend, marks: Sequence[str] = ()) -> None:
        self.text = TextPane()
        super().__init__(line("Conversation"), self.text)
        self._backend, self._marks = backend, marks
        self._passages: list[Passage] = []
        self._place = 0

    async def open_at(self, reference: str = "", *, record: str = "") -> None:
        """Open on a turn, or on the one that a record came from."""

        async def load() -> None:
            try:
                found, quote = await self._backend.request(history.FindSource(record)) if record else (reference, "")
                self._marks = [quote] if quote else self._marks
                self._show(*await self._backend.request(history.ReadHistory(found, _TURNS)))
            except MemdeskError as error:
                self.text.show(None, line(""), [para(str(error))])

        await self.open(self._backend.app)
        self.text.show(None, line(""), [para(("Reading…", FAINT))])
        self._backend.start("conversation", load)

    async def action_step(self, step: int) -> None:
        if 0 <= self._place + step < len(self._passages):
            request = history.ReadHistory(self._passages[self._place + step].id, _TURNS)
            self._show(*await self._backend.run_now(self._backend.client.call, request))

    def action_propose(self) -> None:
        if self._passages:
            self.action_close()
            propose(self._backend, history.ProposePassage(self._passages[self._place].id))

    def _show(self, passages: list[Passage], place: int) -> None:
        self._passages, self._place = passages, place
        if self.is_attached:
            self.box.border_title = title(passages[place])
            blocks = turn_blocks([one.turn for one in passages], place, pattern_for(self._marks))
            self.text.show(passages[place].id, line(""), [*blocks, *resume(passages[0])])
            self.text.scroll_to_block(2 * place)


def title(passage: Passage) -> Content:
    session = passage.session
    when = format_time(passage.turn.at, "%a %Y-%m-%d %H:%M")
    return pane_title(line(session.project), when, session.host, short_id(session.id), "unreviewed")


def resume(passage: Passage) -> Iterator[Block]:
    return facts(("Resume", passage.session.resume))


def propose(backend: Backend, request: Request[Candidate]) -> None:
    async def write() -> str:
        candidate = await backend.request(request)
        return f"“{one_line(candidate.draft.title, 40)}” waits on Review, where you can edit it."

    backend.write("Proposing", write)
