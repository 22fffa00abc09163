"""Reading a record's fields from what a person or another program wrote."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from memdesk.model.errors import MemdeskError
from memdesk.model.records import (
    FIELDS,
    KINDS,
    LISTS,
    MAX_TITLE,
    STATUSES,
    TIMES,
    VISIBILITIES,
    Record,
    check,
    format_iso,
    parse_iso,
)
from memdesk.text.lists import split_items
from memdesk.text.strings import shorten, storable, title_of

_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
_CHOICES = {"kind": KINDS, "visibility": VISIBILITIES, "status": STATUSES}


def from_json(data: Mapping[str, Any]) -> Record:
    """Build a record from JSON. Only `body` is required, and unknown keys are ignored."""
    given = {name: read_field(name, data[name]) for name in FIELDS if data.get(name) not in (None, "")}
    if "body" not in given:
        raise MemdeskError('There is no "body". Give the text of the record under that key.')
    title = given.get("title", "")
    if len(title) > MAX_TITLE:
        given |= {"title": shorten(title, MAX_TITLE), "body": f"{title}\n\n{given['body']}"}
    elif not title.strip():
        given["title"] = title_of(given["body"])
    return check_guard(check(Record(**given)))


def check_guard(record: Record) -> Record:
    """Return the record, or raise if it is a guard that could never hold anything back."""
    if record.guard and not any(map(str.strip, record.commands)):
        raise MemdeskError(
            "A guard needs a command to hold back. Give one with no secret in it, or turn the guard off."
        )
    return record


def read_time(text: str, *, local: bool) -> float:
    """Parse an ISO 8601 time. A date alone is that day here. A time without a zone is UTC or, with `local`, local."""
    text = text.strip()
    is_date = len(text) <= len("2027-01-31")
    return round(datetime.fromisoformat(text).timestamp(), 3) if local or is_date else parse_iso(text)


def read_field(name: str, value: object, *, local_times: bool = False) -> Any:
    """Convert and check one field's value."""
    try:
        return _convert(name, value, local_times)
    except ValueError as wanted:
        raise MemdeskError(f'"{name}" must be {wanted}, not {shorten(ascii(value), 60)}.') from None


def _convert(name: str, value: object, local_times: bool) -> object:
    if name in LISTS:
        if isinstance(value, str):
            value = [value] if name in ("cues", "commands", "errors") else split_items(value)
        if not isinstance(value, list | tuple) or not all(isinstance(item, str) for item in value):
            raise ValueError("a list of texts")
        return tuple(storable(item) for item in value if item)
    if name in TIMES:
        try:
            time = read_time(str(value), local=local_times)
            format_iso(time)  # A zone can move the first or last day of the calendar out of it.
            return time
        except (ValueError, OverflowError, OSError):
            raise ValueError("an ISO 8601 time") from None
    if name in _CHOICES:
        if (word := str(value).strip().lower()) not in _CHOICES[name]:
            raise ValueError(f"one of {', '.join(_CHOICES[name])}")
        return word
    if name in ("pinned", "guard"):
        if (boolean := _BOOLEANS.get(str(value).strip().lower())) is None:
            raise ValueError("true or false")
        return boolean
    if name == "version":
        if not (whole := re.fullmatch(r"([1-9][0-9]{0,8})(\.0)?", str(value).strip())):
            raise ValueError("a whole number from 1")
        return int(whole[1])
    if not isinstance(value, str) and not (name == "id" and type(value) is int):
        raise ValueError("text")
    return storable(str(value))
