"""A session's working state, read from its transcript with no model call."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from memdesk.claude.skimming import FIRST_PROMPTS, LAST_PROMPTS, skim
from memdesk.claude.transcript_lines import EDIT_TOOLS, Json, string
from memdesk.claude.transcripts import tail_turns
from memdesk.model.talk import Turn
from memdesk.model.text import one_line
from memdesk.privacy.redaction import redact_turns

_NEIGHBOURHOOD = 128 * 2**10
"""The last bytes, whose secrets are looked for in the brief too."""
_CREATED = re.compile(r"Task #(\S+) created")
_TELLING = re.compile(r"error|fail|fatal|denied|not found|no such|exception|panic", re.I)


@dataclass(frozen=True, slots=True, kw_only=True)
class Failure:
    command: str
    error: str
    passed_later: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Brief:
    """Redacted, a line for each item, oldest first."""

    goal: str = ""
    requests: tuple[str, ...] = ()
    """The latest prompts after the goal."""
    open_tasks: tuple[str, ...] = ()
    failed_commands: tuple[Failure, ...] = ()
    files_edited: tuple[str, ...] = ()
    partial: bool = False
    """Only the start and the end of the transcript were read."""


def read_brief(transcript: Path, root: Path) -> Brief:
    """Files under `root` are named from there. A transcript that is not there gives an empty brief."""
    if not transcript.is_file():
        return Brief()
    turns, partial = skim(transcript)
    prompts = [turn for turn in turns if turn.role == "user"]
    start = next((place for place, turn in enumerate(prompts[:FIRST_PROMPTS]) if len(turn.text) > 12), 0)
    said = prompts[start : start + 1] + prompts[start + 1 :][-LAST_PROMPTS:]
    failures, passed = _failures(turns)
    tasks, files = _open_tasks(turns)[:30], _edited(turns, root)[-40:]
    loose = [Turn(role="tool", text=text) for text in (*tasks, *files)]
    clean = iter(redact_turns([*said, *failures, *loose, *tail_turns(transcript, _NEIGHBOURHOOD)]))
    goal, *requests = [one_line(next(clean).text, 500) for _ in said] or [""]
    return Brief(
        goal=goal,
        requests=tuple(filter(None, requests)),
        failed_commands=tuple(_failure(next(clean), turn.command in passed) for turn in failures),
        open_tasks=tuple(one_line(next(clean).text) for _ in tasks),
        files_edited=tuple(one_line(next(clean).text) for _ in files),
        partial=partial,
    )


def _edited(turns: Sequence[Turn], root: Path) -> list[str]:
    done = (turn.file for turn in turns[::-1] if turn.tool in EDIT_TOOLS and not turn.failed and not turn.interrupted)
    paths = map(Path, reversed(dict.fromkeys(filter(None, done))))
    return [(path.relative_to(root) if path.is_relative_to(root) else path).as_posix() for path in paths]


def _failures(turns: Sequence[Turn]) -> tuple[list[Turn], set[str]]:
    """The last failure of each command, and the commands that have passed since."""
    failed: dict[str, Turn] = {}
    passed: set[str] = set()
    for turn in turns:
        if turn.tool == "Bash" and turn.failed:
            failed.pop(turn.command, None)
            failed[turn.command] = turn
            passed.discard(turn.command)
        elif turn.tool == "Bash" and not turn.interrupted:
            passed.add(turn.command)
    return list(failed.values())[-10:], passed


def _failure(turn: Turn, passed_later: bool) -> Failure:
    lines = [line for line in turn.text.split("\n") if line.strip()] or [""]
    error = next(filter(_TELLING.search, reversed(lines)), lines[-1])
    return Failure(command=one_line(turn.command), error=one_line(error), passed_later=passed_later)


def _open_tasks(turns: Sequence[Turn]) -> list[str]:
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
