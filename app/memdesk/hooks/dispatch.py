"""The one handler behind every hook, in the service or out of it."""

from collections.abc import Callable
from functools import partial

from memdesk.claude.events import Event, answer, parse_event
from memdesk.desk import Desk
from memdesk.hooks import endings, prompts, starts, tools
from memdesk.hooks.visit import Visit, Write, visiting
from memdesk.model.errors import DamagedError
from memdesk.queue import pauses, sessions
from memdesk.recall.library import quick_index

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
_HEARD = ("UserPromptSubmit", "Stop")
"""These tell where in the transcript a pause of capture begins and ends."""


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
        if desk.rule.off:
            if name in _HEARD:
                desk.note(_hearing(desk, event))
            return ""
        with visiting(desk, event, deadline) as visit:
            if name in _HEARD:
                visit.writes.append(_hearing(desk, event))
            # An ending only hands over to capture, which holds each turn to the rule of the folder that it was in.
            if name in (*SILENT, "SessionStart") or not visit.rule.off:
                _HANDLERS[name](visit)
        return answer(name, "\n".join(visit.contexts), "\n".join(visit.messages))
    except DamagedError:
        desk.resources.check_queue()
        raise


def _hearing(desk: Desk, event: Event) -> Write:
    size = sessions.transcript_size(event.transcript)
    return partial(
        pauses.hear, session=event.session, size=size, capturing=desk.rule.capture, prompt=event.name != "Stop"
    )
