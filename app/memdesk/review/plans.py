"""Checking a choice and working out its effects. Nothing is written here."""

from dataclasses import replace

from memdesk.desk import Desk
from memdesk.model.candidates import Candidate, Disposition, RecordChange
from memdesk.model.codec import derived_id
from memdesk.model.errors import ConflictError, MemdeskError
from memdesk.model.records import Record, check
from memdesk.model.text import one_line
from memdesk.privacy.redaction import redact
from memdesk.queue import dispositions, sessions
from memdesk.recall.search import fetch
from memdesk.review.choices import Choice, Cite, Document, Ignore, Reopen, Store
from memdesk.review.documents import plan_addition, verify_place
from memdesk.review.likeness import wording


def desk_for(desk: Desk, candidate: Candidate) -> Desk:
    """Where a candidate is carried out: in its project, and under its own folder's rule if that is `local`."""
    with desk.queue.read() as db:
        session = sessions.get(db, candidate.session)
    there = desk.in_project(candidate.project)
    own = desk.at(candidate.folder or (session.folder if session else there.folder))
    # A bare repository, or a checkout that is gone, has no documents to edit.
    homeless = there is not desk and not (there.folder / ".git").exists() and own.folder.is_dir()
    if (own.rule.local and not there.rule.local) or homeless:
        return own.as_project(there.project)
    return there


def plan(desk: Desk, candidate: Candidate, choice: Choice) -> Disposition:
    """`desk` is from `desk_for`."""
    _check_status(candidate, choice)
    base = Disposition(
        candidate=candidate.id,
        outcome="ignored",
        actor=desk.actor,
        title=candidate.draft.title,
        previous=candidate.status,
        folder=str(desk.folder),
    )
    match choice:
        case Store():
            return _store(desk, candidate, choice, replace(base, outcome="stored"))
        case Cite(reference):
            return _cite(desk, _active(desk, candidate, reference), replace(base, outcome="stored"))
        case Document(target, False):
            target = verify_place(desk, target)
            return replace(base, outcome="documented", target=target, verified=f"{target} exists")
        case Document():
            desk.require_on()
            target, change = plan_addition(desk, choice.target, check(candidate.draft))
            verified = f"added to {target} in {desk.checkout.root} and read back"
            return replace(base, outcome="documented", target=target, verified=verified, effects=(change,))
        case Ignore(reason, reference):
            target = _covering(desk, candidate, reference) if reference else ""
            return replace(base, reason=_reason(reason), target=target, verified=f"{target} exists" if target else "")
        case Reopen(reason):
            return replace(base, outcome="reopened", reason=_reason(reason))


def earlier_record(desk: Desk, candidate: Candidate) -> Record | None:
    """What storing it created before it was reopened, if that is still in force."""
    with desk.queue.read() as db:
        stored = [one for one in dispositions.standing(db, candidate.id) if one.outcome == "stored" and one.effects]
    record = desk.store.get(stored[0].target) if stored else None
    return record if record and record.status == "active" else None


def _check_status(candidate: Candidate, choice: Choice) -> None:
    name = f"{candidate.label} of session {candidate.session[:8]}"
    if candidate.status == "replaced":
        raise ConflictError(f"{name} was replaced by a later candidate that revises it. Review that one.")
    if isinstance(choice, Reopen) and candidate.status == "pending":
        raise ConflictError(f"{name} is already pending, so there is nothing to reopen.")
    if not isinstance(choice, Reopen) and candidate.status != "pending":
        raise ConflictError(f"{name} is already {candidate.status}. To decide again, reopen it first.")


def _store(desk: Desk, candidate: Candidate, choice: Store, base: Disposition) -> Disposition:
    desk.require_on()
    draft = check(candidate.draft)
    record = replace(
        draft,
        id=_record_id(desk, candidate),
        project=desk.project.key if draft.project in desk.project.keys else draft.project,
        session=draft.session or candidate.session,
        origin=draft.origin or f"{candidate.source}, {candidate.label} of session {candidate.session[:8]}",
    )
    old = earlier_record(desk, candidate)
    if old and (old.title, wording(old.body)) == (record.title, wording(record.body)):
        return _cite(desk, old, base)
    if choice.supersedes and not (old and choice.supersedes == candidate.revises):
        old = _active(desk, candidate, choice.supersedes)
    changes = [RecordChange(before=None, after=replace(record, pinned=record.pinned or bool(old and old.pinned)))]
    verified = f"record {record.id} read back from {desk.store.name}"
    if old:
        changes.append(RecordChange(before=old, after=replace(old, status="superseded", superseded_by=record.id)))
        verified += f", superseding {old.id}"
    return replace(
        base, title=record.title, target=record.id, verified=verified, effects=tuple(changes), store=desk.store.identity
    )


def _record_id(desk: Desk, candidate: Candidate) -> str:
    """The same until the candidate is next settled, so that a retry meets what a failed try may have left."""
    with desk.queue.read() as db:
        latest = dispositions.latest(db, candidate.id)
    return derived_id(candidate.draft.id, candidate.session, candidate.number, latest)


def _cite(desk: Desk, record: Record, base: Disposition) -> Disposition:
    return replace(base, target=record.id, verified=f"record {record.id} exists in {desk.store.name}")


def _active(desk: Desk, candidate: Candidate, reference: str) -> Record:
    record = fetch(desk, reference, desk.scope(statuses=frozenset(), agent=candidate.draft.agent))
    if record.status != "active":
        successor = f" by {record.superseded_by}" if record.superseded_by else ""
        raise MemdeskError(f"Record {record.id} is {record.status}{successor}. Name an active one, or `stored:new`.")
    return record


def _covering(desk: Desk, candidate: Candidate, reference: str) -> str:
    if reference.startswith("§"):
        return verify_place(desk, f"docs/development/CONVENTIONS.md#{reference}")
    return verify_place(desk, reference) if set(reference) & set("./#") else _active(desk, candidate, reference).id


def _reason(text: str) -> str:
    return one_line(redact(text), 500)
