"""Putting sifted lessons on the queue, in one transaction with whatever marks their text as done."""

import secrets
from collections.abc import Callable, Collection, Mapping
from contextlib import nullcontext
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

Done = Callable[[Connection, dict[str, int]], object]
"""Is told the candidate that each finding became, by key."""


def file_findings(
    desk: Desk,
    capture: Capture,
    findings: Mapping[str, Finding],
    done: Done,
    *,
    withdrawn: Collection[int] = (),
    reworded: Mapping[int, Candidate] | None = None,
) -> Capture:
    """Sessions take turns at this, so that two which learn one lesson together make one candidate."""
    with hold(desk.home / "run" / "sifting.lock", 600) if findings else nullcontext():
        sifted = sift(desk, capture.session, findings, withdrawn)
        touches = sifted.repeated or sifted.replaced or reworded
        with reviewing(desk) if touches else nullcontext(), desk.queue.write() as db:
            claimed = {claim.candidate for claim in dispositions.claimed(db).values()}
            for id in set(sifted.replaced) - claimed:
                if (old := candidates.get(db, id)) and old.status == "pending":
                    candidates.change(db, id, status="replaced")
            for id, new in (reworded or {}).items():
                if id not in claimed and (old := candidates.get(db, id)) and old.status == "pending":
                    candidates.change(db, id, draft=replace(new.draft, id=old.draft.id), context=new.context)
            for id in set(sifted.repeated) - claimed:
                _repeat(desk, db, capture.session, id)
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
            done(db, added)
    return capture


def _repeat(desk: Desk, db: Connection, session: str, id: int) -> None:
    old = candidates.get(db, id)
    if old is None:
        return
    if old.session != session and progress.add_sighting(db, id, session):
        candidates.change(db, id, repeats=old.repeats + 1)
    if old.status == "ignored" and dispositions.standing(db, id)[0].actor == "orphan cap":
        reopened = Disposition(
            candidate=id,
            outcome="reopened",
            actor="capture",
            title=old.draft.title,
            reason=f"came up again in session {session[:8]}",
            previous="ignored",
            batch=secrets.token_hex(8),
            at=desk.now(),
        )
        dispositions.settle(db, reopened)
