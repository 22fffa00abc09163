"""Finding records for an agent, and the work behind the SDK's recall hook."""

import time
from dataclasses import replace

from sqlalchemy import Connection

from memdesk.agents.access import scope_of
from memdesk.agents.identity import Agent
from memdesk.desk import Desk
from memdesk.hooks.dispatch import turn
from memdesk.model.records import Scope
from memdesk.model.text import storable
from memdesk.queue import servings, sessions
from memdesk.recall.context import PREAMBLE
from memdesk.recall.engine.gate import Verdict
from memdesk.recall.engine.index import STORE
from memdesk.recall.engine.ranking import Query
from memdesk.recall.search import search
from memdesk.recall.serving import judge, kept, recent_turns, serve
from memdesk.review.intake import new_session

_WINDOW = 600


def find(desk: Desk, agent: Agent, query: Query, scope: Scope, deadline: float) -> Verdict:
    """Stored records only, as the agent's `top_k`, `rerank` and `min_score` say."""
    if agent.rerank:
        verdict = judge(desk, query, scope, agent.top_k, deadline)
    else:
        verdict = Verdict(served=tuple(search(desk, query.text, scope, agent.top_k)))
    hits = tuple(hit for hit in verdict.served if hit.source == STORE and hit.score >= agent.min_score)
    return replace(verdict, served=hits, reason="" if hits else verdict.reason or "nothing scored high enough")


def on_prompt(
    desk: Desk, agent: Agent, session_id: str, prompt: str, prefix: str | None, deadline: float, transcript: str = ""
) -> str:
    """The session is noted without its transcript, so that an SDK program's talk is not captured unasked."""
    began, prompt = time.monotonic(), storable(prompt)
    if not desk.rule.recall or prompt.lstrip().startswith("<task-notification>"):
        return ""
    scope = scope_of(desk, agent, agent.scope, workflow=agent.workflow_id)
    with turn(session_id):
        with desk.queue.read() as db:
            known = sessions.get(db, session_id)
        session = known or new_session(desk, session_id)
        said = kept(prompt, _WINDOW, recent_turns(transcript))
        judged = replace(agent, rerank=agent.rerank is not False)
        verdict = find(desk, judged, Query(prompt, session.last_prompt), scope, deadline)
        injection = serve(desk, session, "prompt", verdict, about=said, preamble=PREAMBLE if prefix is None else prefix)
        if time.monotonic() > deadline:  # The prompt has gone on, so the records are still to be served.
            return ""

        def write(db: Connection) -> None:
            sessions.add(db, session)
            sessions.change(db, session.id, last_prompt=said, seen_at=desk.now())
            servings.add(db, replace(injection.recall, milliseconds=round((time.monotonic() - began) * 1000, 1)))

        desk.note(write)
    return injection.text


def on_compaction(desk: Desk, agent: Agent, session_id: str) -> str:
    if not desk.rule.off:
        desk.note(lambda db: sessions.count(db, session_id, epoch=1))
    return ""
