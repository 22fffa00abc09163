"""Figures about whether memdesk helps, and the sessions behind each."""

import asyncio
from collections.abc import Callable, Iterator
from typing import NamedTuple

from textual.content import Content
from textual.widget import Widget

from memdesk.api import worth as requests
from memdesk.api.requests import Request
from memdesk.console.bindings import key
from memdesk.console.conversation import Conversation, propose
from memdesk.console.dialogs import Dialog
from memdesk.console.styled_text import format_time, hint, justify, line, styled
from memdesk.console.theme import ACCENT, FAINT, MUTED, WARN
from memdesk.console.widgets.rows import Heading, RowList
from memdesk.console.widgets.text_pane import Block, TextPane, para
from memdesk.console.workers import Backend
from memdesk.model.errors import MemdeskError
from memdesk.model.session_ids import short_id
from memdesk.model.worth import HEADINGS, Figure, Moment, Worth

REST_SECONDS = 0.3
_SHORT = {
    "tokens": "{median:,} + {index:,} against {every_record:,}",
    "failures": "{sessions_met_before} of {sessions_before} before, {sessions_met_since} of {sessions_since} since",
    "guards": "held {held}",
    "corrections": "{sessions_repeated} of {sessions_given} sessions",
    "replay": "{records} given, {tokens:,} tokens",
} | dict.fromkeys(("recurring_failures", "recurring_instructions"), "{sessions_met} of {sessions} sessions")


class _Row(NamedTuple):
    id: int
    figure: Figure
    moment: Moment | None = None


class Figures(Dialog):
    """Lists figures or, with `behind`, the moments that they count."""

    BINDINGS = [
        key("enter", "view", "open", "List the sessions behind a figure, or read one", show=True),
        key("p", "propose", "propose", "Make a candidate of what has no record", show=True),
        key("escape,q,ctrl+c", "close", "close", "Close", show=True),
    ]

    def __init__(self, backend: Backend, title: str, *, behind: bool = False) -> None:
        self.list: RowList[_Row] = RowList(_draw, self._describe)
        super().__init__(line(title), self.list)
        self.detail = TextPane()
        self.detail.can_focus = False
        self.detail.styles.height, self.list.styles.height = 6, "1fr"
        self.list.empty = [styled(("Counting…", MUTED))]
        self._backend, self._behind = backend, behind
        self._notes: list[str] = []

    def parts(self) -> list[Widget]:
        return [self.list, self.detail]

    async def show(self, source: Worth | Request[Worth]) -> None:
        async def load() -> None:
            found = source if isinstance(source, Worth) else await fetch(self._backend, source)
            if self.is_attached:
                self._notes = found.notes
                self.list.empty = [styled(note) for note in found.notes or ["No past session is behind this."]]
                self.list.show(list(self._rows(found)), at=0)

        await self.open(self._backend.app)
        self._backend.start(f"figures {id(self)}", load)

    async def action_view(self) -> None:
        if (row := self.list.current) and row.moment:
            await Conversation(self._backend).open_at(row.moment.turn or row.moment.session)
        elif row:
            await Figures(self._backend, row.figure.title, behind=True).show(Worth([row.figure]))

    def action_propose(self) -> None:
        if (row := self.list.current) and row.figure.lesson:
            self.action_close()
            propose(self._backend, requests.ProposeRecurring(row.figure))
        else:
            self._backend.say("p takes something that has no record. In a session, it takes a turn.", "note")

    def _rows(self, found: Worth) -> Iterator[_Row | Heading]:
        for topic, figures in found.by_topic().items():
            moments = [_Row(id(one), figure, one) for figure in figures for one in figure.moments]
            if rows := moments if self._behind else [_Row(id(figure), figure) for figure in figures]:
                yield Heading(HEADINGS[topic])
                yield from rows

    def _describe(self) -> None:
        if row := self.list.current:
            text = row.moment.text if row.moment else row.figure.title
            lines = [para(row.figure.summary), para((text, MUTED)), *(para((note, WARN)) for note in self._notes)]
            self.detail.show(row.id, styled(), [para(("─" * 20, FAINT)), *lines])


async def fetch_at_rest(backend: Backend, request: Request[Worth], is_shown: Callable[[], bool]) -> Worth | None:
    """Wait first, so that a cursor that only passes a row puts no work on the service, where prompts are answered."""
    await asyncio.sleep(REST_SECONDS)
    return await fetch(backend, request) if is_shown() else None


async def fetch(backend: Backend, request: Request[Worth]) -> Worth:
    try:
        return await backend.request(request)
    except MemdeskError as error:
        return Worth(notes=[str(error)])


def blocks(found: Worth) -> Iterator[Block]:
    """Show a record's or a candidate's figures in its detail."""
    for figure in found.figures:
        lead = "" if figure.topic == "replay" else f"{figure.topic.capitalize():<12}"
        yield para(figure.summary, " ", hint("H", "lists the sessions") if figure.moments else "", lead=(lead, MUTED))
        yield from (para((warning, WARN), lead=("▲ ", WARN)) for warning in figure.warnings)
    yield from (para((note, FAINT)) for note in found.notes)


def _draw(row: _Row, width: int) -> Content:
    if one := row.moment:
        when = (format_time(one.at, "%Y-%m-%d %H:%M  "), MUTED)
        return styled(when, line(short_id(one.session), ACCENT), "  ", line(one.label, "bold"), "  ", line(one.text))
    return justify(width, line(row.figure.title), line(_SHORT[row.figure.topic].format_map(row.figure.numbers), MUTED))
