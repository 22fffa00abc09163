"""memdesk's hooks and MCP server in the files of the agents other than Claude Code."""

import shlex
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from memdesk.hosts import jsonc
from memdesk.hosts.claude_code import mcp_config
from memdesk.hosts.claude_code.settings import UNLESS_GUARDS, is_ours, without_hooks
from memdesk.hosts.install_steps import SHIPPED, Change, Step, replace_file
from memdesk.hosts.protocol import EventKind
from memdesk.model.errors import MemdeskError
from memdesk.text.json_values import Json, as_object, objects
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
    return _parse(read_file(path), path)


@dataclass(frozen=True, slots=True)
class ConfigFile:
    """One of an agent's files, with the functions that put memdesk into its text and take it out."""

    what: str
    path: Path
    add: Callable[[str], str]
    remove: Callable[[str], str]

    def adding(self) -> Step:
        before = read_file(self.path)
        if (after := self.add(before)) == before:
            return f"{self.path} has the {self.what} already."
        verb = "add" if self.remove(before) == before else "update"
        return Change(verb, self.what, self.path, partial(replace_file, self.path, after))

    def removal(self) -> Change | None:
        """A file that is as `init` left it gets its earlier bytes back. One that `init` made is deleted."""
        before = read_file(self.path) if names_memdesk(self.path) else ""
        if (after := self.remove(before)) == before:
            return None
        for backup in sorted(self.path.parent.glob(f"{self.path.name}.memdesk-*.bak"), reverse=True):
            with suppress(MemdeskError, OSError):
                if self.remove(earlier := read_file(backup)) == earlier and self.add(earlier) == before:
                    return Change("remove", self.what, self.path, partial(replace_file, self.path, earlier))
        if "".join(after.split()) in ("", "{}") and not self.path.is_symlink():
            return Change("remove", self.what, self.path, self.path.unlink)
        return Change("remove", self.what, self.path, partial(replace_file, self.path, after))


def json_file(what: str, path: Path, add: Callable[[Json, Path], Json], remove: Callable[[Json], Json]) -> ConfigFile:
    return ConfigFile(
        what,
        path,
        lambda text: jsonc.rewrite(text, add(_parse(text, path), path)),
        lambda text: jsonc.rewrite(text, remove(_parse(text, path))),
    )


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


def hook_commands(config: Json) -> dict[str, list[str]]:
    """Return memdesk's commands by event. A hook stands in a block or, for Copilot CLI, directly in the list."""
    found = {}
    for event, blocks in as_object(config.get("hooks")).items():
        hooks = (hook for block in objects(blocks) for hook in objects(block.get("hooks", [block])))
        found[event] = [hook["command"] for hook in hooks if is_ours(str(hook.get("command")))]
    return found


def with_server(config: Json, path: Path, entry: Json) -> Json:
    """Return the config with memdesk's server. What the user added to it stays, as does a server of their own."""
    servers = mcp_config.checked(config, path).get("mcpServers", {})
    return mcp_config.with_server(config | {"mcpServers": {mcp_config.NAME: entry} | servers})


def _parse(text: str, path: Path) -> Json:
    try:
        config = jsonc.loads(text)
    except (ValueError, RecursionError) as error:
        raise MemdeskError(f"{path} is not valid JSON ({error}). Fix it first; nothing was changed.") from None
    if not isinstance(config, dict):
        raise MemdeskError(f"{path} does not hold a JSON object. Fix it first; nothing was changed.")
    return config
