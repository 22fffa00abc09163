"""A session's working state, read from its transcript with no model call."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from memdesk.hosts.protocol import FIRST_PROMPTS, LAST_PROMPTS, Host
from memdesk.hosts.turns import open_tasks
from memdesk.model.conversation import Brief, Failure, Turn, without_rewound
from memdesk.redact.redaction import redact_turns
from memdesk.text.strings import fenced, one_line

_TAIL_BYTES = 128 * 2**10
"""Secrets found in this many last bytes of the transcript are also removed from the brief."""
_ERROR_LINE = re.compile(r"error|fail|fatal|denied|not found|no such|exception|panic", re.I)


@dataclass(frozen=True, slots=True)
class Part:
    heading: str
    items: Sequence[str]
    gap: str
    """The line that replaces items that do not fit."""


def read_brief(
    host: Host, transcript: Path, root: Path, allowed: Callable[[Sequence[Turn]], list[Turn]] = list
) -> Brief:
    """Read a brief from the `allowed` turns, naming files relative to `root`. It is empty without a transcript."""
    if transcript.is_dir() or not host.size(transcript):
        return Brief()
    turns, partial = host.skim(transcript)
    turns = allowed(without_rewound(turns))
    prompts = [turn for turn in turns if turn.role == "user"]
    start = next((index for index, turn in enumerate(prompts[:FIRST_PROMPTS]) if len(turn.text) > 12), 0)
    said = prompts[start : start + 1] + prompts[start + 1 :][-LAST_PROMPTS:]
    failures, passed = _failures(turns)
    tasks, files = open_tasks(turns)[:30], _edited_files(turns, root)[-40:]
    texts = [Turn(role="tool", text=text) for text in (*tasks, *files)]
    clean = iter(redact_turns([*said, *failures, *texts, *host.tail_turns(transcript, _TAIL_BYTES)]))
    goal, *requests = [one_line(next(clean).text, 500) for _ in said] or [""]
    return Brief(
        goal=goal,
        requests=tuple(filter(None, requests)),
        failed_commands=tuple(_describe_failure(next(clean), turn.command in passed) for turn in failures),
        open_tasks=tuple(one_line(next(clean).text) for _ in tasks),
        files_edited=tuple(one_line(next(clean).text) for _ in files),
        partial=partial,
    )


def brief_parts(brief: Brief) -> list[Part]:
    failures = [
        f"`{failure.command}`: {failure.error}{' (passed later)' if failure.passed_later else ''}"
        for failure in brief.failed_commands
    ]
    lists = {
        "Goal": [brief.goal] if brief.goal else [],
        "Latest requests": brief.requests,
        "Open tasks": brief.open_tasks,
        "Commands that failed": failures,
        "Files edited": brief.files_edited,
    }
    return [
        Part(f"{heading}:", [fenced(f"- {item}") for item in items], "[Cut to fit: `memdesk brief` has it all.]")
        for heading, items in lists.items()
        if items
    ]


def _edited_files(turns: Sequence[Turn], root: Path) -> list[str]:
    done = (turn.file for turn in turns[::-1] if turn.tool_kind == "edit" and not turn.failed and not turn.interrupted)
    paths = map(Path, reversed(dict.fromkeys(filter(None, done))))
    return [(path.relative_to(root) if path.is_relative_to(root) else path).as_posix() for path in paths]


def _failures(turns: Sequence[Turn]) -> tuple[list[Turn], set[str]]:
    """Return the last failure of each command, and the commands that have passed since."""
    failed: dict[str, Turn] = {}
    passed: set[str] = set()
    for turn in turns:
        if turn.tool_kind == "shell" and turn.failed:
            failed.pop(turn.command, None)
            failed[turn.command] = turn
            passed.discard(turn.command)
        elif turn.tool_kind == "shell" and not turn.interrupted:
            passed.add(turn.command)
    return list(failed.values())[-10:], passed


def _describe_failure(turn: Turn, passed_later: bool) -> Failure:
    lines = [line for line in turn.text.split("\n") if line.strip()] or [""]
    error = next(filter(_ERROR_LINE.search, reversed(lines)), lines[-1])
    return Failure(command=one_line(turn.command), error=one_line(error), passed_later=passed_later)
