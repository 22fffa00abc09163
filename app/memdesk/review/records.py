"""Changes to records themselves. They are verified, logged and undone as dispositions are."""

import secrets
from collections.abc import Sequence
from dataclasses import replace

from memdesk.db.batching import batches
from memdesk.desk import Desk
from memdesk.model.candidates import Disposition, Outcome, RecordChange
from memdesk.model.errors import ConflictError, MemdeskError
from memdesk.model.records import Record, check
from memdesk.privacy.redaction import redact_record
from memdesk.recall.warming import absorb
from memdesk.review.dispose import require_reviewer
from memdesk.review.journal import carry_out, reviewing


def create(desk: Desk, record: Record) -> Disposition:
    """Store a note at once."""
    require_reviewer(desk)
    return _change(desk, "stored", [RecordChange(before=None, after=check(record))])[0]


def edit(desk: Desk, before: Record, after: Record) -> Disposition:
    """`before` is the version that was looked at. Raises `ConflictError` if it is no longer the latest."""
    return edit_all(desk, [(before, after)])[0]


def edit_all(desk: Desk, edits: Sequence[tuple[Record, Record]]) -> list[Disposition]:
    """As `edit`, and one undo takes them all back."""
    require_reviewer(desk)
    for project in {new.project for old, new in edits if new.project and new.project != old.project}:
        if desk.in_project(project).store.identity != desk.store.identity:
            raise MemdeskError(
                "That project keeps its records in another store, by `local_folders`. "
                "Export the record, and import it from there with --here."
            )
    if desk.actor == "agent":  # A person may restore what was mistaken for a secret.
        edits = [(old, redact_record(new)) for old, new in edits]
    return _change(desk, "edited", [RecordChange(before=old, after=check(new)) for old, new in edits])


def archive(desk: Desk, records: Sequence[Record]) -> list[Disposition]:
    """Open to agents too: it adds nothing unreviewed, and one undo takes it back."""
    return _change(
        desk, "archived", [RecordChange(before=old, after=replace(old, status="archived")) for old in records]
    )


def _change(desk: Desk, outcome: Outcome, changes: Sequence[RecordChange]) -> list[Disposition]:
    base = Disposition(outcome=outcome, actor=desk.actor, folder=str(desk.folder), store=desk.store.identity)
    base = replace(base, batch=secrets.token_hex(8))
    wanted = []
    for change in changes:
        record = change.after
        verified = f"record {record.id} read back from {desk.store.name}"
        wanted.append(replace(base, title=record.title, target=record.id, verified=verified, effects=(change,)))
    seen = [change.before for change in changes if change.before]
    with reviewing(desk):
        for some in batches(seen):
            versions = {id: record.version for id, record in desk.store.get_all([one.id for one in some]).items()}
            if stale := [one.id for one in some if versions.get(one.id) != one.version]:
                raise ConflictError(f"Record {stale[0]} was changed or removed meanwhile. Look at it again.")
        done = carry_out(desk, wanted)
    desk.later(absorb)
    return done
