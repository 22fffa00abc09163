"""Adds and removes memdesk's hooks, MCP server, skill and agent in Claude Code, and reports each step."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path

from memdesk.config.caller import Caller
from memdesk.hosts.claude_code import mcp_config, plugin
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
from memdesk.hosts.protocol import Findings
from memdesk.model.errors import MemdeskError
from memdesk.text.strings import count
from memdesk_hooks import __version__

_FROM_PLUGIN = "The skill, the agent and the MCP server come from the plugin. Without it, run `memdesk init` again."
_UPDATE_PLUGIN = f"Run `claude plugin marketplace update memdesk`, then `claude plugin update {plugin.ID}`."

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
    return bool(installed_commands(read_settings(settings_path(caller))) or plugin.find_plugin(caller))


def install(caller: Caller, *, dry_run: bool = False) -> list[str]:
    """Beside the plugin, this wires only the hooks. The plugin's own then do nothing, which its other parts cannot."""
    if _plugin_serves_user(caller):
        return apply_steps([_add_hooks(caller), _FROM_PLUGIN, *_copies(caller)], dry_run=dry_run)
    return apply_steps([_add_hooks(caller), _add_server(caller), *map(add_guide, skill_files(caller))], dry_run=dry_run)


def uninstall(caller: Caller) -> list[str]:
    steps = [_remove_hooks(caller), _remove_server(caller), *map(remove_guide, skill_files(caller))]
    if plugin.is_enabled(read_settings(settings_path(caller))):
        steps.append(f"Turned the plugin off. To delete its files, run `claude plugin uninstall {plugin.ID}`.")
    elif plugin.find_plugin(caller):
        steps.append(f"This project still has the plugin. Remove it with `claude plugin uninstall {plugin.ID}`.")
    return apply_steps(steps)


def problems(caller: Caller) -> list[str]:
    """List what is wrong with the MCP server's entry, the skill and the agent, each with its next step."""
    if plugin.find_plugin(caller) and plugin.finds_program(caller):
        remedy = "`memdesk init` removes that copy." if _plugin_serves_user(caller) else "Keep only one of them."
        return [f"The {copy.what} is in the plugin and also in {copy.path}. {remedy}" for copy in _copies(caller)]
    return faults_in([partial(_add_server, caller), *(partial(add_guide, guide) for guide in skill_files(caller))])


def check_hooks(caller: Caller, root: Path) -> Findings:
    """Read how the hooks are wired, and run each one. `root` is the checkout, whose own settings may interfere."""
    path = settings_path(caller)
    settings = read_settings(path)
    commands, files = installed_commands(settings), {path: settings}
    if from_plugin := None if commands else plugin.find_plugin(caller):
        if not plugin.finds_program(caller):
            raise MemdeskError("The plugin cannot find memdesk. Put it on the PATH, or run `memdesk init`.")
        wired = read_settings(from_plugin / "hooks" / "hooks.json")
        commands = installed_commands(wired, lambda command: "hook.sh" in command)
        caller = Caller({**caller.env, "CLAUDE_PLUGIN_ROOT": str(from_plugin)}, caller.cwd)
        if commands.keys() != MATCHERS.keys():
            raise MemdeskError(f"The plugin in {from_plugin} lacks some of them. {_UPDATE_PLUGIN}")
    if not commands:
        raise MemdeskError(f"They are not in {path}. Run `memdesk init`.")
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
    if from_plugin and not problems:
        yield "ok", f"All {len(events)} run as they are wired in the plugin, in {from_plugin}."
        if read_settings(from_plugin / ".claude-plugin" / "plugin.json").get("version") != __version__:
            yield "warning", f"The plugin is not of memdesk's version, {__version__}. {_UPDATE_PLUGIN}"
    elif not problems:
        yield "ok", f"All {len(events)} run as they are wired in {path}."
        if missing:
            needed = " and ".join(missing)
            yield "warning", f"Guards and recall at each round of tool calls need {needed}. Run `memdesk init`."
        elif commands["Stop"] != [claude_settings.hook_command("Stop")]:
            yield "warning", "They belong to another install of memdesk. `memdesk init` points them at this one."


def _plugin_serves_user(caller: Caller) -> bool:
    """Say whether the plugin works in every project."""
    return plugin.is_enabled(read_settings(settings_path(caller))) and plugin.finds_program(caller)


def _copies(caller: Caller) -> list[Change]:
    """Plan the removal of what `init` has added and the plugin has too."""
    steps = [_remove_server(caller), *map(remove_guide, skill_files(caller))]
    return [step for step in steps if isinstance(step, Change)]


def _add_hooks(caller: Caller) -> Step:
    path = settings_path(caller)
    before = read_settings(path)
    after = claude_settings.with_hooks(before, cursor=(caller.user_home / ".cursor").is_dir())
    if after == before:
        return f"The hooks are already in {path}."
    return Change(
        "update" if installed_commands(before) else "add", "hooks", path, partial(write_settings, path, after)
    )


def _remove_hooks(caller: Caller) -> Step:
    path = settings_path(caller)
    before = read_settings(path)
    after = plugin.disabled(claude_settings.without_hooks(before))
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
