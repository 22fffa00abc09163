"""Putting an old session and its candidates on the queue, once, with what was decided about each."""

from dataclasses import replace
from pathlib import Path

from sqlalchemy import Connection

from memdesk.desk import Desk
from memdesk.model.activity import Session
from memdesk.model.candidates import Candidate, Disposition
from memdesk.model.records import MAX_BODY, MAX_TITLE, Record
from memdesk.model.text import one_line, shorten, title_of
from memdesk.privacy.redaction import redact, redact_record
from memdesk.queue import candidates, dispositions, sessions
from memdesk.review.intake import new_session
from memdesk.review.twins import note_level
from memdesk.stores.vectros.mapping import from_row, text
from memdesk.transfer.receipt import Receipt
from memdesk.transfer.vectros.offsets import byte_offset
from memdesk.transfer.vectros.remote import standing_of
from memdesk.transfer.vectros.runtime import OldSession, Proposal

_CONTENT = ("title", "body", "kind", "area", "tags", "sourceRef")
_WITHHELD = "The Node package withheld this from Vectros, as it may hold personal data. Read it before you store it."
_FOR_DOCUMENTS = "The Node package suggested this for the documentation."


def queue_session(desk: Desk, there: Desk | None, old: OldSession, transcript: Path | None, receipt: Receipt) -> int:
    """`there` is the session's folder. Without it, the candidates wait in this project and apply everywhere.

    Returns how many came over already settled.
    """
    session = new_session(there or desk, old.id, str(transcript) if there and transcript else "", at=old.seen_at)
    offset = byte_offset(transcript, old.watermark) if there and transcript and old.watermark else 0
    project = there.project.key if there else None
    drafts = [(proposal, _draft(desk, proposal, project)) for proposal in old.proposals]
    settled = 0
    with desk.queue.write() as db:
        sessions.add(db, session)
        session = sessions.get(db, old.id) or session
        if offset > session.offset:
            sessions.change(db, old.id, offset=offset)
        for proposal, draft in drafts:
            settled += _add(db, session, proposal, draft, receipt)
        if receipt.dry_run:
            db.rollback()
    return settled


def _draft(desk: Desk, proposal: Proposal, project: str | None) -> Record:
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
        visibility=desk.settings.visibility,
    )


def _add(db: Connection, session: Session, proposal: Proposal, draft: Record, receipt: Receipt) -> bool:
    known = candidates.with_key(db, proposal.key)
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
    candidate = known or candidates.add(db, fresh)
    if proposal.twin and candidate.remote != proposal.twin["id"]:
        candidates.change(db, candidate.id, remote=proposal.twin["id"])
    undecided = candidate.status == "pending" and not dispositions.latest(db, candidate.id)
    status = _replay(db, candidate, proposal) if undecided else candidate.status
    if undecided and proposal.twin and standing_of(proposal.twin) == status:
        note_level(db, candidate.id)
    if known and status == known.status:
        receipt.skip("already on the queue" if status == "pending" else "already reviewed")
        return False
    receipt.queued += status == "pending"
    if proposal.withheld and status == "pending":
        receipt.notice("The Node package withheld some candidates as personal data. Their evidence says so.")
    return status != "pending"


def _replay(db: Connection, candidate: Candidate, proposal: Proposal) -> str:
    """Returns the status that it is left in. Nobody judged what the orphan cap ignored, so that is offered again."""
    if proposal.status == "replaced":
        candidates.change(db, candidate.id, status="replaced")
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
    dispositions.settle(db, verdict)
    if capped:
        again = replace(verdict, outcome="reopened", actor="capture", reason="never reviewed", previous="ignored")
        dispositions.settle(db, replace(again, verified=""))
    return "pending" if capped else proposal.status
