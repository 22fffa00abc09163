"""Reading JSON that another program wrote, in which any value may have an unexpected type."""

import json
from contextlib import suppress
from typing import Any

import msgspec

Json = dict[str, Any]


def decode(line: bytes) -> Json:
    """Parse a JSON object. Anything else gives an empty one."""
    with suppress(ValueError, RecursionError):  # It is twice as fast, but refuses lone surrogates and broken UTF-8.
        return as_object(msgspec.json.decode(line))
    try:
        return as_object(json.loads(line.decode("utf-8-sig", "replace")))
    except (ValueError, RecursionError):
        return {}


def as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def objects(value: object) -> list[Json]:
    """Return the objects of a JSON array. Anything else has none."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
