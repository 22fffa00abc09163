"""Putting sifted lessons on the queue, in one transaction with whatever marks their text as done."""

import secrets
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from sqlalchemy import Connection

from memdesk.capture.evidence import Finding
from memdesk.capture.sifting import sift
from memdesk.db.locks import hold
from memdesk.desk import Desk
from memdesk.model.activity import Capture
from memdesk.model.candidates import Candidate, Disposition
from memdesk.queue import candidates, dispositions, progress, spending
from memdesk.review.journal import reviewing

Done = Callable[[Connection, dict[str, int], dict[str, int]], object]
"""Is told the candidate that each finding became, and the one that it replaced, by key."""


def file_findings(desk: Desk, capture: Capture, findings: Mapping[str, Finding], done: Done) -> Capture:
    with _turn(desk) if findings else nullcontext():
        sifted = sift(desk, capture.session, findings)
        with reviewing(desk) if sifted.repeated or sifted.replaced else nullcontext(), desk.queue.write() as db:
            for old in _untouched(db, sifted.replaced.values()):
                candidates.change(db, old.id, status="replaced")
            for old in _unclaimed(db, sifted.repeated):
                _repeat(desk, db, capture.session, old)
            added = {key: candidates.add(db, new).id for key, new in sifted.new.items()}
            capture = replace(
                capture,
                proposed=len(added),
                folded=len(sifted.repeated),
                dropped=capture.dropped + sifted.dropped,
                at=desk.now(),
            )
            if capture.characters:
                spending.add_capture(db, capture)
            done(db, added, sifted.replaced)
    return capture


def amend(desk: Desk, withdrawn: Mapping[int, int | None], reworded: Mapping[int, Candidate]) -> None:
    """Safe to repeat. Each candidate that is withdrawn gives its place back to the one it replaced."""
    if not (withdrawn or reworded):
        return
    with _turn(desk), reviewing(desk), desk.queue.write() as db:
        for old in _untouched(db, [*withdrawn, *reworded]):
            if new := reworded.get(old.id):
                candidates.change(db, old.id, draft=replace(new.draft, id=old.draft.id), context=new.context)
            elif old.repeats == 1:
                candidates.change(db, old.id, status="replaced")
                older = candidates.get(db, withdrawn[old.id] or 0)
                # One that was erased meanwhile counts as replaced too, but has no project any more.
                if older and older.status == "replaced" and older.draft.project:
                    candidates.change(db, older.id, status="pending")


def _turn(desk: Desk) -> AbstractContextManager[None]:
    """Sessions take turns, so that two which learn one lesson together make one candidate."""
    return hold(desk.home / "run" / "sifting.lock", 600)


def _unclaimed(db: Connection, ids: Collection[int]) -> list[Candidate]:
    claimed = {claim.candidate for claim in dispositions.claimed(db).values()} if ids else set()
    return [old for id in set(ids) - claimed if (old := candidates.get(db, id))]


def _untouched(db: Connection, ids: Collection[int]) -> list[Candidate]:
    """Those that no reviewer has settled or edited."""
    return [old for old in _unclaimed(db, ids) if old.status == "pending" and not old.edited]


def _repeat(desk: Desk, db: Connection, session: str, old: Candidate) -> None:
    if old.session != session and progress.add_sighting(db, old.id, session):
        candidates.change(db, old.id, repeats=old.repeats + 1)
    if old.status == "ignored" and dispositions.standing(db, old.id)[0].actor == "orphan cap":
        reopened = Disposition(
            candidate=old.id,
            outcome="reopened",
            actor="capture",
            title=old.draft.title,
            reason=f"came up again in session {session[:8]}",
            previous="ignored",
            batch=secrets.token_hex(8),
            at=desk.now(),
        )
        dispositions.settle(db, reopened)
