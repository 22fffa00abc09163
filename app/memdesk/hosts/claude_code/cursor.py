"""Cursor, which runs the hooks in Claude Code's settings with input and output of its own.

It is written from Cursor's documents. They give no format for its transcripts, so nothing is read from those.
"""

import json
from contextlib import suppress
from dataclasses import replace

from memdesk.config.caller import Caller
from memdesk.hosts.claude_code.adapter import ClaudeCode
from memdesk.hosts.protocol import Event
from memdesk.text.json_values import as_object, decode
from memdesk.text.strings import string


class Cursor(ClaudeCode):
    name = "cursor"
    title = "Cursor"

    def parse(self, name: str, payload: bytes, caller: Caller) -> Event:
        fields = decode(payload)
        roots = fields.get("workspace_roots")
        root = string(roots[0]) if isinstance(roots, list) and roots else ""
        output, failed = string(fields.get("tool_output") or fields.get("error_message")), False
        with suppress(ValueError, RecursionError):
            result = as_object(json.loads(output))
            output = "\n".join(filter(None, (string(result.get(key)) for key in ("output", "stdout", "stderr"))))
            failed = bool(result.get("exitCode"))
        fields |= {
            "session_id": fields.get("conversation_id") or fields.get("session_id"),
            "cwd": fields.get("cwd") or root,
            "error": output,
            "tool_response": output,
        }
        if fields.get("tool_name") == "Shell":
            fields["tool_name"] = "Bash"
        event = self.read_event(name, fields, caller)
        # Cursor shows a hook's message to nobody, so no fault may count as told.
        calls = tuple(replace(call, failed=call.failed or failed) for call in event.calls)
        folder = event.folder if "CLAUDE_PROJECT_DIR" in caller.env or not root else caller.path(root)
        return replace(event, transcript="", attended=False, calls=calls, folder=folder)

    def reply(self, event: Event, context: str, message: str) -> str:
        if context and event.kind == "command":
            return json.dumps({"permission": "deny", "user_message": context, "agent_message": context})
        return json.dumps({"additional_context": context}) if context else ""
