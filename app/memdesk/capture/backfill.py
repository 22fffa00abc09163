"""Finding past transcripts, estimating what they cost, and distilling them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from memdesk.capture.distillers.llm import INSTRUCTIONS
from memdesk.capture.excerpts import CALL_CHARS, MAX_READ_CHARS
from memdesk.capture.pipeline import capture
from memdesk.hosts import get_host
from memdesk.llm.backends import choose_model
from memdesk.llm.protocol import CHARS_PER_TOKEN, formatted_length, price_of
from memdesk.model.activity import Capture, Project, Session
from memdesk.model.conversation import Turn
from memdesk.runtime.runtime import Runtime
from memdesk.search.sync import Progress
from memdesk.state import capture_progress, projects, sessions
from memdesk.workspace import Workspace

_OVERHEAD_TOKENS = len(INSTRUCTIONS) / CHARS_PER_TOKEN + 2000
"""Tokens that each call adds: the instructions, the schema, the known records and the earlier turns."""
_ANSWER_TOKENS = 800


@dataclass(frozen=True, slots=True)
class PastSession:
    """An earlier session with text to capture. Its `workspace` is at the session's folder."""

    workspace: Workspace
    id: str
    path: Path
    offset: int
    size: int
    started_at: float
    ended_at: float
    kept: int
    """Characters in excerpts that an earlier capture left waiting for a model."""


@dataclass(frozen=True, slots=True)
class Estimate:
    calls: int = 0
    cost: float = 0.0


def past_sessions(
    runtime: Runtime, workspace: Workspace, project: str | None, since: float | None, until: float | None
) -> list[PastSession]:
    """List the transcripts that have text to capture, oldest first, so that later lessons revise earlier ones.

    `project` is a project's id. None takes all of them.
    """
    queue, host, since, until = runtime.queue, get_host(), since or 0, until or math.inf
    wanted = None if project is None else projects.get(queue, project)
    known, kept = {one.id: one for one in sessions.list_recent(queue)}, capture_progress.waiting_characters(queue)
    found = []
    for path in host.transcripts(workspace.caller):
        if not path.is_file() or (stat := path.stat()).st_mtime < since or not (origin := host.origin(path)):
            continue
        session = known.get(path.stem)
        offset, started = session.offset if session else 0, origin.started_at or stat.st_mtime
        there = runtime.for_session(workspace, session, asker="user") if session else workspace.at(origin.folder)
        left = offset != stat.st_size or path.stem in kept
        if left and since <= started < until and there.rule.capture and _belongs(there, session, wanted):
            waiting = kept.get(path.stem, 0)
            found.append(PastSession(there, path.stem, path, offset, stat.st_size, started, stat.st_mtime, waiting))
    return sorted(found, key=lambda past: past.started_at)


def distill_past(runtime: Runtime, past: PastSession, progress: Progress) -> list[Capture]:
    prompts, last = 0, 0.0
    for turns in _read_turns(past.path, 0):
        prompts += sum(turn.role == "user" and not turn.interrupted for turn in turns)
        last = max([last, *(turn.at for turn in turns)])
    ended = min(last or past.ended_at, past.ended_at)  # Copying a transcript gives its file a later time.
    session = past.workspace.new_session(past.id, past.started_at, str(past.path))
    sessions.add_backfilled(runtime.queue, replace(session, seen_at=ended, ended_at=ended, prompts=prompts))
    return capture(runtime, past.workspace, past.id, progress)


def estimate(past: PastSession) -> Estimate:
    """Estimate the cost at list prices. It errs high: lines that a fork shares with its parent count twice."""
    if (model := choose_model(past.workspace)) is None:
        return Estimate()
    characters = past.kept + sum(map(formatted_length, _read_turns(past.path, past.offset)))
    calls = math.ceil(characters / (CALL_CHARS * 0.7))
    read, written = characters / CHARS_PER_TOKEN + calls * _OVERHEAD_TOKENS, calls * _ANSWER_TOKENS
    return Estimate(calls, price_of(model, read, written))


def _read_turns(path: Path, offset: int) -> Iterator[Sequence[Turn]]:
    while (stretch := get_host().read_turns(path, offset, MAX_READ_CHARS)).end != offset:
        yield stretch.turns
        offset = stretch.end


def _belongs(there: Workspace, session: Session | None, project: Project | None) -> bool:
    """Say whether a transcript is the project's, without registering every folder in which the agent has ever run."""
    if project is None:
        return True
    if session:
        return there.project.id == project.id
    return there.checkout.key in project.keys if there.checkout.key else there.main == project.main
