"""Copilot CLI as a `Host`."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from memdesk.config.caller import Caller
from memdesk.hosts import config_files
from memdesk.hosts.adapter import Adapter
from memdesk.hosts.claude_code import mcp_config, plugin
from memdesk.hosts.claude_code.settings import is_ours
from memdesk.hosts.config_files import ConfigFile, json_file
from memdesk.hosts.file_adapter import EntryReader, FileAdapter
from memdesk.hosts.json_lines import timestamp
from memdesk.hosts.protocol import Event, EventKind, Findings, Origin
from memdesk.hosts.turns import spoken
from memdesk.model.conversation import Turn
from memdesk.model.errors import MemdeskError
from memdesk.text.json_values import Json, as_object, objects
from memdesk.text.strings import string
from memdesk_hooks.fallback import user_message

_GUIDANCE = re.compile(r'\s?\s?Tool "[^"\n]{1,200}" \w+\. Additional guidance from \w+ hooks?:')
_EXIT = re.compile(r"\n?<[^<>\n]{0,100}with exit code (-?\d+)>\s*\Z")


class _Reader(EntryReader):
    marks = (b'"user.message"', b'"assistant.message"', b'"tool.execution_', b'"session.', b'"userPromptSubmitted"')

    def __init__(self, host: Adapter, origin: Origin | None) -> None:
        super().__init__(host, origin)
        self._started: dict[str, Json] = {}

    def items(self, entry: Json) -> Iterator[tuple[str, list[Turn]]]:
        id, data = string(entry.get("id")), as_object(entry.get("data"))
        if entry.get("agentId") or data.get("parentToolCallId"):
            return
        match entry.get("type"):
            case "session.resume" | "session.context_changed" | "hook.start":
                self.cwd = string(as_object(data.get("context") or data.get("input") or data).get("cwd")) or self.cwd
            case "session.snapshot_rewind":
                self.rewind(string(data.get("upToEventId")))
            case "user.message" if data.get("source") in (None, "user") and not data.get("isAutopilotContinuation"):
                yield id, spoken("user", [data.get("content")], interrupted=data.get("delivery") == "steering")
            case "assistant.message":
                yield id, spoken("assistant", [data.get("content")])
            case "tool.execution_start":
                self._started[string(data.get("toolCallId"))] = data
            case "tool.execution_complete" if call := self._started.pop(string(data.get("toolCallId")), None):
                error = as_object(data.get("error"))
                output, exited = _read_output(as_object(data.get("result")).get("content") or error.get("message"))
                finished = partial(self.host.finished, string(call.get("toolName")), call.get("arguments"), self.cwd)
                ran = error.get("code") not in ("denied", "rejected")
                yield id, finished(output, failed=exited or data.get("success") is False, ran=ran)


class Copilot(FileAdapter):
    name = "copilot"
    title = "Copilot CLI"
    events: Mapping[str, EventKind] = {
        "SessionStart": "session_start",
        "UserPromptSubmit": "prompt",
        "PreToolUse": "command",
        "PostToolUse": "tool",
        "PostToolUseFailure": "tool",
        "SubagentStart": "subagent_start",
        "Stop": "stop",
        "PreCompact": "compaction",
        "SessionEnd": "session_end",
    }
    tools = {
        "bash": "Bash",
        "powershell": "Bash",
        "view": "Read",
        "edit": "Edit",
        "apply_patch": "Edit",
        "create": "Write",
        "glob": "Glob",
        "grep": "Grep",
        "rg": "Grep",
    }
    reader = _Reader
    plugin_removal = "copilot plugin uninstall"
    resumes_context = False
    writes_late = True

    def has_plugin(self, caller: Caller) -> bool:
        path = self.folder(caller) / "settings.json"
        return config_files.names_memdesk(path) and plugin.is_enabled(config_files.read_json(path))

    def folder(self, caller: Caller) -> Path:
        return caller.path(caller.env.get("COPILOT_HOME") or "~/.copilot")

    def hooks_path(self, caller: Caller) -> Path:
        return self.folder(caller) / "hooks" / "memdesk.json"

    def files(self, caller: Caller) -> list[ConfigFile]:
        entry = {"type": "local", **config_files.server_entry(self.name), "tools": ["*"]}
        add = partial(config_files.with_server, entry=entry)
        return [
            json_file("hooks", self.hooks_path(caller), self._with_hooks, _without_hooks),
            json_file("MCP server", self.folder(caller) / "mcp-config.json", add, mcp_config.without_server),
        ]

    def obstacles(self, caller: Caller) -> Findings:
        for path in (self.folder(caller) / "settings.json", self.folder(caller) / "config.json"):
            with suppress(MemdeskError):
                if config_files.read_json(path).get("disableAllHooks"):
                    yield "broken", f"{path} sets disableAllHooks. Remove that."

    def result(self, fields: Json) -> tuple[str, bool]:
        output, exited = _read_output(as_object(fields.get("tool_result")).get("text_result_for_llm"))
        return output or string(fields.get("error")), exited or bool(fields.get("error"))

    def reply(self, event: Event, context: str, message: str) -> str:
        """A message is also printed among the answer of a headless run, so only a session's start has one."""
        shown = user_message(self.name, message) if message and event.kind == "session_start" else ""
        return "\n".join(filter(None, [shown, super().reply(event, context, "")]))

    def context(self, event: Event, text: str) -> Json:
        return {"additionalContext": text}

    def denial(self, event: Event, reason: str) -> Json:
        return {"permissionDecision": "deny", "permissionDecisionReason": reason}

    def transcripts(self, caller: Caller) -> Iterable[Path]:
        return self.folder(caller).glob("session-state/*/events.jsonl")

    def find_transcript(self, caller: Caller, session: str) -> str:
        return str(self.folder(caller) / "session-state" / session / "events.jsonl")

    def read_header(self, header: Json, transcript: Path) -> Origin | None:
        context = as_object(as_object(header.get("data")).get("context"))
        return Origin(transcript.parent.name, string(context.get("cwd")), timestamp(header))

    def resume_command(self, session: str) -> list[str]:
        return ["copilot", f"--resume={session}"]

    def beside(self, transcript: Path) -> Iterable[Path]:
        return (folder / transcript.name for folder in transcript.parent.parent.glob("*"))

    def session_of(self, transcript: Path) -> str:
        return transcript.parent.name

    def model_options(self, transcript: Path, env: Mapping[str, str]) -> dict[str, str] | None:
        """A variable chooses between GitHub and a provider of the user's own, and Copilot hides it from its hooks."""
        is_own, answered = bool(env.get("COPILOT_PROVIDER_BASE_URL")), False
        with suppress(OSError), transcript.open("rb") as file:
            for line in file:
                if b'"isByok":true' in line:
                    return {} if is_own else None
                answered = answered or b'"assistant.message"' in line
        return {} if answered and not is_own else None

    def _with_hooks(self, config: Json, path: Path) -> Json:
        hooks = _without_hooks(config).get("hooks", {})
        for event, command in self.commands().items():
            matcher = {"matcher": "Bash"} if event == "PreToolUse" else {}
            hooks.setdefault(event, []).append({"type": "command", **matcher, "command": command, "timeoutSec": 5})
        return {"version": 1} | config | {"hooks": hooks}


def _without_hooks(config: Json) -> Json:
    """The file is memdesk's own, but the user may have added hooks to it."""
    hooks = {
        event: kept
        for event, listed in as_object(config.get("hooks")).items()
        if (kept := [hook for hook in objects(listed) if not is_ours(str(hook.get("command")))])
    }
    return config | {"hooks": hooks} if hooks else {}


def _read_output(result: object) -> tuple[str, bool]:
    """Return a tool's output without what hooks added, and whether it is that of a command that failed."""
    text = _GUIDANCE.split(string(result), maxsplit=1)[0]
    found = _EXIT.search(text)
    return (text[: found.start()], found[1] != "0") if found else (text, False)
