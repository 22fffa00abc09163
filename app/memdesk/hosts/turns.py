"""Makes turns of messages and tool calls. Tools and their inputs have Claude Code's names, which other hosts map to."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Literal

from memdesk.model.conversation import ToolKind, Turn
from memdesk.redact.redaction import excerpt
from memdesk.text.json_values import Json, decode, objects
from memdesk.text.strings import storable, string

MAX_MESSAGE = 16_000
_MAX_COMMAND = 2_000
_MAX_OUTPUT = 1_500
_MAX_FILE_TEXT = 400
_MAX_NESTING = 4

EDIT_TOOLS = frozenset({"Write", "Edit", "MultiEdit", "NotebookEdit"})
TASK_TOOLS = frozenset({"TodoWrite", "TaskCreate", "TaskUpdate"})
PLAN_TOOL = "ExitPlanMode"

_FILE_TOOLS = EDIT_TOOLS | {"Read", "Glob", "Grep"}
_SUMMARY_FIELDS = ("command", "pattern", "query", "url", "skill", "description")
_CREATED = re.compile(r"Task #(\S+) created")
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_INJECTED = re.compile(
    r"<(system[-_](?:reminder|instructions?)|ide_(?:opened_file|selection|diagnostics)|user-prompt-submit-hook"
    r"|hook_context|memdesk-nudge)>"
    r".*?(?:</\1>|\Z)"
    r"|<(memdesk-[a-z-]{1,30})(?: [^<>\n]{0,200})?>\n.*?(?:</\2>|\Z)",
    re.DOTALL,
)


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


def spoken(role: Literal["user", "assistant"], parts: Iterable[object], *, interrupted: bool = False) -> list[Turn]:
    """Return the turn of a message with these texts, unless all of them were injected."""
    text = "\n".join(filter(None, (without_wrappers(string(part)) for part in parts)))
    return [Turn(role=role, text=excerpt(text, MAX_MESSAGE), interrupted=interrupted)] if text else []


def tool_call(tool: str, given: Json, cwd: str) -> Turn:
    if tool in TASK_TOOLS:
        command = excerpt(storable(json.dumps(given, ensure_ascii=False, separators=(",", ":"))), MAX_MESSAGE)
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


def with_output(call: Turn, text: str, *, failed: bool, whole: bool = False) -> Turn:
    if "memdesk" in call.tool:
        return replace(call, failed=failed)  # Its output is stored records, which must not be learned again.
    limit = _MAX_FILE_TEXT if call.tool in _FILE_TOOLS else _MAX_OUTPUT
    return replace(call, text=text if whole else excerpt(text, limit), failed=failed)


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
    return tuple(strings_in(given))


def open_tasks(turns: Sequence[Turn]) -> list[str]:
    """List the unfinished tasks. A client writes them either as a whole list or one at a time."""
    todos: list[Json] = []
    tasks: dict[str, Json] = {}
    for turn in turns:
        if turn.tool not in TASK_TOOLS or turn.failed or turn.interrupted:
            continue
        given = decode(turn.command.encode())  # Empty if it was too long to be kept whole.
        if turn.tool == "TodoWrite":
            todos = objects(given.get("todos"))
        elif turn.tool == "TaskCreate" and (created := _CREATED.match(turn.text)):
            tasks[created[1]] = given
        elif turn.tool == "TaskUpdate":
            tasks.setdefault(str(given.get("taskId")), {}).update(given)
    return [
        f"{title} (in progress)" if task.get("status") == "in_progress" else title
        for task in (*todos, *tasks.values())
        if (title := string(task.get("content") or task.get("subject") or task.get("description")))
        and task.get("status") not in ("completed", "deleted", "cancelled")
    ]


def strings_in(value: object, depth: int = _MAX_NESTING) -> Iterator[str]:
    if isinstance(value, str):
        yield string(value)
    elif depth and isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item, depth - 1)
