"""Finding past transcripts, estimating what they cost, and distilling them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from memdesk.capture.account import model_for
from memdesk.capture.briefing import INSTRUCTIONS
from memdesk.capture.models.protocol import CHARS_PER_TOKEN, price_of
from memdesk.capture.owners import as_session
from memdesk.capture.pipeline import capture
from memdesk.capture.reading import CALL_CHARS, STRETCH
from memdesk.capture.script import size
from memdesk.claude.transcripts import origin, read_turns
from memdesk.desk import Desk
from memdesk.model.activity import Capture, Session
from memdesk.queue import excerpts, projects, sessions
from memdesk.review.intake import new_session

_OVERHEAD_TOKENS = len(INSTRUCTIONS) / CHARS_PER_TOKEN + 2000
"""For each call: the instructions, the schema, what is known and the turns before."""
_ANSWER_TOKENS = 800


@dataclass(frozen=True, slots=True)
class Past:
    desk: Desk
    """At the session's folder."""
    id: str
    path: Path
    offset: int
    size: int
    started_at: float
    ended_at: float
    kept: int
    """Characters that an earlier try left waiting."""


@dataclass(frozen=True, slots=True)
class Estimate:
    calls: int = 0
    tokens: int = 0
    cost: float = 0.0


def past_sessions(desk: Desk, project: str | None, since: float | None, until: float | None) -> list[Past]:
    """Those with text left whose folders allow capture, oldest first, so that later lessons revise earlier ones."""
    return sorted(_find(desk, project, since or 0, until or math.inf), key=lambda past: past.started_at)


def estimate(past: Past) -> Estimate:
    """At list prices, and on the high side: lines that a fork shares with its parent count twice."""
    if (model := model_for(past.desk)) is None:
        return Estimate()
    characters, offset = past.kept, past.offset
    while (stretch := read_turns(past.path, offset, STRETCH)).end != offset:
        characters, offset = characters + size(stretch.turns), stretch.end
    calls = math.ceil(characters / (CALL_CHARS * 0.7))
    read, written = characters / CHARS_PER_TOKEN + calls * _OVERHEAD_TOKENS, calls * _ANSWER_TOKENS
    return Estimate(calls, round(read + written), price_of(model, read, written))


def distil(past: Past, advanced: Callable[[int], object]) -> list[Capture]:
    session = new_session(past.desk, past.id, str(past.path), at=past.started_at)
    with past.desk.queue.write() as db:
        sessions.add(db, replace(session, seen_at=past.ended_at, ended_at=past.ended_at))
        sessions.change(db, past.id, transcript=str(past.path))
    return capture(past.desk, past.id, advanced)


def _find(desk: Desk, project: str | None, since: float, until: float) -> Iterator[Past]:
    with desk.queue.read() as db:
        known, kept = {session.id: session for session in sessions.listed(db)}, excerpts.waiting(db)
    for path in (desk.caller.claude_dir / "projects").glob("*/*.jsonl"):
        if not path.is_file() or (stat := path.stat()).st_mtime < since or not (found := origin(path)):
            continue
        session = known.get(path.stem)
        offset, started = session.offset if session else 0, found.started_at or stat.st_mtime
        there = as_session(desk, session, by_hand=True) if session else desk.at(found.folder)
        left = offset != stat.st_size or path.stem in kept
        if left and since <= started < until and there.rule.capture and _belongs(there, session, project):
            yield Past(there, path.stem, path, offset, stat.st_size, started, stat.st_mtime, kept.get(path.stem, 0))


def _belongs(there: Desk, session: Session | None, project: str | None) -> bool:
    """Without registering every folder in which Claude Code has ever run."""
    if project is None or session:
        return project is None or there.project.id == project
    with there.queue.read() as db:
        wanted = projects.get(db, project)
    checkout = there.checkout
    return wanted is not None and (checkout.key in wanted.keys if checkout.key else checkout.main == wanted.main)
