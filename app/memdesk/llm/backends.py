"""Chooses the model that distils, and the account that pays for it."""

import json
import os
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from memdesk.credentials.keychain import load_secret
from memdesk.hosts import get_host
from memdesk.hosts.claude_code.mcp_config import servers_path
from memdesk.hosts.claude_code.settings import read_settings, settings_path
from memdesk.hosts.project_env import PROVIDER, rerouting_variable
from memdesk.llm.claude import Claude
from memdesk.llm.headless import COMMANDS, Headless
from memdesk.llm.openai import OpenAi
from memdesk.llm.protocol import Model
from memdesk.model.activity import Session
from memdesk.model.errors import MemdeskError
from memdesk.model.records import digest
from memdesk.text.json_values import Json, as_object
from memdesk.workspace import Workspace

_KEY, _BEARER, _TOKEN = "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"
_URL = "ANTHROPIC_BASE_URL"
_OFF = ("", "0", "false", "no", "off")
_EXPORTED_URL = re.compile(rb"^\s*export\s+ANTHROPIC_BASE_URL=", re.MULTILINE)
_ENV_FILES = (".env", ".env.local", ".envrc")
_ACCOUNT = re.compile(rb'"oauthAccount":\s*\{')
_KEYCHAIN_SECONDS = 10
_LIST_PRICES = {
    "haiku-[34]|3-5-haiku": (1.0, 5.0),
    "haiku": (0.1, 0.5),
    "sonnet-4|3-[57]-sonnet": (3.0, 15.0),
    "sonnet": (2.0, 10.0),
    r"opus(-5-[6-9]|(?!-))": (4.0, 20.0),
    "fable": (8.0, 40.0),
    "": (5.0, 25.0),
}
"""By the first pattern found in the model's name. They are what Claude Code 2.1.358 charges its calls with."""
_ASSUMED_PRICES = {r"\b(mini|nano|flash|haiku)\b": (1.0, 5.0), "": (5.0, 25.0)}
"""For the other agents, which name no price. A model that memdesk does not know counts as a large one."""

_AGENTS = ("claude", *COMMANDS)


def choose_model(workspace: Workspace, session: Session | None = None, *, any_agent: bool = False) -> Model | None:
    """Return the model to call in this workspace, or None if the rules are to do the work.

    Give the `session` whenever the call carries any of its conversation: `auto` then takes only the agent that held it.
    Without one, or with `any_agent`, it goes on to the first agent that is installed.
    """
    chosen = workspace.settings.distiller
    if chosen == "rules" or workspace.rule.local:
        return None
    if chosen == "openai":
        return _make_openai(workspace)
    held_by = None
    if session and session.host in _AGENTS:
        held_by = get_host(session.host).model_options(Path(session.transcript), workspace.caller.env)
    automatic = [session.host] if session and held_by is not None else []
    if any_agent or not session:
        automatic += [agent for agent in _AGENTS if not session or agent != session.host]
    for agent in automatic if chosen == "auto" else [chosen]:
        if _rerouted_by(workspace, agent):
            return None
        if program := _find_program(workspace, agent):
            if agent == "claude":
                return _make_claude(workspace, program)
            return _make_headless(workspace, agent, program, held_by if session and session.host == agent else None)
    if chosen == "claude":
        raise MemdeskError(
            f"The `claude` distiller cannot find {workspace.settings.claude_command}. Set `claude_command` to the "
            "native program's absolute path, or `distiller` to `rules`."
        )
    if chosen != "auto":
        raise MemdeskError(f"The `{chosen}` distiller cannot find {chosen}. Put it on the PATH, or unset `distiller`.")
    return None


def describe_distiller(workspace: Workspace) -> str:
    settings = workspace.settings
    if model := choose_model(workspace):
        models = [model]
        if settings.distiller == "auto":
            others = {agent: _find_program(workspace, agent) for agent in COMMANDS if agent != model.distiller}
            models += [_make_headless(workspace, agent, program, None) for agent, program in others.items() if program]
        listed = "; ".join(f"{one.distiller} ({one.name}), paid by {one.payer}" for one in models)
        own = " Each gets only its own conversations." if len(models) > 1 else ""
        return f"{listed}, up to ${settings.daily_budget:g} a day.{own}"
    if settings.distiller == "rules":
        return "rules: no model call and no cost."
    if workspace.rule.local:
        return "rules, as this folder is `local`: no model call and no cost."
    if variable := next(filter(None, (_rerouted_by(workspace, agent) for agent in _AGENTS)), None):
        return f"rules, as this project's own files set {variable}: no model call and no cost."
    return "rules, as no coding agent's program was found: no model call and no cost."


def check_distiller(workspace: Workspace) -> None:
    """Raise if the distiller is set up in a way that cannot work. It makes no model call."""
    if isinstance(model := choose_model(workspace), Claude):
        model.check_version()


def _find_program(workspace: Workspace, agent: str) -> str | None:
    command = workspace.settings.claude_command if agent == "claude" else agent
    if sys.platform == "win32" and not command.lower().endswith(".exe"):
        command += ".exe"  # npm's batch file would cut an argument at its first line break, and expand others.
    return workspace.caller.which(str(workspace.caller.path(command)) if command.startswith("~") else command)


def _make_headless(workspace: Workspace, agent: str, program: str, held_by: Mapping[str, str] | None) -> Headless:
    entries = (entry.partition("=") for entry in workspace.settings.agent_models)
    chosen = next((model.strip() for name, _, model in entries if name.strip() == agent), "")
    return Headless(
        distiller=agent,
        name=chosen or f"{agent}'s own model",
        payer="its own account",
        route=f"{digest((agent, sorted(_routing(workspace, agent).items())), 8)}/{agent}",
        prices=next(prices for pattern, prices in _ASSUMED_PRICES.items() if re.search(pattern, chosen)),
        program=program,
        caller=workspace.caller,
        chosen=chosen,
        held_by=held_by or {},
        env=workspace.caller.env,
        timeout=workspace.settings.model_timeout_seconds,
    )


def _routing(workspace: Workspace, agent: str) -> dict[str, str]:
    """Return the caller's variables that choose the endpoint of an agent other than Claude Code."""
    env = workspace.caller.env
    return {name: env[name] for name in env if env[name] and re.fullmatch(COMMANDS[agent].routing, name)}


def _make_openai(workspace: Workspace) -> OpenAi:
    settings = workspace.settings
    host = None
    with suppress(ValueError):
        url = urlsplit(settings.openai_url)
        host = url.hostname if url.scheme in ("http", "https") else None
    if not host:
        raise MemdeskError("`openai_url` is not an http or https URL. Set it, as in http://127.0.0.1:11434/v1.")
    if not settings.openai_model:
        raise MemdeskError("The `openai` distiller has no model. Set `openai_model` to its name at that endpoint.")
    key = _without_project_files(workspace, ["MEMDESK_OPENAI_KEY"]).get("MEMDESK_OPENAI_KEY", "").strip()
    key = key or load_secret(workspace.caller, "openai", _KEYCHAIN_SECONDS) or ""
    return OpenAi(
        distiller="openai",
        name=settings.openai_model,
        payer=f"{'your key at' if key else 'whoever runs'} {host}",
        route=f"{digest(settings.openai_url, 8)}/{digest(key, 8)}",
        prices=(settings.openai_input_price, settings.openai_output_price),
        url=settings.openai_url,
        key=key,
        env=workspace.caller.env,
        timeout=settings.model_timeout_seconds,
    )


def _make_claude(workspace: Workspace, program: str) -> Claude:
    own = read_settings(settings_path(workspace.caller))
    env = _client_environment(workspace, own)
    payer, credential, subscription = _choose_credential(workspace, env, has_key_helper=bool(own.get("apiKeyHelper")))
    env = {name: env[name] for name in env if name not in (_KEY, _BEARER, _TOKEN) and not PROVIDER.fullmatch(name)}
    env |= credential
    endpoint = env.get(_URL), sorted(filter(PROVIDER.fullmatch, env))
    name = workspace.settings.claude_model
    name_in_full = env.get(f"ANTHROPIC_DEFAULT_{name.upper()}_MODEL") or name
    account = sorted(credential.items()), workspace.caller.claude_dir
    return Claude(
        distiller="claude",
        name=name,
        payer=payer,
        route=f"{digest(endpoint, 8)}/{digest(account, 8)}",
        prices=next(prices for pattern, prices in _LIST_PRICES.items() if re.search(pattern, name_in_full.lower())),
        program=program,
        env=env,
        own_settings=not subscription and _KEY not in credential,
        folder=workspace.caller.home / "run" / "nested",
        timeout=workspace.settings.model_timeout_seconds,
    )


def _client_environment(workspace: Workspace, own_settings: Json) -> dict[str, str]:
    """Return the environment that a hook would have: the caller's, with the `env` of the user's settings.json.

    A terminal lacks those variables, and without them a call would skip the user's gateway, provider or proxy.
    """
    env, given = _without_project_files(workspace, [_KEY, _BEARER, _TOKEN]), as_object(own_settings.get("env"))
    own = {
        name: value if isinstance(value, str) else json.dumps(value)
        for name, value in given.items()
        if value is not None
    }
    # The client puts its settings above the shell's. In its own children, it has done so already.
    return own | env if workspace.caller.env.get("CLAUDECODE") else env | own


def _choose_credential(
    workspace: Workspace, env: Mapping[str, str], *, has_key_helper: bool
) -> tuple[str, dict[str, str], bool]:
    """Return who pays, the one credential to give the client, and whether that is a subscription."""
    wanted = workspace.settings.claude_account
    saved = load_secret(workspace.caller, "claude", _KEYCHAIN_SECONDS) or ""
    is_key = saved.startswith("sk-ant-api") or (wanted == "api-key" and bool(saved) and not saved.startswith("sk-ant-"))
    if is_key and wanted != "subscription":
        return "your saved API key", {_KEY: saved}, False
    if saved and not is_key and wanted != "api-key":
        return "your subscription (saved token)", {_TOKEN: saved}, True
    names = (*sorted(filter(PROVIDER.fullmatch, env)), _BEARER)
    provider = {name: env[name] for name in names if env.get(name, "").lower() not in _OFF}
    if provider and wanted != "subscription":
        return f"the provider that {next(iter(provider))} names", provider, False
    if has_key_helper and env.get(_URL) and wanted != "subscription":
        return "the key that `apiKeyHelper` gives for your gateway", {}, False
    if wanted == "subscription" or (wanted == "auto" and (env.get(_TOKEN) or _is_logged_in(workspace))):
        return "your Claude subscription", {_TOKEN: env[_TOKEN]} if env.get(_TOKEN) else {}, True
    if env.get(_KEY):
        return f"the API key in {_KEY}", {_KEY: env[_KEY]}, False
    if wanted == "api-key":
        raise MemdeskError(
            f"`claude_account` is `api-key`, but there is no {_KEY} of your own: one from a project's files is "
            "never used. Save a key with `memdesk set-token`."
        )
    return "the account in Claude Code's own settings", {}, False


def _is_logged_in(workspace: Workspace) -> bool:
    """Look for a subscription's login. On macOS it is in the keychain, and only `.claude.json` shows it."""
    credentials = workspace.caller.claude_dir / ".credentials.json"
    return b'"claudeAiOauth"' in _read(credentials) or bool(_ACCOUNT.search(_read(servers_path(workspace.caller))))


def _rerouted_by(workspace: Workspace, agent: str) -> str | None:
    """Return the variable by which the project sets its own endpoint. Then neither a credential nor its text is sent.

    The files are read, because the caller may be a terminal or a session elsewhere, which lacks the variable.
    """
    caller = workspace.caller
    if agent != "claude":
        urls = [name for name in _routing(workspace, agent) if name.endswith("_URL")]
        return min(set(urls) - _without_project_files(workspace, urls).keys(), default=None)
    if caller.env.get(_URL) and _URL not in _without_project_files(workspace, [_URL]):
        return _URL
    folders = {workspace.folder, workspace.root, workspace.main} - {caller.user_home}
    if any(_EXPORTED_URL.search(_read(folder / ".envrc")) for folder in folders):
        return _URL
    return rerouting_variable(caller, folders)


def _without_project_files(workspace: Workspace, names: list[str]) -> dict[str, str]:
    """Return the caller's environment without those of `names` that may come from a project's `.env` files."""
    env = workspace.caller.env
    if not any(name in env for name in names):
        return dict(env)
    folders = {workspace.folder, workspace.root, workspace.caller.cwd} - {workspace.caller.user_home}
    written = b"\n".join(_read(folder / name) for folder in folders for name in _ENV_FILES)
    return {name: value for name, value in env.items() if name not in names or os.fsencode(value) not in written}


def _read(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_file():  # Opening a named pipe would block.
            with path.open("rb") as file:
                return file.read(16 * 2**20)
    return b""
