"""Counting a record that an agent opens as served, so that it is not injected into the same context again."""

from functools import partial

from memdesk.model.activity import Recall
from memdesk.model.records import Hit, Record
from memdesk.recall.render import MAX_NOTE
from memdesk.recall.select import to_serving
from memdesk.runtime.runtime import Runtime
from memdesk.state import servings, sessions
from memdesk.text.strings import storable


def note_opened(runtime: Runtime, session_id: str | None, record: Record) -> None:
    """A long record is charged as an injected one would be, so that reading it does not use up `recall_budget`."""
    session = sessions.get(runtime.queue, storable(session_id or ""))
    if session is None or record.id in servings.served_to(runtime.queue, session.id, str(session.epoch)):
        return
    hit = Hit(record=record, score=1.0, reason="the agent opened it")
    serving = to_serving(hit, record.title + record.body[:MAX_NOTE])
    recall = Recall(
        session=session.id, context=str(session.epoch), trigger="opened", served=(serving,), at=runtime.now()
    )
    runtime.recent_recalls.append(recall)
    runtime.write_soon(partial(servings.add, recall=recall))
