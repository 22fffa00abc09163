"""Turning a model's arguments into a tool's request. Models keep to a schema loosely, so a plain meaning is taken."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from memdesk.api.tools import Agent, Tool, schema_of
from memdesk.model.errors import MemdeskError
from memdesk.model.kinds import BANK_FOLDER
from memdesk.text.strings import one_line, storable

_UNSTRIPPED = ("title", "evidence", "value")
"""All other arguments are stripped of surrounding white space."""
_BETWEEN_ITEMS = re.compile(r"[,\n]")
_BETWEEN_VERDICTS = re.compile(r"[,;\s]+(?=c\d+=)", re.IGNORECASE)
"""A verdict's reason may hold a comma."""
_BOOLEANS = {"yes": True, "no": False}


def parse_call(tool: type[Tool], agent: Agent, given: Mapping[str, Any]) -> Tool:
    """Check the model's arguments and make the request. The error quotes no value, since one may be a secret."""
    schema = schema_of(tool)
    properties, required = schema["properties"], schema.get("required", ())
    takes = f"{tool.name} takes: {', '.join(properties)}."
    if tool.destructive and (unknown := unknown_arguments(tool, given)):
        raise MemdeskError(f"Bad arguments. {unknown[0]}: there is no such argument. {takes}")
    by_spelling = {_spelling(name): value for name, value in given.items() if value is not None}
    arguments = {}
    for name, expected in properties.items():
        value = by_spelling.get(_spelling(name))
        if value is None and name in required:
            raise MemdeskError(f"Bad arguments. {name}: it is required. {takes}")
        if name in required or not _is_blank(value, expected):
            arguments[name] = _convert(name, value, expected)
    try:
        return msgspec.convert(arguments | {"agent": agent}, tool, strict=False)
    except msgspec.ValidationError as error:
        cause, _, name = str(error).removesuffix("`").rpartition(" - at `$.")
        if cause.startswith("Invalid enum value"):
            cause = f"Expected one of {', '.join(properties[name]['enum'])}"
        raise MemdeskError(f"Bad arguments. {name}: {cause}. {takes}") from None


def unknown_arguments(tool: type[Tool], given: Mapping[str, Any]) -> list[str]:
    known = set(map(_spelling, schema_of(tool)["properties"]))
    return [one_line(name, 60) for name, value in given.items() if value is not None and _spelling(name) not in known]


def _spelling(name: str) -> str:
    """Make `top_k`, `topK` and `Top-K` the same."""
    return re.sub(r"[-_ ]", "", name.lower())


def _is_blank(value: object, expected: Mapping[str, Any]) -> bool:
    """Whether an optional argument was filled in with nothing."""
    if not isinstance(value, str):
        return value is None
    is_text = expected["type"] == "string" and "enum" not in expected
    return value.strip().lower() in (("", "null") if is_text else ("", "null", "none"))


def _convert(name: str, value: object, expected: Mapping[str, Any]) -> object:
    """Bring a value to the expected type where its meaning is plain. msgspec itself reads numbers from strings."""
    if expected["type"] == "array":
        items = (_convert(name, item, expected["items"]) for item in _as_list(name, value) if item is not None)
        return [item for item in items if item != ""]
    if not isinstance(value, str):
        is_text = expected["type"] == "string" and (name == "value" or type(value) in (int, float))
        return json.dumps(value, ensure_ascii=False) if is_text else value
    text = storable(value) if name in _UNSTRIPPED else storable(value).strip()
    if expected["type"] == "boolean":
        return _BOOLEANS.get(text.lower(), text)
    return next((choice for choice in expected.get("enum", ()) if _choice(choice) == _choice(text)), text)


def _as_list(name: str, value: object) -> list[Any]:
    """Read a list, a list written as JSON, items between commas, or a single item."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, str):
        if name in ("commands", "errors"):  # Either may hold a comma.
            return value.splitlines()
        return (_BETWEEN_VERDICTS if name == "verdicts" else _BETWEEN_ITEMS).split(value)
    return value if isinstance(value, list) else [value]


def _choice(text: str) -> str:
    """A choice is the same in any case, and a file of the bank with or without its folder and suffix."""
    return text.lower().rpartition(f"{BANK_FOLDER}/")[2].removesuffix(".md")
