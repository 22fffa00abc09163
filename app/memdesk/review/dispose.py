"""Store, document, ignore, reopen and undo: the one implementation behind the console, the command line and MCP."""

import secrets
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby

from memdesk.model.candidates import Action, Choice, Cite, Disposition, FileChange, RecordChange
from memdesk.model.errors import ConflictError, MemdeskError
from memdesk.review import effects, journal
from memdesk.review.journal import effects_of, reviewing
from memdesk.review.plans import Planner
from memdesk.review.preview import plan_documenting, plan_storing
from memdesk.runtime.runtime import Runtime
from memdesk.search.sync import IndexedStore
from memdesk.state import candidates, dispositions
from memdesk.state.database import Queue
from memdesk.text.similarity import wording
from memdesk.text.strings import count, one_line
from memdesk.workspace import Workspace


def dispose(
    runtime: Runtime, workspace: Workspace, verdicts: Sequence[tuple[int, Action]], *, as_one: bool = False
) -> list[Disposition]:
    """Apply an action to each candidate, given by its id. All are checked before any is applied.

    With `as_one`, a single undo takes them all back, and candidates in the same words make one record.
    """
    workspace.require_reviewer()
    choices = [(id, _choose(runtime, workspace, id, action)) for id, action in verdicts]
    batch = secrets.token_hex(8)
    done: list[Disposition] = []
    created: dict[Hashable, str] = {}
    with reviewing(runtime, workspace):
        plan = partial(_plan, runtime, workspace)
        planned = [plan(*choice) for choice in choices]
        _check_apart([disposition for _, disposition in planned])
        for number, (there, disposition) in enumerate(planned):
            step = batch if as_one else f"{batch}-{number}"
            try:
                if done and any(isinstance(effect, FileChange) for effect in disposition.effects):
                    there, disposition = plan(*choices[number])  # An earlier one may have edited its file.
                elif (lesson := _lesson_of(disposition)) in created:
                    there, disposition = plan(choices[number][0], Cite(created[lesson]))
                elif lesson and as_one:
                    created[lesson] = disposition.target
                done += journal.apply(
                    runtime, there, [replace(disposition, batch=step, asked_in=str(workspace.folder))]
                )
            except MemdeskError as error:
                before = f" {count(len(done), 'disposition')} before it went through." if done else ""
                raise MemdeskError(f'"{one_line(disposition.title, 50)}": {error}{before}') from error
            journal.update_index(runtime, there, done[-1:])
    return done


def undo(
    runtime: Runtime, workspace: Workspace, disposition: int | None = None, *, widen: bool = True, skip: int = 0
) -> list[Disposition]:
    """Take back the last action, or one disposition, with what it wrote. Returns the dispositions taken back.

    Without `widen`, it refuses an action that was neither made in this project nor about it. `skip` leaves that
    many of the latest actions standing.
    """
    workspace.require_reviewer()
    queue = runtime.queue
    with reviewing(runtime, workspace) as finished:
        # The user is repeating an undo that was interrupted, and does not mean to go back further.
        if redone := [one.undoes for one in finished if one.undoes and disposition in (None, one.undoes)]:
            return dispositions.get_all(queue, redone)
        if disposition is None:
            targets = dispositions.last_batch(queue, skip)
        else:
            targets = dispositions.if_standing(queue, disposition)
        if not targets:
            raise MemdeskError("There is nothing to undo.")
        folders = filter(None, (targets[0].folder, targets[0].asked_in))
        if not widen and workspace.main not in (workspace.at(folder).main for folder in folders):
            raise MemdeskError(f"The last action was in another project, at {targets[0].folder}. Add --all to undo it.")
        runs = [list(run) for _, run in groupby(targets, lambda one: one.effects and (one.folder, one.store))]
        placed = [
            (journal.workspace_of(runtime, workspace, run[0]) if run[0].effects else workspace, run) for run in runs
        ]
        _check_undoable(queue, [(runtime.indexed(there), run) for there, run in placed])
        for there, run in placed:
            verified = "taken back and read back" if run[0].effects else ""
            undos = [
                replace(target, outcome="undone", actor=workspace.actor, reason="", verified=verified, undoes=target.id)
                for target in run
            ]
            journal.update_index(runtime, there, journal.apply(runtime, there, undos))
    return targets


def _choose(runtime: Runtime, workspace: Workspace, id: int, action: Action) -> Choice:
    if not isinstance(action, str):
        return action
    planner = Planner(runtime, workspace, candidates.require(runtime.queue, id))
    return plan_storing(planner).choice if action == "store" else plan_documenting(planner).choice


def _plan(runtime: Runtime, workspace: Workspace, id: int, choice: Choice) -> tuple[Workspace, Disposition]:
    planner = Planner(runtime, workspace, candidates.require(runtime.queue, id))
    try:
        return planner.workspace, planner.plan(choice)
    except ConflictError:
        raise
    except MemdeskError as error:
        raise MemdeskError(f"{planner.candidate.label}: {error}") from error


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


def _check_undoable(queue: Queue, placed: Sequence[tuple[IndexedStore, Sequence[Disposition]]]) -> None:
    """Newest first. Of several edits to one thing, the newest must still stand."""
    seen: set[str] = set()
    for indexed, run in placed:
        states = iter(effects.states(indexed, effects_of(run)))
        for target in run:
            title = one_line(target.title, 50)
            if target.candidate is not None and _is_overruled(queue, target.candidate, target):
                raise ConflictError(f'"{title}" has been decided again since, so this cannot be undone.')
            for name, state in zip(map(effects.describe, target.effects), states, strict=False):
                if state == "other" and name not in seen:
                    raise ConflictError(
                        f'Cannot undo "{title}": {name} has changed since. Change it by hand, or reopen the candidate.'
                    )
                seen.add(name)


def _is_overruled(queue: Queue, candidate: int, disposition: Disposition) -> bool:
    return (
        candidates.require(queue, candidate).status == "replaced"
        or dispositions.verdict(queue, candidate) != disposition
    )
