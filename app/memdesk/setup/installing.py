"""Adding and removing memdesk's own entries in Claude Code. Each step says in a line what it did, or would do."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from memdesk.claude import servers, wiring
from memdesk.claude.guides import Guide, guides
from memdesk.config.caller import Caller
from memdesk.db.files import write_atomically
from memdesk.model.errors import MemdeskError, explain

_WORDS = {"add": ("Added", "to"), "update": ("Updated", "in"), "remove": ("Removed", "from")}


@dataclass(frozen=True, slots=True)
class _Change:
    verb: str
    what: str
    path: Path
    apply: Callable[[], Path | None]
    """Returns the backup, if it made one."""


_Step = _Change | str
"""Text says why there is nothing to do."""


def is_installed(caller: Caller) -> bool:
    return bool(wiring.wired(wiring.read_settings(wiring.settings_path(caller))))


def install(caller: Caller, *, dry_run: bool = False) -> list[str]:
    return _carry_out([_add_hooks(caller), _add_server(caller), *map(_add_guide, guides(caller))], dry_run=dry_run)


def uninstall(caller: Caller) -> list[str]:
    return _carry_out([_remove_hooks(caller), _remove_server(caller), *map(_remove_guide, guides(caller))])


def problems(caller: Caller) -> list[str]:
    """What is wrong with the MCP server's entry, the skill and the agent, each with its next step."""
    found = []
    for plan in (partial(_add_server, caller), *(partial(_add_guide, guide) for guide in guides(caller))):
        try:
            step = plan()
        except (MemdeskError, OSError) as error:
            found.append(explain(error))
            continue
        if isinstance(step, _Change):
            fault = "is missing from" if step.verb == "add" else "is from another install of memdesk in"
            found.append(f"The {step.what} {fault} {step.path}. Run `memdesk init`.")
    return found


def _carry_out(steps: Sequence[_Step], *, dry_run: bool = False) -> list[str]:
    for step in steps:
        if isinstance(step, _Change):
            _check_writable(step.path)
    return [step if isinstance(step, str) else _take(step, dry_run) for step in steps]


def _take(change: _Change, dry_run: bool) -> str:
    done, preposition = _WORDS[change.verb]
    where = f"the {change.what} {preposition} {change.path}."
    if dry_run:
        return f"Would {change.verb} {where}"
    backup = change.apply()
    return f"{done} {where}" + (f" Its backup is {backup.name}." if backup else "")


def _check_writable(path: Path) -> None:
    folder = next(parent for parent in path.resolve().parents if os.path.lexists(parent))
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise MemdeskError(f"{folder} is not a folder that you can write to. Mend that first; nothing was changed.")


def _add_hooks(caller: Caller) -> _Step:
    path = wiring.settings_path(caller)
    before = wiring.read_settings(path)
    after = wiring.with_hooks(before)
    if after == before:
        return f"The hooks are already in {path}."
    return _Change(
        "update" if wiring.wired(before) else "add", "hooks", path, partial(wiring.write_settings, path, after)
    )


def _remove_hooks(caller: Caller) -> _Step:
    path = wiring.settings_path(caller)
    before = wiring.read_settings(path)
    after = wiring.without_hooks(before)
    if after == before:
        return f"{path} has no hooks of memdesk's."
    return _Change("remove", "hooks", path, partial(wiring.write_settings, path, after))


def _add_server(caller: Caller) -> _Step:
    path = servers.servers_path(caller)
    config = servers.read_servers(path)
    present = servers.entry(config)
    if servers.with_server(config) == config:
        return f"The MCP server is already in {path}." if servers.is_ours(present) else _own_server(path)
    apply = partial(servers.change_servers, path, servers.with_server)
    return _Change("update" if present else "add", "MCP server", path, apply)


def _remove_server(caller: Caller) -> _Step:
    path = servers.servers_path(caller)
    present = servers.entry(servers.read_servers(path))
    if not servers.is_ours(present):
        return _own_server(path) if present else f"{path} has no MCP server of memdesk's."
    return _Change("remove", "MCP server", path, partial(servers.change_servers, path, servers.without_server))


def _own_server(path: Path) -> str:
    return f'Left the MCP server "{servers.NAME}" in {path} alone: it is your own.'


def _add_guide(guide: Guide) -> _Step:
    match guide.state:
        case "current":
            return f"The {guide.name} is already in {guide.path}."
        case "the user's":
            return f"{_own_guide(guide)} For memdesk's {guide.name}, remove it and run `memdesk init` again."
        case state:
            apply = partial(write_atomically, guide.path, guide.text.encode())
            return _Change("add" if state == "absent" else "update", guide.name, guide.path, apply)


def _remove_guide(guide: Guide) -> _Step:
    def remove() -> None:
        guide.path.unlink()
        if guide.path.parent.name == "memdesk":
            with suppress(OSError):  # The user keeps other files there.
                guide.path.parent.rmdir()

    match guide.state:
        case "absent":
            return f"There is no {guide.name} in {guide.path}."
        case "the user's":
            return _own_guide(guide)
        case _:
            return _Change("remove", guide.name, guide.path, remove)


def _own_guide(guide: Guide) -> str:
    return f"Left {guide.path} alone: you wrote or edited it."
