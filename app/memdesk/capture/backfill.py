"""Finding past transcripts, estimating what they cost, and distilling them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, TypeVar

from memdesk.capture.distillers.llm import INSTRUCTIONS
from memdesk.capture.excerpts import CALL_CHARS, read_to_end
from memdesk.capture.pipeline import capture
from memdesk.config.loading import load_settings
from memdesk.hosts import all_hosts
from memdesk.hosts.protocol import Host
from memdesk.llm.backends import choose_model
from memdesk.llm.protocol import CHARS_PER_TOKEN, ModelError, formatted_length, price_of
from memdesk.model.activity import Capture, Project, Session
from memdesk.model.errors import MemdeskError, explain
from memdesk.runtime.runtime import Runtime
from memdesk.search.sync import Progress
from memdesk.state import capture_progress, faults, projects, sessions
from memdesk.workspace import Workspace

_T = TypeVar("_T")

_OVERHEAD_TOKENS = len(INSTRUCTIONS) / CHARS_PER_TOKEN + 2000
"""Tokens that each call adds: the instructions, the schema, the known records and the earlier turns."""
_ANSWER_TOKENS = 800


@dataclass(frozen=True, slots=True)
class PastTranscript:
    """An earlier session with text to capture. Its `workspace` is at the session's folder."""

    workspace: Workspace
    host: Host
    id: str
    path: Path
    offset: int
    size: int
    started_at: float
    ended_at: float
    kept: int
    """Characters in excerpts that an earlier capture left waiting for a model."""

    @property
    def session(self) -> Session:
        """Asking for it registers the folder's project."""
        return replace(self.workspace.new_session(self.id, self.started_at, str(self.path)), host=self.host.name)

    def for_rules(self) -> Self:
        """Return it for the rules alone. Its row will say so, so the sweep calls no model if a run is cut short."""
        there = self.workspace
        caller = replace(there.caller, env={**there.caller.env, "MEMDESK_DISTILLER": "rules"})
        return replace(self, workspace=replace(there, caller=caller, settings=load_settings(caller)))


@dataclass(frozen=True, slots=True)
class Estimate:
    calls: int = 0
    cost: float = 0.0
    model: str = ""
    """The model that would be called, and who pays."""


def past_sessions(
    runtime: Runtime, workspace: Workspace, project: str | None, since: float | None, until: float | None
) -> list[PastTranscript]:
    """List the transcripts that have text to capture, oldest first, so that later lessons revise earlier ones.

    `project` is a project's id. None takes all of them.
    """
    queue, since, until = runtime.queue, since or 0, until or math.inf
    wanted = None if project is None else projects.get(queue, project)
    known, kept = {one.id: one for one in sessions.list_recent(queue)}, capture_progress.waiting_characters(queue)
    found = []
    for host, path in ((one, path) for one in all_hosts() for path in one.transcripts(workspace.caller)):
        if (modified := host.modified(path)) < since or not (origin := host.origin(path)):
            continue
        session = known.get(id := host.session_of(path))
        offset, size, started = session.offset if session else 0, host.size(path), origin.started_at or modified
        there = runtime.for_session(workspace, session, asker="user") if session else workspace.at(origin.folder)
        left = offset != size or id in kept
        if left and since <= started < until and there.rule.capture and _belongs(there, session, wanted):
            found.append(PastTranscript(there, host, id, path, offset, size, started, modified, kept.get(id, 0)))
    return sorted(found, key=lambda past: past.started_at)


def distill_past(runtime: Runtime, past: PastTranscript, progress: Progress) -> list[Capture]:
    prompts, last = 0, 0.0
    for turns in read_to_end(past.host, past.path, 0):
        prompts += sum(turn.role == "user" and not turn.interrupted for turn in turns)
        last = max([last, *(turn.at for turn in turns)])
    ended = min(last or past.ended_at, past.ended_at)  # Copying a transcript gives its file a later time.
    sessions.add_backfilled(runtime.queue, replace(past.session, seen_at=ended, ended_at=ended, prompts=prompts))
    return capture(runtime, past.workspace, past.id, progress)


def distill_each(
    runtime: Runtime, chosen: Sequence[_T], distill: Callable[[_T, int], list[Capture]], warn: Callable[[str], object]
) -> list[Capture]:
    """Distil the sessions in turn. An unusable answer or an unreadable file skips one; other errors stop the run."""
    done: list[Capture] = []
    failure, finished = None, 0
    for number, session in enumerate(chosen):
        started = runtime.now()
        try:
            done += distill(session, number)
            finished += 1
            for fault in faults.uncleared(runtime.queue):
                if fault.area == "capture" and fault.at >= started:  # The session is done, but not all as asked.
                    warn(fault.message)
        except (MemdeskError, OSError) as error:
            failure = error
            if isinstance(error, MemdeskError) and not (isinstance(error, ModelError) and error.cause == "answer"):
                break
    if failure:
        rest = f" {finished} of {len(chosen)} sessions are done; run it again to go on." if len(chosen) > 1 else ""
        raise MemdeskError(explain(failure) + rest) from failure
    return done


def estimate(past: PastTranscript) -> Estimate:
    """Estimate the cost at list prices. It errs high: lines that a fork shares with its parent count twice."""
    session = Session(id=past.id, project="", folder="", host=past.host.name, transcript=str(past.path))
    if (model := choose_model(past.workspace, session)) is None:
        return Estimate()
    characters = past.kept + sum(map(formatted_length, read_to_end(past.host, past.path, past.offset)))
    calls = math.ceil(characters / (CALL_CHARS * 0.7))
    read, written = characters / CHARS_PER_TOKEN + calls * _OVERHEAD_TOKENS, calls * _ANSWER_TOKENS
    return Estimate(calls, price_of(model, read, written), f"{model.distiller} ({model.name}), paid by {model.payer}")


def _belongs(there: Workspace, session: Session | None, project: Project | None) -> bool:
    """Say whether a transcript is the project's, without registering every folder in which the agent has ever run."""
    if project is None:
        return True
    if session:
        return there.project.id == project.id
    return there.checkout.key in project.keys if there.checkout.key else there.main == project.main
