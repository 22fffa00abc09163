"""Taking over what the Node package leaves: its settings, its queues, and its records' projects."""

import os
from dataclasses import replace
from functools import cached_property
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
from memdesk.state.database import Queue, Transaction
from memdesk.stores.vectros import VectrosStore
from memdesk.stores.vectros.mapping import from_row, is_foreign, mapping, text
from memdesk.text.strings import count, one_line, shorten, title_of
from memdesk.transfer.entries import Report
from memdesk.transfer.vectros.node_files import (
    Json,
    OldSession,
    Proposal,
    byte_offset,
    candidate_records,
    join,
    read_sessions,
    standing_of,
)
from memdesk.transfer.vectros.setup import carried_settings
from memdesk.transfer.vectros.sync import mark_sent, send_verdicts, tenant
from memdesk.workspace import Workspace

_CONTENT = ("title", "body", "kind", "area", "tags", "sourceRef")
_WITHHELD = "The Node package withheld this from Vectros, as it may hold personal data. Read it before you store it."
_FOR_DOCUMENTS = "The Node package suggested this for the documentation."


class Places:
    def __init__(self, queue: Queue, workspace: Workspace, old: dict[str, OldSession]) -> None:
        self._queue, self._workspace, self._old = queue, workspace, old
        self._workspaces: dict[str, Workspace] = {}

    def transcript(self, session: str) -> Path | None:
        named = self._old[session].transcript if session in self._old else ""
        return Path(named) if os.path.isabs(named) and os.path.isfile(named) else self._transcripts.get(session)

    def workspace(self, session: str) -> Workspace | None:
        """In the session's folder, or in one of its folders that is off. None when none is known or left."""
        folders = list(self._old[session].folders) if session in self._old else []
        if (transcript := self.transcript(session)) and (began := get_host().origin(transcript)):
            folders.append(began.folder)
        known = sessions.get(self._queue, session)
        if known and known.transcript:
            folders.append(known.folder)
        folders = list(filter(os.path.isabs, folders))
        for folder in folders:
            there = self._at(folder)
            # A worktree or subfolder may be gone while the repository around it is still there.
            enclosed = there.checkout.is_git and there.root != there.caller.user_home
            if os.path.isdir(folder) or enclosed or there.rule.off:
                return next((self._at(other) for other in folders if there.rule_inside(other).off), there)
        return None

    def _at(self, folder: str) -> Workspace:
        return self._workspaces.setdefault(folder, self._workspace.at(folder))

    @cached_property
    def _transcripts(self) -> dict[str, Path]:
        return {path.stem: path for path in get_host().transcripts(self._workspace.caller)}


def assign_projects(
    runtime: Runtime,
    workspace: Workspace,
    store: VectrosStore,
    rows: list[Json],
    old: dict[str, OldSession],
    places: Places,
    receipt: Report,
) -> None:
    """Only records that memdesk has never tagged, so a later choice stands. What is about the user stays everywhere."""
    citing = {one.ref: session.id for session in old.values() for one in session.proposals if one.status == "stored"}
    unplaced = 0
    for row in rows:
        record = from_row(row)
        if not is_foreign(mapping(row.get("payload"))) or record.status != "active" or record.kind == "preference":
            continue
        workspaces = map(places.workspace, filter(None, (record.session, citing.get(row["id"]))))
        if (there := next(filter(None, workspaces), None)) is None or there.rule.local:
            unplaced += 1
            continue
        try:
            if not receipt.dry_run:
                runtime.indexed(workspace).written([store.update(replace(record, project=there.project.key))])
            receipt.updated += 1
        except ConflictError:
            receipt.skip("changed in Vectros meanwhile, so import again to give it a project", record.title)
    if unplaced:
        receipt.notice(
            f"No project could be found for {count(unplaced, 'record')}. Such a record applies everywhere, "
            "until `memdesk edit ID --project NAME` gives it one."
        )


def import_node_package(runtime: Runtime, workspace: Workspace, path: Path, *, dry_run: bool) -> Report:
    """Safe to repeat, and leaves the folder as it was. Everything is read before anything is written."""
    workspace.require_reviewer()
    receipt = Report(source="Vectros's Node package", dry_run=dry_run)
    carried = carried_settings(workspace.caller, path)
    workspace = replace(
        workspace, settings=replace(workspace.settings, **carried.changes), given_project=workspace.project
    )
    old = read_sessions(path, receipt)
    memories = []
    if store := tenant(runtime, workspace):
        join(old, candidate_records(store))
        memories = list(store.api.walk({"type": "memory"}))
    else:
        receipt.notice(
            "Vectros was not contacted, since it is not your store. For the records and open candidates there, "
            "run `memdesk init --store vectros`, then import again."
        )
    if carried.changes:
        if not dry_run:
            save_settings(workspace.caller, carried.changes)
        receipt.notice(f"Settings {'to carry' if dry_run else 'carried'} over: {', '.join(carried.changes)}.")
    receipt.notices += carried.notices
    places = Places(runtime.queue, workspace, old)
    if settled := sum(_take(runtime, workspace, session, places, receipt) for session in old.values()):
        receipt.notice(f"Already settled, and kept as history: {count(settled, 'candidate')}.")
    if store:
        assign_projects(runtime, workspace, store, memories, old, places, receipt)
    if not dry_run:
        send_verdicts(runtime, workspace)
    return receipt


def _take(runtime: Runtime, workspace: Workspace, session: OldSession, places: Places, receipt: Report) -> int:
    there, transcript = places.workspace(session.id), places.transcript(session.id)
    if there and there.rule.off:
        receipt.skip("from a folder in which memdesk is off", times=len(session.proposals))
        return 0
    if not session.proposals and not (there and transcript):
        return 0
    if there is None and workspace.rule.off:
        receipt.skip("of no known folder, so import again from one where memdesk is on", times=len(session.proposals))
        return 0
    if there is None and any(proposal.status == "pending" for proposal in session.proposals):
        receipt.notice("Candidates whose folder is unknown or gone wait in this project, and apply everywhere.")
    return queue_session(runtime, workspace, there, session, transcript, receipt)


def queue_session(
    runtime: Runtime,
    workspace: Workspace,
    there: Workspace | None,
    old: OldSession,
    transcript: Path | None,
    receipt: Report,
) -> int:
    """`there` is the session's folder. Without it, the candidates wait in this project and apply everywhere.

    Returns how many came over already settled.
    """
    session = (there or workspace).new_session(
        old.id, old.seen_at or runtime.now(), str(transcript) if there and transcript else ""
    )
    offset = byte_offset(transcript, old.watermark) if there and transcript and old.watermark else 0
    project = there.project.key if there else None
    drafts = [(proposal, _draft(workspace, proposal, project)) for proposal in old.proposals]
    settled = 0
    with runtime.queue.transaction() as transaction:
        sessions.add(transaction, session)
        session = sessions.get(transaction, old.id) or session
        if offset > session.offset:
            sessions.change(transaction, old.id, offset=offset)
        for proposal, draft in drafts:
            settled += _add(transaction, session, proposal, draft, receipt)
        if receipt.dry_run:
            transaction.rollback()
    return settled


def _draft(workspace: Workspace, proposal: Proposal, project: str | None) -> Record:
    """The queue holds text from before the Node package's own redaction."""
    given = from_row({"payload": {name: proposal.fields.get(name) for name in _CONTENT}})
    title = text(proposal.fields.get("title")).strip()
    body = f"{title}\n\n{given.body}" if len(title) > MAX_TITLE and given.body != title else given.body
    record = Record(title=title, body=body, kind=given.kind, tags=given.tags, project=project)
    record = redact_record(record)
    body = shorten(record.body.strip(), MAX_BODY) or "(private)"
    return replace(
        record,
        title=one_line(record.title, MAX_TITLE) or title_of(body),
        body=body,
        origin=redact(given.origin or "") or None,
        visibility=workspace.settings.visibility,
    )


def _add(transaction: Transaction, session: Session, proposal: Proposal, draft: Record, receipt: Report) -> bool:
    known = candidates.with_key(transaction, proposal.key)
    notes = [_WITHHELD] * proposal.withheld + [_FOR_DOCUMENTS] * (proposal.fields.get("dest") == "doc")
    fresh = Candidate(
        session=session.id,
        project=session.project,
        draft=draft,
        evidence=" ".join(notes),
        source="vectros",
        key=proposal.key,
        created_at=proposal.at or session.seen_at,
    )
    candidate = known or candidates.add(transaction, fresh)
    if proposal.twin and candidate.remote != proposal.twin["id"]:
        candidates.change(transaction, candidate.id, remote=proposal.twin["id"])
    undecided = candidate.status == "pending" and not dispositions.latest(transaction, candidate.id)
    status = _replay(transaction, candidate, proposal) if undecided else candidate.status
    if undecided and proposal.twin and standing_of(proposal.twin) == status:
        mark_sent(transaction, candidate.id)
    if known and status == known.status:
        receipt.skip("already on the queue" if status == "pending" else "already reviewed")
        return False
    receipt.queued += status == "pending"
    if proposal.withheld and status == "pending":
        receipt.notice("The Node package withheld some candidates as personal data. Their evidence says so.")
    return status != "pending"


def _replay(transaction: Transaction, candidate: Candidate, proposal: Proposal) -> str:
    """Returns the status that it is left in. Nobody judged what the orphan cap ignored, so that is offered again."""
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
