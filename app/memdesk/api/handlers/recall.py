"""Requests about recall itself: trying it, and the triggers that a model writes."""

from dataclasses import replace

from memdesk.api import requests
from memdesk.api.results import Tried
from memdesk.model.conversation import Turn
from memdesk.model.records import Hit, LaterTriggers, new_id
from memdesk.recall.loaded import already_loaded
from memdesk.recall.proposed_triggers import proposed_triggers
from memdesk.recall.select import FROM_OFF_FOLDER, MAX_PER_ROUND, Recaller
from memdesk.recall.work import read_step
from memdesk.runtime.runtime import Runtime
from memdesk.search.lookup import fetch
from memdesk.search.query import Query
from memdesk.workspace import Workspace


def try_recall(runtime: Runtime, workspace: Workspace, request: requests.TryRecall) -> list[Tried]:
    """Play a prompt and the round of tool calls after it in a new context, and record nothing."""
    workspace.require_recall()
    runtime.indexed(workspace).current(model=True)
    recaller = Recaller(runtime, workspace, workspace.new_session(new_id(), runtime.now()))
    calls = [Turn(role="tool", text="", tool_kind="read", file=file) for file in request.files]
    if request.command:
        calls.append(Turn(role="tool", text="", tool_kind="shell", command=request.command))
    given: dict[str, Hit] = {hit.record.id: hit for hit in recaller.guards(request.command).served}
    missed: dict[str, Hit] = {}
    verdicts = [(recaller.judge_prompt(Query(request.prompt)), workspace.settings.recall_limit)]
    if calls:
        step, text = read_step(workspace, calls)
        verdicts.append((recaller.judge_round(step, text, request.prompt), MAX_PER_ROUND))
    for verdict, limit in verdicts:
        fresh = [hit for hit in recaller.with_newer(verdict).served if hit.record.id not in given]
        given |= {hit.record.id: hit for hit in fresh[:limit]}
        waiting = (replace(hit, reason=f"{hit.reason}, but one hook gives {limit}") for hit in fresh[limit:])
        missed |= {hit.record.id: hit for hit in (*verdict.missed, *waiting)}
    for id in already_loaded(workspace, (hit.record for hit in given.values() if not hit.record.guard)):
        missed[id] = replace(given.pop(id), reason="the agent already loads its text from an instruction file")
    for id in recaller.from_off_folders(id for id, hit in given.items() if not hit.record.guard):
        missed[id] = replace(given.pop(id), reason=FROM_OFF_FOLDER)
    return [
        Tried(id, hit.record.title, id in given, hit.reason, round(float(hit.score), 3))
        for id, hit in (given | missed | given).items()
    ]


def get_later_triggers(
    runtime: Runtime, workspace: Workspace, request: requests.GetLaterTriggers
) -> LaterTriggers | None:
    indexed = runtime.indexed(workspace)
    record = fetch(indexed, request.reference, workspace.scope(widen=True, statuses=frozenset()))
    return indexed.index.later_triggers(record)


def propose_triggers(
    runtime: Runtime, workspace: Workspace, request: requests.ProposeTriggers
) -> list[tuple[str, str]]:
    return proposed_triggers(request.moment, request.record)


def write_triggers(runtime: Runtime, workspace: Workspace, request: requests.WriteTriggers) -> int | None:
    from memdesk.recall import model_triggers

    workspace.require_on()
    return model_triggers.write_triggers(runtime, workspace)
