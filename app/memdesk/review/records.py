"""Changing records themselves, and the drafts of candidates. A change to a record is verified and can be undone."""

import secrets
from collections.abc import Sequence
from dataclasses import replace

from memdesk.db import batches
from memdesk.model.candidates import Disposition, Outcome, RecordChange
from memdesk.model.errors import ConflictError, MemdeskError
from memdesk.model.records import TRIGGERS, Record, check
from memdesk.redact.redaction import redact
from memdesk.redact.typed import mask_new
from memdesk.review import journal
from memdesk.review.journal import reviewing
from memdesk.runtime.runtime import Runtime
from memdesk.state import candidates, dispositions
from memdesk.state.database import Queue
from memdesk.stores.fields import check_guard
from memdesk.stores.protocol import conflict_error
from memdesk.workspace import Workspace


def create(runtime: Runtime, workspace: Workspace, record: Record) -> Disposition:
    """Store a record at once, without going through the queue."""
    workspace.require_reviewer()
    _check_triggers(workspace, replace(record, pinned=False, guard=False), record)
    return _apply_changes(runtime, workspace, "stored", [RecordChange(before=None, after=check(record))])[0]


def edit(
    runtime: Runtime, workspace: Workspace, edits: Sequence[tuple[Record, Record]], *, keep: bool = False
) -> list[Disposition]:
    """Save each pair's second record over its first. Raises `ConflictError` if the first is no longer the latest."""
    workspace.require_reviewer()
    for project in {new.project for old, new in edits if new.project and new.project != old.project}:
        if runtime.store(runtime.for_project(workspace, project)).identity != runtime.store(workspace).identity:
            raise MemdeskError(
                "That project keeps its records in another store, by `local_folders`. "
                "Export the record, and import it from there with --here."
            )
    keep = keep and workspace.actor == "person"
    changes = [checked_edit(workspace, old, new, keep=keep) for old, new in edits]
    return _apply_changes(runtime, workspace, "edited", changes)


def checked_edit(workspace: Workspace, old: Record, new: Record, *, keep: bool = False) -> RecordChange:
    _check_triggers(workspace, old, new, keep=keep)
    return RecordChange(before=old, after=check(mask_new(check(new), old, keep=keep)))


def inherit(new: Record, old: Record) -> Record:
    """Give a record the triggers, pin and guard of the one that it supersedes, where it has none of its own."""
    return replace(new, **{name: getattr(new, name) or getattr(old, name) for name in (*TRIGGERS, "pinned", "guard")})


def archive(runtime: Runtime, workspace: Workspace, records: Sequence[Record]) -> list[Disposition]:
    """Stop recalling the records. Agents may do this too: it adds nothing unreviewed, and one undo takes it back."""
    changes = [RecordChange(before=old, after=replace(old, status="archived")) for old in records]
    return _apply_changes(runtime, workspace, "archived", changes)


def edit_draft(
    queue: Queue, workspace: Workspace, id: int, draft: Record, *, edited: bool = True, keep: bool = False
) -> None:
    """Save a reviewer's edit of a pending candidate. Without `edited`, it puts back what was proposed."""
    workspace.require_reviewer()
    keep = keep and workspace.actor == "person"
    with queue.transaction() as transaction:
        candidate = candidates.require(transaction, id)
        _check_triggers(workspace, candidate.draft, draft, keep=keep)
        draft = check(mask_new(check(draft), candidate.draft, keep=keep))
        if candidate.status != "pending":
            raise ConflictError("It is no longer pending, so the edit was not saved. Reopen it, then save again.")
        # Finishing that claim would settle the candidate with its earlier text.
        if any(claim.candidate == id for claim in dispositions.claimed(transaction).values()):
            raise ConflictError("Its earlier text may have reached the store. Save again once the store answers.")
        candidates.change(transaction, id, draft=draft, edited=edited)


def _check_triggers(workspace: Workspace, old: Record, new: Record, *, keep: bool = False) -> None:
    """Refuse a guard without a command, a secret in a new trigger, and an agent's change to a pin or a guard."""
    changes_guard = new.guard != old.guard or (new.guard and new.commands != old.commands)
    if workspace.actor == "agent" and (changes_guard or new.pinned != old.pinned):
        raise MemdeskError("Only a person may change a pin, a guard or a guard's commands. Ask the user to do it.")
    if changes_guard:
        check_guard(new)
    added = {*new.commands, *new.errors} - {*old.commands, *old.errors}
    if not keep and any(redact(text) != text for text in added):
        raise MemdeskError("A command or error seems to hold a secret. Give a part of it that does not.")


def _apply_changes(
    runtime: Runtime, workspace: Workspace, outcome: Outcome, changes: Sequence[RecordChange]
) -> list[Disposition]:
    base = Disposition(outcome=outcome, actor=workspace.actor)
    wanted = [replace(base, title=one.after.title, target=one.after.id, effects=(one,)) for one in changes]
    return apply_together(runtime, workspace, wanted)


def apply_together(runtime: Runtime, workspace: Workspace, planned: Sequence[Disposition]) -> list[Disposition]:
    """Apply dispositions of records, which one undo takes back. Raises if any record has changed since it was read."""
    store = runtime.store(workspace)
    folder, batch = str(workspace.folder), secrets.token_hex(8)
    wanted, before = [], []
    for one in planned:
        changes = [effect for effect in one.effects if isinstance(effect, RecordChange)]
        before += [change.before for change in changes if change.before]
        names = " and ".join(f"record {change.after.id}" for change in changes)
        verified = f"{names} read back from {store.name}" if changes else ""
        wanted.append(replace(one, folder=folder, store=store.identity, batch=batch, verified=verified))
    with reviewing(runtime, workspace):
        for seen in batches(before):
            versions = {id: record.version for id, record in store.get_all([one.id for one in seen]).items()}
            if stale := [one for one in seen if versions.get(one.id) != one.version]:
                raise conflict_error(stale[0])
        done = journal.apply(runtime, workspace, wanted)
    journal.update_index(runtime, workspace, done)
    return done
