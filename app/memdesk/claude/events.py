"""What Claude Code tells a hook, and what a hook may answer."""

import json
from dataclasses import dataclass
from typing import Any

from memdesk.model.errors import MemdeskError
from memdesk.model.text import storable

MATCHERS = {
    "SessionStart": None,
    "UserPromptSubmit": None,
    "PostToolUse": "Bash|PowerShell|Read|Edit|MultiEdit|Write|NotebookEdit",
    "PostToolUseFailure": None,
    "SubagentStart": None,
    "Stop": None,
    "PreCompact": None,
    "SessionEnd": None,
}
"""The events that memdesk is wired to."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    """A field that is absent, or of another type than expected, is empty."""

    name: str
    session: str
    transcript: str
    cwd: str
    source: str
    prompt: str
    reply: str
    subagent: str
    command: str
    file: str
    error: str
    interrupted: bool


def parse_event(name: str, payload: bytes) -> Event:
    try:
        fields = json.loads(payload)
    except (ValueError, RecursionError):
        fields = None
    session = _text(fields, "session_id")
    if not 0 < len(session) <= 200:
        raise MemdeskError(f"The {name} hook got input that is not a Claude Code event. Run `memdesk doctor`.")
    given = fields.get("tool_input")
    return Event(
        name=name,
        session=session,
        transcript=_text(fields, "transcript_path"),
        cwd=_text(fields, "cwd"),
        source=_text(fields, "source"),
        prompt=_text(fields, "prompt"),
        reply=_text(fields, "last_assistant_message"),
        subagent=_text(fields, "agent_id"),
        command=_text(given, "command"),
        file=_text(given, "file_path") or _text(given, "notebook_path"),
        error=_text(fields, "error"),
        interrupted=fields.get("is_interrupt") is True,
    )


def answer(event: str, context: str, message: str) -> str:
    """`context` reaches the model and `message` the user. With neither, the hook prints nothing."""
    reply: dict[str, Any] = {"systemMessage": message} if message else {}
    if context:
        reply["hookSpecificOutput"] = {"hookEventName": event, "additionalContext": context}
    return json.dumps(reply) if reply else ""


def _text(fields: object, key: str) -> str:
    value = fields.get(key) if isinstance(fields, dict) else None
    return storable(value) if isinstance(value, str) else ""
