"""Importing the Node package's settings and queues, and giving its records their projects."""

import os
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from memdesk.config.loading import save_settings
from memdesk.hosts import get_host
from memdesk.model.activity import Session
from memdesk.model.candidates import Candidate, Disposition
from memdesk.model.errors import ConflictError
from memdesk.model.records import MAX_BODY, MAX_TITLE, Record
from memdesk.redact.redaction import redact, redact_record
from memdesk.runtime.runtime import Runtime
from memdesk.state import candidates, dispositions, sessions
from memdesk.state.database import Transaction
from memdesk.stores.vectros import VectrosStore
from memdesk.stores.vectros.mapping import from_row, is_foreign
from memdesk.text.json_values import Json, as_object
from memdesk.text.strings import count, one_line, shorten, string, title_of
from memdesk.transfer.entries import Report
from memdesk.transfer.vectros import node_files
from memdesk.transfer.vectros.node_files import OldSession, Proposal
from memdesk.transfer.vectros.setup import carried_settings
from memdesk.transfer.vectros.sync import mark_sent, send_verdicts, vectros_store
from memdesk.workspace import Workspace

_CONTENT = ("title", "body", "kind", "area", "tags", "sourceRef")
_WITHHELD = "The Node package withheld this from Vectros, as it may hold personal data. Read it before you store it."
_FOR_DOCUMENTS = "The Node package suggested this for the documentation."
_FOLDER_OFF = "from a folder in which memdesk is off"
_FOLDER_UNKNOWN = "of no known folder, so import again from one where memdesk is on"


def import_node_package(runtime: Runtime, workspace: Workspace, path: Path, *, dry_run: bool) -> Report:
    """Read everything before writing anything. This is safe to repeat, and leaves the folder unchanged."""
    workspace.require_reviewer()
    report = Report(source="Vectros's Node package", dry_run=dry_run)
    carried = carried_settings(workspace.caller, path)
    settings = replace(workspace.settings, **carried.changes)
    workspace = replace(workspace, settings=settings, given_project=workspace.project)
    old = node_files.read_sessions(path, report)
    memories = []
    if store := vectros_store(runtime, workspace):
        node_files.merge_remote(old, node_files.candidate_records(store))
        memories = list(store.api.walk({"type": "memory"}))
    else:
        report.notice(
            "Vectros was not contacted, since it is not your store. For the records and open candidates there, "
            "run `memdesk init --store vectros`, then import again."
        )
    if carried.changes:
        if not dry_run:
            save_settings(workspace.caller, carried.changes)
        report.notice(f"Settings {'to carry' if dry_run else 'carried'} over: {', '.join(carried.changes)}.")
    report.notices += carried.notices
    importer = _Importer(runtime, workspace, old, report)
    if settled := sum(map(importer.import_session, old.values())):
        report.notice(f"Already settled, and kept as history: {count(settled, 'candidate')}.")
    if store:
        importer.assign_projects(store, memories)
    if not dry_run:
        send_verdicts(runtime, workspace)
    return report


class _Importer:
    def __init__(self, runtime: Runtime, workspace: Workspace, old: dict[str, OldSession], report: Report) -> None:
        self._runtime, self._here, self._old, self._report = runtime, workspace, old, report
        self._workspace_at = cache(workspace.at)

    def import_session(self, old: OldSession) -> int:
        """Queue the session's candidates, and return how many of them were already settled."""
        report, there = self._report, self._find_workspace(old.id)
        transcript = self._find_transcript(old.id) if there else None
        if (workspace := there or self._here).rule.off:
            report.skip(_FOLDER_OFF if there else _FOLDER_UNKNOWN, times=len(old.proposals))
            return 0
        if not old.proposals and not transcript:
            return 0
        if there is None and any(proposal.status == "pending" for proposal in old.proposals):
            report.notice("Candidates whose folder is unknown or gone wait in this project, and apply everywhere.")
        session = workspace.new_session(old.id, old.seen_at or self._runtime.now(), str(transcript or ""))
        offset = node_files.byte_offset(transcript, old.watermark) if transcript and old.watermark else 0
        project = there.project.key if there else None
        drafts = [(proposal, _draft(self._here, proposal, project)) for proposal in old.proposals]
        with self._runtime.queue.transaction() as transaction:
            sessions.add(transaction, session)
            session = sessions.get(transaction, old.id) or session
            if offset > session.offset:
                sessions.change(transaction, old.id, offset=offset)
            settled = sum(_enqueue(transaction, session, proposal, draft, report) for proposal, draft in drafts)
            if report.dry_run:
                transaction.rollback()
        return settled

    def assign_projects(self, store: VectrosStore, rows: list[Json]) -> None:
        """Give each record its session's project, except preferences and records that memdesk has written before."""
        stored_by = {one.ref: id for id, old in self._old.items() for one in old.proposals if one.status == "stored"}
        report, unplaced = self._report, 0
        for row in rows:
            record = from_row(row)
            if (
                not is_foreign(as_object(row.get("payload")))
                or record.status != "active"
                or record.kind == "preference"
            ):
                continue
            workspaces = map(self._find_workspace, filter(None, (record.session, stored_by.get(row["id"]))))
            if (there := next(filter(None, workspaces), None)) is None or there.rule.local:
                unplaced += 1
                continue
            try:
                if not report.dry_run:
                    indexed = self._runtime.indexed(self._here)
                    indexed.written([store.update(replace(record, project=there.project.key))])
                report.updated += 1
            except ConflictError:
                report.skip("changed in Vectros meanwhile, so import again to give it a project", record.title)
        if unplaced:
            report.notice(
                f"No project could be found for {count(unplaced, 'record')}. Such a record applies everywhere, "
                "until `memdesk edit ID --project NAME` gives it one."
            )

    def _find_workspace(self, session: str) -> Workspace | None:
        """Return the workspace in which the session ran, if known. If any of its folders is off, return that one."""
        folders = list(self._old[session].folders) if session in self._old else []
        if (transcript := self._find_transcript(session)) and (origin := get_host().origin(transcript)):
            folders.append(origin.folder)
        known = sessions.get(self._runtime.queue, session)
        if known and known.transcript:
            folders.append(known.folder)
        folders = list(filter(os.path.isabs, folders))
        for folder in folders:
            there = self._workspace_at(folder)
            # A worktree or subfolder may be gone while the repository around it is still there.
            in_repository = there.checkout.is_git and there.root != there.caller.user_home
            if os.path.isdir(folder) or in_repository or there.rule.off:
                return next((self._workspace_at(other) for other in folders if there.rule_inside(other).off), there)
        return None

    def _find_transcript(self, session: str) -> Path | None:
        path = self._old[session].transcript if session in self._old else ""
        return Path(path) if os.path.isabs(path) and os.path.isfile(path) else self._transcripts.get(session)

    @cached_property
    def _transcripts(self) -> dict[str, Path]:
        return {path.stem: path for path in get_host().transcripts(self._here.caller)}


def _draft(workspace: Workspace, proposal: Proposal, project: str | None) -> Record:
    """Build a redacted record. The Node package's queue holds the text from before its own redaction."""
    given = from_row({"payload": {name: proposal.fields.get(name) for name in _CONTENT}})
    title = string(proposal.fields.get("title")).strip()
    body = f"{title}\n\n{given.body}" if len(title) > MAX_TITLE and given.body != title else given.body
    record = redact_record(Record(title=title, body=body, kind=given.kind, tags=given.tags, project=project))
    body = shorten(record.body.strip(), MAX_BODY) or "(private)"
    return replace(
        record,
        title=one_line(record.title, MAX_TITLE) or title_of(body),
        body=body,
        origin=redact(given.origin or "") or None,
        visibility=workspace.settings.visibility,
    )


def _enqueue(transaction: Transaction, session: Session, proposal: Proposal, draft: Record, report: Report) -> bool:
    """Add the proposal unless it is known, and return whether it newly arrived already settled."""
    known = candidates.with_key(transaction, proposal.key)
    notes = {_WITHHELD: proposal.withheld, _FOR_DOCUMENTS: proposal.fields.get("dest") == "doc"}
    fresh = Candidate(
        session=session.id,
        project=session.project,
        draft=draft,
        evidence=" ".join(note for note, applies in notes.items() if applies),
        source="vectros",
        key=proposal.key,
        created_at=proposal.at or session.seen_at,
    )
    candidate = known or candidates.add(transaction, fresh)
    if proposal.remote_row and candidate.remote != proposal.remote_row["id"]:
        candidates.change(transaction, candidate.id, remote=proposal.remote_row["id"])
    undecided = candidate.status == "pending" and not dispositions.latest(transaction, candidate.id)
    status = _apply_verdict(transaction, candidate, proposal) if undecided else candidate.status
    if undecided and proposal.remote_row and node_files.from_remote(proposal.remote_row).status == status:
        mark_sent(transaction, candidate.id)
    if known and status == known.status:
        report.skip("already on the queue" if status == "pending" else "already reviewed")
        return False
    report.queued += status == "pending"
    if proposal.withheld and status == "pending":
        report.notice("The Node package withheld some candidates as personal data. Their evidence says so.")
    return status != "pending"


def _apply_verdict(transaction: Transaction, candidate: Candidate, proposal: Proposal) -> str:
    """Log the old verdict and return the new status. What the orphan cap ignored is reopened: nobody reviewed it."""
    if proposal.status == "replaced":
        candidates.change(transaction, candidate.id, status="replaced")
    if proposal.status in ("pending", "replaced"):
        return proposal.status
    ref = one_line(redact(proposal.ref), 500)
    capped, covered = ref.startswith("auto:orphan-cap"), ref.startswith("covered:")
    is_reason = proposal.status == "ignored" and not covered
    verdict = Disposition(
        candidate=candidate.id,
        outcome=proposal.status,
        actor="orphan cap" if capped else "person",
        title=candidate.draft.title,
        reason=ref if is_reason else "",
        target="" if is_reason else ref.removeprefix("covered:"),
        verified=one_line(redact(proposal.resolved), 500),
        batch=proposal.key,
        at=proposal.settled_at or candidate.created_at,
    )
    dispositions.settle(transaction, verdict)
    if capped:
        again = replace(verdict, outcome="reopened", actor="capture", reason="never reviewed", previous="ignored")
        dispositions.settle(transaction, replace(again, verified=""))
    return "pending" if capped else proposal.status
