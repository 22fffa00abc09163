"""Adds and removes memdesk's hooks, MCP server, skill and agent in Claude Code, and reports each step."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal

from memdesk.config.caller import Caller
from memdesk.hosts.claude_code import mcp_config
from memdesk.hosts.claude_code import settings as claude_settings
from memdesk.hosts.claude_code.settings import (
    MATCHERS,
    installed_commands,
    read_settings,
    settings_path,
    write_settings,
)
from memdesk.hosts.install_steps import (
    SHIPPED,
    USERS_SERVER,
    Change,
    SkillFile,
    Step,
    add_guide,
    apply_steps,
    faults_in,
    remove_guide,
    try_hooks,
)
from memdesk.model.errors import MemdeskError
from memdesk.text.strings import count

_ADDED_EVENTS = ("PreToolUse", "PostToolBatch")
"""An install that has PostToolUse in place of these still works."""


def skill_files(caller: Caller) -> list[SkillFile]:
    return [
        SkillFile("skill", SHIPPED / "SKILL.md", caller.claude_dir / "skills" / "memdesk" / "SKILL.md"),
        SkillFile(
            "memory-keeper agent", SHIPPED / "memory-keeper.md", caller.claude_dir / "agents" / "memory-keeper.md"
        ),
    ]


def is_present(caller: Caller) -> bool:
    """memdesk's home lies in Claude Code's folder by default, so a folder with nothing else in it does not count."""
    is_used = caller.claude_dir.is_dir() and os.listdir(caller.claude_dir) != ["memdesk"]
    return is_used or bool(caller.which("claude"))


def is_installed(caller: Caller) -> bool:
    return bool(installed_commands(read_settings(settings_path(caller))))


def install(caller: Caller, *, dry_run: bool = False) -> list[str]:
    return apply_steps([_add_hooks(caller), _add_server(caller), *map(add_guide, skill_files(caller))], dry_run=dry_run)


def uninstall(caller: Caller) -> list[str]:
    return apply_steps([_remove_hooks(caller), _remove_server(caller), *map(remove_guide, skill_files(caller))])


def problems(caller: Caller) -> list[str]:
    """List what is wrong with the MCP server's entry, the skill and the agent, each with its next step."""
    return faults_in([partial(_add_server, caller), *(partial(add_guide, guide) for guide in skill_files(caller))])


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
        problems += try_hooks(caller, {event: claude_settings.hook_arguments(commands[event][0]) for event in events})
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


def _add_hooks(caller: Caller) -> Step:
    path = settings_path(caller)
    before = read_settings(path)
    after = claude_settings.with_hooks(before)
    if after == before:
        return f"The hooks are already in {path}."
    return Change(
        "update" if installed_commands(before) else "add", "hooks", path, partial(write_settings, path, after)
    )


def _remove_hooks(caller: Caller) -> Step:
    path = settings_path(caller)
    before = read_settings(path)
    after = claude_settings.without_hooks(before)
    if after == before:
        return f"{path} has no hooks of memdesk's."
    return Change("remove", "hooks", path, partial(write_settings, path, after))


def _add_server(caller: Caller) -> Step:
    path = mcp_config.servers_path(caller)
    config = mcp_config.read_servers(path)
    present = mcp_config.entry(config)
    if mcp_config.with_server(config) == config:
        return f"The MCP server is already in {path}." if mcp_config.is_ours(present) else USERS_SERVER.format(path)
    apply = partial(mcp_config.change_servers, path, mcp_config.with_server)
    return Change("update" if present else "add", "MCP server", path, apply)


def _remove_server(caller: Caller) -> Step:
    path = mcp_config.servers_path(caller)
    present = mcp_config.entry(mcp_config.read_servers(path))
    if not mcp_config.is_ours(present):
        return USERS_SERVER.format(path) if present else f"{path} has no MCP server of memdesk's."
    return Change("remove", "MCP server", path, partial(mcp_config.change_servers, path, mcp_config.without_server))
