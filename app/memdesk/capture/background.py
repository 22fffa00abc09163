"""Capture that nobody waits for: after a session's hooks, and the sweep."""

import time
from contextlib import suppress
from pathlib import Path

from sqlalchemy import select

from memdesk.capture.notes import propose_note
from memdesk.capture.owners import as_session, at_session
from memdesk.capture.pipeline import Run, locked
from memdesk.claude.transcripts import tail_turns
from memdesk.db.locks import BusyError, hold
from memdesk.desk import Desk
from memdesk.model.activity import Session
from memdesk.model.errors import MemdeskError
from memdesk.queue import excerpts, progress, sessions
from memdesk.queue.tables import sessions as table

_REPLY_SECONDS = 1.0
_REPLY_BYTES = 2**18
_ELSEWHERE = (
    "A session that used another model endpoint has text waiting. Run `memdesk distill --all` in its environment."
)


def after_hook(desk: Desk, id: str, *, everything: bool) -> None:
    desk.resources.writer.submit(int).result()  # The hook's own writes may still be waiting for the queue.
    with locked(desk, id, 3600):
        if (session := _session(desk, id)) is None or not session.transcript:
            return
        run = Run(at_session(desk, session), session)
        if everything or not run.needs_model:
            _await_reply(session)
        if run.model:
            with desk.queue.write() as db:
                progress.change(db, id, route=run.model.route)
        run.take(only_if_enough=not everything)
        if everything and session.ended_at:
            propose_note(run.desk, session)


def sweep(desk: Desk) -> None:
    with suppress(BusyError), hold(desk.home / "run" / "sweep.lock", 0):
        for id in with_text_left(desk, idle=True):
            try:
                with suppress(BusyError), locked(desk, id, 0):
                    _pick_up(desk, id)
            except (MemdeskError, OSError) as error:
                desk.report("capture", error)


def with_text_left(desk: Desk, *, project: str | None = None, idle: bool = False) -> list[str]:
    """Newest first. With `idle`, a session in use counts only for its kept excerpts. Each session costs one `stat`."""
    s = table.c
    quiet = sessions.are_over(desk.now(), desk.settings.sweep_after_seconds)
    query = select(s.id, s.transcript, s.offset, quiet).order_by(s.seen_at.desc())
    with desk.queue.read() as db:
        rows = db.execute(query if project is None else query.where(s.project == project)).all()
        kept = excerpts.waiting(db)
    return [
        id
        for id, path, offset, over in rows
        if id in kept or ((over or not idle) and sessions.transcript_size(path) not in (0, offset))
    ]


def _pick_up(desk: Desk, id: str) -> None:
    """A session's text goes to no other endpoint than its own, and its own hooks get first call on its credential."""
    if (session := _session(desk, id)) is None:
        return
    run = Run(as_session(desk, session), session)
    with desk.queue.read() as db:
        route = progress.get(db, id).route
    idle = abs(desk.now() - session.seen_at) > desk.settings.sweep_after_seconds
    if route and run.model and route != run.model.route:
        if not idle:
            return
        if route.partition("/")[0] != run.model.route.partition("/")[0]:
            desk.report("capture", _ELSEWHERE, quiet=True)
            return
    run.take()
    if session.ended_at or idle:
        propose_note(run.desk, session)


def _await_reply(session: Session) -> None:
    """The client may fire Stop before it writes the turn's last reply."""
    deadline = time.monotonic() + _REPLY_SECONDS
    while session.last_reply and time.monotonic() < deadline:
        turns = tail_turns(Path(session.transcript), _REPLY_BYTES)
        if not turns or turns[-1].role == "assistant" or turns[-1].at > session.seen_at:
            return
        time.sleep(0.1)


def _session(desk: Desk, id: str) -> Session | None:
    with desk.queue.read() as db:
        return sessions.get(db, id)
