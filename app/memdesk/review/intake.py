"""Putting on the queue what a person or an agent proposes."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from memdesk.desk import Desk
from memdesk.model.activity import Session
from memdesk.model.candidates import Candidate
from memdesk.model.codec import digest
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Record, check
from memdesk.model.text import storable, title_of
from memdesk.privacy.redaction import redact, redact_record
from memdesk.queue import candidates, sessions
from memdesk.queue.tables import candidates as table
from memdesk.recall.search import nearest
from memdesk.review.likeness import relation
from memdesk_hooks.places import SESSIONS_OWN


def new_session(desk: Desk, id: str, transcript: str = "", *, at: float | None = None) -> Session:
    return Session(
        id=id,
        project=desk.project.id,
        folder=str(desk.folder),
        transcript=transcript,
        overrides={name: desk.caller.env[name] for name in SESSIONS_OWN if name in desk.caller.env},
        started_at=at or desk.now(),
        seen_at=at or desk.now(),
    )


def standing_session(desk: Desk, purpose: str = "notes") -> Session:
    """Holds a project's candidates that come from no Claude Code session. It counts as ended."""
    id = f"{digest((purpose, desk.project.id, desk.rule.local), 8)}-{purpose}"
    return replace(new_session(desk, id), ended_at=desk.now())


def draft(desk: Desk, body: str, *, title: str | None = None, everywhere: bool = False, **fields: Any) -> Record:
    """A checked record of this project, with the default visibility and without secrets."""
    body = storable(body).strip()
    defaults: dict[str, Any] = {
        "project": None if everywhere else desk.project.key,
        "visibility": desk.settings.visibility,
    }
    fields["files"] = from_root(desk, fields.get("files", ()))
    given = storable(title or "").strip()
    record = redact_record(check(Record(title=given or "untitled", body=body, **defaults | fields)))
    return check(record if given else replace(record, title=title_of(record.body)))


def from_root(desk: Desk, files: Iterable[str]) -> tuple[str, ...]:
    """Paths as a person or an agent gave them, made relative to the repository's root where they lie inside it."""
    root = desk.checkout.root

    def one(name: str) -> str:
        here = Path(os.path.realpath(desk.folder / name))
        meant_here = (
            os.path.isabs(name)
            or name.startswith(("./", "../"))
            or (os.path.exists(here) and not os.path.exists(root / name))
        )
        return (meant_here and desk.name_of(here)) or name

    return tuple(dict.fromkeys(map(one, files)))


def propose(desk: Desk, record: Record, *, session: str | None = None, evidence: str = "") -> Candidate:
    """`record` is from `draft`. Proposing it again in the same session, while it is pending, adds nothing."""
    id = session or desk.caller.session
    home = new_session(desk, _in_full(desk, storable(id))) if id else standing_session(desk)
    project = desk.project.id
    audience = frozenset({"agent"} if record.visibility == "agent" else {"private", "team"})
    near = nearest(desk, record, desk.scope(agent=record.agent, owner=False, visibilities=audience), 1)
    revised = [hit.record.id for hit in near if relation(record, hit.record, hit.similarity) == "revises"]
    candidate = Candidate(
        session=home.id,
        project=project,
        folder=str(desk.folder),
        draft=record,
        evidence=redact(storable(evidence)),
        source=desk.actor,
        revises=revised[0] if revised else None,
        created_at=desk.now(),
    )
    with desk.queue.write() as db:
        sessions.add(db, home)
        alike = (table.c.status == "pending", table.c.project == project, table.c.session == home.id)
        for twin in candidates.where(db, *alike, table.c.title == record.title):
            if twin.draft.content == record.content:
                return twin
        return candidates.add(db, candidate)


def _in_full(desk: Desk, session: str) -> str:
    """Sessions are shown by their first eight characters, so those stand for the whole id."""
    with suppress(MemdeskError), desk.queue.read() as db:
        return sessions.resolve(db, session).id if len(session) == 8 else session
    return session
