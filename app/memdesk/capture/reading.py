"""The next stretch of a session's transcript: without what a fork copied or a pause covered, and without secrets."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from memdesk.claude.transcript_lines import LineReader
from memdesk.claude.transcripts import Stretch, _before
from memdesk.desk import Desk
from memdesk.model.talk import Turn
from memdesk.privacy.redaction import redact_turns
from memdesk.queue import progress
from memdesk.queue.excerpts import Excerpt

STRETCH = 1_000_000
"""Characters read at once, which bounds memory."""
_EARLIER_TURNS = 48
_EARLIER_BYTES = 2**20


@dataclass(frozen=True, slots=True, kw_only=True)
class Reading:
    excerpt: Excerpt
    whole: bool
    """Whether the excerpt's earlier turns go back to the start of the session."""
    skipped: Sequence[str]
    """The uuids of turns that finish an exchange which began in a pause."""
    end: int
    more: bool


def prepare(desk: Desk, path: Path, offset: int, stretch: Stretch) -> Reading:
    """`stretch` was read from `offset`."""
    before: list[Turn] = []
    if stretch.turns and 0 < offset <= stretch.end:
        with path.open("rb") as file:
            before = _before(file, offset, _EARLIER_BYTES, LineReader())
    whole = offset <= _EARLIER_BYTES
    with desk.queue.read() as db:
        known = progress.known_lines(db, [turn.uuid for turn in (*before, *stretch.turns)])
    earlier = [turn for turn in before if known.get(turn.uuid) is False]
    paused = bool(before and known.get(before[-1].uuid))
    new: list[Turn] = []
    skipped = []
    for turn in stretch.turns:
        if turn.uuid in known:
            paused = known[turn.uuid]
            if not paused and not new:
                earlier.append(turn)
        elif paused := paused and turn.role != "user":
            skipped.append(turn.uuid)
        else:
            new.append(turn)
        known.setdefault(turn.uuid, paused)
    whole, earlier = whole and len(earlier) <= _EARLIER_TURNS, earlier[-_EARLIER_TURNS:]
    clean = redact_turns([*earlier, *new]) if new else []
    excerpt = Excerpt(earlier=clean[: len(earlier)], turns=clean[len(earlier) :])
    return Reading(excerpt=excerpt, whole=whole, skipped=skipped, end=stretch.end, more=stretch.more)
