"""Applying dispositions safely: record a claim in the queue, write, read back, then settle the claim or roll it back.

Reviewers share one lock, which the system releases when its holder dies. So any claim that the next holder finds was
interrupted, and no timeout is needed to tell.
"""

import secrets
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from memdesk.db import batches
from memdesk.db.disk import sync_to_disk
from memdesk.db.files import hold_lock
from memdesk.local_records import LocalRecords
from memdesk.model.candidates import Disposition, Effect, FileChange, RecordChange
from memdesk.model.errors import MemdeskError, explain
from memdesk.review import effects
from memdesk.runtime.runtime import Runtime
from memdesk.search.sync import IndexedStore
from memdesk.state import dispositions
from memdesk.state.database import Queue, sync_writes
from memdesk.team.guards import note_own_guards
from memdesk.text.strings import count, one_line
from memdesk.workspace import Workspace

Claims = dict[str, Disposition]
"""Dispositions that are being applied, by the random key of each claim."""


@contextmanager
def reviewing(runtime: Runtime, workspace: Workspace) -> Iterator[list[Disposition]]:
    """Hold the review lock. It first finishes any interrupted dispositions, and yields those.

    What was settled is on the disk when the block ends.
    """
    with hold_lock(runtime.home / "run" / "review.lock", 90, "Another review is still being written. Try again."):
        finished = []
        for key, claim in dispositions.claimed(runtime.queue).items():
            with suppress(MemdeskError, OSError):  # Its store is still unreachable.
                indexed = runtime.indexed(workspace_of(runtime, workspace, claim))
                finished += _settle_or_roll_back(runtime.queue, indexed, {key: claim})
        try:
            yield finished
        finally:
            sync_writes()


def finish_interrupted(runtime: Runtime, workspace: Workspace) -> None:
    if dispositions.claimed(runtime.queue):
        with reviewing(runtime, workspace):
            pass


def apply(runtime: Runtime, workspace: Workspace, wanted: Sequence[Disposition]) -> list[Disposition]:
    """Write, read back and settle dispositions, all of the workspace's folder. Call it inside `reviewing`."""
    indexed, done = runtime.indexed(workspace), list[Disposition]()
    if team := runtime.team(workspace):
        wanted = [replace(one, store=team.identity) if _is_about_team(one) else one for one in wanted]
    sent = [one for one in wanted if one.store != "sqlite" and one.outcome != "undone"]
    _check_no_local_files(LocalRecords(runtime.queue, workspace), sent)
    if indexed.store.identity != "sqlite":
        _note_guards(runtime, workspace, sent)
    for batch in batches(wanted):
        _check_earlier_claims(runtime, workspace, {one.candidate for one in batch})
        claims = {secrets.token_hex(8): replace(one, at=runtime.now()) for one in batch}
        settled, cause = _try_to_apply(runtime.queue, indexed, claims)
        done += settled
        if len(settled) < len(batch):
            if done:
                state = f"Of {count(len(wanted), 'change')}, {len(done):,} went through"
            else:
                state = "Nothing changed" if batch[0].candidate is None else "It is still pending"
            raise MemdeskError(f"{cause} {state}.")
    return done


def workspace_of(runtime: Runtime, workspace: Workspace, disposition: Disposition) -> Workspace:
    """Move to the folder where the disposition was applied, which must still have the same store."""
    there = workspace.at(disposition.folder or workspace.folder)
    if disposition.store not in _stores(runtime, there):
        setting = "team_store" if disposition.store.startswith("team ") else "store"
        raise MemdeskError(
            f"That was written to another store ({disposition.store}). Set `{setting}` back to it first."
        )
    return there


def effects_of(planned: Iterable[Disposition]) -> list[Effect]:
    return [effect for disposition in planned for effect in disposition.effects]


def update_index(runtime: Runtime, workspace: Workspace, done: Sequence[Disposition]) -> None:
    """Put what the dispositions wrote in the index, so that the next prompt finds it. A job embeds it."""
    changes = effects_of(done)
    if any(isinstance(effect, FileChange) for effect in changes):
        runtime.enqueue(workspace, "refresh")
    if any(isinstance(effect, RecordChange) for effect in changes):
        with suppress(MemdeskError, OSError):  # The write stands. The job meets the same failure, and reports it.
            runtime.indexed(workspace).sync_briefly()
        runtime.enqueue(workspace, "after write")


def _try_to_apply(queue: Queue, indexed: IndexedStore, claims: Claims) -> tuple[list[Disposition], str]:
    """Return the dispositions that were settled, and the reason why any other was not."""
    if not effects_of(claims.values()):
        return _settle(queue, claims, claims), ""
    dispositions.claim(queue, claims)
    sync_writes()  # Or a power cut could leave the effects, with no claim by which to settle or undo them.
    cause = "What was written did not read back the same. Run `memdesk doctor`, then try again."
    try:
        if any(claim.outcome != "undone" for claim in claims.values()):  # An undo is made in the next step.
            effects.apply(indexed, effects_of(claims.values()))
    except (MemdeskError, OSError) as error:
        cause = explain(error)
    try:
        return _settle_or_roll_back(queue, indexed, claims), cause
    except (MemdeskError, OSError) as error:
        raise MemdeskError(f"{explain(error)} It will be finished or rolled back once that can be checked.") from error


def _settle_or_roll_back(queue: Queue, indexed: IndexedStore, claims: Claims) -> list[Disposition]:
    """Settle each claim whose effects all read back, and roll the others back. Raises if the store is unreachable."""
    if all(claim.outcome == "undone" for claim in claims.values()):
        notes = all(claim.candidate is None for claim in claims.values())
        effects.revert(indexed, effects_of(claims.values()), keep=notes)  # A typed note has no other copy.
        succeeded = {key for key, states in _states(indexed, claims) if "after" not in states}
    else:
        succeeded = {key for key, states in _states(indexed, claims) if states <= {"after"}}
        if failed := effects_of(claim for key, claim in claims.items() if key not in succeeded):
            effects.revert(indexed, failed)
    for folder in {Path(one.path).parent for one in effects_of(claims.values()) if isinstance(one, FileChange)}:
        sync_to_disk(folder)
    return _settle(queue, claims, succeeded)


def _states(indexed: IndexedStore, claims: Claims) -> Iterator[tuple[str, set[effects.State]]]:
    found = iter(effects.states(indexed, effects_of(claims.values())))
    return ((key, set(islice(found, len(claim.effects)))) for key, claim in claims.items())


def _settle(queue: Queue, claims: Claims, succeeded: Collection[str]) -> list[Disposition]:
    with queue.transaction() as transaction:
        dispositions.release(transaction, claims)
        return [dispositions.settle(transaction, claim) for key, claim in claims.items() if key in succeeded]


def _stores(runtime: Runtime, workspace: Workspace) -> tuple[str, ...]:
    """Return the values of `Disposition.store` that can be checked or undone in the workspace."""
    team = runtime.team(workspace)
    return "", runtime.store(workspace).identity, team.identity if team else ""


def _is_about_team(disposition: Disposition) -> bool:
    changes = (effect for effect in disposition.effects if isinstance(effect, RecordChange))
    return any(record and record.visibility == "team" for one in changes for record in (one.before, one.after))


def _note_guards(runtime: Runtime, workspace: Workspace, wanted: Sequence[Disposition]) -> None:
    """Note the guards that are written as the user's own, unless they are made from someone else's."""
    for disposition in wanted:
        changes = [effect for effect in disposition.effects if isinstance(effect, RecordChange)]
        guards = (replace(one.before, status="active") for one in changes if one.before and one.before.guard)
        if all(runtime.may_guard(workspace, guard) for guard in guards):
            note_own_guards(runtime.queue, (one.after for one in changes))


def _check_no_local_files(local: LocalRecords, wanted: Sequence[Disposition]) -> None:
    """Refuse to send a record about a file of a `local` or `off` folder. One that is there already may be changed."""
    for effect in effects_of(wanted):
        if isinstance(effect, RecordChange):
            known = effect.before.files if effect.before else ()
            if added := [name for name in local.files_of(effect.after) if name not in known]:
                raise MemdeskError(
                    f"{one_line(added[0])} is in a folder that is local or off, whose records stay in the embedded "
                    "store. Write the record from that local folder, or take the file out of it."
                )


def _check_earlier_claims(runtime: Runtime, workspace: Workspace, candidates: Collection[int | None]) -> None:
    """Refuse while an earlier claim on a candidate may have written its record. Drop one on a former store."""
    for key, claim in dispositions.claimed(runtime.queue).items():
        if claim.candidate is not None and claim.candidate in candidates:
            if claim.store in _stores(runtime, workspace.at(claim.folder)):
                raise MemdeskError(
                    "An earlier try may have reached the store, which does not answer. "
                    "The candidate stays pending until it does: run `memdesk doctor`."
                )
            dispositions.release(runtime.queue, [key])
