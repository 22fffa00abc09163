"""Gemini CLI as a `Host`."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile
from pathlib import Path

from memdesk.config.caller import Caller
from memdesk.hosts import config_files
from memdesk.hosts.claude_code.mcp_config import without_server
from memdesk.hosts.claude_code.settings import without_hooks
from memdesk.hosts.config_files import ConfigFile, json_file
from memdesk.hosts.file_adapter import EntryReader, FileAdapter
from memdesk.hosts.json_lines import timestamp
from memdesk.hosts.protocol import Event, EventKind, Findings, Origin
from memdesk.hosts.turns import spoken, strings_in, without_wrappers
from memdesk.model.conversation import Turn
from memdesk.text.json_values import Json, as_object, objects
from memdesk.text.strings import string

_ATTACHED = "--- Content from referenced files ---"
_CLIENT_TEXT = re.compile(
    r"\s*(?:<session_context>|System: |I ran the following shell command)|.*<state_snapshot>", re.S
)
_WRAPPING = re.compile(r"\A<untrusted_context>\n|\n</untrusted_context>\Z")
_SHELL_LABELS = re.compile(r"\AOutput: (?:\(empty\))?|(?:\n(?:Exit Code|Signal|Process Group PGID): \S+){1,3}\Z")
_FAILED = re.compile(r"\n(?:Exit Code: -?[1-9]\d*|Signal: \S+)(?:\nProcess Group PGID: \S+)?\Z")


class _Reader(EntryReader):
    """A message is written again whenever one of its tool calls moves on."""

    marks = (b'"user"', b'"gemini"', b'"$rewindTo"')

    def items(self, entry: Json) -> Iterator[tuple[str, list[Turn]]]:
        self.rewind(string(entry.get("$rewindTo")))
        content = entry.get("displayContent") or entry.get("content")
        parts = [{"text": content}] if isinstance(content, str) else objects(content)
        texts = [string(part.get("text")) for part in parts if not part.get("thought")]
        if entry.get("type") == "user" and not any("functionResponse" in part for part in parts):
            typed = takewhile(lambda text: text.strip() != _ATTACHED, texts)
            yield string(entry.get("id")), spoken("user", (text for text in typed if not _CLIENT_TEXT.match(text)))
        elif entry.get("type") == "gemini":
            yield string(entry.get("id")), spoken("assistant", texts)
            for call in objects(entry.get("toolCalls")):
                if call.get("status") in ("success", "error", "cancelled"):
                    yield string(call.get("id")), self._finished(call)

    def _finished(self, call: Json) -> list[Turn]:
        tool, status = string(call.get("name")), call["status"]
        responses = [as_object(part.get("functionResponse")).get("response") for part in objects(call.get("result"))]
        output, exited = _read_output(tool, "\n".join(strings_in(responses)))
        ran = status == "success" or (status == "error" and tool != "run_shell_command")
        return self.host.finished(tool, call.get("args"), self.cwd, output, failed=exited or status == "error", ran=ran)


class Gemini(FileAdapter):
    name = "gemini"
    title = "Gemini CLI"
    events: Mapping[str, EventKind] = {
        "SessionStart": "session_start",
        "BeforeAgent": "prompt",
        "BeforeTool": "command",
        "AfterTool": "tool",
        "AfterAgent": "stop",
        "SessionEnd": "session_end",
    }
    tools = {
        "run_shell_command": "Bash",
        "read_file": "Read",
        "replace": "Edit",
        "write_file": "Write",
        "glob": "Glob",
        "grep_search": "Grep",
        "list_directory": "Glob",
        "write_todos": "TodoWrite",
    }
    reader = _Reader
    resumes_context = False

    def folder(self, caller: Caller) -> Path:
        return caller.path(caller.env.get("GEMINI_CLI_HOME") or "~") / ".gemini"

    def hooks_path(self, caller: Caller) -> Path:
        return self.folder(caller) / "settings.json"

    def files(self, caller: Caller) -> list[ConfigFile]:
        path = self.hooks_path(caller)
        return [json_file("hooks and MCP server", path, self._add, lambda it: without_server(without_hooks(it)))]

    def obstacles(self, caller: Caller) -> Findings:
        path = self.hooks_path(caller)
        switches = as_object(config_files.read_json(path).get("hooksConfig"))
        if switches.get("enabled") is False or any("memdesk" in name for name in strings_in(switches.get("disabled"))):
            yield "broken", f'"hooksConfig" in {path} turns the hooks off. Remove that.'

    def result(self, fields: Json) -> tuple[str, bool]:
        response = as_object(fields.get("tool_response"))
        output, exited = _read_output(
            string(fields.get("tool_name")), "\n".join(strings_in(response.get("llmContent")))
        )
        return output, exited or bool(response.get("error"))

    def denial(self, event: Event, reason: str) -> Json:
        return {"decision": "deny", "reason": reason}

    def transcripts(self, caller: Caller) -> Iterable[Path]:
        return self.folder(caller).glob("tmp/*/chats/session-*.jsonl")

    def read_header(self, header: Json, transcript: Path) -> Origin | None:
        if header.get("kind") == "subagent":
            return None
        folder = (transcript.parent.parent / ".project_root").read_text("utf-8", "replace").strip()
        return Origin(string(header.get("sessionId")), folder, timestamp({"timestamp": header.get("startTime")}))

    def resume_command(self, session: str) -> list[str]:
        return ["gemini", "--resume", session]

    def _add(self, config: Json, path: Path) -> Json:
        blocks: dict[str, Json] = {}
        for event, command in self.commands().items():
            hooks = [{"name": f"memdesk-{event}", "type": "command", "command": command, "timeout": 5000}]
            matcher = {"matcher": "run_shell_command"} if event == "BeforeTool" else {}
            blocks[event] = {**matcher, "hooks": hooks}
        config = config_files.with_blocks(config, path, blocks)
        return config_files.with_server(config, path, config_files.server_entry(self.name))


def _read_output(tool: str, text: str) -> tuple[str, bool]:
    """Return a tool's output without the client's labels, and whether it is that of a command that failed."""
    text = _WRAPPING.sub("", without_wrappers(text))
    if tool != "run_shell_command":
        return text, False
    return _SHELL_LABELS.sub("", text), bool(_FAILED.search(text))
