"""Reads Claude Code's transcripts a stretch at a time, in constant memory. Turns come back unredacted."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from memdesk.hosts.protocol import Origin, Stretch
from memdesk.model.conversation import ToolKind, Turn
from memdesk.redact.redaction import excerpt
from memdesk.text.strings import storable, string

Json = dict[str, Any]

MAX_LINE = 32 * 2**20
"""A longer line is skipped without being loaded."""
_MAX_MESSAGE = 16_000
_MAX_COMMAND = 2_000
_MAX_OUTPUT = 1_500
_MAX_FILE_TEXT = 400
_MAX_OPEN_CALLS = 256
_MAX_NESTING = 4

EDIT_TOOLS = frozenset({"Write", "Edit", "MultiEdit", "NotebookEdit"})
TASK_TOOLS = frozenset({"TodoWrite", "TaskCreate", "TaskUpdate"})

_FILE_TOOLS = EDIT_TOOLS | {"Read", "Glob", "Grep"}
_SUMMARY_FIELDS = ("command", "pattern", "query", "url", "skill", "description")
_BOOKKEEPING = re.compile(rb'\{"type":"(?!user"|assistant"|attachment"|queue-operation")')
_PROGRESS = re.compile(rb'\{[^{]{0,1000}?"type": ?"progress"')
_LINE_START = b'{"parentUuid":'
_NOT_SPOKEN = ("isSidechain", "isMeta", "isCompactSummary", "isApiErrorMessage")
_SPOKEN = (b'"user"', b'"assistant"', b"queued_command", b'"queue-operation"')
_CLIENT_TEXT = re.compile(
    r"<(?:command-|local-command-|bash-|task-notification>|teammate-message)|\[Request interrupted by user"
    r"|This session is being continued from a previous|Caveat: The messages below were generated|Stop hook feedback:"
    r"|Base directory for this skill:|(?:Tool loaded|Continue from where you left off)\.\Z"
)
_ARGUMENTS = re.compile(r"<command-name>/?([^<]*)</command-name>.*?<command-args>(.*)</command-args>", re.DOTALL)
_SETTING_COMMAND = re.compile(
    r"add-dir|clear|compact|config|effort|export|fast|mcp|model|permissions|plugin|rename|resume|theme|memdesk.*"
)
"""Slash commands whose arguments are not said to the agent."""
_PLAN = "Implement the following plan:"
_PLAN_FEEDBACK = "\nUser feedback on this plan:"
_ANSWER = re.compile(
    r'"(.{1,1000}?)"="(.*?)"(?: selected preview:.*?)?(?: user notes: (.*?))?'
    r'(?=, "[^\n]{1,1000}?"="|\. [A-Z][^"]*\Z|\.?\Z)',
    re.DOTALL,
)
"""A question, its answer and the user's notes, in the result of AskUserQuestion."""
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_INJECTED = re.compile(
    r"<(system[-_](?:reminder|instructions?)|ide_(?:opened_file|selection|diagnostics)|user-prompt-submit-hook)>"
    r".*?(?:</\1>|\Z)"
    r"|<(memdesk-[a-z-]{1,30})(?: [^<>\n]{0,200})?>\n.*?(?:</\2>|\Z)",
    re.DOTALL,
)
_PLACEHOLDER = re.compile(r"[ \t]?\[(?:Image #\d+|Image: [^\]\n]{1,500}|Pasted text #\d+(?: \+\d+ lines)?)\]")
"""What the client writes into a prompt in place of an attachment."""
_REJECTED = "The user doesn't want to proceed"
_REASON = re.compile(r"(?:the user said|reason for the rejection):\s(.*?)(?:\n\nNote: The user's next|\Z)", re.DOTALL)

_CHUNK = 2**20
_LOOK_BACK = 4 * 2**20
_TURN_COST = 20
"""Counted for each turn, so that turns without text fill a stretch too."""
_MAX_CONTEXT_BYTES = 16 * 2**20
_ORIGIN_LINES = 200
_ABSENT = (FileNotFoundError, NotADirectoryError, IsADirectoryError)


def read_turns(transcript: Path, offset: int, limit: int, *, whole: bool = False) -> Stretch:
    """Read the turns from a byte offset on, until they hold about `limit` characters.

    From three quarters of the limit, a stretch ends before the next prompt. A tool call comes with its result, in the
    stretch that holds the result. A file shorter than `offset` was replaced, and is read from its start.
    """
    with suppress(*_ABSENT), transcript.open("rb", buffering=2**17) as file:
        return _read_stretch(file, offset if 0 <= offset <= file.seek(0, os.SEEK_END) else 0, limit, whole)
    return Stretch((), offset)


def tail_turns(transcript: Path, size: int, end: int | None = None) -> list[Turn]:
    """Read the turns that lie wholly in the `size` bytes before `end`, which by default is the end of the file."""
    with suppress(*_ABSENT), transcript.open("rb") as file:
        return _read_before(file, file.seek(0, os.SEEK_END) if end is None else end, size, LineReader())
    return []


def origin(transcript: Path) -> Origin | None:
    """Return a transcript's session and where it began, or None for any other file."""
    with suppress(*_ABSENT), transcript.open("rb") as file:
        for line, _ in islice(_lines(file, 0), _ORIGIN_LINES):
            entry = decode(line) if b'"cwd"' in line else {}
            session, folder = string(entry.get("sessionId")), string(entry.get("cwd"))
            if session and folder:
                return None if entry.get("isSidechain") else Origin(session, folder, _timestamp(entry))
    return None


def find_in_context(transcript: Path, texts: Iterable[str]) -> set[str]:
    """Return those of the texts that stand after the last compaction. Only the end of a huge transcript is searched."""
    with suppress(*_ABSENT), transcript.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _MAX_CONTEXT_BYTES, 0))
        context = file.read().rpartition(b'"compact_boundary"')[2]
        return {text for text in texts if text.encode() in context}
    return set()


def tool_kind(tool: str) -> ToolKind:
    if tool in ("Bash", "PowerShell"):
        return "shell"
    if tool in EDIT_TOOLS:
        return "edit"
    return "read" if tool in _FILE_TOOLS else "other"


def without_wrappers(text: str) -> str:
    """Remove colour codes, and the blocks that the client, an editor, a wrapper or memdesk puts into a message."""
    text = _COLOUR.sub("", text) if "\x1b" in text else text
    return (_INJECTED.sub("", text) if "<" in text else text).strip()


def decode(line: bytes) -> Json:
    """Parse a JSON object. Anything else gives an empty one."""
    try:
        return as_object(msgspec.json.decode(line))
    except (
        ValueError,
        RecursionError,
    ):  # It is twice as fast, but refuses lone surrogates and bytes that are not UTF-8.
        pass
    try:
        return as_object(json.loads(line.decode("utf-8-sig", "replace")))
    except (ValueError, RecursionError):
        return {}


def as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


class LineReader:
    """Converts lines to turns. A tool call is held back until its result comes, and is returned with it."""

    def __init__(self, *, plans: bool = False, whole: bool = False) -> None:
        """With `plans`, a plan that the client sends in the user's name counts as a prompt.

        With `whole`, the output of a call that succeeded is not cut.
        """
        self.calls: dict[str, Turn] = {}
        self.needs_earlier = False
        """Whether a line could only be understood with one from before the reading began."""
        self._plans, self._whole, self._cwd = plans, whole, ""
        self._queued: list[Turn] = []
        self._delivered: list[str] = []

    def read(self, line: bytes) -> list[Turn]:
        if _BOOKKEEPING.match(line) or not any(mark in line for mark in _SPOKEN):
            return []
        # After a crash, the client appends its next line to the one that was cut short.
        if _PROGRESS.match(line) and line.find(_LINE_START, 1) < 0:
            return []
        entry = decode(line) or decode(line[line.rfind(_LINE_START) :])
        if any(entry.get(flag) for flag in _NOT_SPOKEN):
            return []
        self._cwd = string(entry.get("cwd"))[:4096] or self._cwd
        if not (turns := list(self._turns(entry))):
            return []
        name, at = string(entry.get("uuid"))[:80] or hashlib.sha256(line).hexdigest()[:32], _timestamp(entry)
        return [replace(one, uuid=f"{name}:{n}" if n else name, at=at, cwd=self._cwd) for n, one in enumerate(turns)]

    def _turns(self, entry: Json) -> Iterator[Turn]:
        content = as_object(entry.get("message")).get("content")
        match entry.get("type"):
            case "assistant":
                if text := _text(content):
                    yield Turn(role="assistant", text=excerpt(text, _MAX_MESSAGE))
                for block in _blocks(content, "tool_use"):
                    self.calls[string(block.get("id"))] = _tool_call(block, self._cwd)
                    if len(self.calls) > _MAX_OPEN_CALLS:
                        del self.calls[next(iter(self.calls))]
            case "user":
                for block in _blocks(content, "tool_result"):
                    yield from self._result(entry, block)
                yield from _prompt(entry, content, interrupted=False, plans=self._plans)
            case "attachment":
                queued = as_object(entry.get("attachment"))
                if queued.get("type") == "queued_command" and queued.get("commandMode") == "prompt":
                    self.needs_earlier = True
                    for turn in _prompt(queued, queued.get("prompt"), interrupted=True):
                        if turn.text in self._delivered:
                            self._delivered.remove(turn.text)
                        else:
                            self._queued = [one for one in self._queued if one.text != turn.text]
                            yield turn
            case "queue-operation":
                yield from self._queue_operation(entry)

    def _queue_operation(self, entry: Json) -> Iterator[Turn]:
        """Follow the messages typed while the agent works.

        After `dequeue` a message comes as a line of its own. After `remove` it has gone into the running turn, and
        only newer clients add an attachment for it. A person's messages leave the queue before any notification.
        """
        said = [turn for turn in _prompt({}, entry.get("content"), interrupted=True) if turn.text[0] != "<"]
        operation = entry.get("operation")
        if operation == "enqueue":
            self._queued = [*self._queued, *said][-_MAX_OPEN_CALLS:]
        elif operation == "popAll":  # Taken back into the input box.
            self._queued = []
        elif entry.get("content"):  # A client that names what leaves the queue also writes it as a line.
            self._queued = [turn for turn in self._queued if turn not in said]
        elif operation == "remove":
            self.needs_earlier = True
            if self._queued:
                self._delivered = [*self._delivered, self._queued[0].text][-_MAX_OPEN_CALLS:]
                yield self._queued.pop(0)
        else:
            del self._queued[:1]

    def _result(self, entry: Json, block: Json) -> Iterator[Turn]:
        call = self.calls.pop(string(block.get("tool_use_id")), None)
        if call is None:
            self.needs_earlier = True
            return
        text, failed = _text(block.get("content")), block.get("is_error") is True
        if failed and (entry.get("toolDenialKind") == "user-rejected" or text.startswith(_REJECTED)):
            yield replace(call, interrupted=True)
            if reason := _REASON.search(text):
                yield from _prompt({}, reason[1], interrupted=True)
        elif call.tool == "AskUserQuestion" and (answers := _ANSWER.findall(excerpt(text, _MAX_MESSAGE))):
            for question, answer, notes in answers:
                yield Turn(role="assistant", text=question)
                yield from _prompt(
                    {}, answer if notes.strip() == answer.strip() else f"{answer}\n{notes}", interrupted=True
                )
        elif call.tool.startswith("mcp__") and "memdesk" in call.tool:
            yield replace(call, failed=failed)  # Its output is stored records, which must not be learned again.
        else:
            limit = _MAX_FILE_TEXT if call.tool in _FILE_TOOLS else _MAX_OUTPUT
            yield replace(call, text=text if self._whole and not failed else excerpt(text, limit), failed=failed)


def _prompt(source: Json, content: object, *, interrupted: bool, plans: bool = False) -> Iterator[Turn]:
    if as_object(source.get("origin")).get("kind", "human") != "human" or source.get("isMeta"):
        return
    text = _PLACEHOLDER.sub("", _text(content)).strip()
    if text.startswith("<command-") and (command := _ARGUMENTS.search(text)):
        text = "" if _SETTING_COMMAND.fullmatch(command[1]) else command[2].strip()
    elif text.startswith(_PLAN) and not plans:
        text = text.partition(_PLAN_FEEDBACK)[2].strip()
    if text and not _CLIENT_TEXT.match(text):
        yield Turn(
            role="user",
            text=excerpt(text, _MAX_MESSAGE),
            interrupted=interrupted,
            scripted=source.get("promptSource") == "sdk" and not source.get("origin"),
            parent=string(source.get("parentUuid"))[:80],
        )


def _tool_call(block: Json, cwd: str) -> Turn:
    tool, given = string(block.get("name"))[:200], as_object(block.get("input"))
    if tool in TASK_TOOLS:
        command = excerpt(storable(json.dumps(given, ensure_ascii=False, separators=(",", ":"))), _MAX_MESSAGE)
    else:
        command = excerpt(next(filter(None, (string(given.get(key)) for key in _SUMMARY_FIELDS)), ""), _MAX_COMMAND)
    file = string(given.get("file_path") or given.get("notebook_path"))[:1024]
    if tool == "PowerShell":
        tool = "Bash"
    return Turn(
        role="tool",
        text="",
        tool=tool,
        tool_kind=tool_kind(tool),
        command=command,
        file=file,
        called_in=cwd,
        arguments=path_arguments(tool, given),
    )


def path_arguments(tool: str, given: Json) -> tuple[str, ...]:
    """Return those of a call's inputs that may name a path, for the folder rules."""
    if file := string(given.get("file_path") or given.get("notebook_path"))[:1024]:
        return (file,)
    folder = string(given.get("path")) or "."
    match tool:
        case "Bash":
            return (string(given.get("command")),)
        case "Grep":
            return (folder,)
        case "Glob":
            return (os.path.join(folder, pattern) if (pattern := string(given.get("pattern")))[:1] != "~" else pattern,)
    return tuple(_strings(given, _MAX_NESTING))


def _strings(value: object, depth: int) -> Iterator[str]:
    if isinstance(value, str):
        yield string(value)
    elif depth and isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item, depth - 1)


def _text(content: object) -> str:
    parts = [content] if isinstance(content, str) else [block.get("text") for block in _blocks(content, "text")]
    return "\n".join(filter(None, (without_wrappers(string(part)) for part in parts)))


def _blocks(content: object, kind: str) -> list[Json]:
    return [block for block in content if as_object(block).get("type") == kind] if isinstance(content, list) else []


def _read_stretch(file: BinaryIO, offset: int, limit: int, whole: bool) -> Stretch:
    reader, looked_back = LineReader(whole=whole), offset == 0
    turns: list[Turn] = []
    end, gathered = offset, 0
    for line, next_offset in _lines(file, offset):
        new = reader.read(line)
        if reader.needs_earlier and not looked_back:
            reader, looked_back = LineReader(whole=whole), True
            _read_before(file, end, _LOOK_BACK, reader)
            file.seek(next_offset)
            new = reader.read(line)
        if new and turns:
            # Prefer to end before a new prompt, and to keep a correction with the step that it interrupts.
            cut_at = limit
            if new[0].role == "user":
                cut_at = limit * 5 // 4 if new[0].interrupted else limit * 3 // 4
            if gathered >= cut_at:
                break
        turns += new
        gathered += sum(len(turn.text) + len(turn.command) + _TURN_COST for turn in new)
        end = next_offset
    return Stretch(tuple(turns), end)


def _read_before(file: BinaryIO, end: int, size: int, reader: LineReader) -> list[Turn]:
    """Read the turns in the `size` bytes before `end`. A line cut at its start is not JSON, so it is skipped."""
    turns = []
    for line, next_offset in _lines(file, max(end - size, 0)):
        if next_offset > end:
            break
        turns += reader.read(line)
    return turns


def _lines(file: BinaryIO, start: int) -> Iterator[tuple[bytes, int]]:
    """Yield each finished line with the offset after it. A line that is too long comes back empty.

    The last line is finished once it is whole JSON, with or without a newline.
    """
    file.seek(start)
    while chunk := file.readline(_CHUNK):
        length = len(chunk)
        while chunk and not chunk.endswith(b"\n"):
            chunk = file.readline(_CHUNK)
            length += len(chunk)
        if len(chunk) < length <= MAX_LINE:
            file.seek(start)
            chunk = file.read(length)
        if not chunk.endswith(b"\n") and not decode(chunk):
            return
        start += length
        yield chunk if length <= MAX_LINE else b"", start


def _timestamp(entry: Json) -> float:
    try:
        return datetime.fromisoformat(string(entry.get("timestamp"))).timestamp()
    except (ValueError, OverflowError, OSError):
        return 0.0
