"""Requests about stored records."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from msgspec.structs import asdict

from memdesk.api import requests
from memdesk.api.handlers.candidates import to_decisions
from memdesk.api.handlers.opening import note_opened
from memdesk.api.results import Decision, Facets, ForgetPlan, RecordDetail, RecordPage, Remembered, Secrets
from memdesk.curate.items import MAX_STALE_CHECKS, find_unused
from memdesk.curate.pairs import find_similar, similar_to_draft
from memdesk.events.whereabouts import follow_agent
from memdesk.history.erasing import erase_sources
from memdesk.model.activity import Served
from memdesk.model.errors import MemdeskError, RunLocallyError
from memdesk.model.records import TRIGGERS, Hit, LaterTriggers, Record, Scope, has_triggers
from memdesk.recall.staleness import find_stale, find_stale_anywhere
from memdesk.redact.typed import has_new_private, mask_new, new_secrets
from memdesk.review import propose, purge, records
from memdesk.runtime.runtime import Runtime
from memdesk.search.lookup import fetch, find_mentions, search
from memdesk.state import candidates, projects, reports, sessions
from memdesk.text.strings import one_line
from memdesk.text.words import fold, is_unspaced, terms, terms_of, words
from memdesk.workspace import Workspace

_MIN_SIMILARITY = 0.35
"""Below this, a record that lacks the words of a search is about something else."""
_ALL_PROJECTS = Scope(owner=True)


def search_records(runtime: Runtime, workspace: Workspace, request: requests.SearchRecords) -> list[Hit]:
    workspace.require_recall()
    scope = workspace.scope(widen=request.widen, kinds=request.kinds, tags=request.tags)
    return search(runtime.indexed(workspace), request.query, scope, request.limit)


def list_records(runtime: Runtime, workspace: Workspace, request: requests.ListRecords) -> list[Record]:
    workspace.require_recall()
    statuses = frozenset({"archived", "superseded"} if request.archived else {"active"})
    scope = workspace.scope(widen=request.widen, kinds=request.kinds, tags=request.tags, statuses=statuses)
    index = runtime.indexed(workspace).current()
    if request.max_results and (request.limit or index.count(scope)) > request.max_results:
        raise RunLocallyError
    return index.records(scope, limit=request.limit)


def recall_records(runtime: Runtime, workspace: Workspace, request: requests.RecallRecords) -> list[Record]:
    workspace.require_recall()
    if request.project:
        workspace = runtime.for_project(workspace, projects.find_by_name(runtime.queue, request.project).id)
        workspace.require_recall()
    indexed, session = runtime.indexed(workspace), request.session or None
    # A record can come from a session on another machine, or from one that was reaped.
    if session and not indexed.current().count(workspace.scope(widen=True, session=session)):
        session = sessions.resolve(runtime.queue, session).id
    scope = workspace.scope(
        widen=request.widen, kinds=request.kinds, session=session, since=request.since, until=request.until
    )
    return find_mentions(indexed, scope, request.entity, request.limit)


def browse_records(runtime: Runtime, workspace: Workspace, request: requests.BrowseRecords) -> RecordPage:
    indexed, scope = runtime.indexed(workspace), request.scope
    if request.words:
        hits = search(indexed, request.words, scope, request.limit, prefix=True, remote=request.remote)
        found = _only(runtime, workspace, request, _real_matches(request.words, hits))
        total = len(found)
    elif request.problems:
        found = _only(runtime, workspace, request, None)
        found, total = found[: request.limit], len(found)
    else:
        index = indexed.current()
        found, total = index.records(scope, limit=request.limit), index.count(scope)
    stale = find_stale_anywhere(runtime, workspace, found[:MAX_STALE_CHECKS])
    return RecordPage(records=found, total=total, stale=stale, remote=indexed.has_own_search)


def get_record(runtime: Runtime, workspace: Workspace, request: requests.GetRecord) -> Record:
    return find_record(runtime, workspace, request.reference)


def show_record(runtime: Runtime, workspace: Workspace, request: requests.ShowRecord) -> RecordDetail:
    record, store = find_record(runtime, workspace, request.reference), runtime.store(workspace)
    if workspace.actor == "agent":
        note_opened(runtime, follow_agent(runtime, workspace).caller.session, record)
    merged = [one for one in runtime.indexed(workspace).current().superseded_by(record.id) if one.id in record.links]
    return RecordDetail(
        record=record,
        history=[*(old for one in merged[::-1] for old in store.history(one.id) or [one]), *store.history(record.id)],
        gone=() if workspace.rule.off else find_stale(runtime.queue, workspace, [record]).get(record.id, ()),
        project_name=projects.names(runtime.queue).get(record.project or "", record.project or "every project"),
        store=store.name,
        abilities=store.abilities,
    )


def describe_record(runtime: Runtime, workspace: Workspace, request: requests.DescribeRecord) -> RecordDetail:
    indexed, id = runtime.indexed(workspace), request.id
    record = indexed.index.get(id) or indexed.store.get(id)
    if record is None:
        raise MemdeskError(f"Record {id} is no longer in the {indexed.store.name} store.")
    history = indexed.current().superseded_by(id)[::-1]
    if record.version > 1:
        history += indexed.store.history(id)
    return RecordDetail(
        record=record,
        history=history,
        gone=find_stale_anywhere(runtime, workspace, [record]).get(id, ()),
        served=next(iter(reports.served(runtime.queue, id)), None),
        store=indexed.store.name,
        abilities=indexed.store.abilities,
    )


def count_records(runtime: Runtime, workspace: Workspace, request: requests.CountRecords) -> tuple[str, int]:
    indexed = runtime.indexed(workspace)
    return indexed.store.name, indexed.current().count(_ALL_PROJECTS)


def count_facets(runtime: Runtime, workspace: Workspace, request: requests.CountFacets) -> Facets:
    indexed, queue = runtime.indexed(workspace), runtime.queue
    kinds, tags, keys = Counter[str](), Counter[str](), Counter[str | None]()
    for kind, key, labels, number in indexed.current().tally(workspace.scope(widen=request.widen)):
        kinds[kind] += number
        keys[key] += number
        tags.update(dict.fromkeys(labels, number))
    pending = candidates.count_pending(queue, project=None if request.widen else workspace.project.id)
    return Facets(
        kinds.most_common(), tags.most_common(), keys.most_common(), projects.names(queue), indexed.store.name, pending
    )


def list_never_served(
    runtime: Runtime, workspace: Workspace, request: requests.ListNeverServed
) -> tuple[list[Served], int]:
    served = reports.ever_served(runtime.queue)
    titles = [one for one in runtime.indexed(workspace).current().titles(_ALL_PROJECTS) if one[0] not in served]
    for word in request.words.casefold().split():
        titles = [one for one in titles if word in " ".join(one).casefold()]
    return [Served(id, title, 0, 0, 0, 0, 0, 0) for id, title in titles[: request.limit]], len(titles)


def remember(runtime: Runtime, workspace: Workspace, request: requests.Remember) -> Remembered:
    fields = asdict(request)
    topic, project, title = fields.pop("topic"), fields.pop("project"), (request.title or "").strip()
    if project and any(project in (one.name, one.key) for one in projects.list_all(runtime.queue)):
        workspace = runtime.for_project(workspace, projects.find_by_name(runtime.queue, project).id)
    workspace.require_on()
    label = (topic or project or "").strip()
    tags = fields["tags"] = tuple(filter(None, dict.fromkeys((*request.tags, label))))
    author = "an agent" if workspace.actor == "agent" else "a person"
    record = propose.draft(workspace, origin=f"typed by {author}", **fields)
    if topic and label and not title and len(record.tags) == len(tags):  # No tag was marked private.
        record = replace(record, title=one_line(f"{record.tags[tags.index(label)]}: {record.title}"))
    if not workspace.may_review:
        candidate = propose.propose(runtime, workspace, record)
        return Remembered(record, candidate, workspace.project.name, similar_to_draft(runtime, workspace, record))
    records.create(runtime, workspace, record)
    similar = find_similar(runtime, workspace, [record.id])[record.id]
    return Remembered(runtime.store(workspace).get(record.id) or record, None, "", similar)


def create_record(runtime: Runtime, workspace: Workspace, request: requests.CreateRecord) -> list[Decision]:
    record = mask_new(request.record, keep=request.keep and workspace.actor == "person")
    return to_decisions(runtime, workspace, [records.create(runtime, workspace, record)])


def find_secrets(runtime: Runtime, workspace: Workspace, request: requests.FindSecrets) -> Secrets:
    texts, before = request.texts, request.before
    return Secrets(new_secrets(texts, before), has_new_private(texts, before), workspace.actor == "person")


def change_record(
    runtime: Runtime, workspace: Workspace, request: requests.ChangeRecord
) -> tuple[Record, list[Decision]]:
    workspace.require_reviewer()
    before = find_record(runtime, workspace, request.reference)
    changes = {name: value for name, value in asdict(request).items() if value is not None and hasattr(before, name)}
    if request.files is not None:
        changes["files"] = propose.relative_to_root(workspace, request.files)
    if request.everywhere is not None:
        changes["project"] = None if request.everywhere else workspace.project.key
    if request.project is not None:
        changes["project"] = projects.find_by_name(runtime.queue, request.project).key
    if request.restore:
        changes |= {"status": "active", "superseded_by": None}
    index, sets_triggers = runtime.indexed(workspace).index, request.guard or not changes.keys().isdisjoint(TRIGGERS)
    start = index.with_later_triggers(before) if sets_triggers else before
    after = replace(start, **changes)
    if after == before == start:
        return before, []
    done = records.edit(runtime, workspace, [(before, after)], keep=request.keep)
    if has_triggers(start) and not has_triggers(after):  # Or a model's would take the place of those removed.
        index.save_later_triggers({after: LaterTriggers()})
    return runtime.store(workspace).get(before.id) or after, to_decisions(runtime, workspace, done)


def edit_records(runtime: Runtime, workspace: Workspace, request: requests.EditRecords) -> list[Decision]:
    return to_decisions(runtime, workspace, records.edit(runtime, workspace, request.edits, keep=request.keep))


def archive_records(runtime: Runtime, workspace: Workspace, request: requests.ArchiveRecords) -> list[Decision]:
    return to_decisions(runtime, workspace, records.archive(runtime, workspace, request.records))


def plan_forget(runtime: Runtime, workspace: Workspace, request: requests.PlanForget) -> ForgetPlan:
    other = None
    if request.project not in (None, "."):
        other = projects.find_by_name(runtime.queue, request.project or "").id
        workspace = runtime.for_project(workspace, other)
    workspace.require_recall()
    if request.purge:
        purge.require_erasable(runtime, workspace)
    if request.references:
        named = (find_record(runtime, workspace, reference) for reference in request.references)
        found = list({one.id: one for one in named}.values())
    else:
        workspace.require_reviewer()
        widen = request.widen and not request.project
        # Forgetting one project's records leaves the global ones alone.
        scope = workspace.scope(
            widen=widen, everywhere=widen, statuses=frozenset(), since=request.since, until=request.before
        )
        index = runtime.indexed(workspace).current()
        if request.max_results and index.count(scope) > request.max_results:
            raise RunLocallyError
        found = index.records(scope)
    if not request.purge:
        return ForgetPlan([one for one in found if one.status != "archived"], other, None, 0, [])
    whole_project, queued = None, 0
    if request.project and request.before is None and request.since is None:
        whole_project = workspace.project.id
        statuses = candidates.count_by_status(runtime.queue, project=whole_project)
        queued = sum(number for status, number in statuses.items() if status != "replaced")
    backups = [path.name for path in purge.backups_in(runtime.home)] if found or queued else []
    return ForgetPlan(found, other, whole_project, queued, backups)


def forget(runtime: Runtime, workspace: Workspace, request: requests.Forget) -> None:
    plan = request.plan
    if plan.project:
        workspace = runtime.for_project(workspace, plan.project)
    if request.purge:
        purge.require_erasable(runtime, workspace)
        erase_sources(runtime, workspace, plan.records, whole_project=bool(plan.whole_project))
        purge.erase(runtime, workspace, plan.records, whole_project=plan.whole_project)
    else:
        records.archive(runtime, workspace, plan.records)


def _only(
    runtime: Runtime, workspace: Workspace, asked: requests.BrowseRecords, found: list[Record] | None
) -> list[Record]:
    """Keep the records that have the problems asked for. With no records given, look through the scope."""
    index, scope = runtime.indexed(workspace).current(), asked.scope
    if "unused" in asked.problems:
        unused = find_unused(runtime.queue, index, scope)
        if found is None:
            ids = list(unused)[: max(asked.limit, MAX_STALE_CHECKS)]
            found = list(filter(None, map(index.get_all(ids, scope).get, ids)))
        found = [record for record in found if record.id in unused]
    if found is None:
        found = index.records(scope, limit=MAX_STALE_CHECKS)
    if "stale" in asked.problems:
        stale = find_stale_anywhere(runtime, workspace, found)
        found = [record for record in found if record.id in stale]
    return found


def _real_matches(query: str, hits: Sequence[Hit]) -> list[Record]:
    """Keep the hits that hold the most of the query, and over half of it, and those that are as close in meaning.

    A ranking lists every record that it was asked for, however weak, and the reviewer may act on all that is listed.
    """
    shares = [_share_held(query, hit.record) for hit in hits]
    best = max(shares, default=0)
    holding = {hit.record.id: hit.similarity for hit, share in zip(hits, shares, strict=True) if share == best > 0.5}
    close = max(_MIN_SIMILARITY, median(holding.values()) if holding else 0)
    return [hit.record for hit in hits if hit.record.id in holding or hit.similarity > close]


def _share_held(query: str, record: Record) -> float:
    """Return the share of the query's terms that the record holds. The query's last word may be unfinished."""
    text, last = "\n".join((record.title, record.body, *record.tags, *record.files)), words(query)[-1]
    wanted, held = set(terms(query)) or {last}, set(terms(text))
    if re.search(("" if is_unspaced(last) else r"(?<![^\W_])") + re.escape(fold(last)), fold(text)):
        held.update(terms_of(last) or [last])
    return len(wanted & held) / len(wanted)


def find_record(runtime: Runtime, workspace: Workspace, reference: str) -> Record:
    """A person may name any project's record. An agent stays within its own project."""
    workspace.require_recall()
    scope = workspace.scope(widen=workspace.actor == "person", statuses=frozenset())
    return fetch(runtime.indexed(workspace), reference, scope)
