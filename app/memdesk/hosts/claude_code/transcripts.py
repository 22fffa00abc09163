"""Reading Claude Code's transcripts a stretch at a time, in constant memory.

Turns come back unredacted: pass them through `redact_turns` before they are kept or sent.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from memdesk.hosts.protocol import Origin, Stretch
from memdesk.model.conversation import ToolKind, Turn
from memdesk.redact.redaction import excerpt
from memdesk.text.strings import storable, string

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

MAX_LINE = 32 * 2**20
"""A longer line is skipped without being loaded."""

_CHUNK = 2**20
_LOOK_BACK = 4 * 2**20
_TURN_COST = 20
"""Counted for each turn, so that turns without text fill a stretch too."""
_ORIGIN_LINES = 200
_ABSENT = (FileNotFoundError, NotADirectoryError, IsADirectoryError)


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
    if tool == "PowerShell":
        tool = "Bash"
    return Turn(role="tool", text="", tool=tool, tool_kind=tool_kind(tool), command=command, file=file)


def _text(content: object) -> str:
    parts = [content] if isinstance(content, str) else [block.get("text") for block in _blocks(content, "text")]
    return "\n".join(filter(None, (_INJECTED.sub("", string(part)).strip() for part in parts)))


def _blocks(content: object, kind: str) -> list[Json]:
    return [block for block in content if _object(block).get("type") == kind] if isinstance(content, list) else []


def _object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def read_turns(transcript: Path, offset: int, limit: int) -> Stretch:
    """The turns from a byte offset on, until they hold about `limit` characters.

    From three quarters of the limit, a stretch ends before the next prompt. A tool call comes with its result, in the
    stretch that holds the result. A file shorter than `offset` was replaced, and is read from its start.
    """
    try:
        with transcript.open("rb") as file:
            return _stretch(file, offset if 0 <= offset <= file.seek(0, os.SEEK_END) else 0, limit)
    except _ABSENT:
        return Stretch((), offset)


def tail_turns(transcript: Path, size: int, end: int | None = None) -> list[Turn]:
    """The turns that lie wholly in the `size` bytes before `end`, which by default is the file's."""
    try:
        with transcript.open("rb") as file:
            return _before(file, file.seek(0, os.SEEK_END) if end is None else end, size, LineReader())
    except _ABSENT:
        return []


def origin(transcript: Path) -> Origin | None:
    """Which session a transcript is of and where it began, or None for any other file."""
    try:
        with transcript.open("rb") as file:
            for line, _ in islice(_lines(file, 0), _ORIGIN_LINES):
                entry = decode(line) if line and b'"cwd"' in line else {}
                session, folder = string(entry.get("sessionId")), string(entry.get("cwd"))
                if session and folder:
                    return None if entry.get("isSidechain") else Origin(session, folder, timestamp(entry))
    except _ABSENT:
        pass
    return None


def _stretch(file: BinaryIO, offset: int, limit: int) -> Stretch:
    reader, looked_back = LineReader(), offset == 0
    turns: list[Turn] = []
    end, gathered = offset, 0
    for line, following in _lines(file, offset):
        new = reader.read(line) if line else []
        if line and reader.orphans and not looked_back:
            reader, looked_back = LineReader(), True
            _before(file, end, _LOOK_BACK, reader)
            file.seek(following)
            new = reader.read(line)
        if new and turns:
            prompt = new[0].role == "user" and not new[0].interrupted
            if gathered >= (limit * 3 // 4 if prompt else limit) and not _awaited(new[0], gathered, limit):
                break
        turns += new
        gathered += sum(len(turn.text) + len(turn.command) + _TURN_COST for turn in new)
        end = following
    return Stretch(tuple(turns), end)


def _awaited(turn: Turn, gathered: int, limit: int) -> bool:
    """A correction in mid-turn means little without the step that it answers."""
    return turn.role == "user" and turn.interrupted and gathered < limit * 5 // 4


def _before(file: BinaryIO, end: int, size: int, reader: LineReader) -> list[Turn]:
    """The turns in the `size` bytes before `end`. A line cut at its start is no JSON, and so drops out."""
    turns = []
    for line, following in _lines(file, max(end - size, 0)):
        if following > end:
            break
        turns += reader.read(line) if line else []
    return turns


def _lines(file: BinaryIO, start: int) -> Iterator[tuple[bytes | None, int]]:
    """Each finished line, or None for one that is too long, with the offset after it."""
    file.seek(start)
    while chunk := file.readline(_CHUNK):
        length = len(chunk)
        while chunk and not chunk.endswith(b"\n"):
            chunk = file.readline(_CHUNK)
            length += len(chunk)
        if not chunk:
            return
        if len(chunk) < length <= MAX_LINE:
            file.seek(start)
            chunk = file.read(length)
        start += length
        yield chunk if length <= MAX_LINE else None, start


def tool_kind(tool: str) -> ToolKind:
    if tool in ("Bash", "PowerShell"):
        return "shell"
    if tool in EDIT_TOOLS:
        return "edit"
    return "read" if tool in _FILE_TOOLS else "other"
