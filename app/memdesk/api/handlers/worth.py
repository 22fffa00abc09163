"""Requests about whether memdesk helps."""

from dataclasses import replace
from heapq import nlargest

from memdesk.api import worth
from memdesk.history.following import follow
from memdesk.history.lookup import require_history
from memdesk.model.candidates import Candidate
from memdesk.model.errors import MemdeskError, RunLocallyError
from memdesk.model.history import Filters
from memdesk.model.worth import Worth
from memdesk.runtime.runtime import Runtime
from memdesk.state import projects
from memdesk.workspace import Workspace
from memdesk.worth import observed, recurring, replay
from memdesk.worth.past import Past

_MAX_RECURRING = 50
_WAIT_SECONDS = 60
_BRIEF_WAIT_SECONDS = 1


def report_worth(runtime: Runtime, workspace: Workspace, request: worth.ReportWorth) -> Worth:
    if workspace.actor == "agent" and not workspace.rule.recall:
        return Worth(notes=["Recall is paused, so nothing is counted."])
    places = [] if workspace.rule.off else [workspace.at(workspace.folder, workspace.project)]
    if request.widen and workspace.actor == "person":
        places = [runtime.for_project(workspace, one.id) for one in projects.list_all(runtime.queue)]
    pasts = [Past(runtime, there) for there in places if not there.rule.off]
    limit, figures = request.max_results, []
    notes = _catch_up(runtime, workspace, _BRIEF_WAIT_SECONDS if limit else _WAIT_SECONDS, *pasts)
    if limit and sum(len(one.spans) for one in pasts) > limit:
        raise RunLocallyError
    for past in pasts:
        unrecorded = nlargest(_MAX_RECURRING, recurring.without_record(past), lambda one: one.numbers["sessions_met"])
        name = f"{past.workspace.project.name}: " if len(pasts) > 1 else ""
        found = (*observed.of_project(past), *unrecorded)
        figures += [one if one.topic == "tokens" else replace(one, title=name + one.title) for one in found]
    return Worth(figures, notes if figures or notes else ["No failure, guard or repeat has been observed yet."])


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
        notes = _catch_up(runtime, workspace, _BRIEF_WAIT_SECONDS, past) if record.errors or record.commands else []
        return Worth([*observed.of_record(past, record)], notes)
    except MemdeskError as error:  # The record itself is still shown.
        return Worth(notes=[str(error)])


def replay_sessions(runtime: Runtime, workspace: Workspace, request: worth.Replay) -> Worth:
    require_history(workspace)
    past = Past(runtime, workspace, Filters(session=request.session))
    notes = _catch_up(runtime, workspace, _WAIT_SECONDS, past)
    if request.session and past.spans.keys() - Past(runtime, workspace).spans.keys():  # It is of another project.
        past = replace(past, workspace=workspace.at(past.session(*past.spans)[0].session.folder))
    return Worth(replay.replay(past, request.last), notes)


def try_candidate(runtime: Runtime, workspace: Workspace, request: worth.TryCandidate) -> Worth:
    if not workspace.settings.history:
        return Worth(notes=["History is off, so it is not tried on past sessions."])
    there = runtime.for_project(workspace, request.candidate.project) if workspace.actor == "person" else workspace
    notes = _catch_up(runtime, workspace, _BRIEF_WAIT_SECONDS, past := Past(runtime, there))
    return Worth([replay.would_apply(past, request.candidate.draft)] if past.spans else [], notes)


def propose_recurring(runtime: Runtime, workspace: Workspace, request: worth.ProposeRecurring) -> Candidate:
    return recurring.make_candidate(runtime, runtime.for_project(workspace, request.figure.project), request.figure)


def _catch_up(runtime: Runtime, workspace: Workspace, wait: float, *pasts: Past) -> list[str]:
    """Bring history up to date, and return a note if sessions are missing."""
    if not workspace.settings.history:
        return ["History is off, so past sessions are not counted. `memdesk config set history true` turns it on."]
    if not follow(runtime, workspace, wait):
        return ["Past sessions are still being indexed, so some are missing."]
    return [] if any(one.spans for one in pasts) else ["History has no session of this project to count in yet."]
