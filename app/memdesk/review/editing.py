"""A reviewer's edit of a pending candidate, which is kept on the queue until the candidate is settled."""

from memdesk.desk import Desk
from memdesk.model.errors import ConflictError
from memdesk.model.records import Record, check
from memdesk.privacy.redaction import redact_record
from memdesk.queue import candidates, dispositions
from memdesk.review.dispose import require_reviewer


def rewrite(desk: Desk, id: int, draft: Record, *, edited: bool = True) -> None:
    """Without `edited`, it puts back what was proposed."""
    require_reviewer(desk)
    draft = check(redact_record(draft))
    with desk.queue.write() as db:
        if candidates.require(db, id).status != "pending":
            raise ConflictError("It is no longer pending, so the edit was not saved. Reopen it, then save again.")
        # Finishing that claim would settle the candidate with its earlier text.
        if any(claim.candidate == id for claim in dispositions.claimed(db).values()):
            raise ConflictError("Its earlier text may have reached the store. Save again once the store answers.")
        candidates.change(db, id, draft=draft, edited=edited)
