"""Claude Code as a `Host`: its hooks' input and output. The other modules of this package do the rest."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from memdesk.config.caller import Caller
from memdesk.hosts.claude_code import install, skimming, transcripts
from memdesk.hosts.claude_code.settings import EVENTS
from memdesk.hosts.claude_code.transcripts import Json, as_object
from memdesk.hosts.protocol import Event, Host
from memdesk.model.errors import MemdeskError
from memdesk.text.strings import string

_STARTS: dict[str, Literal["compacted", "forked"]] = {"compact": "compacted", "fork": "forked"}


class ClaudeCode(Host):
    events = EVENTS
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
            fields = as_object(json.loads(payload))
        except (ValueError, RecursionError):
            fields = {}
        session = string(fields.get("session_id"))
        if not 0 < len(session) <= 200:
            raise MemdeskError(f"The {name} hook got input that is not a Claude Code event. Run `memdesk doctor`.")
        cwd, prompt, error = (string(fields.get(key)) for key in ("cwd", "prompt", "error"))
        given = as_object(fields.get("tool_input"))
        if error.startswith("Exit code"):
            error = error.partition("\n")[2]
        return Event(
            kind=EVENTS[name],
            name=name,
            session=session,
            transcript=string(fields.get("transcript_path")),
            folder=caller.cwd if "CLAUDE_PROJECT_DIR" in caller.env else caller.path(cwd),
            cwd=cwd,
            attended=not caller.env.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk-"),
            subagent=string(fields.get("agent_id")),
            start=_STARTS.get(string(fields.get("source")), "new"),
            prompt=prompt,
            automatic=prompt.lstrip().startswith("<task-notification>"),
            reply=string(fields.get("last_assistant_message")),
            tool_kind=self.tool_kind(string(fields.get("tool_name"))),
            command=string(given.get("command")),
            file=string(given.get("file_path")) or string(given.get("notebook_path")),
            failed=name == "PostToolUseFailure",
            error=error,
            interrupted=fields.get("is_interrupt") is True,
        )

    def reply(self, event: Event, context: str, message: str) -> str:
        reply: Json = {}
        if message:
            reply["systemMessage"] = message
        if context:
            reply["hookSpecificOutput"] = {"hookEventName": event.name, "additionalContext": context}
        return json.dumps(reply) if reply else ""

    def transcripts(self, caller: Caller) -> Iterable[Path]:
        return caller.claude_dir.glob("projects/*/*.jsonl")
