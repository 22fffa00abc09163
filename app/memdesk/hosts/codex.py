"""Codex CLI as a `Host`."""

import shlex
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from memdesk.config.caller import Caller
from memdesk.hosts import codex_config, config_files
from memdesk.hosts.claude_code.settings import without_hooks
from memdesk.hosts.config_files import ConfigFile, json_file
from memdesk.hosts.file_adapter import EntryReader, FileAdapter
from memdesk.hosts.json_lines import timestamp
from memdesk.hosts.protocol import Event, EventKind, Findings, Origin
from memdesk.hosts.turns import spoken, strings_in
from memdesk.model.conversation import Turn
from memdesk.text.json_values import Json, as_object, decode, objects
from memdesk.text.strings import string

_STATUS_BYTES = 2**16
_STATUS_TRIES = 6
_OPENING_LINES = 40
_TRUST = "Codex CLI runs a hook only once you trust it: start `codex`, and approve memdesk's when it asks or in /hooks."


class _Reader(EntryReader):
    """Reads the events. The `response_item` lines repeat them, mixed with injected text in the user's role."""

    marks = (b'"item_completed"', b'"turn_context"', b'"user_message"', b'"agent_message"', b'"thread_rolled_back"')

    def items(self, entry: Json) -> Iterator[tuple[str, list[Turn]]]:
        payload = as_object(entry.get("payload"))
        match entry.get("type"), payload.get("type"):
            case "turn_context", _:
                self.cwd = string(payload.get("cwd")) or self.cwd
            case "event_msg", "item_completed":
                item = as_object(payload.get("item"))
                yield string(item.get("id")), self._turns(item)
            case "event_msg", "user_message":  # Earlier versions wrote these two.
                yield "", spoken("user", [payload.get("message")])
            case "event_msg", "agent_message":
                yield "", spoken("assistant", [payload.get("message")])
            case "event_msg", "thread_rolled_back" if isinstance(number := payload.get("num_turns"), int) and number:
                self.rewind(next(iter(list(self.prompts)[-number:]), ""))

    def _turns(self, item: Json) -> list[Turn]:
        status = item.get("status")
        finished = partial(self.host.finished, failed=status == "failed", ran=status != "declined")
        match item.get("type"):
            case "UserMessage" | "AgentMessage" as kind:
                texts = (part.get("text") for part in objects(item.get("content")))
                return spoken("user" if kind == "UserMessage" else "assistant", texts)
            case "CommandExecution":
                words = list(strings_in(item.get("command")))
                in_shell = len(words) > 2 and words[-2] in ("-c", "-lc", "-Command")
                given = {"command": words[-1] if in_shell else shlex.join(words)}
                folder = string(item.get("cwd"))
                folder = url2pathname(urlparse(folder).path) if folder.startswith("file:///") else folder
                return finished("Bash", given, folder or self.cwd, string(item.get("aggregated_output")))
            case "FileChange":
                files, output = as_object(item.get("changes")), string(item.get("stderr"))
                return [turn for file in files for turn in finished("Edit", {"file_path": file}, self.cwd, output)]
            case "McpToolCall":
                parts = objects(as_object(item.get("result")).get("content"))
                output = "\n".join(string(part.get("text")) for part in parts)
                tool = f"mcp__{string(item.get('server'))}__{string(item.get('tool'))}"
                return finished(tool, item.get("arguments"), self.cwd, output)
        return []


class Codex(FileAdapter):
    name = "codex"
    title = "Codex CLI"
    events: Mapping[str, EventKind] = {
        "SessionStart": "session_start",
        "UserPromptSubmit": "prompt",
        "PreToolUse": "command",
        "PostToolUse": "tool",
        "SubagentStart": "subagent_start",
        "Stop": "stop",
        "PreCompact": "compaction",
        "SessionEnd": "session_end",
    }
    tools = {"apply_patch": "Edit"}
    reader = _Reader
    plugin_removal = "codex plugin remove"

    def has_plugin(self, caller: Caller) -> bool:
        return codex_config.has_plugin(self.folder(caller) / "config.toml")

    def folder(self, caller: Caller) -> Path:
        return caller.path(caller.env.get("CODEX_HOME") or "~/.codex")

    def hooks_path(self, caller: Caller) -> Path:
        return self.folder(caller) / "hooks.json"

    def files(self, caller: Caller) -> list[ConfigFile]:
        blocks = {event: self.block(event, command) for event, command in self.commands().items()}
        add = partial(config_files.with_blocks, blocks=blocks)
        return [
            json_file("hooks", self.hooks_path(caller), add, without_hooks),
            codex_config.server_file(self.folder(caller) / "config.toml"),
        ]

    def install(self, caller: Caller, *, dry_run: bool = False) -> list[str]:
        is_new = not (self.relies_on_plugin(caller) or isinstance(self.files(caller)[0].adding(), str))
        lines = super().install(caller, dry_run=dry_run)
        return [*lines, _TRUST] if is_new else lines

    def obstacles(self, caller: Caller) -> Findings:
        of_plugin = self.relies_on_plugin(caller)
        if problem := codex_config.trust_problem(caller, self.folder(caller), len(self.events), of_plugin=of_plugin):
            yield "warning", f"{problem} {_TRUST}"

    def parse(self, name: str, payload: bytes, caller: Caller) -> Event:
        event = super().parse(name, payload, caller)
        # A call's `cwd` is the command's own. The hook runs in the session's.
        return replace(event, folder=caller.cwd) if event.calls else event

    def result(self, fields: Json) -> tuple[str, bool]:
        """Only the transcript says whether a command failed, and Codex writes that while the hook starts."""
        output, transcript = string(fields.get("tool_response")), Path(string(fields.get("transcript_path")))
        if fields.get("tool_name") == "Bash" and transcript.is_file():
            for _ in range(_STATUS_TRIES):
                for turn in self.tail_turns(transcript, _STATUS_BYTES + 6 * len(output)):
                    if turn.uuid == fields.get("tool_use_id"):
                        return output, turn.failed
                time.sleep(0.02)
        return output, False

    def transcripts(self, caller: Caller) -> Iterable[Path]:
        folders = (self.folder(caller) / name for name in ("sessions", "archived_sessions"))
        return (path for folder in folders for path in folder.rglob("rollout-*.jsonl"))

    def read_header(self, header: Json, transcript: Path) -> Origin | None:
        meta = as_object(header.get("payload"))
        if header.get("type") != "session_meta" or {"subagent", "internal"} & as_object(meta.get("source")).keys():
            return None
        return Origin(string(meta.get("id")), string(meta.get("cwd")), timestamp(meta), meta.get("source") == "exec")

    def resume_command(self, session: str) -> list[str]:
        return ["codex", "resume", session]

    def model_options(self, transcript: Path, env: Mapping[str, str]) -> dict[str, str] | None:
        options = {}
        with suppress(OSError), transcript.open("rb") as file:
            for entry in map(decode, islice(file, _OPENING_LINES)):
                match entry:
                    case {"type": "session_meta", "payload": {"model_provider": str(provider)}}:
                        options["provider"] = provider
                    case {"type": "turn_context", "payload": {"model": str(model)}}:
                        options["model"] = model
        return options if "provider" in options else None

    def block(self, event: str, command: str) -> Json:
        kind = self.events[event]
        hook = {"type": "command", "command": command, "timeout": 3 if kind == "session_end" else 5}
        if kind in ("session_start", "subagent_start", "prompt", "tool"):
            hook["additionalContextLimit"] = 0  # Its own limit is in bytes, and would cut text that is not ASCII.
        return {"matcher": "Bash", "hooks": [hook]} if kind == "command" else {"hooks": [hook]}
