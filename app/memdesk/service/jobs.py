"""What each background job does. Capture is imported on first use, so that no hook waits for that."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from memdesk.config.loading import load_settings
from memdesk.curate.pairs import compare_new
from memdesk.events.maintenance import drain_spool, start_codegraph
from memdesk.hosts import transcript_size
from memdesk.model.errors import MemdeskError, UnavailableError
from memdesk.recall import staleness
from memdesk.review.backstops import run_scheduled_cap
from memdesk.review.journal import finish_interrupted
from memdesk.runtime.jobs import Job, JobName
from memdesk.runtime.processes import remove_old_job_files
from memdesk.runtime.repositories import working_in
from memdesk.runtime.runtime import Runtime
from memdesk.search.documents import index_documents
from memdesk.search.lookup import warm_up
from memdesk.state import key_values, purge, sessions
from memdesk.transfer.project_keys import share_keys
from memdesk.transfer.vectros.sync import send_verdicts
from memdesk.workspace import Workspace


def run_job(runtime: Runtime, job: Job) -> None:
    """Run a job, and record its failure as a fault."""
    work, area = JOBS[job.name]
    try:
        work(runtime, job.workspace, *job.arguments)
    except Exception as error:
        runtime.report(area, error, repeating=job.name == "poll")


def _refresh(runtime: Runtime, workspace: Workspace) -> None:
    """Index the repository's Markdown and the store's changes, and locate the files and symbols that records cite."""
    indexed = runtime.indexed(workspace)
    try:
        if workspace.settings.recall_documents:
            index_documents(indexed.index, workspace)
    except (MemdeskError, OSError) as error:
        runtime.report("documents", error)
    else:
        runtime.clear_faults("documents")
    _sync(runtime, workspace)
    with suppress(UnavailableError):  # The sync has reported that.
        share_keys(runtime.queue, indexed, workspace)
    staleness.locate_citations(runtime.queue, indexed.index, workspace, runtime.now())
    staleness.check_symbols(runtime.queue, workspace, runtime.now())
    if workspace.may_ask_model_for_recall and indexed.index.without_triggers(workspace.scope(owner=False), 1):
        runtime.enqueue(workspace, "triggers")


def _read_team(runtime: Runtime, workspace: Workspace) -> None:
    """This job repeats for as long as the service runs, so it looks whether the user has changed the settings."""
    workspace = replace(workspace, settings=load_settings(workspace.caller))
    if runtime.read_team(workspace, "job"):
        _sync(runtime, workspace)


def _after_write(runtime: Runtime, workspace: Workspace) -> None:
    _sync(runtime, workspace)
    staleness.locate_citations(runtime.queue, runtime.index(workspace), workspace, runtime.now(), newest=10)


def _sync(runtime: Runtime, workspace: Workspace) -> None:
    runtime.indexed(workspace).sync()
    compare_new(runtime, workspace)


def _poll(runtime: Runtime, workspace: Workspace) -> None:
    if runtime.indexed(workspace).poll():
        compare_new(runtime, workspace)


def _tidy(runtime: Runtime, workspace: Workspace) -> None:
    from memdesk.curate.model_judge import judge_pairs

    _sync(runtime, workspace)
    judge_pairs(runtime, workspace)


def _rank(runtime: Runtime, workspace: Workspace) -> None:
    """Embed the pending candidates, so that ordering them in the console does not wait for that."""
    from memdesk.review.priority import rank_pending

    rank_pending(runtime, workspace)


def _capture(runtime: Runtime, workspace: Workspace, session: str, *, everything: bool) -> None:
    from memdesk.capture.background import after_hook

    after_hook(runtime, workspace, session, everything=everything)


def _second_pass(runtime: Runtime, workspace: Workspace, id: str) -> None:
    from memdesk.capture.excerpts import TranscriptReader
    from memdesk.recall.model_pick import RECENT_CHARS, pick_records

    if session := sessions.get(runtime.queue, id):
        theirs = runtime.for_session(workspace, session)
        turns = TranscriptReader(runtime.queue, theirs, session).recent(RECENT_CHARS)
        pick_records(runtime, working_in(theirs, workspace.folder), session, turns)


def _write_triggers(runtime: Runtime, workspace: Workspace) -> None:
    from memdesk.recall.model_triggers import write_in_background

    write_in_background(runtime, workspace)


def _follow_history(runtime: Runtime, workspace: Workspace) -> None:
    from memdesk.history.following import follow

    if follow(runtime, workspace):
        runtime.clear_faults("history")


def _sweep(runtime: Runtime, workspace: Workspace) -> None:
    """Finish whatever a failed hook or a killed process left undone."""
    from memdesk.capture.background import sweep

    drain_spool(runtime, workspace.caller)
    finish_interrupted(runtime, workspace)
    sweep(runtime, workspace)
    send_verdicts(runtime, workspace)


def _reap(runtime: Runtime, workspace: Workspace) -> None:
    """Delete only what had expired by the previous run, so that a briefly wrong clock loses no data."""
    now = runtime.now()
    previous_run = key_values.swap(runtime.queue, "reaped", now)
    purge.reap(runtime.queue, min(previous_run, now), workspace.settings.activity_days, transcript_size, apply=True)
    remove_old_job_files(runtime.home)


JOBS: dict[JobName, tuple[Callable[..., None], str]] = {
    "sync": (_sync, "index"),
    "poll": (_poll, "index"),
    "team": (_read_team, "team"),
    "warm": (lambda runtime, workspace: warm_up(runtime.indexed(workspace)), "index"),
    "refresh": (_refresh, "index"),
    "after write": (_after_write, "index"),
    "staleness": (lambda runtime, workspace: staleness.check_symbols(runtime.queue, workspace, runtime.now()), "index"),
    "capture": (partial(_capture, everything=False), "capture"),
    "capture all": (partial(_capture, everything=True), "capture"),
    "second pass": (_second_pass, "capture"),
    "triggers": (_write_triggers, "capture"),
    "history": (_follow_history, "history"),
    "tidy": (_tidy, "index"),
    "rank": (_rank, "index"),
    "sweep": (_sweep, "service"),
    "orphan cap": (run_scheduled_cap, "service"),
    "reap": (_reap, "service"),
    "codegraph": (start_codegraph, "service"),
}
"""Each job's function, and the area of the fault that its failure becomes."""
