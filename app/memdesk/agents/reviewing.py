"""The tools that list and settle candidates, under `agent_review`."""

from collections.abc import Sequence
from typing import Any

from memdesk.agents.access import pending_for
from memdesk.agents.identity import Agent
from memdesk.desk import Desk
from memdesk.model.errors import MemdeskError
from memdesk.model.text import shorten
from memdesk.queue import candidates, sessions
from memdesk.queue.tables import candidates as table
from memdesk.recall.context import LONGEST_NOTE, fenced
from memdesk.review.arguments import parse_verdicts
from memdesk.review.dispose import dispose, require_reviewer
from memdesk.review.listing import candidate_json, disposition_json


def candidates_list(desk: Desk, agent: Agent, limit: int, session: str = "") -> dict[str, Any]:
    require_reviewer(desk)
    pending = pending_for(desk, agent, table.c.session.startswith(session, autoescape=True))
    found = [candidate_json(one, desk.project.name) for one in pending[:limit]]
    texts = ("title", "body", "evidence")
    return {
        "pending": len(pending),
        "candidates": [one | {name: fenced(shorten(one[name], LONGEST_NOTE)) for name in texts} for one in found],
    }


def candidates_dispose(desk: Desk, agent: Agent, session: str, verdicts: Sequence[str]) -> dict[str, Any]:
    require_reviewer(desk)
    project = desk.project.id
    with desk.queue.read() as db:
        id = sessions.resolve(db, session).id
    choices = parse_verdicts(desk, id, verdicts, agent=agent.id)
    with desk.queue.read() as db:
        foreign = candidates.where(db, table.c.id.in_(dict(choices)), table.c.project != project)
    if foreign:
        raise MemdeskError(f"{foreign[0].label} is another project's. candidates_list shows this one's.")
    return {"disposed": [disposition_json(desk, one) for one in dispose(desk, choices)]}
