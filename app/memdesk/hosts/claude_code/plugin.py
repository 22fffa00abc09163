"""memdesk's plugin, as Claude Code has installed it."""

import os
from contextlib import suppress
from pathlib import Path

from memdesk.config.caller import Caller
from memdesk.hosts.claude_code.settings import read_settings, settings_path
from memdesk.model.errors import MemdeskError
from memdesk.text.json_values import Json, as_object

ID = "memdesk@memdesk"


def is_enabled(settings: Json) -> bool:
    return as_object(settings.get("enabledPlugins")).get(ID) is True


def disabled(settings: Json) -> Json:
    """Return the settings as `claude plugin disable` leaves them."""
    return settings | {"enabledPlugins": settings["enabledPlugins"] | {ID: False}} if is_enabled(settings) else settings


def find_plugin(caller: Caller) -> Path | None:
    """Return the plugin's folder if it is on here: for the user, or for a project that holds the caller's folder."""
    found: list[Json] = []
    with suppress(MemdeskError, OSError):
        listed = as_object(read_settings(caller.claude_dir / "plugins" / "installed_plugins.json").get("plugins"))
        found = list(map(as_object, listed[ID])) if isinstance(listed.get(ID), list) else []
    for entry in found:
        project, settings = Path(str(entry.get("projectPath", ""))), settings_path(caller)
        if entry.get("scope") in ("project", "local") and caller.cwd.is_relative_to(project):
            settings = project / ".claude" / ("settings.local.json" if entry["scope"] == "local" else "settings.json")
        if is_enabled(read_settings(settings)):
            return Path(str(entry.get("installPath")))
    return None


def finds_program(caller: Caller) -> bool:
    """Say whether memdesk is where the plugin's `hook.sh` looks for it."""
    return bool(caller.which("memdesk")) or os.access(caller.user_home / ".local" / "bin" / "memdesk", os.X_OK)
