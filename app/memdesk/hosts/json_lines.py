"""Reads a transcript of JSON lines a stretch at a time, in constant memory. A host's `Reader` makes the turns."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import BinaryIO, Protocol

from memdesk.hosts.protocol import Stretch
from memdesk.model.conversation import Turn
from memdesk.text.json_values import Json, decode
from memdesk.text.strings import string

MAX_LINE = 32 * 2**20
"""A longer line is skipped without being loaded."""
ABSENT = (FileNotFoundError, NotADirectoryError, IsADirectoryError)

_CHUNK = 2**20
_LOOK_BACK = 4 * 2**20
_TURN_COST = 20
"""Counted for each turn, so that turns without text fill a stretch too."""


class Reader(Protocol):
    needs_earlier: bool
    """Whether a line could only be understood with one from before the reading began."""

    def read(self, line: bytes) -> list[Turn]: ...


def read_turns(transcript: Path, offset: int, limit: int, new_reader: Callable[[], Reader]) -> Stretch:
    """Read the turns from a byte offset on, until they hold about `limit` characters.

    From three quarters of the limit, a stretch ends before the next prompt. A tool call comes with its result, in the
    stretch that holds the result. A file shorter than `offset` was replaced, and is read from its start.
    """
    with suppress(*ABSENT), transcript.open("rb", buffering=2**17) as file:
        return _read_stretch(file, offset if 0 <= offset <= file.seek(0, os.SEEK_END) else 0, limit, new_reader)
    return Stretch((), offset)


def tail_turns(transcript: Path, size: int, end: int | None, reader: Reader) -> list[Turn]:
    """Read the turns that lie wholly in the `size` bytes before `end`, which by default is the end of the file."""
    with suppress(*ABSENT), transcript.open("rb") as file:
        return _read_before(file, file.seek(0, os.SEEK_END) if end is None else end, size, reader)
    return []


def weight(turns: Sequence[Turn]) -> int:
    """Return how much the turns count towards the limit of a stretch."""
    return sum(len(turn.text) + len(turn.command) + _TURN_COST for turn in turns)


def ends_before(turn: Turn, gathered: int, limit: int) -> bool:
    """Prefer to end a stretch before a new prompt, and to keep a correction with the step that it interrupts."""
    if turn.role != "user":
        return gathered >= limit
    return gathered >= (limit * 5 // 4 if turn.interrupted else limit * 3 // 4)


def timestamp(entry: Json) -> float:
    try:
        return datetime.fromisoformat(string(entry.get("timestamp"))).timestamp()
    except (ValueError, OverflowError, OSError):
        return 0.0


def read_lines(file: BinaryIO, start: int) -> Iterator[tuple[bytes, int]]:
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


def _read_stretch(file: BinaryIO, offset: int, limit: int, new_reader: Callable[[], Reader]) -> Stretch:
    reader, looked_back = new_reader(), offset == 0
    turns: list[Turn] = []
    end, gathered = offset, 0
    for line, next_offset in read_lines(file, offset):
        new = reader.read(line)
        if reader.needs_earlier and not looked_back:
            reader, looked_back = new_reader(), True
            _read_before(file, end, _LOOK_BACK, reader)
            file.seek(next_offset)
            new = reader.read(line)
        if new and turns and ends_before(new[0], gathered, limit):
            break
        turns += new
        gathered += weight(new)
        end = next_offset
    return Stretch(tuple(turns), end)


def _read_before(file: BinaryIO, end: int, size: int, reader: Reader) -> list[Turn]:
    """Read the turns in the `size` bytes before `end`. A line cut at its start is not JSON, so it is skipped."""
    turns = []
    for line, next_offset in read_lines(file, max(end - size, 0)):
        if next_offset > end:
            break
        turns += reader.read(line)
    return turns
