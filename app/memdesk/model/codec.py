"""Records as JSON: for `--json`, `export` and `import`, and inside the databases."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import fields
from datetime import UTC, datetime
from typing import Any

from memdesk.model.errors import MemdeskError
from memdesk.model.records import KINDS, MAX_TITLE, STATUSES, VISIBILITIES, Record, check
from memdesk.model.text import shorten, storable, title_of

FIELDS = tuple(field.name for field in fields(Record))
LISTS = ("tags", "files", "links", "cues")
TIMES = ("created_at", "updated_at")
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}
_CHOICES = {"kind": KINDS, "visibility": VISIBILITIES, "status": STATUSES}


def digest(value: object, length: int) -> str:
    """A name for a value made of texts and numbers: the same in every process, and never holding its text."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:length]


def derived_id(*parts: object) -> str:
    """A record's id that is the same whenever the parts are."""
    return "m" + digest(parts, 12)


def iso(time: float) -> str:
    return datetime.fromtimestamp(round(time, 3), UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def seconds(time: str) -> float:
    """From ISO 8601. A time without a zone is UTC."""
    moment = datetime.fromisoformat(time)
    return round((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp(), 3)


def to_row(record: Record) -> dict[str, Any]:
    return {name: getattr(record, name) for name in FIELDS}


def from_row(row: Mapping[Any, Any]) -> Record:
    """From what `to_row` gave, perhaps by way of JSON. Nothing is checked."""
    given: dict[str, Any] = {name: tuple(row[name]) if name in LISTS else row[name] for name in FIELDS if name in row}
    return Record(**given)


def to_json(record: Record) -> dict[str, Any]:
    return to_row(record) | {name: iso(time) if (time := getattr(record, name)) else None for name in TIMES}


def from_json(data: Mapping[str, Any]) -> Record:
    """From what a person or another program wrote. Only `body` is needed, and unknown keys are passed over."""
    given = {name: read_field(name, data[name]) for name in FIELDS if data.get(name) not in (None, "")}
    if "body" not in given:
        raise MemdeskError('There is no "body". Give the text of the record under that key.')
    title = given.get("title", "")
    if len(title) > MAX_TITLE:
        given |= {"title": shorten(title, MAX_TITLE), "body": f"{title}\n\n{given['body']}"}
    elif not title.strip():
        given["title"] = title_of(given["body"])
    return check(Record(**given))


def read_field(name: str, value: object) -> Any:
    """One field's value, checked."""
    try:
        return _convert(name, value)
    except ValueError as wanted:
        raise MemdeskError(f'"{name}" must be {wanted}, not {shorten(ascii(value), 60)}.') from None


def _convert(name: str, value: object) -> object:
    if name in LISTS:
        items = [item.strip() for item in value.split(",")] if isinstance(value, str) and name != "cues" else value
        items = [items] if isinstance(items, str) else items
        if not isinstance(items, list | tuple) or not all(isinstance(item, str) for item in items):
            raise ValueError("a list of texts")
        return tuple(storable(item) for item in items if item)
    if name in TIMES:
        try:
            return seconds(str(value))
        except (ValueError, OverflowError):
            raise ValueError("an ISO 8601 time") from None
    if name in _CHOICES:
        if (word := str(value).strip().lower()) not in _CHOICES[name]:
            raise ValueError(f"one of {', '.join(_CHOICES[name])}")
        return word
    if name == "pinned":
        if (truth := _TRUTHS.get(str(value).strip().lower())) is None:
            raise ValueError("true or false")
        return truth
    if name == "version":
        if not (whole := re.fullmatch(r"([1-9][0-9]{0,8})(\.0)?", str(value).strip())):
            raise ValueError("a whole number from 1")
        return int(whole[1])
    if not isinstance(value, str) and not (name == "id" and type(value) is int):
        raise ValueError("text")
    return storable(str(value))
