"""Finding records for an agent, and the work behind the SDK's recall hook."""

from collections.abc import Sequence
from dataclasses import replace

from memdesk.agents.access import scope_of
from memdesk.agents.identity import Agent
from memdesk.claude.events import parse_event
from memdesk.desk import Desk
from memdesk.hooks.visit import visiting
from memdesk.model.records import Scope
from memdesk.model.talk import Turn
from memdesk.queue import sessions
from memdesk.recall.context import PREAMBLE
from memdesk.recall.engine.gate import Verdict
from memdesk.recall.engine.index import STORE
from memdesk.recall.engine.prompts import Query
from memdesk.recall.search import search
from memdesk.recall.serving import judge, kept, recent_turns, serve

_WINDOW = 600
_LONGEST_QUERY = 12_000


def find(
    desk: Desk, agent: Agent, query: Query, scope: Scope, deadline: float, earlier: Sequence[Turn] = ()
) -> Verdict:
    """Stored records only, as `top_k`, `rerank` and `min_score` say. No secret of `earlier` turns reaches a store."""
    if agent.rerank:
        verdict = judge(desk, query, scope, agent.top_k, deadline, earlier)
    else:
        text = kept(query.text, _LONGEST_QUERY, earlier) if earlier else query.text
        verdict = Verdict(served=tuple(search(desk, text, scope, agent.top_k)))
    hits = tuple(hit for hit in verdict.served if hit.source == STORE and hit.score >= agent.min_score)
    return replace(verdict, served=hits, reason="" if hits else verdict.reason or "nothing scored high enough")


def on_prompt(desk: Desk, agent: Agent, payload: bytes, prefix: str | None, deadline: float) -> str:
    """The session is noted without its transcript, so that an SDK program's talk is not captured unasked."""
    event = parse_event("UserPromptSubmit", payload)
    if not desk.rule.recall or event.prompt.lstrip().startswith("<task-notification>"):
        return ""
    scope = scope_of(desk, agent, agent.scope, workflow=agent.workflow_id)
    earlier = recent_turns(event.transcript)
    said = kept(event.prompt, _WINDOW, earlier)
    with visiting(desk, replace(event, transcript=""), deadline) as visit:
        query = Query(event.prompt, visit.session.last_prompt)
        visit.change(last_prompt=said, seen_at=desk.now())
        verdict = find(desk, replace(agent, rerank=agent.rerank is not False), query, scope, deadline, earlier)
        preamble = PREAMBLE if prefix is None else prefix
        visit.inject(serve(desk, visit.session, "prompt", verdict, about=said, preamble=preamble))
    return "".join(visit.contexts)


def on_compaction(desk: Desk, agent: Agent, session_id: str) -> str:
    if not desk.rule.off:
        desk.note(lambda db: sessions.count(db, session_id, epoch=1))
    return ""
