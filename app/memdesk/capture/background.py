"""Background capture: after a session's hooks, in the sweep, and for automatic session notes."""

import time
from contextlib import suppress
from pathlib import Path

from memdesk.capture.pipeline import CaptureRun, session_lock
from memdesk.db.files import hold_lock
from memdesk.hosts import get_host, transcript_size
from memdesk.hosts.brief import read_brief
from memdesk.model.activity import Session
from memdesk.model.candidates import Candidate
from memdesk.model.errors import BusyError, MemdeskError
from memdesk.review.propose import draft
from memdesk.runtime.runtime import Runtime
from memdesk.state import candidates, capture_progress, key_values, sessions
from memdesk.state.database import Queue
from memdesk.text.strings import one_line
from memdesk.workspace import Workspace

_REPLY_SECONDS = 1.0
_REPLY_BYTES = 2**18
_TAIL_BYTES = 2**20
_OTHER_ENDPOINT = (
    "A session that used another model endpoint has text waiting. Run `memdesk distill --all` in its environment."
)


def after_hook(runtime: Runtime, workspace: Workspace, id: str, *, everything: bool) -> None:
    """Capture a session after one of its hooks. Unless `everything`, a model is called only once enough was said."""
    runtime.flush()  # The hook's own writes may still be waiting for the queue.
    with session_lock(runtime.home, id, 3600):
        if (session := sessions.get(runtime.queue, id)) is None or not session.transcript:
            return
        if get_host(session.host).writes_late:  # The choice of model may depend on the transcript.
            _wait_for_reply(session)
        run = CaptureRun(runtime, runtime.for_session(workspace, session), session)
        if everything or not run.needs_model:
            _wait_for_reply(session)
        if run.model:
            capture_progress.change(runtime.queue, id, route=run.model.route)
        run.capture(only_if_enough=not everything)
        if everything and session.ended_at:
            _propose_note(runtime.queue, run.workspace, session, runtime.now())


def sweep(runtime: Runtime, workspace: Workspace) -> None:
    """Capture the sessions that ended without a hook, or whose capture was killed or put off."""
    with suppress(BusyError), hold_lock(runtime.home / "run" / "sweep.lock", 0):
        for id in list_uncaptured(runtime, workspace, idle=True):
            try:
                with suppress(BusyError), session_lock(runtime.home, id, 0):
                    _sweep_session(runtime, workspace, id)
            except (MemdeskError, OSError) as error:
                runtime.report("capture", error)


def list_uncaptured(
    runtime: Runtime, workspace: Workspace, *, project: str | None = None, idle: bool = False
) -> list[str]:
    """List sessions with text to capture, newest first. With `idle`, one in use counts only for kept excerpts."""
    kept = capture_progress.waiting_characters(runtime.queue)
    when = runtime.now(), workspace.settings.sweep_after_seconds
    own = {id for id, *_ in sessions.offsets(runtime.queue, project, *when)} if project else set()
    return [
        id
        for id, host, path, offset, over in sessions.offsets(runtime.queue, None, *when)
        if id in kept or ((over or not idle) and transcript_size(host, path) not in (0, offset))
        if project is None or id in own or _worked_in(runtime.queue, workspace, id)
    ]


def _worked_in(queue: Queue, workspace: Workspace, id: str) -> bool:
    """Whether a session that began elsewhere has lately been in the workspace's repository."""
    session = sessions.get(queue, id)
    if not session or not workspace.checkout.is_git or workspace.at(session.folder).main == workspace.main:
        return False
    folders = {turn.cwd for turn in get_host(session.host).tail_turns(Path(session.transcript), _TAIL_BYTES)}
    return any(workspace.at(folder).main == workspace.main for folder in folders if folder)


def _sweep_session(runtime: Runtime, workspace: Workspace, id: str) -> None:
    """Capture one session. Its text goes only to its own endpoint and, while it is active, on its own credential."""
    if (session := sessions.get(runtime.queue, id)) is None:
        return
    run = CaptureRun(runtime, runtime.for_session(workspace, session, asker="sweep"), session)
    route = capture_progress.get(runtime.queue, id).route
    idle = abs(runtime.now() - session.seen_at) > workspace.settings.sweep_after_seconds
    if route and run.model and route != run.model.route:
        if not idle:
            return
        if route.partition("/")[0] != run.model.route.partition("/")[0]:
            runtime.report("capture", _OTHER_ENDPOINT, quiet=True)
            return
    run.capture()
    if session.ended_at or idle:
        _propose_note(runtime.queue, run.workspace, session, runtime.now())


def _wait_for_reply(session: Session) -> None:
    """Wait for the turn's last reply, which the client may write after it fires Stop."""
    host, path, deadline = get_host(session.host), Path(session.transcript), time.monotonic() + _REPLY_SECONDS
    while host.writes_late and host.modified(path) < session.seen_at and time.monotonic() < deadline:
        time.sleep(0.1)
    while session.last_reply and time.monotonic() < deadline:
        turns = host.tail_turns(path, _REPLY_BYTES)
        if not turns or turns[-1].role == "assistant" or turns[-1].at > session.seen_at:
            return
        time.sleep(0.1)


def _propose_note(queue: Queue, workspace: Workspace, session: Session, now: float) -> None:
    """Queue a note that sums up a session. A session gets at most one, and none if any of it was skipped."""
    settings, path = workspace.settings, Path(session.transcript)
    if not settings.auto_notes or not workspace.rule.capture:
        return
    key, last_note_key = f"note of {session.id}", f"last note in {workspace.project.id}"
    last = max([session.seen_at, *(turn.at for turn in get_host(session.host).tail_turns(path, _TAIL_BYTES))])
    due = key_values.is_due(queue, last_note_key, last, settings.auto_note_gap_minutes * 60)
    if not due or candidates.with_key(queue, key) or capture_progress.get(queue, session.id).was_paused:
        return
    minutes = (last - session.started_at) / 60
    if minutes < settings.auto_note_minutes:
        return
    brief = read_brief(get_host(session.host), path, workspace.root, workspace.allowed)
    if not brief.goal or any(words.casefold() in brief.goal.casefold() for words in settings.auto_note_excludes):
        return
    parts = {
        "Goal": [brief.goal],
        "Then asked": brief.requests,
        "Files edited": brief.files_edited,
        "Still failing": [f"{one.command} ({one.error})" for one in brief.failed_commands if not one.passed_later],
        "Open": brief.open_tasks,
        "Length": [f"{minutes:.0f} minutes"],
    }
    body = "\n".join(f"{label}: {'; '.join(items)}" for label, items in parts.items() if items)
    record = draft(workspace, body, title=f"Session: {one_line(brief.goal, 80)}", kind="session", session=session.id)
    note = Candidate(
        session=session.id,
        project=workspace.project.id,
        draft=record,
        evidence=brief.goal,
        source="notes",
        key=key,
        created_at=now,
    )
    with queue.transaction() as transaction:
        candidates.add(transaction, note)
        key_values.put(transaction, last_note_key, last)
