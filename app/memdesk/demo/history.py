"""The demo's past: records, weeks of recall and some settled candidates, made by the real code on a clock set back."""

import json
import random
import time
import tomllib
import uuid
from collections.abc import Hashable
from contextlib import closing
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from memdesk.config.caller import Caller
from memdesk.config.settings import Timeouts
from memdesk.events.dispatch import handle
from memdesk.hosts import get_host
from memdesk.model.activity import Feedback
from memdesk.model.candidates import Choice, Document, Ignore, Store
from memdesk.model.records import Record
from memdesk.recall.staleness import locate_citations
from memdesk.review import propose
from memdesk.review.backstops import apply_cap
from memdesk.review.dispose import dispose
from memdesk.runtime.jobs import Job
from memdesk.runtime.runtime import Runtime
from memdesk.search.documents import index_documents
from memdesk.state import candidates, servings, sessions
from memdesk.workspace import Workspace

_DAY = 86_400
_DAYS = 30
_FEEDBACK: dict[str, Feedback] = {"fix": "helpful", "gotcha": "noise"}
_UNRELATED = ("rename this variable", "thanks, that works", "what does this function return?")


@cache
def samples() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("samples.toml").read_text("utf-8"))


def make_history(caller: Caller) -> None:
    """Fill the home. The caller must be in one of the sample projects, which share a parent folder."""
    now, days_ago = time.time(), 0.0
    with closing(Runtime(caller.home, _NoJobs(), lambda: now - days_ago * _DAY, Timeouts(write=30))) as runtime:
        first = runtime.for_folder(caller)
        workspaces = {name: first.at(first.folder.with_name(name)) for name in samples()["projects"]}
        indexed = runtime.indexed(first)
        for number, sample in enumerate(samples()["records"]):
            days_ago = _DAYS + 2 * number + 1
            indexed.store.load([_versions(workspaces.get(sample.get("project"), first), sample, runtime.now())])
        days_ago = 0
        for workspace in workspaces.values():
            index_documents(indexed.index, workspace)
            indexed.sync()
            locate_citations(runtime.queue, indexed.index, workspace, now)
        (workspaces["billing"].folder / "src" / "legacy_tax.ts").unlink()  # The record that cites it goes stale.
        rng = random.Random(4)
        for days_ago in range(_DAYS - 1, 0, -1):
            name = rng.choice(["billing", *workspaces])
            if days_ago % 7 not in (5, 6):
                prompts = rng.randint(1, 3) + (2 if days_ago < 12 else 0)
                _play_prompts(runtime, workspaces[name], name, rng, prompts)
        for record in indexed.store.changes("", 100).records:
            if serving := servings.latest_serving(runtime.queue, record.id):
                servings.give_feedback(runtime.queue, serving, _FEEDBACK.get(record.kind))
        for number, sample in enumerate(samples()["settled"]):
            days_ago = 0.9 - number / 8
            _propose_and_settle(runtime, workspaces[sample["project"]], sample)
        indexed.sync()


def _versions(workspace: Workspace, sample: dict[str, Any], now: float) -> list[Record]:
    record = Record(
        title=sample["title"],
        body=sample["body"],
        kind=sample["kind"],
        tags=tuple(sample.get("tags", ())),
        cues=tuple(sample.get("cues", ())),
        files=tuple(sample.get("files", ())),
        commands=tuple(sample.get("commands", ())),
        errors=tuple(sample.get("errors", ())),
        guard=sample.get("guard", False),
        project=workspace.project.key if "project" in sample else None,
        visibility=sample.get("visibility", "private"),
        origin="the demo's samples",
        created_at=round(now),
        updated_at=round(now),
    )
    if "earlier" not in sample:
        return [record]
    return [replace(record, body=sample["earlier"]), replace(record, version=2, updated_at=record.created_at + _DAY)]


def _play_prompts(runtime: Runtime, workspace: Workspace, project: str, rng: random.Random, prompts: int) -> None:
    known = [one for one in samples()["records"] if one.get("project", project) == project]
    choices = [*(prompt for one in known for prompt in one.get("prompts", ())), *_UNRELATED]
    session = str(uuid.UUID(int=rng.getrandbits(128), version=4))
    for prompt in rng.sample(choices, prompts):
        event = {"session_id": session, "transcript_path": "", "cwd": str(workspace.folder), "prompt": prompt}
        handle(runtime, workspace, get_host(), "UserPromptSubmit", json.dumps(event).encode(), time.monotonic() + 30)
    sessions.change(runtime.queue, session, ended_at=runtime.now())


def _propose_and_settle(runtime: Runtime, workspace: Workspace, sample: dict[str, str]) -> None:
    [session] = sessions.list_recent(runtime.queue, workspace.project.id, 1)
    candidate = propose.propose(runtime, workspace, propose.draft(workspace, sample["body"]), session=session.id)
    choices: dict[str, Choice] = {
        "stored": Store(),
        "documented": Document(sample.get("target", ""), write=True),
        "ignored": Ignore(sample.get("reason", "")),
    }
    if choice := choices.get(sample["verdict"]):
        dispose(runtime, workspace, [(candidate.id, choice)])
    else:
        candidates.change(runtime.queue, candidate.id, offered_days=workspace.settings.orphan_cap_days)
        apply_cap(runtime, workspace, apply=True)


class _NoJobs:
    """The history does its own indexing, and must leave no process behind."""

    in_process = True

    def start(self, job: Job) -> None: ...

    def repeat(self, key: Hashable, seconds: float, job: Job) -> None: ...
