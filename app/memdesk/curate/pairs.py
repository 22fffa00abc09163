"""Comparing each record, once, with the few that are most like it, and storing the pairs in the index."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

from memdesk.db.files import hold_lock
from memdesk.model.candidates import Disposition, RecordChange
from memdesk.model.errors import BusyError, MemdeskError
from memdesk.model.records import Record, Scope
from memdesk.model.tidy import Pair, Similar, as_compared, describe_similar
from memdesk.recall.conflicts import open_items
from memdesk.runtime.runtime import Runtime
from memdesk.search.neighbours import judge_draft, neighbours
from memdesk.search.sync import IndexedStore, Progress
from memdesk.state import projects
from memdesk.text.conflicts import judge_all
from memdesk.text.strings import one_line
from memdesk.workspace import Workspace

_PAGE = 200
_MAX_IMPORTED = 500


def compare_new(runtime: Runtime, workspace: Workspace, progress: Progress = bool) -> None:
    """Compare the records written since the last time, taking turns with other processes.

    Call it once they are embedded. `progress` is told how many have been compared or are about to be.
    """
    indexed, done = runtime.indexed(workspace), 0
    index = indexed.index
    while waiting := index.pairs.uncompared(_PAGE)[0]:
        progress(done + len(waiting))
        with suppress(BusyError), hold_lock(index.path.with_suffix(".comparing"), 0.5):
            records, position = index.pairs.uncompared(_PAGE)
            index.pairs.save(_compare(runtime, indexed, records), position)
            done += len(records)


def find_similar(runtime: Runtime, workspace: Workspace, ids: Sequence[str]) -> dict[str, list[Similar]]:
    """Compare records that were just written, and return what each repeats or contradicts, conflicts first."""
    indexed, scope = runtime.indexed(workspace), workspace.scope(widen=workspace.actor == "person")
    found: dict[str, list[Similar]] = defaultdict(list)
    if not ids or (workspace.actor == "agent" and not workspace.rule.recall):
        return found
    with suppress(MemdeskError, OSError):  # The write stands. The job meets the same failure, and reports it.
        if not (written := indexed.index.get_all(ids, Scope(owner=True))):
            return found
        index = indexed.with_model()
        indexed.embed_briefly(64)
        index.pairs.save(_compare(runtime, indexed, list(written.values())))
        for item in open_items(runtime.queue, index, index.pairs.of(written), scope):
            ours, other = item.records if item.records[0].id in written else item.records[::-1]
            found[ours.id].append(Similar(item.problem, other.id, one_line(other.title, 80)))
    return found


def similar_to_written(runtime: Runtime, workspace: Workspace, done: Sequence[Disposition]) -> dict[str, list[Similar]]:
    """As `find_similar`, for the records to which these dispositions gave a new text or new readers."""
    by_folder, found = defaultdict(list), dict[str, list[Similar]]()
    for one in done[:_PAGE]:
        if one.outcome == "stored" and not one.effects:  # It was in a store already, as a teammate's record is.
            by_folder[one.folder].append(one.target)
        for change in (effect for effect in one.effects if isinstance(effect, RecordChange)):
            if not change.before or as_compared(change.before) != as_compared(change.after):
                by_folder[one.folder].append(change.after.id)
    for folder, ids in by_folder.items():
        found |= find_similar(runtime, workspace.at(folder), ids)
    return found


def describe_import(runtime: Runtime, workspace: Workspace, written: int) -> list[str]:
    """Say which records the last ones written repeat or contradict. A large import leaves that to the job."""
    if written > _MAX_IMPORTED:
        return ["`memdesk tidy` lists any records that these repeat or contradict."]
    similar = find_similar(runtime, workspace, runtime.index(workspace).pairs.newest(written))
    said = [f"{one_line(id)}: {text}" for id, found in similar.items() for text in describe_similar(found)]
    return [*said[:20], "`memdesk tidy` lists all such pairs, and settles them."] if said else []


def similar_to_draft(runtime: Runtime, workspace: Workspace, draft: Record) -> list[Similar]:
    """Return the records that a candidate repeats or contradicts."""
    if workspace.actor == "agent" and not workspace.rule.recall:
        return []
    scope = workspace.scope(owner=False, agent=draft.agent)
    judged = judge_draft(runtime.indexed(workspace).with_model(), draft, scope)
    return [
        Similar(how, one.id, one_line(one.title, 80)) for one, how, *_ in judged if how in ("conflict", "duplicate")
    ]


def _compare(runtime: Runtime, indexed: IndexedStore, records: Sequence[Record]) -> list[tuple[Pair, Record, Record]]:
    """A record is compared with those that an agent can be given beside it."""
    index, groups, found = indexed.with_model(), defaultdict(list), {}
    keys = {key: project.keys for project in projects.list_all(runtime.queue) for key in project.keys}
    for record in records:
        own = keys.get(record.project, frozenset({record.project})) if record.project else None
        groups[Scope(projects=own, agent=record.agent if record.visibility == "agent" else None)].append(record)
    for scope, group in groups.items():
        vectors = index.pairs.record_vectors(group, index.embedder)
        for record, around in zip(group, neighbours(index, group, vectors, scope), strict=True):
            for other, likeness, reason, _ in judge_all(record, around):
                found[frozenset((record.id, other.id))] = (record, other), likeness, reason
    order = index.pairs.numbers({id for ids in found for id in ids})
    pairs = []
    for both, likeness, reason in found.values():
        older, newer = sorted(both, key=lambda one: (_written_at(indexed, one), order.get(one.id, 0)))
        pairs.append((Pair(newer.id, older.id, likeness, reason), newer, older))
    return pairs


def _written_at(indexed: IndexedStore, record: Record) -> float:
    """Return when the record got its present text. A new pin or tag does not make it the newer of a pair."""
    versions = [record]
    if record.version > 1:
        with suppress(MemdeskError):
            versions = [*indexed.store.history(record.id), record]
    changes = [new.updated_at for old, new in pairwise(versions) if old.body != new.body]
    return changes[-1] if changes else record.created_at
