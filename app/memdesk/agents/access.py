"""What an agent may see. Every tool gets its records and candidates through here."""

from dataclasses import replace
from typing import Any

from sqlalchemy import ColumnElement

from memdesk.agents.identity import Agent, Reach
from memdesk.desk import Desk
from memdesk.model.candidates import Candidate
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Record, Scope
from memdesk.queue import candidates
from memdesk.queue.tables import candidates as table
from memdesk.review.listing import visible_to


def scope_of(desk: Desk, agent: Agent, reach: Reach | None = None, **filters: Any) -> Scope:
    scope = desk.scope(agent=agent.id, owner=False, **filters)
    match reach:
        case "private":
            return replace(scope, visibilities=frozenset({"agent"}))
        case "team":
            return replace(scope, everywhere=False, visibilities=frozenset({"private", "team"}))
        case "global":
            return replace(scope, projects=frozenset(), visibilities=frozenset({"private", "team"}))
        case None:
            return scope


def reach_of(record: Record) -> Reach:
    return "private" if record.visibility == "agent" else "team" if record.project else "global"


def pending_for(desk: Desk, agent: Agent, which: ColumnElement[bool]) -> list[Candidate]:
    """The project's pending candidates, oldest first, less those that are private to another agent."""
    here = (table.c.status == "pending", table.c.project == desk.project.id)
    with desk.queue.read() as db:
        return [one for one in candidates.where(db, *here, which) if visible_to(desk, one, agent.id)]


def require_recall(desk: Desk) -> None:
    """A person may look at their records during a pause. An agent may not."""
    if desk.actor == "agent" and not desk.rule.recall:
        desk.require_on()
        raise MemdeskError("The user has paused recall here. Go on without it; `memdesk resume` is for them to run.")
