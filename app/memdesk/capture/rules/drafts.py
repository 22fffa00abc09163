"""A lesson with its place in the conversation, and what is to be seen from that place."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from memdesk.model.talk import Lesson, Turn

REACH = 16
"""How many turns away anything is looked for, which keeps the work linear."""

_EDITORS = frozenset({"Edit", "MultiEdit", "Write", "NotebookEdit"})


@dataclass(frozen=True, slots=True)
class Draft:
    lesson: Lesson
    first: int
    last: int
    """The turns that it was drawn from."""
    terms: frozenset[str]
    """Of the lesson itself, without its context."""


def earlier(turns: Sequence[Turn], index: int) -> Iterator[Turn]:
    """Nearest first."""
    return (turns[place] for place in range(index - 1, max(index - REACH, 0) - 1, -1))


def rest_of_exchange(turns: Sequence[Turn], index: int) -> Iterator[Turn]:
    """What the agent did next, before the user spoke again."""
    for place in range(index + 1, min(index + REACH, len(turns))):
        if turns[place].role == "user":
            return
        yield turns[place]


def is_edit(turn: Turn) -> bool:
    return turn.tool in _EDITORS and not turn.failed and not turn.interrupted


def edited_next(turns: Sequence[Turn], index: int) -> list[str]:
    """The files changed in answer to a turn. Many files mean a task, and say nothing of where a lesson applies."""
    files = list(dict.fromkeys(turn.file for turn in rest_of_exchange(turns, index) if is_edit(turn)))
    return files if len(files) <= 3 else []
