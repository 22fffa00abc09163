"""Reading a round of tool calls as a step of the work: its files, commands and errors, and what the agent said."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from memdesk.model.conversation import Turn
from memdesk.search.query import gist, segments
from memdesk.search.triggers import Step
from memdesk.workspace import Workspace

_MAX_FILES = 24
_MAX_COMMAND = 2000
_MAX_SAID = 600
_PATH = re.compile(r"(?<![\w./@~:$-])[\w./@\[\]-]*(?:/[\w.@\[\]-]+|\w\.[A-Za-z]\w*|[a-z]file)(?![\w:/])")
_CHANGE_FOLDER = re.compile(r"(?:^|[;&(\n])\s*cd +['\"]?([\w./-]+)")
_HIDES_STATUS = re.compile(r"2>&1\s*[|;]|\|\| *(?:true|:|echo)")
"""A command that ends like this succeeds even when its work failed, so its output may be a failure's."""


def read_step(workspace: Workspace, calls: Sequence[Turn], said: str = "") -> tuple[Step, str]:
    """Return the step that triggers are matched against, and a text that describes it for the search."""
    shell = [call for call in calls if call.tool_kind == "shell"]
    failures = [call.text for call in calls if call.failed]
    paths = list(dict.fromkeys(path for call in calls for path in _paths(workspace, call)))[:_MAX_FILES]
    step = Step(
        words=said[-_MAX_SAID:],
        files=tuple(name for name in map(workspace.name_of, paths) if name not in ("", ".")),
        command="\n".join(call.command for call in shell),
        error="\n".join(filter(None, map(error_of, calls))),
    )
    actions = (_describe(workspace, call) for call in calls)
    errors = (gist(segments(text))[0] for text in failures)
    return step, "\n".join(filter(None, dict.fromkeys([step.words, *actions, *errors])))


def error_of(call: Turn) -> str:
    """Return the call's output if it failed, or may have."""
    may_hide = call.tool_kind == "shell" and _HIDES_STATUS.search(call.command[:_MAX_COMMAND])
    return call.text if call.failed or may_hide else ""


def last_words(turns: Sequence[Turn], calls: int) -> tuple[str, bool]:
    """Return what the agent said just before its last `calls` tool calls, and whether they are its turn's first.

    The transcript may or may not hold those calls yet.
    """
    said: list[str] = []
    for turn in reversed(turns):
        if turn.role == "user":
            return "\n".join(said), True
        if turn.role == "assistant":
            said.insert(0, turn.text)
        elif said or (calls := calls - 1) < 0:
            break
    return "\n".join(said), False


def _paths(workspace: Workspace, call: Turn) -> Iterator[Path]:
    folder = workspace.folder / call.cwd
    if call.file:
        yield folder / call.file
    elif call.tool_kind == "shell":
        command = call.command[:_MAX_COMMAND]
        if moved := _CHANGE_FOLDER.search(command):
            folder, command = folder / moved[1], command[moved.end() :]
        yield from (folder / word for word in _PATH.findall(command) if len(word) < 250)


def _describe(workspace: Workspace, call: Turn) -> str:
    if call.command:
        return " ".join(call.command[:_MAX_COMMAND].replace(f"{workspace.root}/", "").split()[:24])[:200]
    return " ".join(Path(call.file.removeprefix(f"{workspace.root}/")).parts[-3:])
