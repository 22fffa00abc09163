"""The Vectros part of `init`: pinning an identity, and replacing the Node package in Claude Code."""

import json
import re
import time
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from memdesk.config.caller import Caller
from memdesk.config.loading import parse, read_config
from memdesk.config.settings import Settings
from memdesk.config.vectros import SWITCHES, TUNABLES, runtime_folder, translate
from memdesk.credentials.vectros import active_alias, base_url, is_alias, read_cli_key
from memdesk.db.files import write_atomically
from memdesk.hosts.claude_code import settings as claude_settings
from memdesk.model.errors import MemdeskError
from memdesk.text.strings import one_line

_HOOK = re.compile(r"""node(?:\.exe)?["']? +["']?(.+)[/\\](?:orient|recall|evaluate|stop|capture)\.mjs["']? *$""")
_BEGIN, _END = b"<!-- VECTROS-PINNED:BEGIN", b"<!-- VECTROS-PINNED:END -->"
_FOLDER_LISTS = {"EXCLUDED_DIRECTORIES": "off_folders", "INCLUDED_DIRECTORIES": "allow_folders"}


@dataclass(frozen=True, slots=True)
class NodePackage:
    """What the Node package has installed in Claude Code."""

    folder: Path
    is_wired: bool
    blocks: tuple[Path, ...]
    """The MEMORY.md files that hold its block of pinned records."""

    @property
    def parts(self) -> str:
        installed = {"its hooks": self.is_wired, "its block in MEMORY.md": self.blocks}
        return " and ".join(name for name, present in installed.items() if present)


@dataclass(slots=True)
class CarriedSettings:
    changes: dict[str, Any] = field(default_factory=dict)
    """The settings to add to config.toml. Those that it has already are kept, and folder lists are joined."""
    notices: list[str] = field(default_factory=list)


def new_pin(caller: Caller, settings: Settings, node: NodePackage | None, wanted: str | None) -> dict[str, str]:
    """Return the identity setting to change, if any. `wanted` is an alias of the Vectros CLI, or `active`.

    The Node package's pin is preferred to the active identity, which `vectros bootstrap` may have changed since.
    """
    if wanted:
        alias = active_alias(caller) if wanted == "active" else wanted
        if not is_alias(alias) or not read_cli_key(caller, alias):
            raise MemdeskError(
                "The Vectros CLI is not on the PATH, or has no such identity. `vectros keyring list` names them. "
                "Nothing was changed."
            )
        return {"vectros_alias": alias}
    if settings.vectros_alias:
        return {}
    alias = _node_pin(caller, node.folder if node else runtime_folder(caller)) or active_alias(caller)
    return {"vectros_alias": alias} if alias else {}


def what_is_sent(caller: Caller) -> str:
    return (
        f"The records that you store, and each prompt less its secrets, go to {base_url(caller)}. "
        "Candidates and transcripts stay here, and so does everything from `local_folders`."
    )


def find_node_package(caller: Caller) -> NodePackage | None:
    settings = claude_settings.read_settings(claude_settings.settings_path(caller))
    commands = (command for found in claude_settings.installed_commands(settings, bool).values() for command in found)
    folder = next(filter(None, (_folder_of(caller, command) for command in commands)), None)
    files = sorted(caller.claude_dir.glob("projects/*/memory/MEMORY.md"))
    blocks = tuple(path for path in files if path.is_file() and _without_block(data := path.read_bytes()) != data)
    return NodePackage(folder or runtime_folder(caller), bool(folder), blocks) if folder or blocks else None


def remove_node_package(caller: Caller, package: NodePackage, *, dry_run: bool) -> list[str]:
    """Remove its hooks and blocks, with a backup beside each changed file. Its runtime folder stays."""
    verb, lines = "Would remove" if dry_run else "Removed", []
    if package.is_wired:
        path = claude_settings.settings_path(caller)
        settings = claude_settings.read_settings(path)
        rest = claude_settings.without_hooks(settings, lambda command: bool(_folder_of(caller, command)))
        if not dry_run:
            claude_settings.write_settings(path, rest)
        lines.append(f"{verb} the Node package's hooks from {path}.")
    for path in package.blocks:
        if not dry_run:
            old = path.read_bytes()
            write_atomically(path.with_name(f"{path.name}.memdesk-{time.strftime('%Y%m%d-%H%M%S')}.bak"), old)
            write_atomically(path, _without_block(old))
        lines.append(f"{verb} the Node package's block from {path}.")
    return lines


def carried_settings(caller: Caller, folder: Path) -> CarriedSettings:
    ours = tomllib.loads(read_config(caller))
    moved = caller.env.get("VECTROS_MEMORY_CONFIG")
    path = caller.path(moved) if moved else folder / "config.json"
    config, carried = _read(path), CarriedSettings()
    for name, key in _FOLDER_LISTS.items():
        theirs = parse(key, config.get(name) or [], f"{name} in {path}")
        variable = f"MEMDESK_{key.upper()}"
        if (forced := caller.env.get(variable, "").strip()) and not set(theirs) <= set(parse(key, forced, variable)):
            raise MemdeskError(f"{variable} would override {name} in {path}. Add those folders to it, or unset it.")
        had = parse(key, ours.get(key, []), "config.toml")
        joined = tuple(dict.fromkeys(had + theirs))
        if set(joined) != set(had):
            carried.changes[key] = joined
    given = list(translate(config))
    if folder.resolve() != runtime_folder(caller).resolve():  # There, the files themselves go on working.
        given += [(key, value, name) for name, (key, value) in SWITCHES.items() if (folder / name).exists()]
    credentials = _credentials(caller, folder)
    if pin := _node_pin(caller, folder):
        given.append(("vectros_alias", pin, "VECTROS_KEYRING_ALIAS"))
    for key, value, name in given:
        try:
            if key not in ours:
                carried.changes[key] = parse(key, value, f"{name} of the Node package was left out")
        except MemdeskError as error:
            carried.notices.append(str(error))
    if dropped := sorted(config.keys() - TUNABLES.keys() - _FOLDER_LISTS.keys()):
        carried.notices.append(f"These tunables have no counterpart here: {one_line(', '.join(dropped), 2000)}.")
    if credentials.get("VECTROS_API_BASE_URL") and not caller.env.get("VECTROS_API_BASE_URL"):
        carried.notices.append("Its credentials.json names a base URL. To keep using it, set VECTROS_API_BASE_URL.")
    if credentials.get("CLAUDE_CODE_OAUTH_TOKEN"):
        carried.notices.append(
            "Its credentials.json holds a Claude token in plain text, which was not copied. "
            "Run `claude setup-token | memdesk set-token`, then delete that file."
        )
    return carried


def carried_exclusions(caller: Caller, folder: Path) -> CarriedSettings:
    """Carry over only the excluded folders. They should stay private even if the Node package is not replaced."""
    changes = carried_settings(caller, folder).changes
    return CarriedSettings({key: value for key, value in changes.items() if key == "off_folders"})


def _folder_of(caller: Caller, command: str) -> Path | None:
    """Return the folder of the command's script, if it is the Node package's. Other tools have a `stop.mjs` too."""
    if not (found := _HOOK.search(command)):
        return None
    folder = caller.path(found[1])
    theirs = folder.name == "vectros-memory" or folder == runtime_folder(caller) or (folder / "dispose.mjs").exists()
    return folder if theirs else None


def _without_block(data: bytes) -> bytes:
    """Remove the pinned block. One with no end marker stays, since the user's own text could begin anywhere."""
    before, end, after = data.partition(_END)
    if not end or _BEGIN not in before:
        return data
    return before.rpartition(_BEGIN)[0] + _without_block(after.removeprefix(b"\r").removeprefix(b"\n"))


def _node_pin(caller: Caller, folder: Path) -> str:
    """Return the alias that the Node package has pinned, if any."""
    pin = _credentials(caller, folder).get("VECTROS_KEYRING_ALIAS")
    return pin.strip() if isinstance(pin, str) else ""


def _credentials(caller: Caller, folder: Path) -> dict[str, Any]:
    moved = caller.env.get("VECTROS_HOOK_CREDENTIALS")
    try:
        return _read(caller.path(moved) if moved else folder / "credentials.json")
    except (MemdeskError, OSError):  # The Node package could not read it either.
        return {}


def _read(path: Path) -> dict[str, Any]:
    """Refuse a broken file, since it may name folders that must stay excluded."""
    try:
        data = json.loads(path.read_text("utf-8-sig").strip() or "{}")
    except FileNotFoundError:
        return {}
    except ValueError:
        data = None
    if not isinstance(data, dict):
        raise MemdeskError(f"{path} is not a JSON object. Fix or remove it; nothing was changed.")
    return data
