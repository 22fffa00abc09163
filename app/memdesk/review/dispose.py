"""Store, document, ignore, reopen and undo: the one implementation behind the console, the command line and MCP."""

import secrets
from collections import Counter
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from memdesk.db import batches
from memdesk.db.files import require_writable
from memdesk.model.candidates import TEAM, Action, Choice, Cite, Disposition, FileChange, RecordChange, Store
from memdesk.model.errors import ConflictError, MemdeskError, explain
from memdesk.review import effects, journal
from memdesk.review.journal import effects_of, reviewing
from memdesk.review.plans import Planner
from memdesk.review.preview import plan_documenting, plan_storing
from memdesk.runtime.runtime import Runtime
from memdesk.search.sync import IndexedStore
from memdesk.state import candidates, dispositions
from memdesk.state.database import Queue
from memdesk.text.claims import wording
from memdesk.text.strings import count, one_line
from memdesk.workspace import Workspace


def dispose(
    runtime: Runtime, workspace: Workspace, verdicts: Sequence[tuple[int, Action]], *, as_one: bool = False
) -> list[Disposition]:
    """Apply an action to each candidate, given by its id. All are checked before any is applied.

    With `as_one`, a single undo takes them all back, and candidates in the same words make one record.
    """
    workspace.require_reviewer()
    choices = [(id, _resolve_action(runtime, workspace, id, action)) for id, action in verdicts]
    batch = secrets.token_hex(8)
    done: list[Disposition] = []
    created: dict[Hashable, str] = {}
    with reviewing(runtime, workspace):
        planned = [_plan(runtime, workspace, *choice) for choice in choices]
        _check_no_overlap([disposition for _, disposition in planned])
        for number, (there, disposition) in enumerate(planned):
            try:
                if done and any(isinstance(effect, FileChange) for effect in disposition.effects):
                    there, disposition = _plan(runtime, workspace, *choices[number])  # Its file may have changed.
                elif (content := _content_key(disposition)) in created:
                    there, disposition = _plan(runtime, workspace, choices[number][0], Cite(created[content]))
                elif content and as_one:
                    created[content] = disposition.target
                undo_step = batch if as_one else f"{batch}-{number}"
                wanted = replace(disposition, batch=undo_step, asked_in=str(workspace.folder))
                done += journal.apply(runtime, there, [wanted])
            except MemdeskError as error:
                before = f" {count(len(done), 'disposition')} before it went through." if done else ""
                raise MemdeskError(f'"{one_line(disposition.title, 50)}": {error}{before}') from error
            journal.update_index(runtime, there, done[-1:])
    _show_accepted(runtime, workspace, done)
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
        if resumed := [one.undoes for one in finished if one.undoes and disposition in (None, one.undoes)]:
            return dispositions.get_all(queue, resumed)
        if disposition is None:
            targets = dispositions.last_batch(queue, skip)
        else:
            targets = dispositions.if_in_effect(queue, disposition)
        if not targets:
            raise MemdeskError("There is nothing to undo.")
        if workspace.actor != "person" and _teammates(queue, targets):
            raise MemdeskError("Only a person may undo the review of a teammate's record. Ask the user to.")
        folders = filter(None, (targets[0].folder, targets[0].asked_in))
        if not widen and workspace.main not in (workspace.at(folder).main for folder in folders):
            raise MemdeskError(f"The last action was in another project, at {targets[0].folder}. Add --all to undo it.")
        groups = []
        for _, (first, *rest) in groupby(targets, lambda one: one.effects and (one.folder, one.store)):
            there = journal.workspace_of(runtime, workspace, first) if first.effects else workspace
            groups.append((there, [first, *rest]))
        _check_undoable(queue, [(runtime.indexed(there), group) for there, group in groups])
        for there, group in groups:
            verified = "taken back and read back" if group[0].effects else ""
            undos = [
                replace(target, outcome="undone", actor=workspace.actor, reason="", verified=verified, undoes=target.id)
                for target in group
            ]
            journal.update_index(runtime, there, journal.apply(runtime, there, undos))
    _show_accepted(runtime, workspace, targets)
    return targets


def _teammates(queue: Queue, done: Sequence[Disposition]) -> list[Disposition]:
    ids = batches(one.candidate for one in done if one.candidate)
    theirs = {one.id for some in ids for one in candidates.get_all(queue, some) if one.source == TEAM}
    return [one for one in done if one.candidate in theirs]


def _show_accepted(runtime: Runtime, workspace: Workspace, done: Sequence[Disposition]) -> None:
    """Put the verdicts on teammates' records in the index, so that the next prompt follows them."""
    for there in map(workspace.at, {one.folder for one in _teammates(runtime.queue, done)}):
        with suppress(MemdeskError, OSError):  # The verdicts stand, and the next read applies them.
            runtime.indexed(there).current(team="never")
        runtime.enqueue(there, "after write")


def _resolve_action(runtime: Runtime, workspace: Workspace, id: int, action: Action) -> Choice:
    """Turn "store", "share" or "document" into the choice that the preview would show."""
    if not isinstance(action, str):
        return action
    candidate = candidates.require(runtime.queue, id)
    if action == "share":
        candidate = replace(candidate, draft=replace(candidate.draft, visibility="team"))
    planner = Planner(runtime, workspace, candidate)
    choice = plan_documenting(planner).choice if action == "document" else plan_storing(planner).choice
    return Store(supersedes=choice.supersedes, team=True) if action == "share" and isinstance(choice, Store) else choice


def _plan(runtime: Runtime, workspace: Workspace, id: int, choice: Choice) -> tuple[Workspace, Disposition]:
    planner = Planner(runtime, workspace, candidates.require(runtime.queue, id))
    try:
        return planner.workspace, planner.plan(choice)
    except ConflictError:
        raise
    except (MemdeskError, OSError) as error:
        raise MemdeskError(f"{planner.candidate.label}: {explain(error)}") from error


def _content_key(disposition: Disposition) -> Hashable:
    """Identify the new record's text and audience. None unless a new record is all that the disposition writes."""
    match disposition.effects:
        case [RecordChange(before=None, after=new)]:
            return disposition.store, new.project, new.visibility, new.agent, new.title, wording(new.body)
    return None


def _check_no_overlap(planned: Sequence[Disposition]) -> None:
    if len({disposition.candidate for disposition in planned}) < len(planned):
        raise MemdeskError("A candidate is named twice. Give each one disposition.")
    changed = Counter(e.after.id for e in effects_of(planned) if isinstance(e, RecordChange))
    if twice := [id for id, times in changed.items() if times > 1]:
        raise MemdeskError(f"Two candidates would supersede record {twice[0]}. Store them one at a time.")


def _check_undoable(queue: Queue, groups: Sequence[tuple[IndexedStore, Sequence[Disposition]]]) -> None:
    """Refuse if anything has changed since. Targets come newest first: of several edits, only the newest must hold."""
    seen: set[str] = set()
    for indexed, group in groups:
        states = iter(effects.states(indexed, effects_of(group)))
        for target in group:
            title = one_line(target.title, 50)
            if (id := target.candidate) is not None and (
                candidates.require(queue, id).status == "replaced" or dispositions.verdict(queue, id) != target
            ):
                raise ConflictError(f'"{title}" has been decided again since, so this cannot be undone.')
            for effect, state in zip(target.effects, states, strict=False):
                name = effect.path if isinstance(effect, FileChange) else f"record {effect.after.id}"
                if state == "other" and name not in seen:
                    raise ConflictError(
                        f'Cannot undo "{title}": {name} has changed since. Change it by hand, or reopen the candidate.'
                    )
                if isinstance(effect, FileChange) and state == "after":
                    require_writable(Path(effect.path))
                seen.add(name)
