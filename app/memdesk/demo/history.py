"""The demo's past: records, weeks of recall and some settled candidates, made by the real code on a clock set back."""

import copy
import json
import random
import time
import uuid
from dataclasses import replace
from typing import Any

from memdesk.demo.samples import samples
from memdesk.desk import Desk
from memdesk.hooks.dispatch import handle
from memdesk.model.activity import Feedback
from memdesk.model.records import Record
from memdesk.queue import candidates, servings, sessions
from memdesk.recall.library import catch_up
from memdesk.recall.warming import refresh
from memdesk.review import intake
from memdesk.review.choices import Choice, Document, Ignore, Store
from memdesk.review.dispose import dispose
from memdesk.review.orphan_cap import apply_cap

_DAY = 86_400
_DAYS = 30
_FEEDBACK: dict[str, Feedback] = {"fix": "helpful", "gotcha": "noise"}
_UNRELATED = ("rename this variable", "thanks, that works", "what does this function return?")


def make_history(desk: Desk) -> None:
    """`desk` is in one of the sample projects, which lie side by side."""
    desks = {name: desk.at(desk.folder.with_name(name)) for name in samples()["projects"]}
    for place, sample in enumerate(samples()["records"]):
        there = _ago(desks.get(sample.get("project"), desk), _DAYS + 2 * place + 1)
        there.store.load([_versions(there, sample)])
    for there in desks.values():
        refresh(there)
    (desks["billing"].folder / "src" / "legacy_tax.ts").unlink()  # The record that cites it goes stale.
    dice = random.Random(4)
    for days in range(_DAYS - 1, 0, -1):
        name = dice.choice(["billing", *desks])
        if days % 7 not in (5, 6):
            _work(_ago(desks[name], days), name, dice, prompts=dice.randint(1, 3) + 2 * (days < 12))
    with desk.queue.write() as db:
        for record in desk.store.changes("", 100).records:
            if serving := servings.latest_serving(db, record.id):
                servings.give_feedback(db, serving, _FEEDBACK.get(record.kind))
    for place, sample in enumerate(samples()["settled"]):
        _settle(_ago(desks[sample["project"]], 0.9 - place / 8), sample)
    catch_up(desk)


def _ago(desk: Desk, days: float) -> Desk:
    resources = copy.copy(desk.resources)
    resources.clock = lambda: desk.now() - days * _DAY
    return replace(desk, resources=resources)


def _versions(desk: Desk, sample: dict[str, Any]) -> list[Record]:
    record = Record(
        title=sample["title"],
        body=sample["body"],
        kind=sample["kind"],
        tags=tuple(sample.get("tags", ())),
        project=desk.project.key if "project" in sample else None,
        visibility=sample.get("visibility", "private"),
        origin="the demo's samples",
        created_at=round(desk.now()),
        updated_at=round(desk.now()),
    )
    if "earlier" not in sample:
        return [record]
    return [replace(record, body=sample["earlier"]), replace(record, version=2, updated_at=record.created_at + _DAY)]


def _work(desk: Desk, project: str, dice: random.Random, prompts: int) -> None:
    known = [one for one in samples()["records"] if one.get("project", project) == project]
    choices = [*(prompt for one in known for prompt in one.get("prompts", ())), *_UNRELATED]
    session = str(uuid.UUID(int=dice.getrandbits(128), version=4))
    for prompt in dice.sample(choices, prompts):
        event = {"session_id": session, "transcript_path": "", "cwd": str(desk.folder), "prompt": prompt}
        handle(desk, "UserPromptSubmit", json.dumps(event).encode(), time.monotonic() + 30)
    desk.note(lambda db: sessions.change(db, session, ended_at=desk.now()))


def _settle(desk: Desk, sample: dict[str, str]) -> None:
    project = desk.project.id
    with desk.queue.read() as db:
        [session] = sessions.listed(db, project, 1)
    candidate = intake.propose(desk, intake.draft(desk, sample["body"]), session=session.id)
    choices: dict[str, Choice] = {
        "stored": Store(),
        "documented": Document(sample.get("target", ""), write=True),
        "ignored": Ignore(sample.get("reason", "")),
    }
    if choice := choices.get(sample["verdict"]):
        dispose(desk, [(candidate.id, choice)])
        return
    with desk.queue.write() as db:
        candidates.change(db, candidate.id, offered_days=desk.settings.orphan_cap_days)
    apply_cap(desk, apply=True)
