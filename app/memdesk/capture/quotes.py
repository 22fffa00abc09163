"""Reading the turns around a candidate's quote from its transcript, for a reviewer. Nothing of them is kept."""

from dataclasses import replace
from pathlib import Path

from memdesk.capture.excerpts import TranscriptReader, read_to_end
from memdesk.hosts import get_host, transcript_size
from memdesk.model.activity import Session
from memdesk.model.candidates import Candidate
from memdesk.model.conversation import Turn, without_rewound
from memdesk.model.errors import MemdeskError
from memdesk.redact.redaction import redact_turns
from memdesk.redact.spans import MASK
from memdesk.runtime.runtime import Runtime
from memdesk.state import capture_progress, sessions
from memdesk.state.database import Queue
from memdesk.workspace import Workspace

_AROUND = 12
"""How many turns are shown on each side of the quote."""
_SCANNED = 60
"""How many on each side are redacted together, since one turn can give away a secret in another."""


def turns_around(runtime: Runtime, reviewer: Workspace, candidate: Candidate) -> tuple[list[Turn], int]:
    """Return the redacted turns, and the place among them of the one that holds the quote."""
    reviewer.require_reviewer()
    session = sessions.get(runtime.queue, candidate.session)
    if not (session and session.transcript and candidate.evidence.strip()):
        raise MemdeskError("It quotes no conversation, so there are no turns to show.")
    workspace = runtime.for_session(reviewer, session, asker="user")
    if workspace.rule.off:
        raise MemdeskError(f"memdesk is off in {workspace.folder}, so its transcripts are not read.")
    if not transcript_size(session.host, session.transcript):
        raise MemdeskError("Its transcript is gone. Enter shows the quote and the lines that were kept with it.")
    turns = _readable_turns(runtime.queue, workspace, session)
    # The quote was taken from redacted text, so only a part of it may be in the transcript.
    words = " ".join(max(candidate.evidence.split(MASK), key=len).split())
    places = [at for at, turn in enumerate(turns) if words in " ".join(f"{turn.command} {turn.text}".split())]
    if not (words and places):
        raise MemdeskError("Its quote is not in what may be read of the transcript. Enter shows what was kept.")
    place = min(places, key=lambda at: turns[at].role != "user")
    turns, place = redact_turns(turns[max(place - _SCANNED, 0) : place + _SCANNED]), min(place, _SCANNED)
    shown = turns[max(place - _AROUND, 0) : place + _AROUND + 1]
    return [replace(turn, arguments=()) for turn in shown], min(place, _AROUND)


def _readable_turns(queue: Queue, workspace: Workspace, session: Session) -> list[Turn]:
    """Leave out what capture skipped or would skip, and what today's folder rules withhold."""
    turns = [turn for some in read_to_end(get_host(session.host), Path(session.transcript)) for turn in some]
    TranscriptReader(queue, workspace, session).mark_pauses()
    known = capture_progress.known_lines(queue, [turn.uuid for turn in turns])
    # Before its first capture, the pauses that a fork copied from its parent are not marked yet.
    hides_unread = not session.offset or session.muted or not workspace.rule.capture
    readable, skipped = [], False
    for turn in workspace.allowed(without_rewound(turns)):
        skipped = known.get(turn.uuid, hides_unread or (skipped and turn.role != "user"))
        if not skipped:
            readable.append(turn)
    return readable
