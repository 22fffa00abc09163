"""Adding to the queue the candidates that a person or an agent proposes."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from memdesk.model.activity import Session
from memdesk.model.candidates import Candidate
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Record, check, digest
from memdesk.redact.redaction import redact
from memdesk.redact.spans import drop_private
from memdesk.redact.typed import mask_new
from memdesk.runtime.runtime import Runtime
from memdesk.search.lookup import nearest
from memdesk.state import candidates, sessions
from memdesk.stores.fields import check_guard
from memdesk.text.revisions import relation
from memdesk.text.strings import storable, title_of
from memdesk.workspace import Workspace


def project_session(workspace: Workspace, now: float, purpose: str = "notes") -> Session:
    """Return the session that holds a project's candidates from outside any agent's session. It counts as ended."""
    id = f"{digest((purpose, workspace.project.id, workspace.rule.local), 8)}-{purpose}"
    return replace(workspace.new_session(id, now), ended_at=now)


def draft(
    workspace: Workspace,
    body: str,
    *,
    title: str | None = None,
    everywhere: bool = False,
    keep: bool = False,
    **fields: Any,
) -> Record:
    """Build a valid, redacted record for this project, with the default visibility. An agent's has no pin or guard.

    With `keep`, a person's text is not redacted.
    """
    body = storable(body).strip()
    fields.setdefault("project", None if everywhere else workspace.project.key)
    fields.setdefault("visibility", workspace.settings.visibility)
    fields["files"] = relative_to_root(workspace, fields.get("files", ()))
    if workspace.actor == "agent":
        fields |= {"pinned": False, "guard": False}
        keep = False
    given = storable(title or "").strip()
    record = check_guard(mask_new(check(Record(title=given or "untitled", body=body, **fields)), keep=keep))
    return check(record if given else replace(record, title=title_of(record.body)))


def relative_to_root(workspace: Workspace, files: Iterable[str]) -> tuple[str, ...]:
    """Make the paths that a person or an agent gave relative to the repository's root, if they lie inside it."""
    names = []
    for name in files:
        here = Path(os.path.realpath(workspace.folder / name))
        only_here = os.path.exists(here) and not os.path.exists(workspace.root / name)
        if only_here or os.path.isabs(name) or name.startswith(("./", "../")):
            names.append(workspace.name_of(here) or name)
        else:
            names.append(name)
    return tuple(dict.fromkeys(names))


def propose(
    runtime: Runtime,
    workspace: Workspace,
    record: Record,
    *,
    session: str | None = None,
    evidence: str = "",
    keep: bool = False,
) -> Candidate:
    """Queue a record from `draft`. If the session has the same one pending, return that instead."""
    now, project, evidence = runtime.now(), workspace.project.id, storable(evidence)
    id = storable(session or workspace.caller.session or "")
    if len(id) == 8:  # Sessions are shown by the first eight characters of their id.
        with suppress(MemdeskError):
            id = sessions.resolve(runtime.queue, id).id
    its_session = workspace.new_session(id, now) if id else project_session(workspace, now)
    audience = frozenset({"agent"} if record.visibility == "agent" else {"private", "team"})
    scope = workspace.scope(agent=record.agent, owner=False, visibilities=audience)
    near = nearest(runtime.indexed(workspace), record, scope, 1)
    revised = [hit.record.id for hit in near if relation(record, hit.record, hit.similarity) == "revises"]
    candidate = Candidate(
        session=its_session.id,
        project=project,
        folder=str(workspace.folder),
        draft=record,
        evidence=drop_private(evidence) if keep and workspace.actor == "person" else redact(evidence),
        source=workspace.actor,
        revises=revised[0] if revised else None,
        created_at=now,
    )
    with runtime.queue.transaction() as transaction:
        sessions.add(transaction, its_session)
        for other in candidates.pending(transaction, project=project, session=its_session.id, title=record.title):
            if other.draft.content == record.content:
                return other
        return candidates.add(transaction, candidate)
