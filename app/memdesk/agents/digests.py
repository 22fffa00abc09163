"""A workflow's records as Markdown, with no model call."""

from memdesk.agents.access import pending_for, require_recall, scope_of
from memdesk.agents.identity import Agent
from memdesk.desk import Desk
from memdesk.model.errors import MemdeskError
from memdesk.model.records import KINDS
from memdesk.model.text import count, one_line
from memdesk.queue.tables import candidates
from memdesk.recall.context import fenced
from memdesk.recall.search import counted, listed, text_of

_MOST = 100
_ROOM = 20_000


def workflow_summarize(desk: Desk, agent: Agent, workflow_id: str | None = None) -> str:
    require_recall(desk)
    if not (workflow := workflow_id or agent.workflow_id):
        raise MemdeskError("You were started in no workflow. Give workflow_id.")
    scope = scope_of(desk, agent, workflow=workflow)
    records, total = listed(desk, scope, _MOST)[::-1], counted(desk, scope)
    pending = len(pending_for(desk, agent, candidates.c.draft["workflow"].as_string() == workflow))
    facts = [count(total, "reviewed record")]
    facts += [f"the newest {len(records)} are shown"] * (total > len(records))
    facts += [f"{count(pending, 'candidate')} not shown until reviewed"] * bool(pending)
    lines = [f"# Workflow {one_line(workflow)}", "", f"{'; '.join(facts)}."]
    size = min(_ROOM // max(len(records), 1), 1000)
    for kind in KINDS:
        if items := [f"- {one_line(text_of(one), size)} (id {one.id})" for one in records if one.kind == kind]:
            lines += ["", f"## {kind.capitalize()}", "", *items]
    return fenced("\n".join(lines))
