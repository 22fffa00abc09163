"""memdesk's MCP server in Codex CLI's config.toml, and whether Codex trusts the hooks. Trust is only ever read."""

import json
import re
import subprocess
import sys
import tomllib
from contextlib import suppress
from pathlib import Path

from memdesk.config.caller import Caller
from memdesk.config.loading import FIELDS
from memdesk.hosts.claude_code import mcp_config, plugin
from memdesk.hosts.claude_code.settings import is_ours
from memdesk.hosts.config_files import names_memdesk, read_file, server_entry, text_step
from memdesk.hosts.install_steps import USERS_SERVER, Step
from memdesk.hosts.json_lines import Json, as_object, decode, objects
from memdesk.model.errors import MemdeskError
from memdesk.threads import in_thread

_PASSED = ["MEMDESK_HOME", "CLAUDE_CONFIG_DIR", *(f"MEMDESK_{key.upper()}" for key in FIELDS)]
"""Codex gives a server only the variables that its entry names."""
_TABLE = re.compile(r"(?:^\r?\n)?^[ \t]*\[mcp_servers\.\"?memdesk\"?(?:\..*)?\].*\n?(?:(?![ \t]*\[).*\n?)*", re.M)
_ASKING_SECONDS = 20


def server_step(path: Path, *, adding: bool) -> Step:
    import tomlkit  # No hook needs it.

    text = read_file(path) if adding or names_memdesk(path) else ""
    try:
        config = _parse(text)
    except (ValueError, RecursionError) as error:
        raise MemdeskError(f"{path} is not valid TOML ({error}). Fix it first; nothing was changed.") from None
    servers = as_object(config.get("mcp_servers"))
    present = servers.get(mcp_config.NAME)
    if not mcp_config.is_ours(present) and (present or not adding):
        return USERS_SERVER.format(path)
    others = {name: server for name, server in servers.items() if name != mcp_config.NAME}
    if not adding:
        after, wanted = _TABLE.sub(_comments_of, text), others
    elif present:
        document = tomlkit.parse(text)
        if present.get("command") != sys.executable:
            document["mcp_servers"][mcp_config.NAME]["command"] = sys.executable
        after, wanted = document.as_string(), others | {mcp_config.NAME: present | {"command": sys.executable}}
    else:
        entry, env = server_entry("codex") | {"env_vars": _PASSED}, tomlkit.inline_table()
        env.update(as_object(entry["env"]))
        table = ("\n" if text else "") + tomlkit.dumps({"mcp_servers": {mcp_config.NAME: entry | {"env": env}}})
        after, wanted = (
            text + table.replace("\n", "\r\n" if "\r\n" in text else "\n"),
            others | {mcp_config.NAME: entry},
        )
    with suppress(ValueError):
        if _parse(after) == config | {"mcp_servers": wanted}:
            return text_step("MCP server", path, after, adding=adding)
    raise MemdeskError(f"Write each server in {path} as a table, [mcp_servers.NAME], first; nothing was changed.")


def has_plugin(path: Path) -> bool:
    with suppress(ValueError, RecursionError):  # `server_step` reports that.
        return as_object(as_object(_parse(read_file(path)).get("plugins")).get(plugin.ID)).get("enabled") is True
    return False


def trust_problem(caller: Caller, folder: Path, expected: int, *, of_plugin: bool = False) -> str:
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
    return {"mcp_servers": {}} | tomllib.loads(text.removeprefix("\ufeff"))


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
