"""Marking the lines of a pause as skipped. They are marked by uuid, so that a fork's copies are skipped too."""

from pathlib import Path

from memdesk.claude.transcripts import Stretch, read_turns, tail_turns
from memdesk.desk import Desk
from memdesk.model.activity import Session
from memdesk.queue import pauses, progress, sessions

_AT_ONCE = 1_000_000


def mark_pauses(desk: Desk, session: Session) -> None:
    """Call after reading turns and before asking which are known: a pause may have begun meanwhile."""
    path, size = Path(session.transcript), sessions.transcript_size(session.transcript)
    with desk.queue.read() as db:
        unmarked = pauses.unmarked(db, session.id, size)
    for start, end in unmarked:
        offset = start
        while offset < end and (stretch := read_turns(path, offset, _AT_ONCE)).end > offset:
            if stretch.end > end:
                stretch = Stretch(tuple(tail_turns(path, end - offset, end)), end)
            with desk.queue.write() as db:
                progress.add_lines(db, session.id, (turn.uuid for turn in stretch.turns), skipped=True)
            offset = stretch.end
        with desk.queue.write() as db:
            pauses.marked(db, session.id, start, offset)
