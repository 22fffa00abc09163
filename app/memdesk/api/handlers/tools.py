"""Requests from agents: the MCP tools and the SDK's hooks. An agent sees records only through `_scope`."""

import json
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from memdesk.api import history, tools
from memdesk.api.handlers.candidates import finish_review
from memdesk.api.handlers.history import search_history
from memdesk.api.handlers.opening import note_opened
from memdesk.api.tools import Agent, ToolScope
from memdesk.config.zones import local_day, read_time
from memdesk.curate.pairs import similar_to_draft
from memdesk.events.hook_call import EXCERPT_CHARS, hook_call, recent_turns
from memdesk.history.lookup import around
from memdesk.hosts import get_host
from memdesk.model.candidates import Candidate, candidate_json
from memdesk.model.conversation import Turn
from memdesk.model.errors import MemdeskError
from memdesk.model.history import LABEL, MAX_TEXT, Filters, Found, Passage
from memdesk.model.kinds import BANK_FOLDER
from memdesk.model.records import KINDS, Record, Scope, digest, format_iso
from memdesk.model.session_ids import is_named
from memdesk.model.tidy import describe_similar
from memdesk.recall.conflicts import prefer_newer
from memdesk.recall.render import MAX_NOTE, PREAMBLE
from memdesk.recall.select import redacted_excerpt, select_records
from memdesk.recall.staleness import find_stale
from memdesk.redact.redaction import redact
from memdesk.repo import bank
from memdesk.review import propose, records
from memdesk.review.dispose import dispose
from memdesk.review.plans import parse_verdicts, visible_to
from memdesk.runtime.runtime import Runtime
from memdesk.search.gate import Verdict
from memdesk.search.index import STORE
from memdesk.search.lookup import fetch, nearest, record_text, search
from memdesk.search.neighbours import judge_draft
from memdesk.search.query import Query
from memdesk.state import candidates, key_values, sessions
from memdesk.state.database import Queue
from memdesk.text.claims import wording
from memdesk.text.differences import differences
from memdesk.text.strings import count, fenced, one_line, shorten, storable
from memdesk.workspace import Workspace

_PAGE_CHARS = 20_000
_MAX_RESULT_CHARS = 20_000
"""Claude Code puts a much longer result in a file, and shows the model only its start."""
_SEARCH_SECONDS = 5
_HISTORY_SECONDS = 20
_MAX_QUERY_CHARS = 12_000
_MAX_SIMILAR = 5
_RELATIONS = {"conflict": "may conflict", "duplicate": "same", "near": "similar"}
_MAX_IN_DIGEST = 100
MAX_SCRATCH_KEYS = 500


def memory_write(runtime: Runtime, workspace: Workspace, request: tools.MemoryWrite) -> str:
    workspace.require_on()
    agent = request.agent
    scope = request.scope or agent.scope or "team"
    record = propose.draft(
        workspace,
        request.content,
        title=request.title,
        kind=request.kind,
        tags=tuple(request.tags),
        files=request.files,
        cues=tuple(request.cues),
        commands=tuple(request.commands),
        errors=tuple(request.errors),
        everywhere=scope == "global",
        visibility="agent" if scope == "private" else workspace.settings.visibility,
        agent=agent.id,
        workflow=request.workflow_id or agent.workflow_id,
    )
    visible = _scope(workspace, agent, scope, workflow=record.workflow)
    for hit in nearest(runtime.indexed(workspace), record, visible, 3):
        if wording(hit.record.body) == wording(record.body):
            return _json(status="exists", id=hit.record.id, message="A memory already says this.")
    said = list(map(fenced, describe_similar(similar_to_draft(runtime, workspace, record))))
    if workspace.settings.agent_review:
        record = replace(record, session=workspace.caller.session, origin=f"agent {agent.id}")
        done = records.create(runtime, workspace, record)
        message = " ".join(["Stored and read back. The user can undo it.", *said])
        return _json(status="stored", id=done.target, message=message)
    candidate = propose.propose(runtime, workspace, record, evidence=request.evidence)
    message = "Queued as a candidate, not stored. It cannot be recalled until the user reviews it in `memdesk`."
    return _json(
        status="pending", session=candidate.session, candidate=candidate.label, message=" ".join([message, *said])
    )


def memory_search(runtime: Runtime, workspace: Workspace, request: tools.MemorySearch) -> str:
    workspace.require_recall()
    preferences = {name: getattr(request, name) for name in ("top_k", "scope", "workflow_id", "rerank", "min_score")}
    agent = replace(request.agent, **{name: value for name, value in preferences.items() if value is not None})
    kinds = frozenset([request.kind] if request.kind else [])
    scope = _scope(workspace, agent, agent.scope, workflow=agent.workflow_id, kinds=kinds, tags=frozenset(request.tags))
    hits = _search(runtime, workspace, agent, Query(request.query), scope, time.monotonic() + _SEARCH_SECONDS).served
    size, memories = min(MAX_NOTE, _MAX_RESULT_CHARS // max(len(hits), 1)), []
    for hit in prefer_newer(runtime.queue, runtime.indexed(workspace).index, hits, scope):
        older = {"older_memories_that_disagree": hit.disagree} if hit.disagree else {}
        memories.append(_record_json(workspace, hit.record, size) | {"score": round(float(hit.score), 3)} | older)
    return _json(memories=memories)


def memory_get(runtime: Runtime, workspace: Workspace, request: tools.MemoryGet) -> str:
    workspace.require_recall()
    record = fetch(runtime.indexed(workspace), request.id, _scope(workspace, request.agent))
    shown = _record_json(workspace, record, _PAGE_CHARS, request.offset)
    if gone := find_stale(runtime.queue, workspace, [record]).get(record.id):
        shown["gone_from_the_repository"] = gone
    note_opened(runtime, request.agent.session or workspace.caller.session, record)
    return _json(**shown)


def memory_delete(runtime: Runtime, workspace: Workspace, request: tools.MemoryDelete) -> str:
    workspace.require_recall()
    record = fetch(runtime.indexed(workspace), request.id, _scope(workspace, request.agent))
    if record.id != request.id:
        raise MemdeskError(f"Archiving needs the whole id. The memory that fits is {record.id}.")
    records.archive(runtime, workspace, [record])
    message = "It is no longer recalled. The user can undo this in `memdesk`."
    return _json(status="archived", id=record.id, message=message)


def memory_check_conflicts(runtime: Runtime, workspace: Workspace, request: tools.MemoryCheckConflicts) -> str:
    workspace.require_recall()
    new, index = propose.draft(workspace, request.content), runtime.indexed(workspace).current(model=True)
    similar = [
        _record_json(workspace, old, 1000)
        | {"similarity": round(alike, 2), "relation": _RELATIONS[likeness], "differs": differences(new.body, old.body)}
        for old, likeness, _, alike in judge_draft(index, new, _scope(workspace, request.agent))[:_MAX_SIMILAR]
    ]
    return _json(similar=similar)


def history_search(runtime: Runtime, workspace: Workspace, request: tools.HistorySearch) -> str:
    if request.around:
        found = Found(around(runtime, workspace, storable(request.around), request.limit // 2)[0], [])
    else:
        since, until = (read_time(workspace.caller, day or None) for day in (request.since, request.until))
        filters = Filters(since=since, until=until, file=request.file, speaker=request.speaker)
        asked = history.SearchHistory(request.query, filters, request.limit, wait=_HISTORY_SECONDS)
        found = search_history(runtime, workspace, asked)
    size = min(MAX_TEXT, _MAX_RESULT_CHARS // 2 // max(len(found.passages), 1))
    groups = [
        {"session": session.id, "host": session.host, "resume": fenced(session.resume)}
        | {"turns": [_turn_json(one, size) for one in passages]}
        for session, passages in found.by_session().items()
    ]
    return _json(notice=" ".join([LABEL, *found.notes]), sessions=groups)


def scratch_set(runtime: Runtime, workspace: Workspace, request: tools.ScratchSet) -> str:
    prefix, name = _scratch_key(workspace, request.agent, request.key)
    value, now = storable(request.value), runtime.now()
    if not value:
        key_values.remove(runtime.queue, name)
        return _json(status="removed")
    # A key such as `db_password` can be all that marks its value as a secret.
    label = f"{request.key}: "
    together = redact(label + value)
    clean = redact(together.removeprefix(label) if together.startswith(label) else value)
    expires_at = now + request.ttl_seconds
    if not key_values.put_within_limit(
        runtime.queue, name, clean, expires_at, prefix=prefix, limit=MAX_SCRATCH_KEYS, now=now
    ):
        raise MemdeskError(f"The scratch pad is at its limit of {MAX_SCRATCH_KEYS} keys. Set one to an empty value.")
    return _json(status="kept", expires_at=format_iso(expires_at), redacted=clean != value)


def scratch_get(runtime: Runtime, workspace: Workspace, request: tools.ScratchGet) -> str:
    value = key_values.get(runtime.queue, _scratch_key(workspace, request.agent, request.key)[1], runtime.now())
    return _json(found=value is not None, value=value)


def workflow_summarize(runtime: Runtime, workspace: Workspace, request: tools.WorkflowSummarize) -> str:
    workspace.require_recall()
    if not (workflow := request.workflow_id or request.agent.workflow_id):
        raise MemdeskError("You were started in no workflow. Give workflow_id.")
    index, scope = runtime.indexed(workspace).current(), _scope(workspace, request.agent, workflow=workflow)
    shown, total = index.records(scope, limit=_MAX_IN_DIGEST)[::-1], index.count(scope)
    facts = [count(total, "reviewed record")]
    if total > len(shown):
        facts.append(f"the newest {len(shown)} are shown")
    if pending := _visible_pending(runtime.queue, workspace, request.agent, workflow):
        facts.append(f"{count(len(pending), 'candidate')} not shown until reviewed")
    lines = [f"# Workflow {one_line(workflow)}", "", f"{'; '.join(facts)}."]
    size = min(_MAX_RESULT_CHARS // max(len(shown), 1), 1000)
    for kind in KINDS:
        if items := [f"- {one_line(record_text(one), size)} (id {one.id})" for one in shown if one.kind == kind]:
            lines += ["", f"## {kind.capitalize()}", "", *items]
    return fenced("\n".join(lines))


def bank_write(runtime: Runtime, workspace: Workspace, request: tools.BankWrite) -> str:
    workspace.require_on()
    redacted = bank.write_file(workspace.caller, workspace.root, request.file, request.content, append=request.append)
    return _json(status="written", file=f"{BANK_FOLDER}/{request.file}", redacted=redacted)


def candidates_list(runtime: Runtime, workspace: Workspace, request: tools.CandidatesList) -> str:
    workspace.require_reviewer()
    pending = _visible_pending(runtime.queue, workspace, request.agent)
    pending = [one for one in pending if is_named(one.session.lower(), (request.session or "").lower())]
    listed = [candidate_json(one, workspace.project.name) for one in pending[: request.limit]]
    for one in listed:
        one |= {name: fenced(shorten(one[name], MAX_NOTE)) for name in ("title", "body", "evidence")}
    return _json(pending=len(pending), candidates=listed)


def candidates_dispose(runtime: Runtime, workspace: Workspace, request: tools.CandidatesDispose) -> str:
    workspace.require_reviewer()
    queue, project = runtime.queue, workspace.project.id
    session = sessions.resolve(queue, request.session).id
    choices = parse_verdicts(queue, workspace, session, request.verdicts, agent=request.agent.id)
    for candidate in candidates.get_all(queue, [id for id, _ in choices]):
        if candidate.project != project:
            raise MemdeskError(f"{candidate.label} is another project's. candidates_list shows this one's.")
    decisions = finish_review(runtime, workspace, dispose(runtime, workspace, choices))
    return _json(disposed=[one.to_json() for one in decisions])


def recall_for_prompt(runtime: Runtime, workspace: Workspace, request: tools.RecallForPrompt) -> str:
    """The session is saved without its transcript, so that an SDK program's conversation is not captured."""
    host, agent = get_host(), replace(request.agent, rerank=request.agent.rerank is not False)
    event = host.parse("UserPromptSubmit", request.event, workspace.caller)
    rule = workspace.rule_inside(event.cwd)
    if not rule.recall or event.automatic:
        return ""
    earlier = recent_turns(host, event.transcript)
    said = redacted_excerpt(event.prompt, EXCERPT_CHARS, earlier)
    with hook_call(runtime, workspace, host, replace(event, transcript="", subagent=""), request.deadline) as call:
        query = Query(event.prompt, call.session.last_prompt)
        # The next prompt may be sent to a remote search, so one from a stricter folder is not carried over.
        call.change_session(last_prompt=said if rule.local == workspace.rule.local else "", seen_at=runtime.now())
        scope = _scope(call.workspace, agent, agent.scope, workflow=agent.workflow_id)
        verdict = _search(
            runtime, call.workspace, agent, query, scope, None if rule.local else request.deadline, earlier
        )
        preamble = PREAMBLE if request.prefix is None else request.prefix
        call.inject(call.recaller.serve("prompt", verdict, said, call.room, preamble=preamble))
        call.close_reply()
    return "".join(call.contexts)


def note_compaction(runtime: Runtime, workspace: Workspace, request: tools.NoteCompaction) -> None:
    if not workspace.rule.off:
        runtime.write_soon(partial(sessions.increment, session=request.session, epoch=1))


def _turn_json(passage: Passage, size: int) -> dict[str, Any]:
    shown = history.passage_json(passage, size)
    return {name: shown[name] for name in ("turn", "time", "role", "failed")} | {"text": fenced(shown["text"])}


def _scope(workspace: Workspace, agent: Agent, narrowed: ToolScope | None = None, **filters: Any) -> Scope:
    scope = workspace.scope(agent=agent.id, owner=False, **filters)
    match narrowed:
        case "private":
            return replace(scope, visibilities=frozenset({"agent"}))
        case "team":
            return replace(scope, everywhere=False, visibilities=frozenset({"private", "team"}))
        case "global":
            return replace(scope, projects=frozenset(), visibilities=frozenset({"private", "team"}))
        case None:
            return scope


def _search(
    runtime: Runtime,
    workspace: Workspace,
    agent: Agent,
    query: Query,
    scope: Scope,
    deadline: float | None,
    earlier: Sequence[Turn] = (),
) -> Verdict:
    """Find stored records as `top_k`, `rerank` and `min_score` say.

    Only with a `deadline` is the store's own search asked, and no secret of `earlier` turns reaches it.
    """
    if agent.rerank:
        verdict = select_records(runtime, workspace, query, scope, agent.top_k, deadline, lambda: earlier)
    else:
        text = redacted_excerpt(query.text, _MAX_QUERY_CHARS, earlier) if earlier else query.text
        verdict = Verdict(
            served=tuple(search(runtime.indexed(workspace), text, scope, agent.top_k, remote=deadline is not None))
        )
    hits = tuple(hit for hit in verdict.served if hit.source == STORE and hit.score >= agent.min_score)
    return replace(verdict, served=hits, reason="" if hits else verdict.reason or "nothing scored high enough")


def _visible_pending(queue: Queue, workspace: Workspace, agent: Agent, workflow: str | None = None) -> list[Candidate]:
    pending = candidates.pending(queue, project=workspace.project.id, workflow=workflow)
    return [one for one in pending if visible_to(workspace, one, agent.id)]


def _scratch_key(workspace: Workspace, agent: Agent, key: str) -> tuple[str, str]:
    """Return the prefix of the agent's values, and this one's key. Hashing keeps agents apart and keys off the disk."""
    prefix = f"scratch {digest((workspace.project.id, agent.id), 32)} "
    return prefix, prefix + digest(key, 32)


def _record_json(workspace: Workspace, record: Record, size: int, offset: int = 0) -> dict[str, Any]:
    """Return the record with `size` characters of its body, and without its empty fields."""
    end = offset + size
    fields = {
        "id": record.id,
        "title": fenced(record.title),
        "body": fenced(record.body[offset:end]),
        "next_offset": end if end < len(record.body) else None,
        "kind": record.kind,
        "scope": "private" if record.visibility == "agent" else "team" if record.project else "global",
        "author": fenced(shorten(record.team_author or "", 60)),
        "tags": [fenced(tag) for tag in record.tags],
        "files": [fenced(file) for file in record.files],
        "workflow_id": fenced(record.workflow or ""),
        "updated": local_day(workspace.caller, record.updated_at),
    }
    return {name: value for name, value in fields.items() if value}


def _json(**fields: object) -> str:
    return json.dumps(fields, ensure_ascii=False)
