"""Reading Claude Code's transcripts a stretch at a time, in constant memory.

Turns come back unredacted: pass them through `redact_turns` before they are kept or sent.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from memdesk.claude.transcript_lines import LineReader, decode, string, timestamp
from memdesk.model.talk import Turn

MAX_LINE = 32 * 2**20
"""A longer line is skipped without being loaded."""

_CHUNK = 2**20
_LOOK_BACK = 4 * 2**20
_TURN_COST = 20
"""Counted for each turn, so that turns without text fill a stretch too."""
_ORIGIN_LINES = 200
_ABSENT = (FileNotFoundError, NotADirectoryError, IsADirectoryError)


@dataclass(frozen=True, slots=True)
class Stretch:
    turns: tuple[Turn, ...]
    end: int
    """The byte offset to resume from."""


@dataclass(frozen=True, slots=True)
class Origin:
    session: str
    folder: str
    started_at: float


def read_turns(path: Path, offset: int, limit: int) -> Stretch:
    """The turns from a byte offset on, until they hold about `limit` characters.

    From three quarters of the limit, a stretch ends before the next prompt. A tool call comes with its result, in the
    stretch that holds the result. A file shorter than `offset` was replaced, and is read from its start.
    """
    try:
        with path.open("rb") as file:
            return _stretch(file, offset if 0 <= offset <= file.seek(0, os.SEEK_END) else 0, limit)
    except _ABSENT:
        return Stretch((), offset)


def tail_turns(path: Path, size: int, end: int | None = None) -> list[Turn]:
    """The turns that lie wholly in the `size` bytes before `end`, which by default is the file's."""
    try:
        with path.open("rb") as file:
            return _before(file, file.seek(0, os.SEEK_END) if end is None else end, size, LineReader())
    except _ABSENT:
        return []


def origin(path: Path) -> Origin | None:
    """Which session a transcript is of and where it began, or None for any other file."""
    try:
        with path.open("rb") as file:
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
