"""Adding and removing memdesk's own entries in Claude Code. Each step says in a line what it did, or would do."""

from memdesk.claude import wiring
from memdesk.config.caller import Caller


def is_installed(caller: Caller) -> bool:
    return bool(wiring.wired(wiring.read_settings(wiring.settings_path(caller))))


def install(caller: Caller, *, dry_run: bool = False) -> list[str]:
    path = wiring.settings_path(caller)
    before = wiring.read_settings(path)
    after = wiring.with_hooks(before)
    if after == before:
        return [f"The hooks are already in {path}."]
    if dry_run:
        return [f"Would add hooks for {', '.join(wiring.wired(after))} to {path}."]
    backup = wiring.write_settings(path, after)
    return [f"Added the hooks to {path}." + (f" Its backup is {backup.name}." if backup else "")]


def uninstall(caller: Caller) -> list[str]:
    path = wiring.settings_path(caller)
    before = wiring.read_settings(path)
    after = wiring.without_hooks(before)
    if after == before:
        return [f"{path} has no hooks of memdesk's."]
    wiring.write_settings(path, after)
    return [f"Removed the hooks from {path}."]
