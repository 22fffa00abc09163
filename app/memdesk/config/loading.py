"""Reading, checking and saving the settings.

Each source overrides the one before: the default, config.toml, the Vectros package's switches, `MEMDESK_<KEY>`.
"""

import difflib
import json
import math
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import Field, fields
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from memdesk.config import vectros
from memdesk.config.caller import Caller
from memdesk.config.settings import Settings
from memdesk.db.disk import sync_to_disk
from memdesk.db.files import hold_lock, write_atomically
from memdesk.model.errors import MemdeskError

FIELDS = {field.name: field for field in fields(Settings)}
_BOOLEANS = {"true": True, "on": True, "yes": True, "1": True, "false": False, "off": False, "no": False, "0": False}
_STORES = ("vault:", "postgresql://", "postgres://")


def config_path(caller: Caller) -> Path:
    return caller.home / "config.toml"


def load_settings(caller: Caller) -> Settings:
    return Settings(**{key: value for key, value, _ in _explicit_settings(caller)})


def sources(caller: Caller) -> dict[str, str]:
    """Return where each setting's current value comes from."""
    return dict.fromkeys(FIELDS, "default") | {key: source for key, _, source in _explicit_settings(caller)}


def read_config(caller: Caller) -> str:
    path = config_path(caller)
    try:
        return path.read_text("utf-8-sig")
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except UnicodeDecodeError:
        raise MemdeskError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise MemdeskError(f"Cannot read {path}: {error.strerror}. Fix or remove it.") from None


def saved_settings(caller: Caller) -> Mapping[str, Any]:
    """Return the settings that config.toml sets."""
    return _from_file(read_config(caller), str(config_path(caller)))


def save_settings(caller: Caller, changes: Mapping[str, object]) -> None:
    """Write changes to config.toml, or nothing if any is invalid. None resets a setting to its default."""
    import tomlkit  # Every hook reads the settings, and none saves them.

    path = config_path(caller)
    with hold_lock(caller.home / "run" / "config.lock", 10):
        try:
            document = tomlkit.parse(read_config(caller))
        except tomlkit.exceptions.TOMLKitError as error:
            raise MemdeskError(f"{path} is not valid TOML: {error}. Fix that line.") from None
        for key, raw in changes.items():
            if raw is not None:
                value = _parse_saved(key, raw, "Nothing was saved")
                document[key] = list(value) if isinstance(value, tuple) else value
            elif document.pop(key, None) is None:
                field_of(key, "Nothing was saved")
        write_atomically(path, tomlkit.dumps(document).encode())
        sync_to_disk(path.parent)


def _explicit_settings(caller: Caller) -> Iterator[tuple[str, Any, str]]:
    """Yield the key, value and source of each setting that is set. Later ones override earlier ones."""
    for key, value in saved_settings(caller).items():
        yield key, value, "config.toml"
    for key, value, source in vectros.overrides(caller):
        yield key, parse(key, value, source), source
    for name, text in caller.env.items():
        if name.startswith("MEMDESK_") and text.strip() and (key := name[8:].lower()) in FIELDS:
            yield key, parse(key, text, name), name


@lru_cache(maxsize=8)
def _from_file(text: str, path: str) -> dict[str, Any]:
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise MemdeskError(f"{path} is not valid TOML: {error}. Fix that line.") from None
    return {key: _parse_saved(key, value, path) for key, value in table.items()}


def field_of(key: str, source: str = "config") -> Field[Any]:
    if key not in FIELDS:
        close = difflib.get_close_matches(key.lower(), FIELDS, 1)
        hint = f"Did you mean `{close[0]}`?" if close else "`memdesk config` lists them."
        raise MemdeskError(f"{source}: there is no setting `{key}`. {hint}")
    return FIELDS[key]


def parse(key: str, raw: object, source: str) -> Any:
    """Convert a setting's value from TOML or typed text. Errors leave the value out, since it may hold a secret."""
    field_of(key, source)
    try:
        return _convert(key, raw.strip() if isinstance(raw, str) else raw)
    except ValueError as wanted:
        raise MemdeskError(f"{source}: `{key}` must be {wanted}.") from None


def _parse_saved(key: str, raw: object, source: str) -> Any:
    """Parse a value for config.toml. That file applies in every folder, so it cannot name a relative vault."""
    value = parse(key, raw, source)
    if key in ("store", "team_store") and value.startswith("vault:") and not _is_absolute(value.removeprefix("vault:")):
        raise MemdeskError(f"{source}: a vault's folder must be absolute, or start with ~/.")
    return value


def _convert(key: str, raw: object) -> object:
    """Convert a value to the setting's type, or raise a `ValueError` that says what is expected."""
    kind = FIELDS[key].type
    if kind is bool:
        if str(raw).lower() not in _BOOLEANS:
            raise ValueError("true or false")
        return _BOOLEANS[str(raw).lower()]
    if kind is int or kind is float:
        return _number(key, raw)
    if get_origin(kind) is tuple:
        return _list(key, raw)
    if get_origin(kind) is Literal:
        word = {"true": "on", "false": "off"}.get(str(raw).lower(), str(raw).lower())
        if word not in get_args(kind):
            raise ValueError(" or ".join(get_args(kind)))
        return word
    if not isinstance(raw, str):
        raise ValueError("text in quotes")
    if key == "store" and raw not in ("sqlite", "vectros") and (not raw.startswith(_STORES) or raw in _STORES):
        raise ValueError("sqlite, vectros, vault:FOLDER or postgresql://…")
    if key == "team_store" and raw not in ("", "vectros") and (not raw.startswith(_STORES) or raw in _STORES):
        raise ValueError("vault:FOLDER, postgresql://… or vectros")
    if key == "embedding_model" and not (_is_absolute(raw) or re.fullmatch(r"off|\w[^/]*/[^/]+", raw)):
        raise ValueError("owner/model, an absolute folder or off")  # A repository could supply a relative folder.
    return raw


def _number(key: str, raw: object) -> float:
    whole = FIELDS[key].type is int
    least, most = FIELDS[key].metadata.get("least", 0), FIELDS[key].metadata.get("most", 10**12)
    try:
        number = float(str(raw))
    except ValueError:
        number = math.nan
    if not least <= number <= most or (whole and not number.is_integer()):
        raise ValueError(f"a {'whole ' if whole else ''}number from {least:,} to {most:,}")
    return int(number) if whole else number


def _list(key: str, raw: object) -> tuple[str, ...]:
    if isinstance(raw, str):
        try:
            raw = json.loads(raw) if raw.startswith("[") else [item for item in raw.split(os.pathsep) if item]
        except ValueError:
            raw = None
    if not isinstance(raw, list | tuple) or not all(isinstance(item, str) for item in raw):
        raise ValueError('a list such as ["a", "b"]')
    items = tuple(item.strip() for item in raw)
    if key.endswith("_folders") and not all(map(_is_absolute, items)):
        raise ValueError("a list of absolute paths, or paths that start with ~/")
    return items


def _is_absolute(path: str) -> bool:
    return path == "~" or path.startswith(("~/", f"~{os.sep}")) or os.path.isabs(path)
