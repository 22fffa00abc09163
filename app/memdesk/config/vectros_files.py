"""The settings that Vectros's Node package keeps in its runtime folder, as memdesk's."""

import json
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from memdesk.config.caller import Caller
from memdesk.config.loading import parse, read_config
from memdesk.config.vectros import SWITCHES, TUNABLES, runtime_folder, translate
from memdesk.model.errors import MemdeskError
from memdesk.model.text import one_line

_FOLDER_LISTS = {"EXCLUDED_DIRECTORIES": "off_folders", "INCLUDED_DIRECTORIES": "allow_folders"}


@dataclass(slots=True)
class Carried:
    changes: dict[str, Any] = field(default_factory=dict)
    """What config.toml lacks. A setting that the user has made there stays, and folder lists are joined."""
    notices: list[str] = field(default_factory=list)


def carried_settings(caller: Caller, folder: Path) -> Carried:
    own = tomllib.loads(read_config(caller))
    moved = caller.env.get("VECTROS_MEMORY_CONFIG")
    path = caller.path(moved) if moved else folder / "config.json"
    config, carried = _read(path), Carried()
    for name, key in _FOLDER_LISTS.items():
        theirs = parse(key, config.get(name) or [], f"{name} in {path}")
        variable = f"MEMDESK_{key.upper()}"
        if (forced := caller.env.get(variable, "").strip()) and not set(theirs) <= set(parse(key, forced, variable)):
            raise MemdeskError(f"{variable} would override {name} in {path}. Add those folders to it, or unset it.")
        had = parse(key, own.get(key, []), "config.toml")
        joined = tuple(dict.fromkeys(had + theirs))
        if set(joined) != set(had):
            carried.changes[key] = joined
    given = list(translate(config))
    if folder.resolve() != runtime_folder(caller).resolve():  # There, the files themselves go on working.
        given += [(key, value, name) for name, (key, value) in SWITCHES.items() if (folder / name).exists()]
    credentials = _credentials(caller, folder)
    if pin := node_pin(caller, folder):
        given.append(("vectros_alias", pin, "VECTROS_KEYRING_ALIAS"))
    for key, value, name in given:
        try:
            if key not in own:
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


def carried_exclusions(caller: Caller, folder: Path) -> Carried:
    """A folder that the user keeps from one memory tool is kept from the next, whether or not it replaces the first."""
    return Carried(
        {key: value for key, value in carried_settings(caller, folder).changes.items() if key == "off_folders"}
    )


def node_pin(caller: Caller, folder: Path) -> str:
    """The alias that the Node package has pinned, if any."""
    pin = _credentials(caller, folder).get("VECTROS_KEYRING_ALIAS")
    return pin.strip() if isinstance(pin, str) else ""


def _credentials(caller: Caller, folder: Path) -> dict[str, Any]:
    moved = caller.env.get("VECTROS_HOOK_CREDENTIALS")
    try:
        return _read(caller.path(moved) if moved else folder / "credentials.json")
    except (MemdeskError, OSError):  # The Node package could not read it either.
        return {}


def _read(path: Path) -> dict[str, Any]:
    """A broken file is refused, since it may name folders that must stay excluded."""
    try:
        data = json.loads(path.read_text("utf-8-sig").strip() or "{}")
    except FileNotFoundError:
        return {}
    except ValueError:
        data = None
    if not isinstance(data, dict):
        raise MemdeskError(f"{path} is not a JSON object. Mend or remove it; nothing was changed.")
    return data
