"""Candidates and dispositions as the command line and MCP print them."""

from typing import Any

from memdesk.desk import Desk
from memdesk.model.candidates import Candidate, Disposition
from memdesk.model.codec import iso
from memdesk.queue import candidates


def visible_to(desk: Desk, candidate: Candidate, agent: str | None = None) -> bool:
    """What one agent proposed for itself alone is hidden from the others."""
    return desk.actor == "person" or candidate.draft.visibility != "agent" or candidate.draft.agent == agent


def candidate_json(candidate: Candidate, project_name: str) -> dict[str, Any]:
    draft = candidate.draft
    return {
        "session": candidate.session,
        "id": candidate.label,
        "title": draft.title,
        "body": draft.body,
        "evidence": candidate.evidence,
        "kind": draft.kind,
        "tags": draft.tags,
        "files": draft.files,
        "project": project_name,
        "everywhere": draft.project is None,
        "source": candidate.source,
        "repeats": candidate.repeats,
        "correction": candidate.correction,
        "relapse": candidate.relapse,
        "revises": candidate.revises,
        "offered_days": candidate.offered_days,
        "created_at": iso(candidate.created_at),
    }


def disposition_json(desk: Desk, disposition: Disposition) -> dict[str, Any]:
    with desk.queue.read() as db:
        candidate = candidates.get(db, disposition.candidate or 0)
    named = {"session": candidate and candidate.session, "id": candidate and candidate.label}
    facts = ("title", "outcome", "actor", "reason", "target", "verified")
    return named | {name: getattr(disposition, name) for name in facts} | {"at": iso(disposition.at)}
