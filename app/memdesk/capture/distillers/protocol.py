"""What a distiller returns, and the check that each lesson quotes the conversation."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Protocol

from memdesk.model.candidates import SCRIPT_SUFFIX, Candidate
from memdesk.model.conversation import Excerpt, Lesson, Turn
from memdesk.model.records import MAX_TITLE, Record
from memdesk.redact.redaction import redact_record
from memdesk.review.propose import relative_to_root
from memdesk.runtime.repositories import working_in
from memdesk.text.strings import one_line, shorten, storable, title_of
from memdesk.workspace import Workspace

_SPEAKERS = {"user": "you", "assistant": "agent"}
_CONTEXT_TURNS = 2
_SPEAKER_LABEL = re.compile(r"^(?:USER|AGENT|TOOL \S+)(?: \(interrupting\))?: ")
_ELLIPSIS = re.compile(r"\[?(?:…|\.{3})\]?")
_TYPOGRAPHY = str.maketrans("‘’“”", "''\"\"")
_EMPHASIS = re.compile(r"[*_`~]")
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]{4}")
"""More than a word, in a script that has no spaces."""

CANDIDATE_PREFIX = "candidate-"
"""The prefix of a candidate's id as a model sees it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    """A lesson whose quote was found in the conversation."""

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
    """How many lessons were dropped because their quote was not found."""
    withdrawn: dict[int, int | None] = field(default_factory=dict)
    """Its earlier candidates that the excerpt takes back, each with the candidate that it had replaced."""
    open_turns: list[str] | None = None
    """The turns that it will read again with the next excerpt, if it reads any again."""
    open_lessons: dict[str, str] = field(default_factory=dict)
    """The turn of each lesson, new or not, that those turns gave. By the lesson's key."""


class Distiller(Protocol):
    def distill(self, excerpt: Excerpt) -> Distilled | None:
        """Find the excerpt's lessons, and write no candidate. None means that the rules should take it instead."""


def verify_lesson(
    workspace: Workspace, session: str, source: str, lesson: Lesson, turns: Sequence[Turn], among: Collection[str]
) -> Finding | None:
    """Make a redacted candidate of a lesson. Returns None unless a turn whose uuid is in `among` has its quote."""
    found = _find_quote(lesson.quote, turns, among)
    if found is None:
        return None
    index, quote = found
    began, workspace = workspace, working_in(workspace, turns[index].cwd)
    record = Record(
        title=storable(lesson.title),
        body=storable(lesson.body).strip(),
        kind=lesson.kind,
        tags=lesson.tags,
        files=tuple(filter(_is_in_repository, relative_to_root(workspace, lesson.files))),
        cues=lesson.cues,
        commands=lesson.commands,
        errors=lesson.errors,
        project=workspace.project.key,
        visibility=workspace.settings.visibility,
        session=session,
    )
    draft = redact_record(record)
    if not draft.body.strip():
        return None
    around = turns[max(index - _CONTEXT_TURNS, 0) : index + _CONTEXT_TURNS + 1]
    candidate = Candidate(
        session=session,
        project=workspace.project.id,
        folder="" if workspace is began else str(workspace.folder),
        draft=replace(draft, title=one_line(draft.title, MAX_TITLE) or title_of(draft.body)),
        evidence=quote,
        context="\n".join(_context_line(turn, quote) for turn in around),
        source=source + SCRIPT_SUFFIX if turns[index].scripted else source,
        correction=lesson.correction,
        revises=lesson.revises,
    )
    return Finding(candidate=candidate, turn=turns[index], after=turns[index - 1].at if index else 0.0)


def _find_quote(quote: str, turns: Sequence[Turn], among: Collection[str]) -> tuple[int, str] | None:
    """Find the quote. Returns the index of its turn, and the words as that turn has them.

    Models change spacing, case and emphasis, add the speaker or quotation marks, and leave parts out. The longest part
    counts. One word proves nothing, unless it is a whole command.
    """
    parts = _ELLIPSIS.split(_SPEAKER_LABEL.sub("", quote).translate(_TYPOGRAPHY))
    words = _EMPHASIS.sub("", max(parts, key=len)).strip("\"' ").split()
    several = sum(any(map(str.isalnum, word)) for word in words) > 1 or _UNSPACED.search("".join(words))
    indexes = [index for index, turn in enumerate(turns) if turn.uuid in among]
    if not several:
        calls = [index for index in indexes if words and turns[index].command.strip() in (quote, " ".join(words))]
        calls.sort(key=lambda index: not turns[index].failed)
        return (calls[0], turns[calls[0]].command.strip()) if calls else None
    indexes.sort(key=lambda index: turns[index].role != "user")
    texts = [(index, text) for index in indexes for text in (turns[index].text, turns[index].command) if text]
    for index, text in texts:
        if quote in text:
            return index, quote
    pattern = re.compile(r"\s+".join(map(re.escape, words)), re.IGNORECASE)
    for index, text in texts:
        if found := pattern.search(_EMPHASIS.sub("", text.translate(_TYPOGRAPHY))):
            places = [place for place, character in enumerate(text) if not _EMPHASIS.match(character)]
            return index, text[places[found.start()] : places[found.end() - 1] + 1]
    return None


def _is_in_repository(name: str) -> bool:
    path = PurePath(name)
    return bool(path.parts) and not path.anchor and ".." not in path.parts


def _context_line(turn: Turn, quote: str) -> str:
    if turn.role == "tool":
        outcome = f" → failed: {one_line(turn.text, 200)}" if turn.failed else ""
        return f"{turn.tool}: {one_line(turn.command or turn.file, 200)}{outcome}"
    start = max(turn.text.find(quote) - 200, 0)
    text = ("…" if start else "") + turn.text[start:]
    return f"{_SPEAKERS[turn.role]}: {shorten(text, 400 + len(quote) if quote in text else 400)}"
