"""What a distiller gives back, and tying each of its lessons to the words that support it."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Protocol

from memdesk.model.candidates import Candidate
from memdesk.model.conversation import Excerpt, Lesson, Turn
from memdesk.model.records import MAX_TITLE, Record
from memdesk.redact.redaction import redact_record
from memdesk.review.propose import from_root
from memdesk.text.strings import one_line, shorten, storable, title_of
from memdesk.workspace import Workspace

_SPEAKERS = {"user": "you", "assistant": "agent"}
_AROUND = 2
_SPEAKER = re.compile(r"^(?:USER|AGENT|TOOL \S+)(?: \(interrupting\))?: ")
_ELLIPSIS = re.compile(r"\[?(?:…|\.{3})\]?")
_TYPOGRAPHY = str.maketrans("‘’“”", "''\"\"")

CANDIDATE = "candidate-"
"""With its id, how a model names a candidate."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    """A lesson whose quote is true."""

    candidate: Candidate
    turn: Turn
    after: float
    """The time of the turn before."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Distilled:
    """What a distiller made of one excerpt."""

    distiller: str
    findings: dict[str, Finding]
    """The new lessons, each under a key of the distiller's choosing."""
    dropped: int = 0
    """Lessons that had no true quote."""
    withdrawn: dict[int, int | None] = field(default_factory=dict)
    """Its earlier candidates that the excerpt takes back, each with the candidate that it had replaced."""
    reworded: dict[int, Candidate] = field(default_factory=dict)
    open_turns: list[str] | None = None
    """The turns that it will read again with the next excerpt, if it reads any again."""
    open_lessons: dict[str, str] = field(default_factory=dict)
    """The turn of each lesson, new or not, that those turns gave. By the lesson's key."""


class Distiller(Protocol):
    def distill(self, excerpt: Excerpt) -> Distilled | None:
        """Find the excerpt's lessons, and write no candidate. None means that the rules should take it instead."""


def locate(quote: str, turns: Sequence[Turn], among: Collection[str]) -> tuple[int, str] | None:
    """The place of a turn that holds the quote, and its words as they stand there.

    Models change spacing and case, add the speaker or quotation marks, and leave parts out. The longest part counts.
    """
    parts = _ELLIPSIS.split(_SPEAKER.sub("", quote).translate(_TYPOGRAPHY))
    words = max(parts, key=len).strip("\"' ").split()
    if not words:
        return None
    places = sorted(
        (place for place, turn in enumerate(turns) if turn.uuid in among), key=lambda place: turns[place].role != "user"
    )
    texts = [(place, text) for place in places for text in (turns[place].text, turns[place].command) if text]
    for place, text in texts:
        if quote in text:
            return place, quote
    pattern = re.compile(r"\s+".join(map(re.escape, words)), re.IGNORECASE)
    for place, text in texts:
        if found := pattern.search(text.translate(_TYPOGRAPHY)):
            return place, text[found.start() : found.end()]
    return None


def support(
    workspace: Workspace, session: str, source: str, lesson: Lesson, turns: Sequence[Turn], among: Collection[str]
) -> Finding | None:
    """None unless its quote stands in one of the turns whose uuids are `among`."""
    found = locate(lesson.quote, turns, among)
    if found is None:
        return None
    place, quote = found
    body = storable(lesson.body).strip()
    draft = redact_record(
        Record(
            title=storable(lesson.title),
            body=body,
            kind=lesson.kind,
            tags=lesson.tags,
            files=tuple(filter(_is_inside, from_root(workspace, lesson.files))),
            cues=lesson.cues,
            project=workspace.project.key,
            visibility=workspace.settings.visibility,
            session=session,
        )
    )
    if not draft.body.strip():
        return None
    candidate = Candidate(
        session=session,
        project=workspace.project.id,
        draft=replace(draft, title=one_line(draft.title, MAX_TITLE) or title_of(draft.body)),
        evidence=quote,
        context="\n".join(_line(turn, quote) for turn in turns[max(place - _AROUND, 0) : place + _AROUND + 1]),
        source=source,
        correction=lesson.correction,
        revises=lesson.revises,
    )
    return Finding(candidate=candidate, turn=turns[place], after=turns[place - 1].at if place else 0.0)


def _is_inside(name: str) -> bool:
    path = PurePath(name)
    return bool(path.parts) and not path.anchor and ".." not in path.parts


def _line(turn: Turn, quote: str) -> str:
    if turn.role == "tool":
        outcome = f" → failed: {one_line(turn.text, 200)}" if turn.failed else ""
        return f"{turn.tool}: {one_line(turn.command or turn.file, 200)}{outcome}"
    start = max(turn.text.find(quote) - 200, 0)
    text = ("…" if start else "") + turn.text[start:]
    return f"{_SPEAKERS[turn.role]}: {shorten(text, 400 + len(quote) * (quote in text))}"
