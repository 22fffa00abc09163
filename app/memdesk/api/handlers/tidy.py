"""Requests for tidying a store."""

import sys
from dataclasses import replace

from memdesk.api import tidy
from memdesk.api.handlers.candidates import to_decisions
from memdesk.api.handlers.records import find_record
from memdesk.api.results import Decision
from memdesk.curate import items, remedies
from memdesk.model.errors import MemdeskError
from memdesk.model.tidy import Item
from memdesk.recall.conflicts import open_items
from memdesk.recall.staleness import locate_citations
from memdesk.runtime.runtime import Runtime
from memdesk.workspace import Workspace


def list_items(runtime: Runtime, workspace: Workspace, request: tidy.ListItems) -> list[Item]:
    workspace.require_recall()
    index = runtime.indexed(workspace).current(model=True)
    if request.wait:
        from memdesk.curate.model_judge import judge_pairs

        judge_pairs(runtime, workspace)
        locate_citations(runtime.queue, index, workspace, runtime.now())
    else:
        runtime.enqueue(workspace, "tidy")
    scope = workspace.scope(widen=request.widen and workspace.actor == "person")
    return items.list_items(runtime, workspace, scope, request.limit)


def find_items(runtime: Runtime, workspace: Workspace, request: tidy.FindItems) -> list[Item]:
    records = tuple(find_record(runtime, workspace, reference) for reference in request.references)
    index, scope = runtime.indexed(workspace).current(), workspace.scope(widen=True)
    if len(records) == 1:
        listed = items.list_items(runtime, workspace, workspace.scope(), sys.maxsize)
        if found := [item for item in listed if [one.id for one in item.records] == [records[0].id]]:
            return found
        raise MemdeskError(f"`memdesk tidy` does not list {records[0].id} by itself. For a pair, name both records.")
    ids = {record.id for record in records}
    pairs = [pair for pair in index.pairs.of(ids) if {pair.newer, pair.older} == ids]
    known = open_items(runtime.queue, index, pairs, scope)
    return [replace(known[0], records=records) if known else Item(problem="duplicate", records=records)]


def settle_items(runtime: Runtime, workspace: Workspace, request: tidy.SettleItems) -> list[Decision]:
    return to_decisions(runtime, workspace, remedies.settle(runtime, workspace, request.items, request.remedy))
