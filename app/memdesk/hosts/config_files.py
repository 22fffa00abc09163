"""memdesk's hooks and MCP server in the files of the agents other than Claude Code."""

import shlex
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from memdesk.db.files import write_atomically
from memdesk.hosts import jsonc
from memdesk.hosts.claude_code import mcp_config
from memdesk.hosts.claude_code.settings import UNLESS_GUARDS, is_ours, without_hooks
from memdesk.hosts.install_steps import SHIPPED, Change, Step, back_up
from memdesk.hosts.json_lines import Json, as_object, objects
from memdesk.hosts.protocol import EventKind
from memdesk.model.errors import MemdeskError
from memdesk_hooks.fallback import user_message
from memdesk_hooks.paths import HOST

_GONE = "memdesk is not working: its Python or its install is gone. Install it again and run `memdesk init`."


def hook_command(host: str, event: str, kind: EventKind) -> str:
    """Return a command that exits 0 whatever happens: on one host or another, each other status blocks the turn.

    An agent may run it in the user's own shell, so it holds nothing that only `sh` reads.
    """
    words = [sys.executable, "-I", "-S", str(SHIPPED / "launch.py"), event, host]
    if sys.platform == "win32":
        quoted = ("'{}'".format(word.replace("'", "''")) for word in words)
        return f"try {{ & {' '.join(quoted)} }} catch {{}}; exit 0"
    if kind == "command":
        words = ["/bin/sh", "-c", f'{UNLESS_GUARDS}exec "$@"', "memdesk", *words]
    otherwise = ["echo", user_message(host, _GONE)] if kind == "session_start" else ["true"]
    return f"{shlex.join(words)} || {shlex.join(otherwise)}"


def shell_arguments(command: str) -> list[str]:
    return ["powershell", "-NoProfile", "-Command", command] if sys.platform == "win32" else ["/bin/sh", "-c", command]


def server_entry(host: str) -> Json:
    return {"command": sys.executable, "args": [*mcp_config.ARGUMENTS, "--agent", host], "env": {HOST: host}}


def read_file(path: Path) -> str:
    """Return the text with its own line ends. A missing file is empty."""
    try:
        return path.read_bytes().decode()
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except UnicodeDecodeError:
        raise MemdeskError(f"{path} is not in UTF-8. Fix it first; nothing was changed.") from None


def names_memdesk(path: Path) -> bool:
    """Whether the file may hold something of memdesk's. Any other need not be parsed, and may be broken."""
    return path.is_file() and b"memdesk" in path.read_bytes()


def read_json(path: Path) -> Json:
    try:
        config = jsonc.loads(read_file(path))
    except (ValueError, RecursionError) as error:
        raise MemdeskError(f"{path} is not valid JSON ({error}). Fix it first; nothing was changed.") from None
    if not isinstance(config, dict):
        raise MemdeskError(f"{path} does not hold a JSON object. Fix it first; nothing was changed.")
    return config


def text_step(what: str, path: Path, after: str, *, adding: bool) -> Step:
    """Plan to give the file that text. A file that would hold nothing is removed."""
    before = read_file(path)
    if after == before:
        return f"{path} has the {what} already." if adding else f"{path} has no {what} of memdesk's."
    verb = "remove" if not adding else "update" if is_ours(before) or '"-m", "memdesk"' in before else "add"
    return Change(verb, what, path, partial(_write, path, after))


def json_step(what: str, path: Path, change: Callable[[Json, Path], Json], *, adding: bool) -> Step:
    before = read_file(path)
    config = read_json(path) if adding or names_memdesk(path) else {}
    wanted = change(config, path)
    return text_step(what, path, before if wanted == config else jsonc.rewrite(before, wanted), adding=adding)


def with_blocks(config: Json, path: Path, blocks: Mapping[str, Json]) -> Json:
    """Return the config with memdesk's block for each event. One keeps its place, by which Codex knows its trust."""
    hooks = config.get("hooks", {})
    if not isinstance(hooks, dict) or not all(isinstance(hooks.get(event, []), list) for event in blocks):
        raise MemdeskError(f'"hooks" in {path} is not an object of lists. Fix it first; nothing was changed.')
    changed = without_hooks(config).get("hooks", {})
    for event, block in blocks.items():
        before, others = hooks.get(event, []), changed.get(event, [])
        place = next((at for at, one in enumerate(others) if before[at] != one), len(others))
        changed[event] = [*others[:place], block, *others[place:]]
    return config | {"hooks": changed}


def without_blocks(config: Json, path: Path) -> Json:
    return without_hooks(config) if isinstance(config.get("hooks"), dict) else config


def hook_commands(config: Json) -> dict[str, list[str]]:
    """Return memdesk's commands by event. A hook stands in a block or, for Copilot CLI, directly in the list."""
    found = {}
    for event, blocks in as_object(config.get("hooks")).items():
        hooks = (hook for block in objects(blocks) for hook in objects(block.get("hooks", [block])))
        found[event] = [hook["command"] for hook in hooks if is_ours(str(hook.get("command")))]
    return found


def with_server(config: Json, path: Path, entry: Json) -> Json:
    """Return the config with memdesk's server. What the user added to it stays, as does a server of their own."""
    if not isinstance(servers := config.get("mcpServers", {}), dict):
        raise MemdeskError(f'"mcpServers" in {path} is not an object. Fix it first; nothing was changed.')
    return mcp_config.with_server(config | {"mcpServers": {mcp_config.NAME: entry} | servers})


def without_server(config: Json, path: Path) -> Json:
    return mcp_config.without_server(config) if isinstance(config.get("mcpServers"), dict) else config


def _write(path: Path, text: str) -> Path | None:
    if "".join(text.split()) in ("", "{}") and not path.is_symlink():
        path.unlink()
        return None
    backup = back_up(path)
    write_atomically(path, text.encode(errors="backslashreplace"))
    return backup
