"""memdesk's entry among Claude Code's user-wide MCP servers, which live in `.claude.json`."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from memdesk.config.caller import Caller
from memdesk.db.files import make_private_folder
from memdesk.hosts.claude_code.settings import read_settings, write_settings
from memdesk.model.errors import MemdeskError
from memdesk.text.json_values import Json, as_object

NAME = "memdesk"

ARGUMENTS = ["-P", "-E", "-m", "memdesk", "mcp"]
"""The server starts in the project's folder, and `-P` keeps that folder's modules out of it."""
_STALE_LOCK_SECONDS = 10


def servers_path(caller: Caller) -> Path:
    return (caller.claude_dir if caller.env.get("CLAUDE_CONFIG_DIR") else caller.user_home) / ".claude.json"


def read_servers(path: Path) -> Json:
    return checked(read_settings(path), path)


def checked(config: Json, path: Path) -> Json:
    if not isinstance(config.get("mcpServers", {}), dict):
        raise MemdeskError(f'"mcpServers" in {path} is not an object. Fix it first; nothing was changed.')
    return config


def entry(config: Json) -> object:
    return as_object(config.get("mcpServers")).get(NAME)


def is_ours(server: object) -> bool:
    """Say whether this is memdesk's entry, allowing for arguments or variables that the user added."""
    arguments = as_object(server).get("args")
    return isinstance(arguments, list) and arguments[: len(ARGUMENTS)] == ARGUMENTS


def with_server(config: Json) -> Json:
    """Return the config with memdesk's server. A server of the user's own by that name is left alone."""
    server = config.get("mcpServers", {}).get(NAME) or {"type": "stdio", "command": "", "args": ARGUMENTS, "env": {}}
    if not is_ours(server):
        return config
    return config | {"mcpServers": config.get("mcpServers", {}) | {NAME: server | {"command": sys.executable}}}


def without_server(config: Json) -> Json:
    if not is_ours(entry(config)):
        return config
    others = {name: server for name, server in config["mcpServers"].items() if name != NAME}
    return config | {"mcpServers": others} if others else {key: config[key] for key in config if key != "mcpServers"}


def change_servers(path: Path, change: Callable[[Json], Json]) -> Path | None:
    """Apply `change` and return the backup. Running clients write this file often, so it holds their lock."""
    with _clients_lock(path):
        return write_settings(path, change(read_servers(path)))


@contextmanager
def _clients_lock(path: Path) -> Iterator[None]:
    """Hold Claude Code's lock: a folder beside the file, which counts as abandoned after some seconds."""
    lock = make_private_folder(path.parent) / f"{path.name}.lock"
    deadline = time.monotonic() + _STALE_LOCK_SECONDS + 1
    while True:
        with suppress(FileExistsError):
            lock.mkdir()
            break
        with suppress(FileNotFoundError):
            if abs(time.time() - lock.stat().st_mtime) > _STALE_LOCK_SECONDS:
                lock.rmdir()
        if time.monotonic() > deadline:
            raise MemdeskError(f"Claude Code is holding {lock}. Close it, then run this again.")
        time.sleep(0.05)
    try:
        yield
    finally:
        with suppress(FileNotFoundError):
            lock.rmdir()
