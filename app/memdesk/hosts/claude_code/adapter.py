"""Claude Code as a `Host`: its hooks' input and output. The other modules of this package do the rest."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from memdesk.config.caller import Caller
from memdesk.hosts.claude_code import install, skimming, transcripts
from memdesk.hosts.protocol import Event, EventKind, Host
from memdesk.model.errors import MemdeskError
from memdesk.text.strings import string

_EVENTS: dict[str, EventKind] = {
    "SessionStart": "session_start",
    "SubagentStart": "subagent_start",
    "UserPromptSubmit": "prompt",
    "PostToolUse": "tool",
    "PostToolUseFailure": "tool",
    "Stop": "stop",
    "PreCompact": "compaction",
    "SessionEnd": "session_end",
}
_STARTS: dict[str, Literal["compacted", "forked"]] = {"compact": "compacted", "fork": "forked"}


class ClaudeCode(Host):
    events = _EVENTS
    context_limit = 10_000

    detect = staticmethod(install.is_installed)
    check_hooks = staticmethod(install.check_hooks)
    problems = staticmethod(install.problems)
    uninstall = staticmethod(install.uninstall)
    install = staticmethod(install.install)
    origin = staticmethod(transcripts.origin)
    read_turns = staticmethod(transcripts.read_turns)
    tail_turns = staticmethod(transcripts.tail_turns)
    tool_kind = staticmethod(transcripts.tool_kind)
    skim = staticmethod(skimming.skim)
    open_tasks = staticmethod(skimming.open_tasks)

    def parse(self, name: str, payload: bytes, caller: Caller) -> Event:
        try:
            fields = json.loads(payload)
        except (ValueError, RecursionError):
            fields = None
        session = _text(fields, "session_id")
        if not 0 < len(session) <= 200:
            raise MemdeskError(f"The {name} hook got input that is not a Claude Code event. Run `memdesk doctor`.")
        cwd, prompt, given = _text(fields, "cwd"), _text(fields, "prompt"), fields.get("tool_input")
        error = _text(fields, "error")
        if error.startswith("Exit code"):
            error = error.partition("\n")[2]
        return Event(
            kind=_EVENTS[name],
            name=name,
            session=session,
            transcript=_text(fields, "transcript_path"),
            folder=caller.cwd if "CLAUDE_PROJECT_DIR" in caller.env else caller.path(cwd),
            cwd=cwd,
            attended=not caller.env.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk-"),
            subagent=_text(fields, "agent_id"),
            start=_STARTS.get(_text(fields, "source"), "new"),
            prompt=prompt,
            automatic=prompt.lstrip().startswith("<task-notification>"),
            reply=_text(fields, "last_assistant_message"),
            tool_kind=self.tool_kind(_text(fields, "tool_name")),
            command=_text(given, "command"),
            file=_text(given, "file_path") or _text(given, "notebook_path"),
            failed=name == "PostToolUseFailure",
            error=error,
            interrupted=fields.get("is_interrupt") is True,
        )

    def reply(self, event: Event, context: str, message: str) -> str:
        reply: dict[str, Any] = {}
        if message:
            reply["systemMessage"] = message
        if context:
            reply["hookSpecificOutput"] = {"hookEventName": event.name, "additionalContext": context}
        return json.dumps(reply) if reply else ""

    def transcripts(self, caller: Caller) -> Iterable[Path]:
        return caller.claude_dir.glob("projects/*/*.jsonl")


def _text(fields: object, key: str) -> str:
    """A field that is absent, or that is not text, counts as empty."""
    return string(fields.get(key)) if isinstance(fields, dict) else ""
