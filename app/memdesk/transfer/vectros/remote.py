"""The Node package's `candidate` records, joined to its queues."""

from memdesk.model.candidates import Standing
from memdesk.stores.vectros import VectrosStore
from memdesk.stores.vectros.errors import NoSchemaError
from memdesk.stores.vectros.mapping import id_of, mapping, moment, text
from memdesk.transfer.vectros.runtime import Json, OldSession, Proposal, key_of


def candidate_records(store: VectrosStore) -> list[Json]:
    """Oldest first."""
    try:
        return sorted(store.api.walk({"type": "candidate"}), key=lambda row: moment(row.get("createdAt")))
    except NoSchemaError:
        return []


def standing_of(row: Json) -> Standing:
    return _proposal(row).status


def join(sessions: dict[str, OldSession], rows: list[Json]) -> None:
    """The record has the last word, since verdicts went there first. Of those in no queue, the open ones are added."""
    queued = {proposal.key: proposal for session in sessions.values() for proposal in session.proposals}
    for row in rows:
        remote = _proposal(row)
        if proposal := queued.get(remote.key):
            proposal.twin = row
            if remote.status == "replaced":
                proposal.status = "replaced"
            else:
                proposal.decide(remote.fields, remote.settled_at)
        elif remote.status == "pending":
            id = text(remote.fields.get("sessionId")) or "vectros"
            session = sessions.setdefault(id, OldSession(id=id, seen_at=remote.at))
            session.proposals.append(remote)


def _proposal(row: Json) -> Proposal:
    payload = mapping(row.get("payload"))
    proposal = Proposal(key=key_of(id_of(row)), fields=payload, at=moment(row.get("createdAt")), twin=row)
    proposal.decide(payload, moment(row.get("updatedAt")))
    if payload.get("supersededBy"):
        proposal.status = "replaced"
    elif proposal.status == "pending" and row.get("status") == "ARCHIVED":
        proposal.status = "ignored"
    return proposal
