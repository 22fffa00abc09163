"""Claim, write, read back, settle; and finishing or rolling back whatever was interrupted.

Reviewers take turns by one lock, which the system releases when its holder dies. So a claim that the lock's holder
finds is always an interrupted one, and no clock is needed to tell.
"""

import secrets
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice

from memdesk.db.batching import batches
from memdesk.db.locks import hold
from memdesk.desk import Desk
from memdesk.model.candidates import Disposition, Effect
from memdesk.model.errors import MemdeskError, explain
from memdesk.model.text import count
from memdesk.queue import dispositions
from memdesk.review import effects

Claims = dict[str, Disposition]
"""By their keys."""


@contextmanager
def reviewing(desk: Desk) -> Iterator[list[Disposition]]:
    """Gives the interrupted dispositions that it first had to finish."""
    with hold(desk.home / "run" / "review.lock", 90, "Another review is still being written. Try again."):
        finished = []
        for key, claim in _claims(desk).items():
            with suppress(MemdeskError, OSError):  # Its store is still away.
                finished += _resolve(desk_of(desk, claim), {key: claim})
        yield finished


def finish_interrupted(desk: Desk) -> None:
    if _claims(desk):
        with reviewing(desk):
            pass


def carry_out(desk: Desk, wanted: Sequence[Disposition]) -> list[Disposition]:
    """Inside `reviewing`, with `desk` at the folder of all of them. An undo takes its effects back."""
    done: list[Disposition] = []
    for batch in batches(wanted):
        settled, cause = _attempt(desk, {secrets.token_hex(8): replace(one, at=desk.now()) for one in batch})
        done += settled
        if len(settled) < len(batch):
            alone = "Nothing changed" if batch[0].candidate is None else "It is still pending"
            state = f"Of {count(len(wanted), 'change')}, {len(done):,} went through" if done else alone
            raise MemdeskError(f"{cause} {state}.")
    return done


def desk_of(desk: Desk, disposition: Disposition) -> Desk:
    """At the folder where it was carried out, which must still lead to the same store."""
    there = desk.at(disposition.folder or desk.folder)
    if disposition.store not in ("", there.store.identity):
        raise MemdeskError(f"That was written to another store ({disposition.store}). Set `store` back to it first.")
    return there


def effects_of(several: Iterable[Disposition]) -> list[Effect]:
    return [effect for disposition in several for effect in disposition.effects]


def _attempt(desk: Desk, claims: Claims) -> tuple[list[Disposition], str]:
    """Those that were settled, and why any other was not."""
    _clear_the_way(desk, {claim.candidate for claim in claims.values()})
    if not effects_of(claims.values()):
        return _settle(desk, claims, claims), ""
    with desk.queue.write() as db:
        dispositions.claim(db, claims)
    cause = "What was written did not read back the same. Run `memdesk doctor`, then try again."
    try:
        if not _are_undos(claims):
            effects.apply(desk, effects_of(claims.values()))
    except (MemdeskError, OSError) as error:
        cause = explain(error)
    try:
        return _resolve(desk, claims), cause
    except (MemdeskError, OSError) as error:
        raise MemdeskError(f"{explain(error)} It will be finished or rolled back once that can be checked.") from error


def _resolve(desk: Desk, claims: Claims) -> list[Disposition]:
    """Settle each claim whose effects all read back, and take back the others'. Raises while that cannot be told."""
    if _are_undos(claims):
        notes = all(claim.candidate is None for claim in claims.values())
        effects.revert(desk, effects_of(claims.values()), keep=notes)  # A note has no other copy.
        holding = {key for key, states in _states(desk, claims) if "after" not in states}
    else:
        holding = {key for key, states in _states(desk, claims) if states <= {"after"}}
        if failed := effects_of(claim for key, claim in claims.items() if key not in holding):
            effects.revert(desk, failed)
    return _settle(desk, claims, holding)


def _are_undos(claims: Claims) -> bool:
    return all(claim.outcome == "undone" for claim in claims.values())


def _states(desk: Desk, claims: Claims) -> Iterator[tuple[str, set[effects.State]]]:
    found = iter(effects.states(desk, effects_of(claims.values())))
    return ((key, set(islice(found, len(claim.effects)))) for key, claim in claims.items())


def _settle(desk: Desk, claims: Claims, holding: Collection[str]) -> list[Disposition]:
    with desk.queue.write() as db:
        dispositions.release(db, claims)
        return [dispositions.settle(db, claim) for key, claim in claims.items() if key in holding]


def _clear_the_way(desk: Desk, candidates: Collection[int | None]) -> None:
    """An earlier claim on a candidate may have written its record. One in a store no longer in use is let go."""
    for key, claim in _claims(desk).items():
        if claim.candidate is not None and claim.candidate in candidates:
            if claim.store in ("", desk.at(claim.folder).store.identity):
                raise MemdeskError(
                    "An earlier try may have reached the store, which does not answer. "
                    "The candidate stays pending until it does: run `memdesk doctor`."
                )
            with desk.queue.write() as db:
                dispositions.release(db, [key])


def _claims(desk: Desk) -> Claims:
    with desk.queue.read() as db:
        return dispositions.claimed(db)
