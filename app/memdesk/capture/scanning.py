"""Looking at new transcript without distilling it. Each line is looked at once."""

from collections.abc import Iterator
from pathlib import Path

from memdesk.capture.reading import STRETCH
from memdesk.capture.script import size
from memdesk.claude.transcripts import Stretch, read_turns, tail_turns
from memdesk.desk import Desk
from memdesk.model.activity import Session
from memdesk.queue import progress, sessions

_MOST_UNSEEN = 2**24


def gather(desk: Desk, session: Session) -> int:
    """The characters that a model would be sent if the session were captured now."""
    with desk.queue.read() as db:
        gathered = progress.get(db, session.id).gathered
    for stretch in _unscanned(desk, session):
        gathered += size(stretch.turns)
        with desk.queue.write() as db:
            progress.change(db, session.id, scanned=stretch.end, gathered=gathered)
    return gathered


def skip(desk: Desk, session: Session) -> None:
    """Pass over for good what was said in a pause. What had gathered before it waits for the pause to end."""
    for stretch in _unscanned(desk, session):
        with desk.queue.write() as db:
            progress.add_lines(db, (turn.uuid for turn in stretch.turns), skipped=True)
            progress.change(db, session.id, scanned=stretch.end, was_paused=True)
            if not progress.get(db, session.id).gathered:
                sessions.change(db, session.id, offset=stretch.end)


def end_pause(desk: Desk, id: str, end: int) -> None:
    """Pass over what came before byte `end` and no hook looked at, as after Esc or in a folder that was off."""
    with desk.queue.read() as db:
        session, scanned = sessions.get(db, id), progress.get(db, id).scanned
    if session is None or not session.muted:
        return
    unseen = end - max(scanned, session.offset)
    turns = tail_turns(Path(session.transcript), min(unseen, _MOST_UNSEEN), end) if unseen > 0 else []
    with desk.queue.write() as db:
        progress.add_lines(db, (turn.uuid for turn in turns), skipped=True)
        progress.change(db, id, was_paused=True)
        sessions.change(db, id, muted=False, offset=end if unseen > _MOST_UNSEEN else session.offset)


def _unscanned(desk: Desk, session: Session) -> Iterator[Stretch]:
    with desk.queue.read() as db:
        offset = max(progress.get(db, session.id).scanned, session.offset)
    while (stretch := read_turns(Path(session.transcript), offset, STRETCH)).end != offset:
        yield stretch
        offset = stretch.end
