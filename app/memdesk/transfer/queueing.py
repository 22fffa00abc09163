"""Putting entries on the queue, once each."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from sqlalchemy import Connection, bindparam, select

from memdesk.desk import Desk
from memdesk.model.activity import Session
from memdesk.model.candidates import Candidate
from memdesk.model.codec import derived_id
from memdesk.model.records import MAX_BODY, MAX_TITLE, Record
from memdesk.model.text import shorten, title_of
from memdesk.privacy.redaction import redact, redact_record
from memdesk.queue import candidates, projects, sessions
from memdesk.queue.tables import candidates as table
from memdesk.queue.tables import dispositions
from memdesk.review.intake import standing_session
from memdesk.transfer.entries import Entry
from memdesk.transfer.receipt import Receipt
from memdesk.transfer.storing import PRESENT, with_stored

_FAMILY = (
    select(table.c.id, table.c.key, table.c.status)
    .where(table.c.key > bindparam("after"), table.c.key < bindparam("before"))
    .order_by(table.c.id)
)


class Queuer:
    """For one import. A candidate gets its record's id only when it is stored, so links to it go by its title."""

    def __init__(self, desk: Desk, receipt: Receipt) -> None:
        self._desk, self._receipt = desk, receipt
        self._titles: dict[str, str] = {}

    def foresee(self, cited: Iterable[Entry]) -> None:
        for entry, stored in with_stored(self._desk.store, cited):
            if not _is_present(entry.record, stored) and (draft := without_secrets(entry.record)):
                self._titles[draft.id] = draft.title

    def write(self, entries: Sequence[Entry]) -> None:
        desk, receipt = self._desk, self._receipt
        homes = {project: _session(desk, project) for project in {entry.record.project for entry in entries}}
        found = with_stored(desk.store, entries)
        drafts = [(entry, draft) for entry, stored in found if (draft := _draft(entry.record, stored, receipt))]
        with desk.queue.write() as db:
            for project in {draft.project for _, draft in drafts}:
                sessions.add(db, homes[project])
            for entry, draft in drafts:
                links = tuple(self._titles.get(link, link) for link in draft.links)
                _add(db, _key(entry, draft), replace(draft, links=links), homes[draft.project], receipt)
            if receipt.dry_run:
                db.rollback()


def without_secrets(record: Record) -> Record | None:
    """None where nothing is left. A mask may be longer than what it hides."""
    links = tuple(filter(str.strip, map(redact, record.links)))
    clean = replace(redact_record(record), links=links, origin=redact(record.origin or "") or None)
    title = shorten(clean.title.strip(), MAX_TITLE) or title_of(clean.body)
    return replace(clean, title=title, body=shorten(clean.body, MAX_BODY)) if clean.body.strip() else None


def _session(desk: Desk, key: str | None) -> Session:
    with desk.queue.read() as db:
        project = projects.get(db, key) if key else None
    return standing_session(desk.in_project(project.id) if project else desk, "import")


def _is_present(record: Record, stored: Record | None) -> bool:
    return stored is not None and stored.content == record.content


def _draft(record: Record, stored: Record | None, receipt: Receipt) -> Record | None:
    if record.status != "active":
        receipt.skip("archived or superseded, so not for review", record.title)
    elif _is_present(record, stored):
        receipt.skip(PRESENT)
    elif draft := without_secrets(record):
        return replace(draft, author=None, version=1, updated_at=0.0)
    else:
        receipt.skip("wholly marked private")
    return None


def _key(entry: Entry, draft: Record) -> str:
    """The note's identity, then its content: the first part finds what an earlier import made of the note."""
    content = replace(draft, project=None).content
    # An id that was derived stands for its project too, by a name that outlasts the project's key.
    family = derived_id(draft.id, entry.has_id and draft.project, None if entry.key or entry.exact else content)
    return f"import:{family}:{derived_id(content)}"


def _add(db: Connection, key: str, draft: Record, home: Session, receipt: Receipt) -> None:
    family = key.rpartition(":")[0]
    earlier = db.execute(_FAMILY, {"after": f"{family}:", "before": f"{family};"}).all()
    if twin := next((one for one in earlier if one.key == key), None):
        receipt.skip("already on the queue" if twin.status == "pending" else "already reviewed")
        return
    revises = None
    for one in earlier:
        if one.status == "pending":
            candidates.change(db, one.id, status="replaced")
        elif one.status == "stored":
            stored = dispositions.select().where(dispositions.c.candidate == one.id, dispositions.c.outcome == "stored")
            row = db.execute(stored.order_by(dispositions.c.id.desc())).first()
            revises = row.target if row else revises
    candidate = Candidate(
        session=home.id,
        project=home.project,
        draft=draft,
        source="import",
        revises=revises,
        key=key,
        created_at=home.seen_at,
    )
    candidates.add(db, candidate)
    receipt.queued += 1
