"""The one handler behind every hook, in the service or out of it."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from weakref import WeakValueDictionary

from sqlalchemy import Connection

from memdesk.claude.events import Event, answer, parse_event
from memdesk.desk import Desk
from memdesk.hooks import endings, prompts, starts, tools
from memdesk.hooks.visit import Visit
from memdesk.model.errors import DamagedError
from memdesk.queue import pauses, sessions
from memdesk.queue.opening import set_aside_if_damaged
from memdesk.recall.library import quick_index
from memdesk.review.intake import new_session

PROBE = "MEMDESK_PROBE"
"""Set by `doctor`. The hook then opens all that it needs, changes nothing, and prints this variable's value."""

SILENT = ("Stop", "PreCompact", "SessionEnd")
"""Their handlers never print."""

_HANDLERS: dict[str, Callable[[Visit], None]] = {
    "SessionStart": starts.on_session_start,
    "SubagentStart": starts.on_subagent_start,
    "UserPromptSubmit": prompts.on_prompt,
    "PostToolUse": tools.on_tool_use,
    "PostToolUseFailure": tools.on_tool_failure,
    "Stop": endings.on_stop,
    "PreCompact": endings.on_compaction,
    "SessionEnd": endings.on_session_end,
}
_turns: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()


def handle(desk: Desk, name: str, payload: bytes, deadline: float) -> str:
    """What the hook prints. What this raises, the launcher spools."""
    if name not in _HANDLERS:
        return ""
    event = parse_event(name, payload)
    if event.cwd and "CLAUDE_PROJECT_DIR" not in desk.caller.env:
        desk = desk.at(desk.caller.path(event.cwd))
    try:
        if PROBE in desk.caller.env:
            quick_index(desk, model=False)
            desk.queue.data_version()
            return desk.caller.env[PROBE]
        if name in ("UserPromptSubmit", "Stop"):
            _hear(desk, event)
        # An ending only hands over to capture, which holds each turn to the rule of the folder that it was in.
        if desk.rule.off or (name not in (*SILENT, "SessionStart") and desk.rule_inside(event.cwd).off):
            return ""
        with turn(event.session):
            return _visit(desk, event, deadline)
    except DamagedError:
        set_aside_if_damaged(desk.home)
        raise


def _hear(desk: Desk, event: Event) -> None:
    """Ahead of all else, so that a hook which fails or is late still notes where a pause begins and ends."""
    size = sessions.transcript_size(event.transcript)
    newcomer = None if desk.rule.capture or desk.rule.off else new_session(desk, event.session, event.transcript)

    def write(db: Connection) -> None:
        if newcomer:
            sessions.add(db, newcomer)
        pauses.hear(db, event.session, size, capturing=desk.rule.capture, prompt=event.name != "Stop")

    desk.note(write)


def _visit(desk: Desk, event: Event, deadline: float) -> str:
    with desk.queue.read() as db:
        known = sessions.get(db, event.session)
    visit = Visit(desk, event, known or new_session(desk, event.session, event.transcript), deadline)
    if known is None:
        visit.writes.append(partial(sessions.add, session=visit.session))
    elif event.transcript not in ("", known.transcript):
        visit.change(transcript=event.transcript, overrides=new_session(desk, event.session).overrides)
    _HANDLERS[event.name](visit)
    if (visit.contexts or visit.messages) and time.monotonic() > deadline:
        return ""  # The launcher has given up, so this must not count as served or told.

    def write(db: Connection) -> None:
        for step in visit.writes:
            step(db)

    if visit.writes:
        desk.note(write)
    for job, arguments in visit.jobs:
        desk.later(job, *arguments)
    return answer(event.name, "\n".join(visit.contexts), "\n".join(visit.messages))


@contextmanager
def turn(session: str) -> Iterator[None]:
    """A session's hooks can run side by side, and must not both serve one record."""
    lock = _turns.setdefault(session, threading.Lock())
    taken = lock.acquire(timeout=2)
    try:
        yield
    finally:
        if taken:
            lock.release()
