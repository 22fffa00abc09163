"""Store, document, ignore, reopen and undo: the one implementation behind the console, the command line and MCP."""

import secrets
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import groupby

from memdesk.desk import Desk
from memdesk.model.candidates import Disposition, FileChange, RecordChange
from memdesk.model.errors import ConflictError, MemdeskError
from memdesk.model.text import count, one_line
from memdesk.queue import candidates, dispositions
from memdesk.queue.tables import dispositions as table
from memdesk.recall.warming import absorb, refresh
from memdesk.review import effects
from memdesk.review.choices import Choice, Cite
from memdesk.review.journal import carry_out, desk_of, effects_of, reviewing
from memdesk.review.likeness import wording
from memdesk.review.plans import desk_for, plan
from memdesk.review.twins import settle_twins


def require_reviewer(desk: Desk) -> None:
    if desk.actor == "agent" and not desk.settings.agent_review:
        raise MemdeskError(
            "Only a person may do this while `agent_review` is off. Ask the user to run `memdesk` in a terminal."
        )


def dispose(desk: Desk, verdicts: Sequence[tuple[int, Choice]], *, as_one: bool = False) -> list[Disposition]:
    """Each verdict is a candidate's id and a choice. All are checked before any is applied.

    With `as_one`, a single undo takes them all back, and candidates in the same words make one record.
    """
    require_reviewer(desk)
    batch = secrets.token_hex(8)
    done: list[Disposition] = []
    created: dict[Hashable, str] = {}
    with reviewing(desk):
        planned = [_plan(desk, *verdict) for verdict in verdicts]
        _check_apart([disposition for _, disposition in planned])
        for number, (there, disposition) in enumerate(planned):
            step = batch if as_one else f"{batch}-{number}"
            try:
                if done and any(isinstance(effect, FileChange) for effect in disposition.effects):
                    there, disposition = _plan(desk, *verdicts[number])  # An earlier one may have edited its file.
                elif (lesson := _lesson_of(disposition)) in created:
                    there, disposition = _plan(desk, verdicts[number][0], Cite(created[lesson]))
                elif lesson and as_one:
                    created[lesson] = disposition.target
                done += carry_out(there, [replace(disposition, batch=step, asked_in=str(desk.folder))])
            except MemdeskError as error:
                before = f" {count(len(done), 'disposition')} before it went through." if done else ""
                raise MemdeskError(f'"{one_line(disposition.title, 50)}": {error}{before}') from error
            _follow_up(there, done[-1:])
    settle_twins(desk)
    return done


def undo(desk: Desk, disposition: int | None = None, *, widen: bool = True, skip: int = 0) -> list[Disposition]:
    """Take back the last action, or one disposition, with what it wrote. Returns the dispositions taken back.

    Without `widen`, it refuses an action that was neither made in this project nor about it. `skip` leaves that
    many of the latest actions standing.
    """
    require_reviewer(desk)
    with reviewing(desk) as finished:
        with desk.queue.read() as db:
            # This is the second try of an undo that was interrupted, and not a wish to go back further.
            if redone := [one.undoes for one in finished if one.undoes and disposition in (None, one.undoes)]:
                return dispositions.where(db, table.c.id.in_(redone))
            targets = (
                dispositions.last_batch(db, skip) if disposition is None else dispositions.if_standing(db, disposition)
            )
        if not targets:
            raise MemdeskError("There is nothing to undo.")
        places = (place for place in (targets[0].folder, targets[0].asked_in) if place)
        if not widen and desk.checkout.main not in (desk.at(place).checkout.main for place in places):
            raise MemdeskError(f"The last action was in another project, at {targets[0].folder}. Add --all to undo it.")
        runs = [list(run) for _, run in groupby(targets, lambda one: one.effects and (one.folder, one.store))]
        placed = [(desk_of(desk, run[0]) if run[0].effects else desk, run) for run in runs]
        _check_undoable(placed)
        for there, run in placed:
            verified = "taken back and read back" if run[0].effects else ""
            undos = [
                replace(target, outcome="undone", actor=desk.actor, reason="", verified=verified, undoes=target.id)
                for target in run
            ]
            _follow_up(there, carry_out(there, undos))
    settle_twins(desk)
    return targets


def _plan(desk: Desk, id: int, choice: Choice) -> tuple[Desk, Disposition]:
    with desk.queue.read() as db:
        candidate = candidates.require(db, id)
    there = desk_for(desk, candidate)
    try:
        return there, plan(there, candidate, choice)
    except ConflictError:
        raise
    except MemdeskError as error:
        raise MemdeskError(f"{candidate.label}: {error}") from error


def _lesson_of(disposition: Disposition) -> Hashable:
    """What the new record says, and to whom. None unless a new record is all that the disposition writes."""
    match disposition.effects:
        case [RecordChange(before=None, after=new)]:
            return disposition.store, new.project, new.visibility, new.agent, new.title, wording(new.body)
    return None


def _check_apart(planned: Sequence[Disposition]) -> None:
    if len({disposition.candidate for disposition in planned}) < len(planned):
        raise MemdeskError("A candidate is named twice. Give each one disposition.")
    changed = Counter(e.after.id for e in effects_of(planned) if isinstance(e, RecordChange))
    if twice := [id for id, times in changed.items() if times > 1]:
        raise MemdeskError(f"Two candidates would supersede record {twice[0]}. Store them one at a time.")


def _check_undoable(placed: Sequence[tuple[Desk, Sequence[Disposition]]]) -> None:
    """Newest first. Of several edits to one thing, the newest must still stand."""
    seen: set[str] = set()
    for desk, run in placed:
        states = iter(effects.states(desk, effects_of(run)))
        for target in run:
            title = one_line(target.title, 50)
            if target.candidate is not None and _is_overruled(desk, target.candidate, target):
                raise ConflictError(f'"{title}" has been decided again since, so this cannot be undone.')
            for name, state in zip(map(effects.describe, target.effects), states, strict=False):
                if state == "other" and name not in seen:
                    raise ConflictError(
                        f'Cannot undo "{title}": {name} has changed since. Change it by hand, or reopen the candidate.'
                    )
                seen.add(name)


def _is_overruled(desk: Desk, candidate: int, disposition: Disposition) -> bool:
    with desk.queue.read() as db:
        replaced = candidates.require(db, candidate).status == "replaced"
        return replaced or dispositions.verdict(db, candidate) != disposition


def _follow_up(desk: Desk, done: Sequence[Disposition]) -> None:
    for job in {refresh if isinstance(effect, FileChange) else absorb for effect in effects_of(done)}:
        desk.later(job)
