"""Listing what a store needs, most harmful first. Nothing is changed here."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from memdesk.db import batches
from memdesk.hosts.instructions import is_instruction_file, lessons_in, loaded_files, read_text
from memdesk.model.records import Record, Scope
from memdesk.model.tidy import Item
from memdesk.recall.conflicts import open_items
from memdesk.recall.staleness import find_stale_anywhere
from memdesk.repo.checkout import markdown_files
from memdesk.runtime.runtime import Runtime
from memdesk.search.index import Index
from memdesk.search.neighbours import neighbours_of_drafts
from memdesk.state import reports
from memdesk.state.database import Queue
from memdesk.state.tidy import often_noise, without_kept
from memdesk.text.conflicts import judge
from memdesk.text.strings import count
from memdesk.workspace import Workspace

MAX_STALE_CHECKS = 2000
"""The citations of this many of the newest records are followed."""
_UNUSED_DAYS = 30
_MAX_INSTRUCTIONS = 1000


def list_items(runtime: Runtime, workspace: Workspace, scope: Scope, limit: int) -> list[Item]:
    """List up to `limit` items. Among those of one problem, the records that agents are given most come first."""
    index, queue = runtime.indexed(workspace).with_model(), runtime.queue
    served = defaultdict(int, {one.record: one.servings for one in reports.served(queue)})
    instructed = without_kept(queue, list(_against_instructions(index, workspace)))

    def in_order() -> Iterator[Item]:
        for problem in ("conflict", "duplicate"):
            pairs = index.pairs.within(scope, problem)
            pairs.sort(key=lambda pair: -served[pair.newer] - served[pair.older])
            for some in batches(pairs):
                yield from open_items(queue, index, some, scope)
            yield from (item for item in instructed if item.problem == problem)
        records = sorted(index.records(scope, limit=MAX_STALE_CHECKS), key=lambda record: -served[record.id])
        gone = find_stale_anywhere(runtime, workspace, records)
        stale = (
            Item(problem="stale", records=(one,), reason=f"the repository no longer has {', '.join(gone[one.id])}")
            for one in records
            if one.id in gone
        )
        yield from without_kept(queue, list(stale))
        reasons = find_unused(queue, index, scope, runtime.now() - _UNUSED_DAYS * 86_400)
        for ids in batches(reasons):
            found = index.get_all(ids, scope)
            unused = (found[id] for id in ids if id in found and not found[id].guard)  # Guards are seldom needed.
            yield from without_kept(queue, [Item(problem="unused", records=(r,), reason=reasons[r.id]) for r in unused])

    return list(islice(in_order(), limit))


def find_unused(queue: Queue, index: Index, scope: Scope, before: float | None = None) -> dict[str, str]:
    """Say why each unused record is, by id: those often marked as noise, then those never given, oldest first.

    With `before`, a record that was stored after that time has not had its chance yet.
    """
    noise, served = often_noise(queue), reports.ever_served(queue)
    in_scope = index.get_all(noise, scope)
    reasons = {id: f"marked as noise {count(times, 'time')}" for id, times in noise.items() if id in in_scope}
    never = [id for id, _ in index.titles(replace(scope, until=before)) if id not in served]
    if before is not None:
        stored = reports.stored_times(queue)
        never = [id for id in never if stored.get(id, 0) < before]
    return reasons | dict.fromkeys(never, "never given to an agent")


def _against_instructions(index: Index, workspace: Workspace) -> Iterator[Item]:
    """Find the project's records that its own instruction files state or contradict."""
    lessons = [] if workspace.rule.off else _instructions(workspace)[:_MAX_INSTRUCTIONS]
    found: dict[tuple[str, str], Item] = {}
    for lesson, around in zip(lessons, neighbours_of_drafts(index, lessons, workspace.scope()), strict=True):
        for record, closeness in around:
            likeness, reason = judge(lesson, record, closeness)
            # A record for every project is still needed in the others.
            if likeness == "conflict" or (likeness == "duplicate" and record.project):
                reason = f"contradicts it: {reason}" if likeness == "conflict" else "already says it"
                file = str(lesson.origin)
                found[likeness, record.id] = Item(
                    problem=likeness, records=(record,), reason=f"{file} {reason}", file=file, instruction=lesson.body
                )
    yield from found.values()


def _instructions(workspace: Workspace) -> Sequence[Record]:
    """Split the instruction files that hold for the whole repository, whichever agent they are for."""
    caller, root = workspace.caller, workspace.root.resolve()
    files = loaded_files(caller, root, workspace.main)
    for name in markdown_files(caller, workspace.checkout):
        if ("/" not in name or name.startswith(".")) and is_instruction_file(caller, path := (root / name).resolve()):
            files.setdefault(path, read_text(path) or "")
    return [
        Record(title="", body=lesson.body, origin=path.relative_to(root).as_posix())
        for path, text in files.items()
        if path.is_relative_to(root) and not workspace.rule_inside(path.parent).off
        for lesson in lessons_in(caller, path, text)
        if lesson.body
    ]
