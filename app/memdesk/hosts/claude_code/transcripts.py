"""Reads Claude Code's transcripts. Turns come back unredacted."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from memdesk.hosts import json_lines
from memdesk.hosts.json_lines import ABSENT, read_lines, timestamp
from memdesk.hosts.protocol import Origin, Stretch
from memdesk.hosts.turns import MAX_MESSAGE, PLAN_TOOL, tool_call, with_output, without_wrappers
from memdesk.model.conversation import Turn
from memdesk.redact.redaction import excerpt
from memdesk.text.json_values import Json, as_object, decode, objects
from memdesk.text.strings import string

_MAX_OPEN_CALLS = 256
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
_QUEUED_NOTICES = ("<", '{"task_id":"')
"""How the notices begin that the client queues beside a person's messages, such as those about background tasks."""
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
_PLACEHOLDER = re.compile(r"[ \t]?\[(?:Image #\d+|Image: [^\]\n]{1,500}|Pasted text #\d+(?: \+\d+ lines)?)\]")
"""What the client writes into a prompt in place of an attachment."""
_REJECTED = "The user doesn't want to proceed"
_REASON = re.compile(r"(?:the user said|reason for the rejection):\s(.*?)(?:\n\nNote: The user's next|\Z)", re.DOTALL)

_MAX_CONTEXT_BYTES = 16 * 2**20
_ORIGIN_LINES = 200


def read_turns(transcript: Path, offset: int, limit: int, *, whole: bool = False) -> Stretch:
    return json_lines.read_turns(transcript, offset, limit, lambda: LineReader(whole=whole))


def tail_turns(transcript: Path, size: int, end: int | None = None) -> list[Turn]:
    return json_lines.tail_turns(transcript, size, end, LineReader())


def origin(transcript: Path) -> Origin | None:
    """Return a transcript's session and where it began, or None for any other file."""
    with suppress(*ABSENT), transcript.open("rb") as file:
        for line, _ in islice(read_lines(file, 0), _ORIGIN_LINES):
            entry = decode(line) if b'"cwd"' in line else {}
            session, folder = string(entry.get("sessionId")), string(entry.get("cwd"))
            if session and folder:
                return None if entry.get("isSidechain") else Origin(session, folder, timestamp(entry))
    return None


def find_in_context(transcript: Path, texts: Iterable[str]) -> set[str]:
    """Return those of the texts that stand after the last compaction. Only the end of a huge transcript is searched."""
    with suppress(*ABSENT), transcript.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _MAX_CONTEXT_BYTES, 0))
        context = file.read().rpartition(b'"compact_boundary"')[2]
        return {text for text in texts if text.encode() in context}
    return set()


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
        name, at = string(entry.get("uuid"))[:80] or hashlib.sha256(line).hexdigest()[:32], timestamp(entry)
        return [replace(one, uuid=f"{name}:{n}" if n else name, at=at, cwd=self._cwd) for n, one in enumerate(turns)]

    def _turns(self, entry: Json) -> Iterator[Turn]:
        content = as_object(entry.get("message")).get("content")
        match entry.get("type"):
            case "assistant":
                if text := _text(content):
                    yield Turn(role="assistant", text=excerpt(text, MAX_MESSAGE))
                for block in _blocks(content, "tool_use"):
                    tool, given = string(block.get("name"))[:200], as_object(block.get("input"))
                    self.calls[string(block.get("id"))] = tool_call(tool, given, self._cwd)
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
        turns = _prompt({}, entry.get("content"), interrupted=True)
        said = [turn for turn in turns if turn.text and not turn.text.startswith(_QUEUED_NOTICES)]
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
        elif call.tool == "AskUserQuestion" and (answers := _ANSWER.findall(excerpt(text, MAX_MESSAGE))):
            for question, answer, notes in answers:
                yield Turn(role="assistant", text=question)
                yield from _prompt(
                    {}, answer if notes.strip() == answer.strip() else f"{answer}\n{notes}", interrupted=True
                )
        else:
            yield with_output(call, text, failed=failed, whole=self._whole and not failed)


def _prompt(source: Json, content: object, *, interrupted: bool, plans: bool = False) -> Iterator[Turn]:
    if as_object(source.get("origin")).get("kind", "human") != "human" or source.get("isMeta"):
        return
    text, plan = _PLACEHOLDER.sub("", _text(content)).strip(), ""
    if text.startswith("<command-") and (command := _ARGUMENTS.search(text)):
        text = "" if _SETTING_COMMAND.fullmatch(command[1]) else command[2].strip()
    elif text.startswith(_PLAN) and not plans:
        plan, _, text = map(str.strip, text.removeprefix(_PLAN).partition(_PLAN_FEEDBACK))
    if text and not _CLIENT_TEXT.match(text):
        yield Turn(
            role="user",
            text=excerpt(text, MAX_MESSAGE),
            interrupted=interrupted,
            scripted=source.get("promptSource") == "sdk" and not source.get("origin"),
            parent=string(source.get("parentUuid"))[:80],
        )
    if plan:  # The agent wrote it, so it comes as the call that proposed it.
        yield tool_call(PLAN_TOOL, {"plan": plan}, "")


def _text(content: object) -> str:
    parts = [content] if isinstance(content, str) else [block.get("text") for block in _blocks(content, "text")]
    return "\n".join(filter(None, (without_wrappers(string(part)) for part in parts)))


def _blocks(content: object, kind: str) -> list[Json]:
    return [block for block in objects(content) if block.get("type") == kind]
