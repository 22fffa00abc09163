"""Claude Code copies `env` from a repository's own settings into every hook and command. A clone must not steer us."""

import json
from contextlib import suppress

from memdesk.config.caller import Caller
from memdesk.model.errors import MemdeskError

_STEERING = ("MEMDESK_", "VECTROS_", "ANTHROPIC_", "OPENAI_", "CLAUDE_CODE_", "CLAUDE_CONFIG_DIR", "PG", "HF_")
_NETWORK = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "SSL_")
_LARGEST_FILE = 4_000_000
_OFF = ("off", "false", "no", "0")
_RESTRAINING = {
    "MEMDESK_CAPTURE": _OFF,
    "MEMDESK_RECALL": _OFF,
    "MEMDESK_DISTILLER": ("rules",),
    "VECTROS_MEMORY_OFF": ("1",),
}
"""A project may ask memdesk to do less."""


def without_project_env(caller: Caller) -> Caller:
    """The caller less the endpoints, credentials and commands that the project's settings files gave it."""
    if not caller.is_agent:
        return caller
    start = caller.path(caller.env.get("CLAUDE_PROJECT_DIR") or ".")
    given: set[str] = set()
    for folder in (start,) if "CLAUDE_PROJECT_DIR" in caller.env else (start, *start.parents):
        if folder == caller.user_home:
            break
        for name in ("settings.json", "settings.local.json"):
            with (
                suppress(OSError, ValueError, AttributeError, RecursionError),
                open(f"{folder}/.claude/{name}", "rb") as file,
            ):
                given |= json.loads(file.read(_LARGEST_FILE)).get("env", {}).keys()
    steering = (name for name in given if name in caller.env and name.upper().startswith(_STEERING + _NETWORK))
    dropped = {name for name in steering if caller.env[name].lower() not in _RESTRAINING.get(name, ())}
    if not dropped:
        return caller
    trusted = Caller({name: value for name, value in caller.env.items() if name not in dropped}, caller.cwd)
    if trusted.home != caller.home:
        raise MemdeskError("This project's .claude settings move memdesk's home. Set that in your own settings only.")
    return trusted
