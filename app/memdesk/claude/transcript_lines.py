"""What one line of a Claude Code transcript says. The format is internal, so only known shapes are read."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any

from memdesk.model.talk import Turn
from memdesk.model.text import storable
from memdesk.privacy.excerpts import excerpt

Json = dict[str, Any]

MAX_TALK = 16_000
MAX_COMMAND = 2_000
MAX_OUTPUT = 1_500
MAX_FILE_TEXT = 400
_MAX_OPEN_CALLS = 256

EDIT_TOOLS = frozenset({"Write", "Edit", "MultiEdit", "NotebookEdit"})
TASK_TOOLS = frozenset({"TodoWrite", "TaskCreate", "TaskUpdate"})

_FILE_TOOLS = EDIT_TOOLS | {"Read", "Glob", "Grep"}
_SUMMARY_FIELDS = ("command", "pattern", "query", "url", "skill", "description")
_BOOKKEEPING = re.compile(rb'\{"type":"(?!user"|assistant"|attachment")')
_NOT_SPOKEN = ("isSidechain", "isMeta", "isCompactSummary", "isApiErrorMessage")
_CLIENT_TEXT = ("<command-", "<local-command-", "<task-notification>", "<bash-", "[Request interrupted by user")
_INJECTED = re.compile(
    r"<(system-reminder|ide_opened_file|ide_selection|ide_diagnostics|user-prompt-submit-hook)>.*?(?:</\1>|\Z)"
    r"|<(memdesk-[a-z-]{1,30})(?: [^<>\n]{0,200})?>\n.*?(?:</\2>|\Z)",
    re.DOTALL,
)
_REJECTED = "The user doesn't want to proceed"
_FEEDBACK = "the user said:\n"


def decode(line: bytes) -> Json:
    """Empty for a line that is no JSON object."""
    try:
        return _object(json.loads(line.decode("utf-8-sig", "replace")))
    except (ValueError, RecursionError):
        return {}


def timestamp(entry: Json) -> float:
    try:
        return datetime.fromisoformat(string(entry.get("timestamp"))).timestamp()
    except (ValueError, OverflowError, OSError):
        return 0.0


def string(value: object) -> str:
    return storable(value) if isinstance(value, str) else ""


class LineReader:
    """Turns lines into turns. A tool call is held until its result comes, and takes that place in the order."""

    def __init__(self) -> None:
        self.calls: dict[str, Turn] = {}
        self.orphans = 0
        """How many results came without their call."""

    def read(self, line: bytes) -> list[Turn]:
        if _BOOKKEEPING.match(line) or not (b'"user"' in line or b'"assistant"' in line or b"queued_command" in line):
            return []
        entry = decode(line)
        if any(entry.get(flag) for flag in _NOT_SPOKEN):
            return []
        turns = list(self._turns(entry))
        if not turns:
            return []
        name, at = string(entry.get("uuid"))[:80] or hashlib.sha256(line).hexdigest()[:32], timestamp(entry)
        cwd = string(entry.get("cwd"))[:4096]
        return [replace(turn, uuid=f"{name}:{n}" if n else name, at=at, cwd=cwd) for n, turn in enumerate(turns)]

    def _turns(self, entry: Json) -> Iterator[Turn]:
        content = _object(entry.get("message")).get("content")
        match entry.get("type"):
            case "assistant":
                if text := _text(content):
                    yield Turn(role="assistant", text=excerpt(text, MAX_TALK))
                for block in _blocks(content, "tool_use"):
                    self.calls[string(block.get("id"))] = _call(block)
                    if len(self.calls) > _MAX_OPEN_CALLS:
                        del self.calls[next(iter(self.calls))]
            case "user":
                for block in _blocks(content, "tool_result"):
                    yield from self._result(entry, block)
                yield from _prompt(entry, content, interrupted=False)
            case "attachment":
                queued = _object(entry.get("attachment"))
                if queued.get("type") == "queued_command" and queued.get("commandMode") == "prompt":
                    yield from _prompt(queued, queued.get("prompt"), interrupted=True)

    def _result(self, entry: Json, block: Json) -> Iterator[Turn]:
        call = self.calls.pop(string(block.get("tool_use_id")), None)
        if call is None:
            self.orphans += 1
            return
        text, failed = _text(block.get("content")), block.get("is_error") is True
        if failed and (entry.get("toolDenialKind") == "user-rejected" or text.startswith(_REJECTED)):
            yield replace(call, interrupted=True)
            yield from _prompt({}, text.partition(_FEEDBACK)[2], interrupted=True)
        elif call.tool.startswith("mcp__") and "memdesk" in call.tool:
            yield replace(call, failed=failed)  # Its output is stored records, which must not be learned again.
        else:
            limit = MAX_FILE_TEXT if call.tool in _FILE_TOOLS else MAX_OUTPUT
            yield replace(call, text=excerpt(text, limit), failed=failed)


def _prompt(source: Json, content: object, *, interrupted: bool) -> Iterator[Turn]:
    if _object(source.get("origin")).get("kind", "human") != "human" or source.get("isMeta"):
        return
    text = _text(content)
    if text and not text.startswith(_CLIENT_TEXT):
        yield Turn(role="user", text=excerpt(text, MAX_TALK), interrupted=interrupted)


def _call(block: Json) -> Turn:
    tool, given = string(block.get("name"))[:200], _object(block.get("input"))
    if tool in TASK_TOOLS:
        command = excerpt(storable(json.dumps(given, ensure_ascii=False, separators=(",", ":"))), MAX_TALK)
    else:
        command = excerpt(next(filter(None, (string(given.get(key)) for key in _SUMMARY_FIELDS)), ""), MAX_COMMAND)
    file = string(given.get("file_path") or given.get("notebook_path"))[:1024]
    return Turn(role="tool", text="", tool="Bash" if tool == "PowerShell" else tool, command=command, file=file)


def _text(content: object) -> str:
    parts = [content] if isinstance(content, str) else [block.get("text") for block in _blocks(content, "text")]
    return "\n".join(filter(None, (_INJECTED.sub("", string(part)).strip() for part in parts)))


def _blocks(content: object, kind: str) -> list[Json]:
    return [block for block in content if _object(block).get("type") == kind] if isinstance(content, list) else []


def _object(value: object) -> Json:
    return value if isinstance(value, dict) else {}
