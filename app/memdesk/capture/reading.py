"""The next stretch of a transcript, without secrets, injected text, or what a fork copied or a pause covered."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from memdesk.capture.pausing import mark_pauses
from memdesk.capture.script import size
from memdesk.claude.transcripts import Stretch, read_turns, tail_turns
from memdesk.desk import Desk
from memdesk.model.activity import Session
from memdesk.model.talk import Turn
from memdesk.privacy.redaction import redact_turns
from memdesk.queue import progress
from memdesk.queue.excerpts import Excerpt

STRETCH = 1_000_000
"""Characters read at once, which bounds memory."""
CALL_CHARS = 48_000
"""About the most that a model is sent at once."""
_EARLIER_TURNS = 48
_EARLIER_BYTES = 2**20
_EARLIER_CHARS = 3000
"""For a model. The rules get all the earlier turns."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Reading:
    excerpt: Excerpt
    whole: bool
    """Whether the excerpt's earlier turns go back to the start of the session."""
    skipped: Sequence[str]
    """The uuids of turns that a folder rule bars, or that finish an exchange which began in a pause."""
    end: int


def read(desk: Desk, session: Session, offset: int, *, for_model: bool) -> Reading | None:
    """None when no whole line follows `offset`."""
    path = Path(session.transcript)
    stretch = _for_one_call(path, offset) if for_model else read_turns(path, offset, STRETCH)
    if stretch.end == offset:
        return None
    before = tail_turns(path, _EARLIER_BYTES, offset) if stretch.turns and offset < stretch.end else []
    known = _known(desk, session, [*before, *stretch.turns])
    earlier = [turn for turn in before if known.get(turn.uuid) is False]
    paused = bool(before and known.get(before[-1].uuid) and not _barred(desk, before[-1:]))
    new: list[Turn] = []
    barred = _barred(desk, stretch.turns)
    skipped = []
    for turn in stretch.turns:
        if turn.uuid in known:
            paused = known[turn.uuid]
            if not paused and not new:
                earlier.append(turn)
        elif (paused := paused and turn.role != "user") or turn.uuid in barred:
            skipped.append(turn.uuid)
        else:
            new.append(turn)
        known.setdefault(turn.uuid, paused or turn.uuid in barred)
    whole, earlier = offset <= _EARLIER_BYTES and len(earlier) <= _EARLIER_TURNS, earlier[-_EARLIER_TURNS:]
    clean = redact_turns([*earlier, *new]) if new else []
    earlier, new = clean[: len(earlier)], clean[len(earlier) :]
    excerpt = Excerpt(earlier=_last(earlier, _EARLIER_CHARS) if for_model else earlier, turns=new)
    return Reading(excerpt=excerpt, whole=whole, skipped=skipped, end=stretch.end)


def recent(desk: Desk, session: Session, characters: int) -> list[Turn]:
    """The end of the conversation, whether captured yet or not."""
    turns = tail_turns(Path(session.transcript), _EARLIER_BYTES)[-_EARLIER_TURNS:]
    known, barred = _known(desk, session, turns), _barred(desk, turns)
    allowed = [turn for turn in turns if not known.get(turn.uuid) and turn.uuid not in barred]
    return _last(redact_turns(allowed), characters)


def gather(desk: Desk, session: Session) -> int:
    """About the characters that a model would be sent if the session were captured now. Each line is counted once."""
    with desk.queue.read() as db:
        state = progress.get(db, session.id)
    offset, gathered = max(state.scanned, session.offset), state.gathered
    while (stretch := read_turns(Path(session.transcript), offset, STRETCH)).end != offset:
        known = _known(desk, session, stretch.turns)
        offset, gathered = stretch.end, gathered + size(turn for turn in stretch.turns if turn.uuid not in known)
        with desk.queue.write() as db:
            progress.change(db, session.id, scanned=offset, gathered=gathered)
    return gathered


def _known(desk: Desk, session: Session, turns: Sequence[Turn]) -> dict[str, bool]:
    """The uuids of those that have been dealt with, each with whether it was skipped."""
    mark_pauses(desk, session)
    with desk.queue.read() as db:
        return progress.known_lines(db, [turn.uuid for turn in turns])


def _barred(desk: Desk, turns: Sequence[Turn]) -> set[str]:
    """The uuids of turns spent in a folder, or on a file, whose rule is stricter than the session's own."""

    @cache
    def bars(*parts: str) -> bool:
        rule = desk.rule_inside(Path(desk.folder, *parts))
        return not rule.capture or (rule.local and not desk.rule.local)

    return {turn.uuid for turn in turns if bars(turn.cwd) or (turn.file and bars(turn.cwd, turn.file))}


def _for_one_call(path: Path, offset: int) -> Stretch:
    """A model is not sent most tool output, so how far to read depends on what is there."""
    limit = 8 * CALL_CHARS
    while (found := size((stretch := read_turns(path, offset, limit)).turns)) > CALL_CHARS and limit > CALL_CHARS * 0.8:
        limit = int(max(min(limit * CALL_CHARS / found, limit) * 0.9, CALL_CHARS * 0.8))
    return stretch


def _last(turns: Sequence[Turn], characters: int) -> list[Turn]:
    kept = []
    for turn in reversed(turns):
        if characters <= 0:
            break
        kept.append(replace(turn, text=turn.text[-characters:]))
        characters -= size(kept[-1:])
    return kept[::-1]
