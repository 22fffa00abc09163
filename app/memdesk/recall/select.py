"""Choosing the records to give the agent at a prompt, a tool call or a session's start. It only reads."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from memdesk.model.activity import Recall, Serving, Session, Trigger
from memdesk.model.conversation import Turn
from memdesk.model.records import Hit, Scope
from memdesk.recall.render import PREAMBLE, Note, render
from memdesk.recall.staleness import known_stale
from memdesk.redact.redaction import excerpt, redact_after
from memdesk.runtime.runtime import Runtime
from memdesk.search import gate
from memdesk.search.documents import is_in_checkout
from memdesk.search.gate import Verdict
from memdesk.search.index import STORE, Index
from memdesk.search.query import Query, subject, with_window
from memdesk.search.sync import IndexedStore
from memdesk.state import servings
from memdesk.text.strings import one_line
from memdesk.threads import in_thread
from memdesk.workspace import Workspace

_MAX_SENT = 4000
"""Characters of a prompt that go to a store's own search."""
_MAX_PER_TOOL = 3
"""Fewer than for a prompt, since the user did not ask."""
_MAX_PER_FILE = 9
"""In total, over several calls. A file that dozens of records name would otherwise bring some up at every edit."""


@dataclass(frozen=True, slots=True)
class Injection:
    text: str
    recall: Recall
    """What was served and missed, for `state.servings.add`."""
    takes_staged: bool = False
    """Whether it used up the records that the second pass had left for the session."""


def redacted_excerpt(text: str, limit: int, earlier: Sequence[Turn] = ()) -> str:
    """Return the two ends of a text, without its own secrets or those that the `earlier` turns reveal."""
    return redact_after(earlier, Turn(role="user", text=excerpt(text, limit)))


def index_for_hook(runtime: Runtime, indexed: IndexedStore, *, model: bool) -> Index:
    """Return the index as it stands. Only a process that no job has kept up to date reads the store first."""
    kept_current = runtime.jobs.in_process and indexed.index.synced_at > -math.inf
    if not kept_current:
        indexed.sync_briefly()
    if model:
        was_loaded = indexed.index.embedder is not None
        indexed.with_model()
        if not (kept_current and was_loaded):
            indexed.embed_briefly()
    return indexed.index


def select_records(
    runtime: Runtime,
    workspace: Workspace,
    query: Query,
    scope: Scope,
    limit: int,
    deadline: float | None = None,  # On the `time.monotonic` clock.
    earlier: Sequence[Turn] = (),
) -> Verdict:
    """Select the records that are likely to help. Given a `deadline`, also ask the store's own search."""
    indexed = runtime.indexed(workspace)
    index, remote = index_for_hook(runtime, indexed, model=True), None
    seconds = min(deadline - time.monotonic() - 0.4, runtime.timeouts.remote_store) if deadline else 0
    if seconds > 0.1 and indexed.has_own_search:
        # A prompt without a subject, such as "thanks", is not worth a round trip.
        text = with_window(query) or (query.text if subject(query.text[:2000]) else "")
        if text:
            remote = in_thread(lambda: indexed.remote_hits(redacted_excerpt(text, _MAX_SENT, earlier), scope, seconds))
    noise = servings.noise_prompts(runtime.queue)
    verdict = gate.recall(index, query, scope, limit=limit, noise=noise)
    # The hits that the index holds were judged while the store's answer was on its way.
    if remote and (extra := [record for record in remote.result() if index.get(record.id) != record]):
        verdict = gate.recall(index, query, scope, limit=limit, extra=extra, noise=noise)
    documents = workspace.settings.recall_documents
    served = tuple(
        hit for hit in verdict.served if hit.source == STORE or (documents and is_in_checkout(hit, workspace.root))
    )
    if verdict.served and not served:
        return replace(verdict, served=(), reason="its document is not at hand")
    return replace(verdict, served=served)


@dataclass(frozen=True)
class Recaller:
    """Recall for one of the model's contexts: a session since its last compaction, or a subagent."""

    runtime: Runtime
    workspace: Workspace
    session: Session
    subagent: str = ""

    def for_prompt(
        self, query: Query, about: str, room: int, deadline: float | None, earlier: Sequence[Turn]
    ) -> Injection:
        """Serve the prompt's records and the second pass's. `about` is the redacted excerpt to record."""
        limit = self.workspace.settings.recall_limit
        verdict = select_records(self.runtime, self.workspace, query, self._scope, limit, deadline, earlier)
        ids, _ = servings.staged_for(self.runtime.queue, self.session.id)
        if staged := self._hits_by_id(ids):
            verdict = replace(verdict, served=_distinct([*verdict.served, *staged]), reason="")
        return replace(self.serve("prompt", verdict, about, room), takes_staged=bool(ids))

    def for_tool(self, file: Path | None, room: int) -> Injection:
        """Serve the records that name the file, and those that the second pass has left."""
        ids, query = ([], "") if self.subagent else servings.staged_for(self.runtime.queue, self.session.id)
        staged, name = self._hits_by_id(ids), self.workspace.name_of(file) if file else ""
        # A file of a nested repository has another name in the session's own.
        names = dict.fromkeys((name, self.workspace.at(self.session.folder).name_of(file))) if file and name else {}
        naming = [record for one in names if one for record in self._index().for_file(one, self._scope)][:_MAX_PER_FILE]
        verdict = Verdict(served=_distinct([*staged, *(Hit(record=one, score=1.0, words=(name,)) for one in naming)]))
        trigger: Trigger = "second pass" if staged else "file"
        injection = self.serve(trigger, verdict, query or name, room, limit=_MAX_PER_TOOL + len(staged))
        return replace(injection, takes_staged=bool(ids))

    def for_failure(self, command: str, error: str, room: int, earlier: Sequence[Turn]) -> Injection:
        text = f"{excerpt(command, 300)}\n{error}"
        verdict = select_records(self.runtime, self.workspace, Query(text), self._scope, _MAX_PER_TOOL)
        return self.serve("failure", verdict, redacted_excerpt(text, 400, earlier), room, limit=_MAX_PER_TOOL)

    def pinned(self) -> Verdict:
        records = self._index().records(replace(self._scope, pinned=True), limit=self.workspace.settings.pinned_limit)
        return Verdict(served=tuple(Hit(record=record, score=1.0) for record in records))

    def serve(
        self,
        trigger: Trigger,
        verdict: Verdict,
        about: str,
        room: int,
        *,
        limit: int | None = None,
        preamble: str = PREAMBLE,
    ) -> Injection:
        """Render the records that this context has not had yet, in at most `room` UTF-16 units."""
        context = self.subagent or str(self.session.epoch)
        seen = servings.served_to(self.runtime.queue, self.session.id, context) if verdict.served else ()
        fresh = [hit for hit in verdict.served if hit.record.id not in seen][:limit]
        gone = known_stale(self.runtime, self.workspace, [hit.record for hit in fresh if hit.source == STORE])
        text, entries = render([Note(hit, gone.get(hit.record.id, ())) for hit in fresh], room, preamble)
        reason = verdict.reason or ("no room was left" if fresh else "already in this context")
        recall = Recall(
            session=self.session.id,
            context=context,
            trigger=trigger,
            excerpt=one_line(about, 400),
            served=tuple(map(_to_serving, fresh, entries)),
            missed=tuple(_to_serving(hit, "") for hit in verdict.missed),
            silence="" if text else reason,
            at=self.runtime.now(),
        )
        return Injection(text, recall)

    @property
    def _scope(self) -> Scope:
        return self.workspace.scope(owner=False)

    def _index(self) -> Index:
        return index_for_hook(self.runtime, self.runtime.indexed(self.workspace), model=False)

    def _hits_by_id(self, ids: Sequence[str]) -> list[Hit]:
        records = map(self._index().get, ids) if ids else ()
        return [Hit(record=record, score=1.0) for record in records if record and self._scope.admits(record)]


def _distinct(hits: Sequence[Hit]) -> tuple[Hit, ...]:
    return tuple({hit.record.id: hit for hit in hits}.values())


def _to_serving(hit: Hit, entry: str) -> Serving:
    return Serving(
        record=hit.record.id,
        title=hit.record.title,
        score=round(float(hit.score), 3),
        similarity=round(float(hit.similarity), 3),
        words=hit.words[:12],
        tokens=len(entry) // 4,
    )
