"""memdesk's own entries in Claude Code's user settings."""

import copy
import json
import re
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from memdesk.config.caller import Caller
from memdesk.hosts import jsonc
from memdesk.hosts.install_steps import SHIPPED, replace_file
from memdesk.hosts.protocol import EventKind
from memdesk.model.errors import MemdeskError
from memdesk.text.json_values import Json, as_object

_OURS = re.compile(r"memdesk_hooks[/\\]+launch\.py")
_TIMEOUT = 5
UNLESS_GUARDS = (
    'index="${MEMDESK_HOME:-${CLAUDE_CONFIG_DIR:-$HOME/.claude}/memdesk}/index"; '
    '[ -z "$MEMDESK_PROBE$CURSOR_VERSION" ] && [ -d "$index" ] && [ ! -e "$index/guards" ] && exec cat >/dev/null; '
)
"""Spares each shell command a Python process, in a home whose index has never held a guard."""
_CHECKS = {"PreToolUse": UNLESS_GUARDS, "PostToolUse": '[ -z "$CURSOR_VERSION" ] && exec cat >/dev/null; '}
_CURSOR_MATCHERS = {"PostToolUse": "Shell|Read|Write"}
"""Cursor runs these settings too, and has no PostToolBatch."""
_RUN = "import runpy,sys;runpy.run_path(sys.argv.pop(1),None,'__main__')"
_GONE = (
    "memdesk is not working: its Python or its install is gone. "
    "Install it again and run `memdesk init`, or remove its hooks from settings.json."
)

EVENTS: dict[str, EventKind] = {
    "SessionStart": "session_start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "command",
    "PostToolBatch": "tool",
    "PostToolUse": "tool",
    "PostToolUseFailure": "tool",
    "SubagentStart": "subagent_start",
    "Stop": "stop",
    "PreCompact": "compaction",
    "SessionEnd": "session_end",
}
"""The events that memdesk answers. Release 0.1 wired PostToolUse, which `init` now replaces with PostToolBatch."""

MATCHERS = {event: None for event in EVENTS if event != "PostToolUse"} | {"PreToolUse": "Bash|PowerShell"}
"""The events that `init` wires, each with the tools that it is limited to."""


def settings_path(caller: Caller) -> Path:
    return caller.claude_dir / "settings.json"


def hook_command(event: str) -> str:
    """Return the command line of memdesk's hook, in the form that `installed_commands` returns."""
    return _command_line(_hook_entry(event))


def hook_arguments(command: str) -> list[str]:
    """Return the arguments of the process that Claude Code starts for a hook's command."""
    return shlex.split(command) if sys.platform == "win32" else ["/bin/sh", "-c", command]


def is_ours(command: str) -> bool:
    return bool(_OURS.search(command))


def read_settings(path: Path) -> Json:
    """Read a settings file. A missing file counts as empty."""
    try:
        settings = json.loads(path.read_text("utf-8-sig").strip() or "{}", parse_constant=str)
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise MemdeskError(f"{path} is not valid JSON ({error}). Fix it first; nothing was changed.") from None
    hooks = settings.get("hooks", {}) if isinstance(settings, dict) else None
    if not isinstance(hooks, dict) or not all(isinstance(hooks.get(event, []), list) for event in EVENTS):
        raise MemdeskError(f'{path} does not have the shape of Claude Code\'s settings. Fix its "hooks" first.')
    return dict(settings)


def installed_commands(settings: Json, chosen: Callable[[str], bool] = is_ours) -> dict[str, list[str]]:
    """Return the hook commands that `chosen` accepts, by event. By default these are memdesk's own."""
    found = {
        event: [_command_line(hook) for block in blocks for hook in _hooks_in(block) if _is_chosen(hook, chosen)]
        for event, blocks in as_object(settings.get("hooks")).items()
        if isinstance(blocks, list)
    }
    return {event: commands for event, commands in found.items() if commands}


def with_hooks(settings: Json, *, cursor: bool = False) -> Json:
    """Return the settings with one memdesk hook for each event. If all are correct, they keep their place."""
    matchers = MATCHERS | _CURSOR_MATCHERS if cursor and sys.platform != "win32" else MATCHERS
    blocks = {
        event: ({"matcher": matcher} if matcher else {}) | {"hooks": [_hook_entry(event)]}
        for event, matcher in matchers.items()
    }
    once = installed_commands(settings) == {event: [hook_command(event)] for event in matchers}
    if once and all(block in settings["hooks"][event] for event, block in blocks.items()):
        return settings
    changed = without_hooks(settings)
    for event, block in blocks.items():
        changed.setdefault("hooks", {}).setdefault(event, []).append(block)
    return changed


def without_hooks(settings: Json, chosen: Callable[[str], bool] = is_ours) -> Json:
    """Return the settings without the chosen commands, and without any block or list that this leaves empty."""
    changed = copy.deepcopy(settings)
    events = installed_commands(settings, chosen)
    for event in events:
        blocks = []
        for block in changed["hooks"][event]:
            kept = [hook for hook in _hooks_in(block) if not _is_chosen(hook, chosen)]
            if len(kept) == len(_hooks_in(block)):
                blocks.append(block)
            elif kept:
                blocks.append(block | {"hooks": kept})
        changed["hooks"][event] = blocks
        if not blocks:
            del changed["hooks"][event]
    if events and not changed["hooks"]:
        del changed["hooks"]
    return changed


def write_settings(path: Path, settings: Json) -> Path | None:
    """Write the settings, keeping the layout of what stays. Returns the path of the backup."""
    return replace_file(path, jsonc.rewrite(path.read_bytes().decode() if path.exists() else "", settings))


def _hook_entry(event: str) -> Json:
    """Build the settings entry for one event.

    Python exits with 2 when its script is gone, and 2 would erase the user's prompt. Hence `||`, and `_RUN`.
    On Windows the client's shell is Git Bash or PowerShell, and no quoting suits both. With `args` it uses neither.
    """
    python, launcher = sys.executable, str(SHIPPED / "launch.py")
    if sys.platform == "win32":
        how: Json = {"command": python, "args": ["-I", "-S", "-c", _RUN, launcher, event]}
    else:
        otherwise = ["echo", json.dumps({"systemMessage": _GONE})] if event == "SessionStart" else ["true"]
        check = _CHECKS.get(event, "")
        how = {"command": f"{check}{shlex.join([python, '-I', '-S', launcher, event])} || {shlex.join(otherwise)}"}
    return {"type": "command", **how, "timeout": _TIMEOUT}


def _command_line(hook: Json) -> str:
    arguments = hook.get("args")
    return shlex.join(map(str, [hook["command"], *arguments])) if isinstance(arguments, list) else str(hook["command"])


def _hooks_in(block: object) -> list[Any]:
    hooks = as_object(block).get("hooks")
    return hooks if isinstance(hooks, list) else []


def _is_chosen(hook: object, chosen: Callable[[str], bool]) -> bool:
    return isinstance(hook, dict) and isinstance(hook.get("command"), str) and chosen(_command_line(hook))
