"""Where the queue and the store disagree."""

from collections.abc import Iterator

from memdesk.desk import Desk
from memdesk.model.candidates import Candidate
from memdesk.model.text import one_line
from memdesk.queue import candidates, dispositions
from memdesk.queue.tables import candidates as table
from memdesk.review.twins import is_owed, tenant
from memdesk.stores.vectros import VectrosStore
from memdesk.stores.vectros.mapping import mapping, text
from memdesk.transfer.entries import every_record
from memdesk.transfer.vectros.remote import candidate_records, standing_of


def compare(desk: Desk) -> list[str]:
    """One line for each disagreement, in all projects. Raises when the store cannot be read."""
    store = tenant(desk)
    return [*_unfinished(desk), *_lost_records(desk), *(_twins(desk, store) if store else ())]


def _unfinished(desk: Desk) -> Iterator[str]:
    with desk.queue.read() as db:
        claims = dispositions.claimed(db)
    for claim in claims.values():
        yield f'A write of "{one_line(claim.title, 60)}" is not yet verified. The next review finishes or undoes it.'


def _lost_records(desk: Desk) -> Iterator[str]:
    with desk.queue.read() as db:
        stored = [(one, dispositions.standing(db, one.id)) for one in candidates.where(db, table.c.status == "stored")]
    if not stored:
        return
    if isinstance(desk.store, VectrosStore):  # There a request lists a hundred records, or gets one.
        present = {record.id for record in every_record(desk.store)}
    else:
        present = set(desk.store.get_all([last.target for _, (last, *_) in stored]))
    for candidate, (last, *_) in stored:
        store = desk.at(last.folder).store if last.folder and last.target not in present else desk.store
        if last.target not in present and not store.get(last.target):
            elsewhere = f" It was written to {last.store}." if last.store not in ("", store.identity) else ""
            yield f"{_name(candidate)} is stored as {last.target}, which {store.name} does not have.{elsewhere}"


def _twins(desk: Desk, store: VectrosStore) -> Iterator[str]:
    rows = {row["id"]: row for row in candidate_records(store)}
    with desk.queue.read() as db:
        imported = [(one, is_owed(db, one.id)) for one in candidates.where(db, table.c.remote.is_not(None))]
    for candidate, owed in imported:
        if (row := rows.pop(candidate.remote, None)) is None:
            if candidate.status == "pending":
                yield f"{_name(candidate)} is pending here, but its record in Vectros is gone."
        elif (theirs := standing_of(row)) != candidate.status and (candidate.status, theirs) != ("replaced", "ignored"):
            step = "memdesk has yet to write that." if owed else "It was changed there."
            yield f"{_name(candidate)} is {candidate.status} here, but {theirs} in Vectros. {step}"
    for row in rows.values():
        if standing_of(row) == "pending":
            title = one_line(text(mapping(row.get("payload")).get("title")), 60)
            yield f'"{title}" is open in Vectros, but not on the queue. Import the Node package\'s folder to add it.'


def _name(candidate: Candidate) -> str:
    return f'{candidate.label} of session {candidate.session[:8]}, "{one_line(candidate.draft.title, 60)}",'
