"""Reads only the turns that a brief needs, from the two ends of a transcript.

Decoding every line would be most of the work, so lines are first filtered by their bytes. That is safe because JSON
escapes the quotes inside a text: a quoted key can only be structure.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import islice
from pathlib import Path

from memdesk.hosts.claude_code.transcripts import LineReader
from memdesk.hosts.protocol import FIRST_PROMPTS, LAST_PROMPTS
from memdesk.hosts.turns import EDIT_TOOLS, TASK_TOOLS
from memdesk.model.conversation import Turn

_HEAD_BYTES = 4 * 2**20
_TAIL_BYTES = 16 * 2**20
_HEAD_LINES = 200
_TAIL_LINES = 4000
_MAX_FAILING = 30
"""How many failing commands are kept. A brief shows fewer, but some are other tools' or were refused by the user."""

_CALL = re.compile(rb'"id": ?"([^"]*)"')
_RESULT = re.compile(rb'"tool_use_id": ?"([^"]*)"')
_FAILED = re.compile(rb'"is_error": ?true')
_COMMAND = re.compile(rb'"command": ?"[^"\\]*+(?:\\.[^"\\]*+)*+"')
_EDIT_OR_TASK = re.compile(f'"name": ?"(?:{"|".join(EDIT_TOOLS | TASK_TOOLS)})"'.encode())


def skim(transcript: Path) -> tuple[list[Turn], bool]:
    """Return the first prompts and the relevant turns of the tail, and whether anything between was skipped."""
    with transcript.open("rb") as file:
        start = file.seek(max(transcript.stat().st_size - _TAIL_BYTES, 0))
        tail = file.read(_TAIL_BYTES).split(b"\n")
        lines = [line for line in tail if b'"user"' in line or b'"tool_use"' in line or b'"queue' in line]
        file.seek(0)
        head = file.read(min(_HEAD_BYTES, start)).split(b"\n") if start else lines[:-_TAIL_LINES]
    # Tool calls of the head are left out: what became of them is in the part that was not read.
    prompts = [turn for turn in _read(_relevant(head[:_HEAD_LINES])) if turn.role == "user"]
    return prompts + _read(_relevant(lines[-_TAIL_LINES:])), bool(head)


def _relevant(lines: Sequence[bytes]) -> list[bytes]:
    """Keep the first and last prompts, the edits and tasks, and the last runs of the latest failing commands."""
    kept: set[int] = set()
    spoken: list[int] = []
    calls: dict[bytes, int] = {}
    runs: dict[tuple[bytes, bool], list[int]] = {}
    failing: list[bytes] = []

    @cache  # One line may hold many calls.
    def describe(call: int) -> tuple[bytes, bool]:
        return found[0] if (found := _COMMAND.search(lines[call])) else b"", bool(_EDIT_OR_TASK.search(lines[call]))

    for index, line in enumerate(lines):
        if result := _RESULT.search(line):
            call = calls.get(result[1], index)
            command, is_edit_or_task = describe(call)
            what, failed = command or result[1], bool(_FAILED.search(line))
            runs.setdefault((what, failed), []).extend((call, index))
            if is_edit_or_task:
                kept.update((call, index))
            elif failed:
                failing.append(what)
        elif b'"tool_use"' in line:
            calls.update(dict.fromkeys(_CALL.findall(line), index))
        elif b'"queue-operation"' in line:
            kept.add(index)
        else:
            spoken.append(index)
    for what in islice(dict.fromkeys(reversed(failing)), _MAX_FAILING):
        kept.update(runs[what, True][-8:], runs.get((what, False), [])[-2:])
    for indexes, wanted in ((spoken, FIRST_PROMPTS), (spoken[::-1], LAST_PROMPTS)):
        prompts = (index for index in indexes if any(turn.role == "user" for turn in _read([lines[index]])))
        kept.update(islice(prompts, wanted))
    return [lines[index] for index in sorted(kept)]


def _read(lines: Iterable[bytes]) -> list[Turn]:
    reader = LineReader(plans=True)
    return [turn for line in lines for turn in reader.read(line)]
