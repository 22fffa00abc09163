"""Choosing the records to give the agent at a prompt, a tool call or a session's start. It only reads."""

import math
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from memdesk.model.activity import Recall, Serving, Session, Trigger
from memdesk.model.conversation import Turn
from memdesk.model.records import Hit, Record, Scope
from memdesk.recall.conflicts import overruled, prefer_newer
from memdesk.recall.loaded import already_loaded
from memdesk.recall.render import PREAMBLE, Note, id_label, render
from memdesk.recall.staleness import known_stale
from memdesk.redact.redaction import excerpt, redact_after
from memdesk.runtime.runtime import Runtime
from memdesk.search import gate
from memdesk.search.documents import is_in_checkout
from memdesk.search.gate import Verdict, is_noise
from memdesk.search.index import STORE, Index
from memdesk.search.query import Query, gist, segments, subject, with_window
from memdesk.search.steps import find_guards, judge_step
from memdesk.search.sync import IndexedStore
from memdesk.search.triggers import Step
from memdesk.state import origins, servings
from memdesk.text.strings import one_line
from memdesk.threads import in_thread
from memdesk.workspace import Workspace

_MAX_SENT = 4000
"""Characters of a prompt that go to a store's own search."""
MAX_PER_ROUND = 4
FROM_OFF_FOLDER = "it was written in a folder that is off"
_MAX_PER_FAILURE = 3
_NEAR_MISS = 0.35
_MAX_LISTED = 250
"""Of the newest records and of the most served, this many each are considered for the index of titles."""
_LASTING_KINDS = ("constraint", "convention", "preference", "gotcha")


@dataclass(frozen=True, slots=True)
class Injection:
    text: str
    recall: Recall
    """What was served and missed, for `state.servings.add`."""
    about: str = ""
    """What the recall was for, unredacted. It becomes the recall's excerpt after the reply."""
    takes_staged: bool = False
    """Whether it used up the records that the model had picked for the session."""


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
    earlier: Callable[[], Sequence[Turn]] = tuple,
    draft: Record | None = None,
) -> Verdict:
    """Select the records that are likely to help. Given a `deadline`, also ask the store's own search."""
    indexed = runtime.indexed(workspace)
    index, remote = index_for_hook(runtime, indexed, model=True), None
    seconds = min(deadline - time.monotonic() - 0.4, runtime.timeouts.remote_store) if deadline else 0
    if seconds > 0.1 and indexed.has_own_search:
        # A prompt without a subject, such as "thanks", is not worth a round trip.
        text = with_window(query) or (query.text if subject(query.text[:2000]) else "")
        if text:
            remote = in_thread(
                lambda: indexed.remote_hits(redacted_excerpt(text, _MAX_SENT, earlier()), scope, seconds)
            )
    noise = servings.noise_prompts(runtime.queue)
    verdict = gate.recall(index, query, scope, limit=limit, extra=[draft] if draft else (), noise=noise)
    # The hits that the index holds were judged while the store's answer was on its way.
    if remote and (extra := [record for record in remote.result() if index.get(record.id) != record]):
        verdict = gate.recall(index, query, scope, limit=limit, extra=extra, noise=noise)
    documents = workspace.settings.recall_documents
    served = tuple(
        hit for hit in verdict.served if hit.source == STORE or (documents and is_in_checkout(hit, workspace))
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
    inherited: Callable[[Collection[str]], Collection[str]] = lambda labels: ()
    """Says which of these notes' labels the context holds from the session that it was forked from."""
    draft: Record | None = None
    """A candidate that is being tried, as if it were stored."""

    def judge_prompt(
        self, query: Query, deadline: float | None = None, earlier: Callable[[], Sequence[Turn]] = tuple
    ) -> Verdict:
        """Choose the records whose cues the prompt holds, and the confident hits of the search."""
        limit = self.workspace.settings.recall_limit
        searched = select_records(
            self.runtime, self.workspace, query, self._scope, limit, deadline, earlier, self.draft
        )
        return _combine(self._judge(Step(words=query.text), "", query.text), searched)

    def judge_round(self, step: Step, text: str, prompt: str = "") -> Verdict:
        """Choose the records for a round of tool calls.

        The first round shows that the `prompt` began real work, so the prompt is then judged as a step too. That is
        more generous than the search that it got, which must leave small talk and questions alone.
        """
        verdict = self._judge(step, text, text)
        if subject(prompt):
            verdict = _combine(verdict, self._judge(Step(words=prompt), gist(segments(prompt))[0], prompt))
        return verdict

    def for_prompt(
        self, query: Query, room: int, deadline: float | None, earlier: Callable[[], Sequence[Turn]]
    ) -> Injection:
        verdict = self.judge_prompt(query, deadline, earlier)
        return self._serve_with_picks("prompt", verdict, query.text, room, self.workspace.settings.recall_limit)

    def for_round(self, step: Step, text: str, about: str, prompt: str, room: int) -> Injection:
        verdict = self.judge_round(step, text, prompt)
        # Most rounds give nothing. They are recorded, for Live, only when a record came close.
        verdict = replace(verdict, missed=tuple(hit for hit in verdict.missed if hit.score >= _NEAR_MISS))
        limit = min(MAX_PER_ROUND, self.workspace.settings.recall_limit)
        return self._serve_with_picks("tools", verdict, about, room, limit)

    def for_failure(self, step: Step, room: int) -> Injection:
        text = f"{excerpt(step.command, 300)}\n{step.error}"
        searched = select_records(
            self.runtime, self.workspace, Query(text), self._scope, _MAX_PER_FAILURE, draft=self.draft
        )
        verdict = _combine(self._judge(Step(error=step.error), "", text), searched)
        return self.serve("failure", verdict, text, room, limit=_MAX_PER_FAILURE)

    def guards(self, command: str) -> Verdict:
        hits = find_guards(self._index(), command, self._scope)
        return Verdict(served=tuple(hit for hit in hits if self.runtime.may_guard(self.workspace, hit.record)))

    def pinned(self) -> Verdict:
        records = self._index().records(replace(self._scope, pinned=True), limit=self.workspace.settings.pinned_limit)
        return Verdict(served=tuple(Hit(record=record, score=1.0, reason="pinned") for record in records))

    def titles(self, left_out: Collection[str]) -> tuple[list[str], int]:
        """Return the titles for the index, most useful first, and the number of records that it could list."""
        index, useful = self._index(), servings.usefulness(self.runtime.queue, _MAX_LISTED)
        rows = index.newest_titles(self._scope, _MAX_LISTED, useful)
        imported = filter(None, (index.get(id) for id, _, _, origin in rows if ", lesson " in origin))
        left_out = {
            *left_out,
            *already_loaded(self.workspace, imported),
            *self.from_off_folders(row[0] for row in rows),
            *overruled(self.runtime.queue, index, [row[0] for row in rows], self._scope),
        }
        rows = [row for row in rows if row[0] not in left_out]
        rows.sort(key=lambda row: (-useful.get(row[0], 0), row[1] not in _LASTING_KINDS))
        total = len(rows) if len(rows) + len(left_out) < _MAX_LISTED else index.count(self._scope) - len(left_out)
        return [title for _, _, title, _ in rows], total

    def with_newer(self, verdict: Verdict) -> Verdict:
        """Give the newer of two records that conflict."""
        if not verdict.served:
            return verdict
        return replace(
            verdict, served=prefer_newer(self.runtime.queue, self._indexed.index, verdict.served, self._scope)
        )

    def from_off_folders(self, ids: Iterable[str]) -> set[str]:
        """Return those of the project's records that were written in a part of it that is now off."""
        if not self.workspace.settings.off_folders:
            return set()
        written = origins.records_by_folder(self.runtime.queue, list(ids))
        inside = (folder for folder in written if Path(folder).is_relative_to(self.workspace.main))
        return {id for folder in inside if self.workspace.rule_inside(folder).off for id in written[folder]}

    def serve(
        self,
        trigger: Trigger,
        verdict: Verdict,
        about: str,
        room: int,
        *,
        limit: int | None = None,
        preamble: str | None = None,
    ) -> Injection:
        """Render the records that this context has not had yet, in at most `room` UTF-16 units.

        A guard holds its command back once even if its record was given before, so guards are counted apart.
        """
        context = f"{self.context} guards" if trigger == "guard" else self.context
        if trigger != "guard":
            verdict = self.with_newer(verdict)
        given = self._given(context) if verdict.served else {}
        fresh = [hit for hit in verdict.served if hit.record.id not in given]
        reason = "already in this context"
        if fresh and trigger != "guard":
            copied = self.inherited([id_label(hit.record.id) for hit in fresh])
            loaded = already_loaded(self.workspace, (hit.record for hit in fresh))
            fresh = [hit for hit in fresh if id_label(hit.record.id) not in copied and hit.record.id not in loaded]
            if off := self.from_off_folders(hit.record.id for hit in fresh):
                fresh, reason = [hit for hit in fresh if hit.record.id not in off], FROM_OFF_FOLDER
            if sum(given.values()) >= self.workspace.settings.recall_budget:
                fresh, reason = [], "`recall_budget` is spent in this context"
        fresh = fresh[:limit]
        gone = known_stale(self.runtime, self.workspace, [hit.record for hit in fresh if hit.source == STORE])
        if preamble is None:
            preamble = "" if given else PREAMBLE
        notes = [Note(hit, gone.get(hit.record.id, ())) for hit in fresh]
        text, entries = render(notes, room, self.runtime.now(), preamble)
        recall = Recall(
            session=self.session.id,
            context=context,
            trigger=trigger,
            served=tuple(map(to_serving, fresh, entries)),
            missed=tuple(to_serving(hit, "") for hit in verdict.missed),
            silence="" if text else verdict.reason or ("no room was left" if fresh else reason),
            at=self.runtime.now(),
        )
        return Injection(text, recall, about)

    @property
    def context(self) -> str:
        return self.subagent or str(self.session.epoch)

    @cached_property
    def _scope(self) -> Scope:
        return self.workspace.scope(owner=False)

    @cached_property
    def _indexed(self) -> IndexedStore:
        return self.runtime.indexed(self.workspace)

    def _index(self, *, model: bool = False) -> Index:
        return index_for_hook(self.runtime, self._indexed, model=model)

    def _given(self, context: str) -> dict[str, int]:
        """Return the tokens of each record that the context has had, even if a busy queue has not recorded it yet."""
        given = servings.served_to(self.runtime.queue, self.session.id, context)
        for recall in list(self.runtime.recent_recalls):
            if (recall.session, recall.context) == (self.session.id, context):
                given |= {serving.record: serving.tokens for serving in recall.served}
        return given

    def _judge(self, step: Step, text: str, about: str) -> Verdict:
        """Judge a step, and drop the records that a person called noise for one like it."""
        # Without the service, loading the model for every round would take longer than most tool calls.
        index = self._index(model=self.runtime.jobs.in_process)
        verdict = judge_step(index, step, text, self._scope, lambda: self._given(self.context), self.draft)
        noise = servings.noise_prompts(self.runtime.queue) if verdict.served else {}
        wanted = (hit for hit in verdict.served if not is_noise(about, noise.get(hit.record.id, ()), index.embedder))
        return replace(verdict, served=tuple(wanted))

    def _serve_with_picks(self, trigger: Trigger, verdict: Verdict, about: str, room: int, limit: int) -> Injection:
        """Serve a verdict together with the records that the model has picked since the last hook."""
        ids, prompt = ([], "") if self.subagent else servings.staged_for(self.runtime.queue, self.session.id)
        records = (record for record in map(self._index().get, ids) if record and self._scope.admits(record))
        if picks := tuple(Hit(record=record, score=1.0, reason="the model's pick") for record in records):
            if not verdict.served and trigger == "tools":
                trigger, about = "second pass", prompt
            verdict = _combine(Verdict(served=picks), verdict)
        injection = self.serve(trigger, verdict, about, room, limit=limit + len(picks))
        return replace(injection, takes_staged=bool(ids))


def _combine(first: Verdict, second: Verdict) -> Verdict:
    served: dict[str, Hit] = {}
    missed: dict[str, Hit] = {}
    for hit in (*first.served, *second.served):
        served.setdefault(hit.record.id, hit)
    for hit in (*first.missed, *second.missed):
        if hit.record.id not in served:
            missed.setdefault(hit.record.id, hit)
    return Verdict(tuple(served.values()), tuple(missed.values()), "" if served else second.reason)


def to_serving(hit: Hit, entry: str) -> Serving:
    return Serving(
        record=hit.record.id,
        title=hit.record.title,
        score=round(float(hit.score), 3),
        similarity=round(float(hit.similarity), 3),
        words=hit.words[:12],
        reason=one_line(hit.reason, 200),
        tokens=len(entry) // 4,
    )
