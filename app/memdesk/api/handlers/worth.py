"""Requests about whether memdesk helps."""

from memdesk.api import worth
from memdesk.history.reading import require_history
from memdesk.model.candidates import Candidate
from memdesk.model.errors import MemdeskError, RunLocallyError
from memdesk.model.history import Filters
from memdesk.model.worth import NOTHING, Worth
from memdesk.runtime.runtime import Runtime
from memdesk.state import projects
from memdesk.workspace import Workspace
from memdesk.worth import observed, recurring, replay
from memdesk.worth.candidate import would_apply
from memdesk.worth.past import Past, catch_up

_WAIT_SECONDS = 60
_BRIEF_WAIT_SECONDS = 1
_RECORDS_PER_SESSION = 20
"""Reading so many records takes about as long as counting in one session."""


def report_worth(runtime: Runtime, workspace: Workspace, request: worth.ReportWorth) -> Worth:
    if workspace.actor == "agent" and not workspace.rule.recall:
        return Worth(notes=["Recall is paused, so nothing is counted."])
    limit = request.max_results
    found = Worth(notes=catch_up(runtime, workspace, _BRIEF_WAIT_SECONDS if limit else _WAIT_SECONDS))
    places = [] if workspace.rule.off else [workspace.at(workspace.folder, workspace.project)]
    if request.widen and workspace.actor == "person":
        places = [runtime.for_project(workspace, one.id) for one in projects.list_all(runtime.queue)]
    pasts = [Past(runtime, there) for there in places if not there.rule.off]
    if limit and sum(len(one.spans) + one.index.count(one.scope) / _RECORDS_PER_SESSION for one in pasts) > limit:
        raise RunLocallyError
    for past in pasts:
        found.figures.extend([*observed.of_project(past), *recurring.without_record(past)])
    if workspace.settings.history and not any(past.spans for past in pasts):
        found.notes.append(Past.EMPTY)
    return found if found.figures or found.notes else Worth(notes=[NOTHING])


def record_worth(runtime: Runtime, workspace: Workspace, request: worth.RecordWorth) -> Worth:
    """A person's record for every project is counted in the sessions of them all."""
    workspace.require_recall()
    is_person = workspace.actor == "person"
    index = runtime.indexed(workspace).current()
    record = index.get(request.record)
    if not record or not workspace.scope(widen=is_person, statuses=frozenset()).admits(record):
        return Worth()
    filters = Filters(widen=record.project is None, project=record.project) if is_person else Filters()
    past, record = Past(runtime, workspace, filters), index.with_later_triggers(record)
    try:
        notes = []
        if record.errors or record.commands:
            notes = catch_up(runtime, workspace, _BRIEF_WAIT_SECONDS) or ([] if past.spans else [Past.EMPTY])
        return Worth(observed.of_record(past, record), notes)
    except MemdeskError as error:  # The record itself is still shown.
        return Worth(notes=[str(error)])


def replay_sessions(runtime: Runtime, workspace: Workspace, request: worth.Replay) -> Worth:
    require_history(workspace)
    notes = catch_up(runtime, workspace, _WAIT_SECONDS)
    figures = replay.replay(runtime, workspace, request.session, request.last)
    return Worth(figures, notes if figures else [*notes, Past.EMPTY])


def try_candidate(runtime: Runtime, workspace: Workspace, request: worth.TryCandidate) -> Worth:
    if not workspace.settings.history:
        return Worth(notes=["History is off, so it is not tried on past sessions."])
    notes = catch_up(runtime, workspace, _BRIEF_WAIT_SECONDS)
    there = runtime.for_project(workspace, request.candidate.project) if workspace.actor == "person" else workspace
    found = would_apply(runtime, there, request.candidate.draft)
    return Worth(found.figures, notes + found.notes)


def propose_recurring(runtime: Runtime, workspace: Workspace, request: worth.ProposeRecurring) -> Candidate:
    return recurring.make_candidate(runtime, runtime.for_project(workspace, request.figure.project), request.figure)
