"""Recall on every prompt."""

from dataclasses import replace
from functools import partial

from memdesk.hooks.nudging import nudge_own
from memdesk.hooks.visit import Visit
from memdesk.model.records import Hit
from memdesk.model.talk import Turn
from memdesk.queue import servings
from memdesk.recall.engine.ranking import Query
from memdesk.recall.library import quick_index
from memdesk.recall.serving import judge, kept, recent_turns, serve

_WINDOW = 600


def on_prompt(visit: Visit) -> None:
    desk, session, prompt = visit.desk, visit.session, visit.event.prompt
    if prompt.lstrip().startswith("<task-notification>"):
        return
    earlier = recent_turns(visit.event.transcript) or [Turn(role="assistant", text=session.last_reply)]
    said = kept(prompt, _WINDOW, earlier)
    remembered = said if visit.rule.local == desk.rule.local else ""
    visit.change(last_prompt=remembered, last_reply="", seen_at=desk.now(), ended_at=None)
    if visit.rule.recall:
        query = Query(prompt, f"{session.last_prompt}\n{session.last_reply}" if session.last_prompt else "")
        deadline = None if visit.rule.local else visit.deadline
        verdict = judge(desk, query, desk.scope(owner=False), desk.settings.recall_limit, deadline, earlier)
        if staged := take_staged(visit)[0]:
            found = {hit.record.id: hit for hit in (*verdict.served, *staged)}
            verdict = replace(verdict, served=tuple(found.values()), reason="")
        visit.inject(serve(desk, session, "prompt", verdict, about=said, room=visit.room))
    nudge_own(visit)


def take_staged(visit: Visit) -> tuple[list[Hit], str]:
    """What the second pass left for this session, and its query."""
    desk = visit.desk
    with desk.queue.read() as db:
        ids, query = servings.staged_for(db, visit.session.id)
    if not ids:
        return [], ""
    visit.receipts.append(partial(servings.unstage, session=visit.session.id))
    scope = desk.scope(owner=False)
    records = map(quick_index(desk, model=False).get, ids)
    return [Hit(record=record, score=1.0) for record in records if record and scope.admits(record)], query
