"""The orphan cap, which keeps unreviewed candidates from piling up for ever."""

import secrets
from dataclasses import replace

from memdesk.db import batches
from memdesk.model.candidates import Candidate, Disposition
from memdesk.review.journal import reviewing
from memdesk.runtime.runtime import Runtime
from memdesk.state import candidates, dispositions, key_values
from memdesk.workspace import Workspace

_CLOCK_JUMP_SECONDS = 30 * 86_400


def reason_for(candidate: Candidate) -> str:
    return f"offered on {candidate.offered_days} days and never reviewed"


def apply_cap(runtime: Runtime, workspace: Workspace, *, apply: bool) -> list[Candidate]:
    """Ignore the candidates of all projects that were offered on too many days. Without `apply`, only list them."""
    queue, days, now = runtime.queue, workspace.settings.orphan_cap_days, runtime.now()
    found = candidates.overdue(queue, days, now) if workspace.settings.orphan_cap else []
    if not apply or not found:
        return found
    base = Disposition(outcome="ignored", actor="orphan cap", batch=secrets.token_hex(8), at=now)
    capped = []
    with reviewing(runtime, workspace):
        for batch in batches(found):  # A transaction for each, so that no other writer waits for them all.
            still_due = candidates.still_overdue(queue, [one.id for one in batch], days, now)
            due = [one for one in batch if one.id in still_due]
            capped += due
            ignored = [replace(base, candidate=one.id, title=one.draft.title, reason=reason_for(one)) for one in due]
            dispositions.settle_ignored(queue, ignored)
    return capped


def run_scheduled_cap(runtime: Runtime, workspace: Workspace) -> None:
    """Apply the cap, but skip one run after the clock has jumped by a month, in case the clock is wrong."""
    now = runtime.now()
    if now - key_values.swap(runtime.queue, "capped", now) < _CLOCK_JUMP_SECONDS:
        apply_cap(runtime, workspace, apply=True)
