"""The turns that a brief can be made of, from the two ends of a transcript.

Decoding every line would be most of the work, so lines are first told apart by their bytes. That is safe because JSON
escapes the quotes inside a text: a quoted key can only be structure.
"""

import json
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

from memdesk.hosts.claude_code.transcripts import EDIT_TOOLS, TASK_TOOLS, Json, LineReader
from memdesk.hosts.protocol import FIRST_PROMPTS, LAST_PROMPTS
from memdesk.model.conversation import Turn
from memdesk.text.strings import string

_HEAD = 4 * 2**20
_TAIL = 16 * 2**20
_HEAD_LINES = 200
_TAIL_LINES = 4000
_FAILING = 30
"""More than a brief shows, since some are other tools' or were refused by the user."""

_CALL = re.compile(rb'"id": ?"([^"]*)"')
_RESULT = re.compile(rb'"tool_use_id": ?"([^"]*)"')
_FAILED = re.compile(rb'"is_error": ?true')
_COMMAND = re.compile(rb'"command": ?"[^"\\]*(?:\\.[^"\\]*)*"')
_FOLLOWED = re.compile(f'"name": ?"(?:{"|".join(EDIT_TOOLS | TASK_TOOLS)})"'.encode())
_CREATED = re.compile(r"Task #(\S+) created")


def skim(transcript: Path) -> tuple[list[Turn], bool]:
    """Of a bounded tail, after the prompts of the head. Also says whether anything lay between the two."""
    with transcript.open("rb") as file:
        start = file.seek(max(transcript.stat().st_size - _TAIL, 0))
        lines = list(filter(_may_matter, file.read(_TAIL).split(b"\n")))
        file.seek(0)
        head = file.read(min(_HEAD, start)).split(b"\n") if start else lines[:-_TAIL_LINES]
    # Tool calls of the head are left out: what became of them is in the part that was not read.
    prompts = [turn for turn in _read(_telling(head[:_HEAD_LINES])) if turn.role == "user"]
    return prompts + _read(_telling(lines[-_TAIL_LINES:])), bool(head)


def _may_matter(line: bytes) -> bool:
    return b'"user"' in line or b'"tool_use"' in line or b"queued_command" in line


def _telling(lines: Sequence[bytes]) -> list[bytes]:
    """The first and last prompts, the edits and tasks, and the last runs of the commands that failed last."""
    kept: set[int] = set()
    spoken: list[int] = []
    calls: dict[bytes, int] = {}
    runs: dict[tuple[bytes, bool], list[int]] = {}
    failing: list[bytes] = []
    for place, line in enumerate(lines):
        if result := _RESULT.search(line):
            call = calls.get(result[1], place)
            what = found[0] if (found := _COMMAND.search(lines[call])) else result[1]
            failed = bool(_FAILED.search(line))
            runs.setdefault((what, failed), []).extend((call, place))
            if _FOLLOWED.search(lines[call]):
                kept.update((call, place))
            elif failed:
                failing.append(what)
        elif b'"tool_use"' in line:
            calls.update(dict.fromkeys(_CALL.findall(line), place))
        else:
            spoken.append(place)
    for what in islice(dict.fromkeys(reversed(failing)), _FAILING):
        kept.update(runs[what, True][-8:], runs.get((what, False), [])[-2:])
    for places, wanted in ((spoken, FIRST_PROMPTS), (spoken[::-1], LAST_PROMPTS)):
        kept.update(islice((place for place in places if _is_prompt(lines[place])), wanted))
    return [lines[place] for place in sorted(kept)]


def _is_prompt(line: bytes) -> bool:
    return any(turn.role == "user" for turn in LineReader().read(line))


def _read(lines: Iterable[bytes]) -> list[Turn]:
    reader = LineReader()
    return [turn for line in lines for turn in reader.read(line)]


def open_tasks(turns: Sequence[Turn]) -> list[str]:
    """The client has two ways to keep tasks: a whole list at a time, or one task at a time."""
    todos: list[Json] = []
    tasks: dict[str, Json] = {}
    for turn in turns:
        if turn.failed or turn.interrupted:
            continue
        if turn.tool == "TodoWrite":
            listed = _input(turn).get("todos")
            todos = [todo for todo in listed if isinstance(todo, dict)] if isinstance(listed, list) else []
        elif turn.tool == "TaskCreate" and (created := _CREATED.match(turn.text)):
            tasks[created[1]] = _input(turn)
        elif turn.tool == "TaskUpdate":
            tasks.setdefault(str(_input(turn).get("taskId")), {}).update(_input(turn))
    return [
        title + " (in progress)" * (task.get("status") == "in_progress")
        for task in (*todos, *tasks.values())
        if (title := string(task.get("content") or task.get("subject")))
        and task.get("status") not in ("completed", "deleted")
    ]


def _input(turn: Turn) -> Json:
    try:
        return dict(json.loads(turn.command))
    except (ValueError, RecursionError):  # It was too long to be kept whole.
        return {}
