"""Ignoring what has been offered on many days and never reviewed. Reopening starts the count again."""

import secrets
from dataclasses import replace

from sqlalchemy import and_, select

from memdesk.db.batching import batches
from memdesk.desk import Desk
from memdesk.model.candidates import Candidate, Disposition
from memdesk.queue import candidates, dispositions, marks
from memdesk.queue.tables import candidates as table
from memdesk.queue.tables import claims, day_of
from memdesk.review.journal import reviewing

_LEAP = 30 * 86_400


def days_left(desk: Desk, offered_days: int) -> int | None:
    """None when the cap is off."""
    return max(desk.settings.orphan_cap_days - offered_days, 0) if desk.settings.orphan_cap else None


def reason_for(candidate: Candidate) -> str:
    return f"offered on {candidate.offered_days} days and never reviewed"


def cap_routinely(desk: Desk) -> None:
    """The background job. After a leap of the clock it waits for its next turn, in case the clock is wrong."""
    with desk.queue.write() as db:
        before = marks.swap(db, "capped", desk.now())
    if desk.now() - before < _LEAP:
        apply_cap(desk, apply=True)


def apply_cap(desk: Desk, *, apply: bool) -> list[Candidate]:
    """Those that the cap takes, in all projects. Without `apply`, nothing changes."""
    if not desk.settings.orphan_cap:
        return []
    unclaimed = table.c.id.not_in(select(claims.c.candidate).where(claims.c.candidate > 0))
    not_ahead = table.c.offered_on.is_(None) | (table.c.offered_on <= day_of(desk.now()))
    due = (table.c.status == "pending", table.c.offered_days >= desk.settings.orphan_cap_days, not_ahead, unclaimed)
    with desk.queue.read() as db:
        found = candidates.where(db, *due)
    if not apply or not found:
        return found
    base = Disposition(outcome="ignored", actor="orphan cap", batch=secrets.token_hex(8), at=desk.now())
    taken = []
    with reviewing(desk):
        for some in batches(found):  # A transaction for each, so that no other writer waits for them all.
            with desk.queue.read() as db:
                checked = select(table.c.id, and_(*due)).where(table.c.id.in_([one.id for one in some]))
                still = {id for id, is_due in db.execute(checked) if is_due}
            going = [one for one in some if one.id in still]
            capped = [replace(base, candidate=one.id, title=one.draft.title, reason=reason_for(one)) for one in going]
            taken += going
            with desk.queue.write() as db:
                dispositions.settle_ignored(db, capped)
    return taken
