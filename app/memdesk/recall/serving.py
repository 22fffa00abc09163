"""From a prompt, a failure or a file to injected text, and the account of it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from memdesk.claude.transcripts import tail_turns
from memdesk.credentials.lookups import in_background
from memdesk.desk import Desk
from memdesk.model.activity import Recall, Serving, Session, Trigger
from memdesk.model.records import Hit, Scope
from memdesk.model.talk import Turn
from memdesk.model.text import one_line
from memdesk.privacy.excerpts import excerpt
from memdesk.privacy.redaction import redact_after
from memdesk.queue import servings
from memdesk.recall.context import PREAMBLE, Note, render
from memdesk.recall.engine import gate
from memdesk.recall.engine.index import STORE
from memdesk.recall.engine.prompts import Query, subject, with_window
from memdesk.recall.library import quick_index
from memdesk.recall.search import has_own_search, remote_hits
from memdesk.recall.staleness import gone_from, is_at_hand

_REMOTE_SECONDS = 1.5
_REMOTE_QUERY = 4000
_RECENT_BYTES = 2**15


@dataclass(frozen=True, slots=True)
class Injection:
    text: str
    recall: Recall
    """For `queue.servings.add`."""


def recent_turns(transcript: str) -> list[Turn]:
    """Unredacted. What is said next may repeat a secret that only they show to be one."""
    try:
        return tail_turns(Path(transcript), _RECENT_BYTES)
    except OSError:
        return []


def kept(text: str, limit: int, earlier: Sequence[Turn] = ()) -> str:
    """What may be written down of something said: its two ends, without its secrets or those of `earlier` turns."""
    return redact_after(earlier, Turn(role="user", text=excerpt(text, limit)))


def judge(
    desk: Desk, query: Query, scope: Scope, limit: int, deadline: float | None, earlier: Sequence[Turn] = ()
) -> gate.Verdict:
    """A store's own search is asked too, when there is a `deadline` (by `time.monotonic`) for it to meet."""
    index, asking = quick_index(desk), None
    seconds = min(deadline - time.monotonic() - 0.4, _REMOTE_SECONDS) if deadline else 0
    if seconds > 0.1 and has_own_search(desk) and (text := _remote_query(query)):
        asking = in_background(lambda: remote_hits(desk, kept(text, _REMOTE_QUERY, earlier), scope, seconds))
    with desk.queue.read() as db:
        noise = servings.noise_prompts(db)
    verdict = gate.recall(index, query, scope, limit=limit, noise=noise)
    # Hits that the index holds were judged while the answer was on its way.
    if asking and (extra := [record for record in asking.result() if index.get(record.id) != record]):
        verdict = gate.recall(index, query, scope, limit=limit, extra=extra, noise=noise)
    documents = desk.settings.recall_documents
    served = tuple(hit for hit in verdict.served if hit.source == STORE or (documents and is_at_hand(desk, hit)))
    return replace(verdict, served=served, reason=verdict.reason or "its document is not at hand" * (not served))


def serve(
    desk: Desk,
    session: Session,
    trigger: Trigger,
    verdict: gate.Verdict,
    *,
    about: str = "",
    subagent: str = "",
    room: int | None = None,
    limit: int | None = None,
    preamble: str = PREAMBLE,
) -> Injection:
    """Render what this context has not had yet. `about` is the redacted text that was looked up."""
    context = subagent or str(session.epoch)
    fresh: Sequence[Hit] = ()
    if verdict.served:
        with desk.queue.read() as db:
            had = servings.served_to(db, session.id, context)
        fresh = [hit for hit in verdict.served if hit.record.id not in had][:limit]
    gone = gone_from(desk, [hit.record for hit in fresh if hit.source == STORE])
    notes = [Note(hit, gone.get(hit.record.id, ())) for hit in fresh]
    text, entries = render(notes, desk.settings.context_cap if room is None else room, preamble)
    recall = Recall(
        session=session.id,
        context=context,
        trigger=trigger,
        excerpt=one_line(about, 400),
        served=tuple(_serving(hit, entry) for hit, entry in zip(fresh, entries, strict=False)),
        missed=tuple(_serving(hit, "") for hit in verdict.missed),
        silence="" if text else verdict.reason or ("no room was left" if fresh else "already in this context"),
        at=desk.now(),
    )
    return Injection(text, recall)


def _remote_query(query: Query) -> str:
    """Empty for a prompt such as "thanks", which is not worth a round trip."""
    return with_window(query) or (query.text if subject(query.text[:2000]) else "")


def _serving(hit: Hit, entry: str) -> Serving:
    return Serving(
        record=hit.record.id,
        title=hit.record.title,
        score=round(float(hit.score), 3),
        similarity=round(float(hit.similarity), 3),
        words=hit.words[:12],
        tokens=len(entry) // 4,
    )
