"""Adds and removes memdesk's hooks, MCP server, skill and agent in Claude Code, and reports each step."""

import hashlib
import json
import os
import re
import subprocess
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Literal

import memdesk_hooks
from memdesk.config.caller import Caller
from memdesk.db.files import write_atomically
from memdesk.hosts.claude_code import mcp_config
from memdesk.hosts.claude_code import settings as claude_settings
from memdesk.hosts.claude_code.settings import (
    MATCHERS,
    installed_commands,
    read_settings,
    settings_path,
    write_settings,
)
from memdesk.model.errors import MemdeskError, explain
from memdesk.text.strings import count
from memdesk_hooks.paths import PROBE

State = Literal["absent", "current", "outdated", "the user's"]

_SHIPPED = Path(memdesk_hooks.__file__).parent
_CHECKSUM_LINE = re.compile(r"\n<!-- Installed by memdesk \((\w+)\)[^\n]*-->\s*\Z")
_WORDS = {"add": ("Added", "to"), "update": ("Updated", "in"), "remove": ("Removed", "from")}
_TIMEOUT = 4
_USERS_SERVER = f'Left the MCP server "{mcp_config.NAME}" in {{}} alone: it is your own.'
_USERS_FILE = "Left {} alone: you wrote or edited it."

_ADDED_EVENTS = ("PreToolUse", "PostToolBatch")
"""An install that has PostToolUse in place of these still works."""


@dataclass(frozen=True, slots=True)
class SkillFile:
    """The skill or the agent definition. A checksum on its last line shows whether the user has edited it."""

    name: str
    source: Path
    path: Path

    @property
    def text(self) -> str:
        body = self.source.read_text("utf-8")
        return f"{body}\n<!-- Installed by memdesk ({_checksum(body)}). Once edited, this file is left alone. -->\n"

    @property
    def state(self) -> State:
        if not os.path.lexists(self.path):
            return "absent"
        found = self.path.read_text("utf-8-sig", "replace") if self.path.is_file() else ""
        stamp = _CHECKSUM_LINE.search(found)
        if not stamp or stamp[1] != _checksum(found[: stamp.start()]):
            return "the user's"
        return "current" if found == self.text else "outdated"


@dataclass(frozen=True, slots=True)
class _Change:
    verb: str
    what: str
    path: Path
    apply: Callable[[], Path | None]
    """Returns the backup, if it made one."""

    def run(self, dry_run: bool) -> str:
        done, preposition = _WORDS[self.verb]
        where = f"the {self.what} {preposition} {self.path}."
        if dry_run:
            return f"Would {self.verb} {where}"
        backup = self.apply()
        return f"{done} {where} Its backup is {backup.name}." if backup else f"{done} {where}"


_Step = _Change | str
"""A change to make, or a line that says why there is nothing to do."""


def skill_files(caller: Caller) -> list[SkillFile]:
    return [
        SkillFile("skill", _SHIPPED / "SKILL.md", caller.claude_dir / "skills" / "memdesk" / "SKILL.md"),
        SkillFile(
            "memory-keeper agent", _SHIPPED / "memory-keeper.md", caller.claude_dir / "agents" / "memory-keeper.md"
        ),
    ]


def is_installed(caller: Caller) -> bool:
    return bool(installed_commands(read_settings(settings_path(caller))))


def install(caller: Caller, *, dry_run: bool = False) -> list[str]:
    return _apply([_add_hooks(caller), _add_server(caller), *map(_add_guide, skill_files(caller))], dry_run=dry_run)


def uninstall(caller: Caller) -> list[str]:
    return _apply([_remove_hooks(caller), _remove_server(caller), *map(_remove_guide, skill_files(caller))])


def problems(caller: Caller) -> list[str]:
    """List what is wrong with the MCP server's entry, the skill and the agent, each with its next step."""
    found = []
    for plan in (partial(_add_server, caller), *(partial(_add_guide, guide) for guide in skill_files(caller))):
        try:
            step = plan()
        except (MemdeskError, OSError) as error:
            found.append(explain(error))
            continue
        if isinstance(step, _Change):
            fault = "is missing from" if step.verb == "add" else "is from another install of memdesk in"
            found.append(f"The {step.what} {fault} {step.path}. Run `memdesk init`.")
    return found


def check_hooks(caller: Caller, root: Path) -> Iterator[tuple[Literal["ok", "warning", "broken"], str]]:
    """Read how the hooks are wired, and run each one. `root` is the checkout, whose own settings may interfere."""
    path = settings_path(caller)
    settings = read_settings(path)
    commands = installed_commands(settings)
    if not commands:
        raise MemdeskError(f"They are not in {path}. Run `memdesk init`.")
    files = {path: settings}
    for name in ("settings.json", "settings.local.json"):
        local = root / ".claude" / name
        with suppress(MemdeskError):
            files[local] = read_settings(local)
    problems = [f"{file} sets disableAllHooks. Remove that." for file in files if files[file].get("disableAllHooks")]
    if not isinstance(settings.get("env", {}), dict):
        problems.append(f'"env" in {path} is not an object, so Claude Code ignores that file. Fix it.')
    missing = [event for event in _ADDED_EVENTS if event not in commands and "PostToolUse" in commands]
    events = [event for event in MATCHERS if event not in missing]
    for event in events:
        found = set(commands.get(event, ()))  # Only the user's own are run: a clone may ship anything.
        duplicates = [file for file, one in files.items() if set(installed_commands(one).get(event, ())) - found]
        if len(found) != 1:
            problems.append(f"{event} is wired {count(len(found), 'time')}. Run `memdesk init`.")
        elif duplicates:
            problems.append(f"{duplicates[0]} wires {event} a second time. Remove it there.")
    if not problems:
        with ThreadPoolExecutor(2) as pool:  # More at once could time each other out, where each starts a Python.
            failures = pool.map(lambda event: _try_hook(caller, event, commands[event][0]), events)
            problems += islice(filter(None, failures), 1)
            pool.shutdown(cancel_futures=True)
    yield from (("broken", problem) for problem in problems)
    if not problems:
        yield "ok", f"All {len(events)} run as they are wired in {path}."
        if missing:
            yield (
                "warning",
                f"Guards and recall at each round of tool calls need {' and '.join(missing)}. Run `memdesk init`.",
            )
        elif commands["Stop"] != [claude_settings.hook_command("Stop")]:
            yield "warning", "They belong to another install of memdesk. `memdesk init` points them at this one."


def _apply(steps: Sequence[_Step], *, dry_run: bool = False) -> list[str]:
    """Check that every change can be written before making any. Returns a line for the user about each step."""
    for path in (step.path for step in steps if isinstance(step, _Change)):
        folder = next(parent for parent in path.resolve().parents if os.path.lexists(parent))
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise MemdeskError(f"{folder} is not a folder that you can write to. Fix that first; nothing was changed.")
    return [step if isinstance(step, str) else step.run(dry_run) for step in steps]


def _add_hooks(caller: Caller) -> _Step:
    path = settings_path(caller)
    before = read_settings(path)
    after = claude_settings.with_hooks(before)
    if after == before:
        return f"The hooks are already in {path}."
    return _Change(
        "update" if installed_commands(before) else "add", "hooks", path, partial(write_settings, path, after)
    )


def _remove_hooks(caller: Caller) -> _Step:
    path = settings_path(caller)
    before = read_settings(path)
    after = claude_settings.without_hooks(before)
    if after == before:
        return f"{path} has no hooks of memdesk's."
    return _Change("remove", "hooks", path, partial(write_settings, path, after))


def _add_server(caller: Caller) -> _Step:
    path = mcp_config.servers_path(caller)
    config = mcp_config.read_servers(path)
    present = mcp_config.entry(config)
    if mcp_config.with_server(config) == config:
        return f"The MCP server is already in {path}." if mcp_config.is_ours(present) else _USERS_SERVER.format(path)
    apply = partial(mcp_config.change_servers, path, mcp_config.with_server)
    return _Change("update" if present else "add", "MCP server", path, apply)


def _remove_server(caller: Caller) -> _Step:
    path = mcp_config.servers_path(caller)
    present = mcp_config.entry(mcp_config.read_servers(path))
    if not mcp_config.is_ours(present):
        return _USERS_SERVER.format(path) if present else f"{path} has no MCP server of memdesk's."
    return _Change("remove", "MCP server", path, partial(mcp_config.change_servers, path, mcp_config.without_server))


def _add_guide(guide: SkillFile) -> _Step:
    state = guide.state
    if state == "current":
        return f"The {guide.name} is already in {guide.path}."
    if state == "the user's":
        return f"{_USERS_FILE.format(guide.path)} For memdesk's {guide.name}, remove it and run `memdesk init` again."
    apply = partial(write_atomically, guide.path, guide.text.encode())
    return _Change("add" if state == "absent" else "update", guide.name, guide.path, apply)


def _remove_guide(guide: SkillFile) -> _Step:
    def remove() -> None:
        guide.path.unlink()
        if guide.path.parent.name == "memdesk":
            with suppress(OSError):  # The user keeps other files there.
                guide.path.parent.rmdir()

    if guide.state == "absent":
        return f"There is no {guide.name} in {guide.path}."
    if guide.state == "the user's":
        return _USERS_FILE.format(guide.path)
    return _Change("remove", guide.name, guide.path, remove)


def _try_hook(caller: Caller, event: str, command: str) -> str | None:
    env = {**caller.env, PROBE: "working", "CLAUDE_PROJECT_DIR": str(caller.cwd)}
    payload = json.dumps({"session_id": "doctor", "hook_event_name": event}).encode()
    arguments = claude_settings.hook_arguments(command)
    try:
        done = subprocess.run(arguments, input=payload, env=env, capture_output=True, timeout=_TIMEOUT, check=False)
    except subprocess.TimeoutExpired:
        return f"The {event} hook took over {_TIMEOUT} s. Run `memdesk service stop`, then try again."
    except OSError as error:
        return f"The {event} hook does not run: {error.strerror}. Run `memdesk init` to repair it."
    if done.stdout == b"working":
        return None
    if cause := done.stderr.decode(errors="replace").strip():
        return f"The {event} hook does not run: {cause.splitlines()[-1]}. Run `memdesk init` to repair it."
    return f"The {event} hook fails. The other findings say why."


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
