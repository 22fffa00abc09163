"""memdesk's MCP server in Codex CLI's config.toml, and whether Codex trusts the hooks. Trust is only ever read."""

import json
import re
import subprocess
import sys
import tomllib
from contextlib import suppress
from functools import partial
from pathlib import Path

from memdesk.config.caller import Caller
from memdesk.config.loading import FIELDS
from memdesk.hosts.claude_code import mcp_config, plugin
from memdesk.hosts.claude_code.mcp_config import NAME
from memdesk.hosts.claude_code.settings import is_ours
from memdesk.hosts.config_files import ConfigFile, names_memdesk, read_file, server_entry
from memdesk.model.errors import MemdeskError
from memdesk.text.json_values import Json, as_object, decode, objects
from memdesk.threads import in_thread

PASSED = ["MEMDESK_HOME", "CLAUDE_CONFIG_DIR", *(f"MEMDESK_{key.upper()}" for key in FIELDS)]
"""Codex gives a server only the variables that its entry names."""
_TABLE = re.compile(r"(?:^\r?\n)?^[ \t]*\[mcp_servers\.\"?memdesk\"?(?:\..*)?\].*\n?(?:(?![ \t]*\[).*\n?)*", re.M)
_ASKING_SECONDS = 20
_BOM = "\ufeff"


def server_file(path: Path) -> ConfigFile:
    return ConfigFile("MCP server", path, partial(_edit, path, True), partial(_edit, path, False))


def has_plugin(path: Path) -> bool:
    with suppress(ValueError, RecursionError):  # `_edit` reports that.
        config = _parse(read_file(path) if names_memdesk(path) else "")
        return as_object(as_object(config.get("plugins")).get(plugin.ID)).get("enabled") is True
    return False


def trust_problem(caller: Caller, folder: Path, expected: int, *, of_plugin: bool) -> str:
    """Ask Codex about memdesk's hooks. How it hashes a hook is its own affair."""
    try:
        listed = _list_hooks(caller, folder)
    except OSError:  # A timeout too.
        return "`codex app-server` did not say whether it trusts the hooks."
    ours = [hook for hook in listed if is_ours(str(hook.get("command")))]
    if of_plugin:
        ours = [hook for hook in listed if hook.get("pluginId") == plugin.ID]
    running = [hook for hook in ours if hook.get("enabled") and hook.get("trustStatus") in ("trusted", "managed")]
    if len(running) < expected:
        return f"{expected - len(running)} of the {expected} hooks are not trusted or are turned off, and are skipped."
    return ""


def _parse(text: str) -> Json:
    return {"mcp_servers": {}} | tomllib.loads(text.removeprefix(_BOM), parse_float=str)


def _edit(path: Path, adding: bool, text: str) -> str:
    """Return the text with or without memdesk's server. A server of the user's own by that name stays."""
    import tomlkit  # No hook needs it.

    try:
        config = _parse(text)
    except (ValueError, RecursionError) as error:
        raise MemdeskError(f"{path} is not valid TOML ({error}). Fix it first; nothing was changed.") from None
    others = dict(as_object(config["mcp_servers"]))
    present = others.pop(NAME, None)
    entry = as_object(present) or server_entry("codex") | {"env_vars": PASSED}
    wanted = config | {"mcp_servers": others | {NAME: entry | {"command": sys.executable}} if adding else others}
    if (present is not None and not mcp_config.is_ours(present)) or wanted == config:
        return text
    if adding:
        (env := tomlkit.inline_table()).update(as_object(entry.get("env")))
        table = ("\n" if text else "") + tomlkit.dumps({"mcp_servers": {NAME: entry | {"env": env}}})
        after = text + table.replace("\n", "\r\n" if "\r\n" in text else "\n")
    else:
        after = _TABLE.sub(_comments_of, text)
    with suppress(ValueError):
        if _parse(after) == wanted:
            return after
    with suppress(ValueError, TypeError):  # The entry is there already, or the servers are in an inline table.
        document = tomlkit.parse(text.removeprefix(_BOM))
        if not adding:
            del document["mcp_servers"][NAME]
        elif present:
            document["mcp_servers"][NAME]["command"] = sys.executable
        else:
            document["mcp_servers"][NAME] = entry
        after = (_BOM if text.startswith(_BOM) else "") + document.as_string()
        if _parse(after) == wanted:
            return after
    raise MemdeskError(f"Write each server in {path} as a table, [mcp_servers.NAME], first; nothing was changed.")


def _comments_of(table: re.Match[str]) -> str:
    """Return the table's comments, and the lines after its last value. tomlkit would drop those with the table."""
    lines = table[0].splitlines(keepends=True)
    last = max(at for at, line in enumerate(lines) if line.strip()[:1] not in ("", "#"))
    return "".join(line for at, line in enumerate(lines) if at > last or line.lstrip().startswith("#"))


def _list_hooks(caller: Caller, folder: Path) -> list[Json]:
    if not (program := caller.which("codex")):
        raise FileNotFoundError
    requests = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "memdesk", "version": "1"}}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(folder)]}},
    ]
    pipe, command = subprocess.PIPE, [program, "app-server"]
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, cwd=folder, env=caller.env
    ) as it:
        try:
            assert it.stdin and it.stdout
            it.stdin.write("".join(f"{json.dumps(request)}\n" for request in requests).encode())
            it.stdin.flush()  # It would end without an answer if its input were closed.
            answers = (answer for answer in map(decode, it.stdout) if answer.get("id") == 2)
            answer = in_thread(lambda: next(answers, None)).result(_ASKING_SECONDS)
        finally:
            it.terminate()
    if not answer or "result" not in answer:
        raise ConnectionError
    return [hook for place in objects(as_object(answer["result"]).get("data")) for hook in objects(place.get("hooks"))]
