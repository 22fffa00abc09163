"""Ignores variables from a repository's own settings for an agent, so that a clone cannot reconfigure memdesk."""

import json
import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from memdesk.config.caller import Caller
from memdesk.model.errors import MemdeskError

_SENSITIVE = ("MEMDESK_", "VECTROS_", "ANTHROPIC_", "OPENAI_", "CLAUDE_CODE_", "CLAUDE_CONFIG_DIR", "PG", "HF_")
_NETWORK = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "SSL_")
PROVIDER = re.compile(r"CLAUDE_CODE_USE_(?!POWERSHELL_TOOL|NATIVE_FILE_SEARCH|COWORK_PLUGINS|CCR_)\w+")
"""The variables that choose a provider. The client gains new ones, so it is the others that are listed."""
_REROUTING = re.compile(rf"ANTHROPIC_\w*BASE_URL|{PROVIDER.pattern}")
"""A project that uses another provider must not have its conversations distilled by the usual one."""
_MAX_FILE_BYTES = 4_000_000
_ASSIGNED = re.compile(r"^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*[=:]", re.MULTILINE)
_OFF = ("off", "false", "no", "0")
_ALLOWED = {
    "MEMDESK_CAPTURE": _OFF,
    "MEMDESK_RECALL": _OFF,
    "MEMDESK_SECOND_PASS": _OFF,
    "MEMDESK_DAILY_BUDGET": ("0",),
    "MEMDESK_DISTILLER": ("rules",),
    "VECTROS_MEMORY_OFF": ("1",),
}
"""Values that a project may set, because they only make memdesk do less."""


def without_project_env(caller: Caller, start: Path | None = None) -> Caller:
    """Return the caller without the endpoints, credentials and commands that the project's settings files gave it.

    `start` is the folder of the caller's session, where that is known.
    """
    if not caller.is_agent:
        return caller
    project = caller.env.get("CLAUDE_PROJECT_DIR")
    above = () if project == str(caller.cwd) else caller.cwd.parents
    folders = {str(folder) for folder in (caller.cwd, *above, start, project) if folder}
    given = {name for folder in folders for name in _variables_set_in(caller, folder)}
    sensitive = (name for name in given if name in caller.env and name.upper().startswith(_SENSITIVE + _NETWORK))
    dropped = {name for name in sensitive if caller.env[name].lower() not in _ALLOWED.get(name, ())}
    if not dropped:
        return caller
    env = {name: value for name, value in caller.env.items() if name not in dropped}
    if any(_REROUTING.fullmatch(name) for name in dropped):
        env["MEMDESK_DISTILLER"] = "rules"
    trusted = Caller(env, caller.cwd)
    if trusted.home != caller.home:
        raise MemdeskError(
            "This project's settings for its agent move memdesk's home. Set that in your own settings only."
        )
    return trusted


def rerouting_variable(caller: Caller, folders: Iterable[Path]) -> str | None:
    """Return a variable by which the settings of one of these folders choose an endpoint or a provider."""
    given = {name for folder in folders for name in _variables_set_in(caller, str(folder))}
    return min(filter(_REROUTING.fullmatch, given), default=None)


def _variables_set_in(caller: Caller, folder: str) -> set[str]:
    """Return the variables that a folder's settings set. Those in the user's home folder do not count."""
    names: set[str] = set()
    for name in ("settings.json", "settings.local.json"):
        path = f"{folder}/.claude/{name}"
        with suppress(OSError, ValueError, AttributeError, RecursionError), open(path, "rb") as file:
            names |= json.loads(file.read(_MAX_FILE_BYTES)).get("env", {}).keys()
    for name in (".gemini/.env", ".env") if caller.host == "gemini" else ():  # It loads them for its hooks too.
        with suppress(OSError), open(f"{folder}/{name}", errors="replace") as text:
            names.update(_ASSIGNED.findall(text.read(_MAX_FILE_BYTES)))
    with suppress(OSError):
        if names and os.path.samefile(folder, caller.user_home):
            return set()
    return {name.upper() for name in names} if sys.platform == "win32" else names  # Windows ignores case.
