"""Claim, write, read back, settle; and finishing or rolling back whatever was interrupted.

Reviewers take turns by one lock, which the system releases when its holder dies. So a claim that the lock's holder
finds is always an interrupted one, and no clock is needed to tell.
"""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from memdesk.db.locks import hold
from memdesk.desk import Desk
from memdesk.model.candidates import Disposition
from memdesk.model.errors import MemdeskError, explain
from memdesk.queue import dispositions
from memdesk.review import effects


@contextmanager
def reviewing(desk: Desk) -> Iterator[list[Disposition]]:
    """Gives the interrupted dispositions that it first had to finish."""
    with hold(desk.home / "run" / "review.lock", 90, "Another review is still being written. Try again."):
        finished = []
        for key, claim in _claims(desk).items():
            with suppress(MemdeskError, OSError):  # Its store is still away.
                finished.append(_resolve(desk_of(desk, claim), key, claim))
        yield [disposition for disposition in finished if disposition]


def finish_interrupted(desk: Desk) -> None:
    if _claims(desk):
        with reviewing(desk):
            pass


def carry_out(desk: Desk, disposition: Disposition) -> Disposition:
    """Inside `reviewing`, with `desk` at the disposition's folder. An undo takes its effects back."""
    disposition = replace(disposition, at=desk.now())
    _clear_the_way(desk, disposition)
    key = secrets.token_hex(8)
    if not disposition.effects:
        return _settle(desk, key, disposition)
    with desk.queue.write() as db:
        dispositions.claim(db, key, disposition)
    cause = "What was written did not read back the same. Run `memdesk doctor`, then try again."
    try:
        if disposition.outcome != "undone":
            for effect in disposition.effects:
                effects.apply(desk, effect)
    except (MemdeskError, OSError) as error:
        cause = explain(error)
    try:
        if settled := _resolve(desk, key, disposition):
            return settled
    except (MemdeskError, OSError) as error:
        raise MemdeskError(f"{explain(error)} It will be finished or rolled back once that can be checked.") from error
    raise MemdeskError(f"{cause} {'Nothing changed' if disposition.candidate is None else 'It is still pending'}.")


def desk_of(desk: Desk, disposition: Disposition) -> Desk:
    """At the folder where it was carried out, which must still lead to the same store."""
    there = desk.at(disposition.folder or desk.folder)
    if disposition.store not in ("", there.store.identity):
        raise MemdeskError(f"That was written to another store ({disposition.store}). Set `store` back to it first.")
    return there


def _resolve(desk: Desk, key: str, claim: Disposition) -> Disposition | None:
    """Settle the claim if all its effects read back, and otherwise take them back. Raises while that cannot be told."""
    undoing = claim.outcome == "undone"
    if not undoing and all(effects.state(desk, effect) == "after" for effect in claim.effects):
        return _settle(desk, key, claim)
    for effect in reversed(claim.effects):
        effects.revert(desk, effect, keep=undoing and claim.candidate is None)  # A note has no other copy.
    if undoing and all(effects.state(desk, effect) != "after" for effect in claim.effects):
        return _settle(desk, key, claim)
    with desk.queue.write() as db:
        dispositions.release(db, key)
    return None


def _settle(desk: Desk, key: str, disposition: Disposition) -> Disposition:
    with desk.queue.write() as db:
        dispositions.release(db, key)
        return dispositions.settle(db, disposition)


def _clear_the_way(desk: Desk, disposition: Disposition) -> None:
    """An earlier claim on the candidate may have written its record. One in a store no longer in use is let go."""
    for key, claim in _claims(desk).items():
        if claim.candidate is not None and claim.candidate == disposition.candidate:
            if claim.store in ("", desk.at(claim.folder).store.identity):
                raise MemdeskError(
                    "An earlier try may have reached the store, which does not answer. "
                    "The candidate stays pending until it does: run `memdesk doctor`."
                )
            with desk.queue.write() as db:
                dispositions.release(db, key)


def _claims(desk: Desk) -> dict[str, Disposition]:
    with desk.queue.read() as db:
        return dispositions.claimed(db)
