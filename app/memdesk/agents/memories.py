"""The tools that write, search, read and archive records."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from memdesk.agents.access import reach_of, require_recall, scope_of
from memdesk.agents.identity import Agent, Reach
from memdesk.agents.recalling import find
from memdesk.desk import Desk
from memdesk.model.codec import iso
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Kind, Record
from memdesk.recall.context import LONGEST_NOTE, fenced
from memdesk.recall.engine.prompts import Query
from memdesk.recall.search import fetch, nearest
from memdesk.recall.staleness import gone_from
from memdesk.review import intake, records
from memdesk.review.likeness import wording

Json = dict[str, Any]

_PAGE = 20_000
_ALL_BODIES = 20_000
"""Claude Code puts a much longer result in a file, and shows the model only its start."""
_SEARCH_SECONDS = 5


def memory_write(
    desk: Desk,
    agent: Agent,
    content: str,
    evidence: str,
    tags: Sequence[str],
    files: Sequence[str],
    scope: Reach | None = None,
    workflow_id: str | None = None,
    **fields: Any,
) -> Json:
    desk.require_on()
    reach = scope or agent.scope or "team"
    fields |= {"visibility": "agent"} if reach == "private" else {}
    fields |= {"tags": tuple(tags), "files": tuple(files), "workflow": workflow_id or agent.workflow_id}
    record = intake.draft(desk, content, everywhere=reach == "global", agent=agent.id, **fields)
    for hit in nearest(desk, record, scope_of(desk, agent, reach, workflow=record.workflow), 3):
        if wording(hit.record.body) == wording(record.body):
            return {"status": "exists", "id": hit.record.id, "message": "A memory already says this."}
    if desk.settings.agent_review:
        done = records.create(desk, replace(record, session=desk.caller.session, origin=f"agent {agent.id}"))
        return {"status": "stored", "id": done.target, "message": "Stored and read back. The user can undo it."}
    candidate = intake.propose(desk, record, evidence=evidence)
    message = "Queued as a candidate, not stored. It cannot be recalled until the user reviews it in `memdesk`."
    return {"status": "pending", "session": candidate.session, "candidate": candidate.label, "message": message}


def memory_search(
    desk: Desk, agent: Agent, query: str, tags: Sequence[str], kind: Kind | None = None, **preferences: Any
) -> Json:
    require_recall(desk)
    agent = replace(agent, **preferences)
    kinds = frozenset([kind] if kind else [])
    scope = scope_of(desk, agent, agent.scope, workflow=agent.workflow_id, kinds=kinds, tags=frozenset(tags))
    hits = find(desk, agent, Query(query), scope, time.monotonic() + _SEARCH_SECONDS).served
    size = min(LONGEST_NOTE, _ALL_BODIES // max(len(hits), 1))
    return {"memories": [shown(hit.record, size) | {"score": round(float(hit.score), 3)} for hit in hits]}


def memory_get(desk: Desk, agent: Agent, id: str, offset: int) -> Json:
    require_recall(desk)
    record = fetch(desk, id, scope_of(desk, agent))
    gone = gone_from(desk, [record]).get(record.id)
    return shown(record, _PAGE, offset) | ({"gone_from_the_repository": gone} if gone else {})


def memory_delete(desk: Desk, agent: Agent, id: str) -> Json:
    require_recall(desk)
    record = fetch(desk, id, scope_of(desk, agent))
    if record.id != id:
        raise MemdeskError(f"Archiving needs the whole id. The memory that fits is {record.id}.")
    records.archive(desk, [record])
    return {"status": "archived", "id": id, "message": "It is no longer recalled. The user can undo this in `memdesk`."}


def shown(record: Record, size: int, offset: int = 0) -> Json:
    """With `size` characters of its body, and without what is empty."""
    end = offset + size
    fields = {
        "id": record.id,
        "title": fenced(record.title),
        "body": fenced(record.body[offset:end]),
        "next_offset": end if end < len(record.body) else None,
        "kind": record.kind,
        "scope": reach_of(record),
        "tags": [fenced(tag) for tag in record.tags],
        "files": [fenced(file) for file in record.files],
        "workflow_id": fenced(record.workflow or ""),
        "updated": iso(record.updated_at)[:10],
    }
    return {name: value for name, value in fields.items() if value}
