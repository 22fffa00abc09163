"""The requests about past sessions. A `reference` is `SESSION:NUMBER`, or a session alone for its first turn."""

from typing import Any

from memdesk.api.requests import Request
from memdesk.model.candidates import Candidate
from memdesk.model.history import MAX_TEXT, Filters, Found, Passage
from memdesk.model.records import format_iso
from memdesk.text.marking import part_with


class SearchHistory(Request[Found]):
    query: str
    filters: Filters
    limit: int
    typing: bool = False
    """The last word may be unfinished."""
    wait: float | None = None
    """How many seconds to wait for the index to catch up. None if the caller has seen to that."""


class ReadHistory(Request[tuple[list[Passage], int]]):
    """Returns so many turns on each side of one, and the place of that one."""

    reference: str
    turns: int


class FindSource(Request[tuple[str, str]]):
    """Returns the reference of the turn that a record came from, and its quote."""

    record: str


class ProposePassage(Request[Candidate]):
    reference: str


class EraseHistory(Request[tuple[int, int]]):
    """Returns the number of turns and of sessions."""

    filters: Filters
    apply: bool


def passage_json(passage: Passage, size: int = MAX_TEXT) -> dict[str, Any]:
    session, turn = passage.session, passage.turn
    return {
        "session": session.id,
        "time": format_iso(turn.at),
        "role": turn.role,
        "text": part_with(passage.text, passage.marks, size),
        "turn": passage.id,
        "failed": turn.failed,
        "project": session.project,
        "host": session.host,
        "resume": session.resume,
        "reviewed": False,
    }
