"""Requests about candidates."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from msgspec.structs import asdict

from memdesk.api import requests
from memdesk.api.results import Decision, Pending
from memdesk.curate.pairs import similar_to_draft, similar_to_written
from memdesk.db import batches
from memdesk.model.candidates import TEAM, Candidate, Disposition, Documenting, Preview
from memdesk.model.conversation import Turn
from memdesk.model.errors import MemdeskError, RunLocallyError
from memdesk.model.records import Hit
from memdesk.review import dispose, documents, preview, propose, records
from memdesk.review.backstops import apply_cap, reason_for
from memdesk.review.plans import Planner, parse_reopening, parse_verdicts, visible_to
from memdesk.runtime.runtime import Runtime
from memdesk.state import candidates, projects, sessions
from memdesk.transfer.vectros.sync import send_verdicts
from memdesk.workspace import Workspace


def list_pending(runtime: Runtime, workspace: Workspace, request: requests.ListPending) -> Pending:
    queue, session, project = runtime.queue, None, None
    _read_teammates(runtime, workspace)
    if request.session is not None:
        session = sessions.resolve(queue, request.session).id
    elif not request.widen:
        project = workspace.project.id
    if request.max_results and candidates.count_pending(queue, project=project, session=session) > request.max_results:
        raise RunLocallyError
    pending = candidates.pending(queue, project=project, session=session)
    hosts = sessions.hosts_of(queue, {one.session for one in pending})
    return Pending([one for one in pending if visible_to(workspace, one)], projects.names(queue), hosts=hosts)


def _read_teammates(runtime: Runtime, workspace: Workspace) -> None:
    """Queue what teammates have written. The queue is listed even if the store cannot be read."""
    if not workspace.rule.local and (runtime.team(workspace) or workspace.settings.store != "sqlite"):
        with suppress(MemdeskError):
            runtime.last_known_project(workspace)
            runtime.indexed(workspace).current(team="review")


def propose_candidate(runtime: Runtime, workspace: Workspace, request: requests.Propose) -> Pending:
    fields = asdict(request)
    session, evidence = fields.pop("session"), fields.pop("evidence")
    record = propose.draft(workspace, **fields)
    candidate = propose.propose(runtime, workspace, record, session=session, evidence=evidence, keep=request.keep)
    return Pending(
        [candidate], {candidate.project: workspace.project.name}, similar_to_draft(runtime, workspace, record)
    )


def dispose_by_id(runtime: Runtime, workspace: Workspace, request: requests.Dispose) -> list[Decision]:
    return finish_review(runtime, workspace, dispose.dispose(runtime, workspace, request.actions, as_one=True))


def dispose_by_label(runtime: Runtime, workspace: Workspace, request: requests.DisposeByLabel) -> list[Decision]:
    session = sessions.resolve(runtime.queue, request.session).id
    if request.reopen:
        choices = parse_reopening(runtime.queue, workspace, session, request.words)
    else:
        choices = parse_verdicts(runtime.queue, workspace, session, request.words, write=request.write)
    return finish_review(runtime, workspace, dispose.dispose(runtime, workspace, choices))


def undo(runtime: Runtime, workspace: Workspace, request: requests.Undo) -> list[Decision]:
    undone = dispose.undo(runtime, workspace, request.disposition, widen=request.widen, skip=request.skip)
    return finish_review(runtime, workspace, undone)


def preview_candidate(runtime: Runtime, workspace: Workspace, request: requests.PreviewCandidate) -> Preview:
    return preview.preview(Planner(runtime, workspace, request.candidate))


def plan_documenting(
    runtime: Runtime, workspace: Workspace, request: requests.PlanDocumenting
) -> list[Documenting | str]:
    def plan(id: int) -> Documenting:
        return preview.plan_documenting(Planner(runtime, workspace, candidates.require(runtime.queue, id)))

    return [preview.plan_or_error(partial(plan, id)) for id in request.candidates]


def list_other_records(runtime: Runtime, workspace: Workspace, request: requests.ListOtherRecords) -> list[Hit]:
    return preview.other_records(Planner(runtime, workspace, request.candidate))


def list_other_places(runtime: Runtime, workspace: Workspace, request: requests.ListOtherPlaces) -> dict[str, str]:
    return preview.other_places(Planner(runtime, workspace, request.candidate))


def read_turns(runtime: Runtime, workspace: Workspace, request: requests.ReadTurns) -> tuple[list[Turn], int]:
    from memdesk.capture.quotes import turns_around

    return turns_around(runtime, workspace, request.candidate)


def rank_pending(runtime: Runtime, workspace: Workspace, request: requests.RankPending) -> list[list[int]]:
    from memdesk.review.priority import rank_pending  # It imports rapidfuzz, which no other request needs.

    return rank_pending(runtime, workspace)


def edit_draft(runtime: Runtime, workspace: Workspace, request: requests.EditDraft) -> None:
    if candidates.require(runtime.queue, request.candidate).source == TEAM:
        raise MemdeskError("It is a teammate's record. Accept it first, then edit it in Store.")
    records.edit_draft(
        runtime.queue, workspace, request.candidate, request.draft, edited=request.edited, keep=request.keep
    )


def find_vanished(runtime: Runtime, workspace: Workspace, request: requests.FindVanished) -> set[int]:
    return documents.find_vanished(runtime, workspace, request.dispositions)


def apply_orphan_cap(
    runtime: Runtime, workspace: Workspace, request: requests.ApplyOrphanCap
) -> list[tuple[Candidate, str]]:
    if request.apply:
        workspace.require_reviewer()
    return [(one, reason_for(one)) for one in apply_cap(runtime, workspace, apply=request.apply)]


def finish_review(runtime: Runtime, workspace: Workspace, done: Sequence[Disposition]) -> list[Decision]:
    """Send the verdicts to a remote store that keeps its own copy of the candidates, and return them as results."""
    send_verdicts(runtime, workspace)
    return to_decisions(runtime, workspace, done)


def to_decisions(runtime: Runtime, workspace: Workspace, done: Sequence[Disposition]) -> list[Decision]:
    similar = similar_to_written(runtime, workspace, done)
    ids = [one.candidate for one in done if one.candidate]
    found = {one.id: one for some in batches(ids) for one in candidates.get_all(runtime.queue, some)}
    reported = []
    for one in done:
        candidate = found.get(one.candidate or 0)
        facts = {name: getattr(one, name) for name in Decision.__struct_fields__ if hasattr(one, name)}
        session, label = (candidate.session, candidate.label) if candidate else (None, None)
        reported.append(Decision(session=session, label=label, similar=similar.get(one.target, []), **facts))
    return reported
