"""Requests about sessions and about the home as a whole: reports, feedback, projects, upkeep and set-up."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from memdesk.api import requests
from memdesk.api.results import Overview, SessionSummary
from memdesk.config.zones import zone_of
from memdesk.events.maintenance import drain_spool
from memdesk.hosts import get_host, transcript_size
from memdesk.hosts.brief import read_brief
from memdesk.model.activity import Capture, Feedback, Project, Served, Session, SessionReport
from memdesk.model.conversation import Brief
from memdesk.model.errors import MemdeskError
from memdesk.model.kinds import BANK_FOLDER
from memdesk.model.records import Record, format_iso
from memdesk.model.session_ids import short_id
from memdesk.repo import bank
from memdesk.runtime.runtime import Runtime
from memdesk.search.embeddings import fetch_model
from memdesk.search.lookup import fetch, warm_up
from memdesk.setup import agents
from memdesk.state import candidates, faults, projects, purge, reports, servings, sessions, spend
from memdesk.state.database import Queue
from memdesk.workspace import Workspace

_MAX_LISTED = 50


def summarize_session(runtime: Runtime, workspace: Workspace, request: requests.SummarizeSession) -> SessionSummary:
    queue, session = runtime.queue, _find_session(runtime.queue, workspace, request.session)
    workspace.require_recall()
    there = runtime.for_project(workspace, session.project)
    index, scope = runtime.indexed(there).current(), there.scope(statuses=frozenset())
    recalled = filter(None, map(index.get, sorted(servings.served_to(queue, session.id))))
    return SessionSummary(
        session=session.id,
        project=projects.names(queue).get(session.project, ""),
        started_at=format_iso(session.started_at),
        last_seen_at=format_iso(session.seen_at),
        ended=session.ended_at is not None,
        prompts=session.prompts,
        spend=round(session.spend, 4),
        brief=None if _hidden_from_agent(workspace, session) else _read_brief(workspace, session),
        recalled=_list_titles(filter(scope.admits, recalled)),
        stored=_list_titles(index.records(there.scope(session=session.id), limit=_MAX_LISTED)),
        candidates=candidates.count_by_status(queue, session=session.id),
    )


def show_brief(runtime: Runtime, workspace: Workspace, request: requests.ReadBrief) -> tuple[str, Brief]:
    session = _find_session(runtime.queue, workspace, request.session)
    if _hidden_from_agent(workspace, session):
        raise MemdeskError(
            f"Another session's conversation is unreviewed. Use `memdesk summary {short_id(session.id)}`."
        )
    return session.id, _read_brief(workspace, session)


def give_feedback(runtime: Runtime, workspace: Workspace, request: requests.GiveFeedback) -> Record:
    workspace.require_recall()
    record = fetch(runtime.indexed(workspace), request.reference, workspace.scope(statuses=frozenset()))
    within = None
    if request.session or workspace.caller.session:
        within = _find_session(runtime.queue, workspace, request.session).id
    if (serving := servings.latest_serving(runtime.queue, record.id, within)) is None:
        where = f" in session {short_id(within)}" if within else ""
        raise MemdeskError(f"Record {record.id} was not served{where}. `memdesk summary` lists those that were.")
    servings.give_feedback(runtime.queue, serving, request.feedback)
    return record


def mark_serving(runtime: Runtime, workspace: Workspace, request: requests.MarkServing) -> tuple[int, Feedback | None]:
    if (serving := request.serving or servings.latest_serving(runtime.queue, request.record)) is None:
        raise MemdeskError("It has no recent serving to mark.")
    return serving, servings.give_feedback(runtime.queue, serving, request.feedback)


def distill(runtime: Runtime, workspace: Workspace, request: requests.Distill) -> list[Capture]:
    from memdesk.capture.pipeline import capture  # Slow to import, and no other request needs it.

    return capture(runtime, workspace, request.session)


def count_for_status_line(
    runtime: Runtime, workspace: Workspace, request: requests.CountForStatusLine
) -> tuple[int, int]:
    queue, project = runtime.queue, workspace.at(request.folder).project.id
    session = sessions.get(queue, request.session)
    recalled = servings.served_to(queue, session.id, str(session.epoch)) if session else ()
    return len(recalled), candidates.count_pending(queue, project=project)


def report_overview(runtime: Runtime, workspace: Workspace, request: requests.ReportOverview) -> Overview:
    queue, project = runtime.queue, None if request.widen else workspace.project.id
    return Overview(
        sessions=_session_reports(runtime, workspace, project, None),
        pending=candidates.count_pending(queue, project=project),
        verdicts=reports.verdicts(queue, project),
        today=spend.day_totals(queue, runtime.now(), zone_of(workspace.caller)),
        all_time=reports.all_time(queue),
        faults=faults.uncleared(queue),
    )


def report_served(runtime: Runtime, workspace: Workspace, request: requests.ReportServed) -> list[Served]:
    workspace.require_recall()
    rows = reports.served(runtime.queue)
    if request.widen:
        return rows
    index, scope = runtime.indexed(workspace).current(), workspace.scope(statuses=frozenset())
    return [row for row in rows if (record := index.get(row.record)) and scope.admits(record)]


def report_sessions(runtime: Runtime, workspace: Workspace, request: requests.ReportSessions) -> list[SessionReport]:
    project = None if request.widen else workspace.project.id
    return _session_reports(runtime, workspace, project, request.limit, request.words)


def read_spend(runtime: Runtime, workspace: Workspace, request: requests.ReadSpend) -> dict[str, Any]:
    return spend.day_totals(runtime.queue, runtime.now(), zone_of(workspace.caller))


def reap(runtime: Runtime, workspace: Workspace, request: requests.Reap) -> dict[str, int]:
    return purge.reap(
        runtime.queue, runtime.now(), workspace.settings.activity_days, transcript_size, apply=request.apply
    )


def compare_queue(runtime: Runtime, workspace: Workspace, request: requests.CompareQueue) -> list[str]:
    from memdesk.transfer.vectros.node_files import compare

    return compare(runtime, workspace)


def list_projects(
    runtime: Runtime, workspace: Workspace, request: requests.ListProjects
) -> tuple[list[Project], str | None]:
    if request.link or request.unlink:
        workspace.require_on()
        workspace.require_reviewer()
    here = None if workspace.rule.off else workspace.project.id
    if request.unlink:
        projects.unlink(runtime.queue, workspace.project, workspace.checkout, request.unlink)
    if request.link:
        projects.link(runtime.queue, request.link, workspace.project.id)
    return projects.list_all(runtime.queue), here


def find_project(runtime: Runtime, workspace: Workspace, request: requests.FindProject) -> Project:
    return projects.find_by_name(runtime.queue, request.name)


def create_bank(runtime: Runtime, workspace: Workspace, request: requests.CreateBank) -> tuple[str, list[str]]:
    workspace.require_on()
    return str(workspace.root / BANK_FOLDER), bank.create_bank(workspace.caller, workspace.root)


def load_index(runtime: Runtime, workspace: Workspace, request: requests.WarmUp) -> None:
    warm_up(runtime.indexed(workspace))


def read_spool(runtime: Runtime, workspace: Workspace, request: requests.DrainSpool) -> None:
    drain_spool(runtime, workspace.caller)


def get_model(runtime: Runtime, workspace: Workspace, request: requests.FetchModel) -> None:
    if workspace.settings.embedding_model != "off":
        fetch_model(workspace.settings.embedding_model, runtime.home / "models", workspace.caller.env)


def check_installed(runtime: Runtime, workspace: Workspace, request: requests.CheckInstalled) -> bool:
    return bool(agents.wired(workspace.caller))


def install(runtime: Runtime, workspace: Workspace, request: requests.Install) -> list[str]:
    return agents.install(workspace.caller, agents.choose(workspace.caller, lambda host: True))


def _find_session(queue: Queue, workspace: Workspace, given: str | None) -> Session:
    """Return the session named, else the caller's own, else the project's latest. An agent gets only its project's."""
    project = workspace.project.id
    if name := given or workspace.caller.session:
        session = sessions.resolve(queue, name)
    elif latest := [one for one in sessions.list_recent(queue, project, 50) if one.transcript or one.prompts]:
        session = latest[0]
    else:
        raise MemdeskError("This project has had no session yet. Run `memdesk init`, then start your agent here.")
    if workspace.actor == "agent" and session.project != project and session.id != workspace.caller.session:
        raise MemdeskError(f"Session {short_id(session.id)} is of another project. Name one of this project's.")
    workspace.at(session.folder).require_on()
    return session


def _session_reports(
    runtime: Runtime, workspace: Workspace, project: str | None, limit: int | None, words: str = ""
) -> list[SessionReport]:
    """Text that a pause or a folder rule keeps from `distill` does not count as undistilled."""
    found = []
    for report in reports.session_reports(runtime.queue, project, limit, words):
        session, left = report.session, report.undistilled
        if session.transcript:
            left += get_host(session.host).unread(Path(session.transcript), session.offset)
        if left and not runtime.for_session(workspace, session, asker="user").rule.capture:
            left = 0
        found.append(replace(report, undistilled=left))
    return found


def _read_brief(workspace: Workspace, session: Session) -> Brief:
    there = workspace.at(session.folder)
    return read_brief(get_host(session.host), Path(session.transcript), there.root, there.allowed)


def _hidden_from_agent(workspace: Workspace, session: Session) -> bool:
    """An agent may not read another session's conversation, which nobody has reviewed."""
    return workspace.actor == "agent" and workspace.caller.session not in (None, session.id)


def _list_titles(records: Iterable[Record]) -> list[dict[str, str]]:
    return [{"id": record.id, "title": record.title, "kind": record.kind} for record in records]
