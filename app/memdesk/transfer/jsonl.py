"""JSON Lines: one record a line, with its earlier versions under `history`."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from typing import IO, Any

from memdesk.model.errors import MemdeskError
from memdesk.model.records import FIELDS, Record, to_json
from memdesk.stores.fields import from_json
from memdesk.text.strings import one_line, storable
from memdesk.transfer.entries import Entry, Progress, Report, Source

MAX_LINE = 64_000_000
MAX_FILE = 2_000_000_000

_KEYS = frozenset({*FIELDS, "history", "project_now"})
_MAX_UNKNOWN_KEYS = 10


def to_line(versions: Sequence[Record], current_keys: Mapping[str, str]) -> str:
    """Encode a record in ASCII, so that no locale can corrupt it and no terminal can interpret it."""
    data: dict[str, Any] = to_json(versions[-1]) | {"history": [to_json(old) for old in versions[:-1]]}
    if now := current_keys.get(data["project"]):
        data["project_now"] = now
    return json.dumps(data) + "\n"


def read_jsonl(file: IO[bytes], name: str, report: Report, progress: Progress) -> Source:
    """Check the whole file first, so that a bad line is refused before anything is written."""
    if file.seek(0, 2) > MAX_FILE:
        raise MemdeskError(f"{name} is over the limit of {MAX_FILE // 10**9} GB. Split it, and import each part.")
    total = 0
    ids: dict[str, tuple[int, int]] = {}
    projects: dict[str, str] = {}
    unknown: set[str] = set()
    references: set[str | None] = set()
    for total, (number, data, entry) in enumerate(_lines(file, name), 1):
        record = entry.record
        if entry.has_id:
            first, content = ids.setdefault(record.id, (number, hash(record.content)))
            if content != hash(record.content):
                raise _line_error(name, number, f"Line {first} has the same id and says something else. Change one id.")
        for version in entry.versions:
            references.update(version.links, [version.superseded_by])
        if record.project:
            now = data.get("project_now")
            projects[record.project] = storable(now) if now and isinstance(now, str) else record.project
        if len(unknown) < _MAX_UNKNOWN_KEYS:
            unknown |= data.keys() - _KEYS
        if not total % 1000:
            progress(total, None)
    if not total:
        report.notice(f"There are no lines in {name}.")
    if unknown:
        listed = ", ".join(map(_with_suggestion, sorted(unknown)[:_MAX_UNKNOWN_KEYS]))
        report.notice(f"These keys are not fields of a record and were left out: {listed}.")
    entries = (entry for _, _, entry in _lines(file, name))
    again = () if references.isdisjoint(ids) else _lines(file, name)
    referenced = (entry for _, _, entry in again if entry.record.id in references)
    return Source(name="JSON Lines", entries=entries, referenced=referenced, total=total, projects=projects)


def _lines(file: IO[bytes], name: str) -> Iterator[tuple[int, dict[str, Any], Entry]]:
    file.seek(0)
    for number, line in enumerate(iter(partial(file.readline, MAX_LINE + 1), b""), 1):
        try:
            if (data := _decode(line)) is not None:
                yield number, data, _entry(data, name)
        except MemdeskError as error:
            raise _line_error(name, number, str(error)) from None


def _decode(line: bytes) -> dict[str, Any] | None:
    if len(line) > MAX_LINE:
        raise MemdeskError(f"It is over the limit of {MAX_LINE // 10**6} MB. Put one record on each line.")
    try:
        text = line.decode("utf-8-sig").strip()
        if not text:
            return None
        data = [] if text == "[" else _DECODER.decode(text)
    except UnicodeDecodeError:
        raise MemdeskError("It is not UTF-8 text. Save the file as UTF-8.") from None
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at column {error.pos + 1}"
        raise MemdeskError(
            f'It is not JSON ({cause}). Write one whole object a line, such as {{"body": "Use pnpm."}}, in UTF-8.'
        ) from None
    except (RecursionError, ValueError):
        raise MemdeskError("It is nested too deeply or holds too long a number. Simplify it.") from None
    if not isinstance(data, dict):
        advice = "Turn a list into lines with `jq -c '.[]'`." if isinstance(data, list) else 'Write {"body": "…"}.'
        raise MemdeskError(f"It is not a JSON object. {advice}")
    return data


def _normalise_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Accept field names in any case, so that a spreadsheet's `Visibility` is not silently dropped."""
    data: dict[str, Any] = {}
    for key, value in pairs:
        if (name := key.strip().lower()) not in _KEYS:
            data[key] = value
        elif data.setdefault(name, value) is not value and data[name] != value:
            raise MemdeskError(f'It gives two values for "{name}". Keep one.')
    return data


_DECODER = json.JSONDecoder(object_pairs_hook=_normalise_keys)


def _entry(data: dict[str, Any], name: str) -> Entry:
    record = from_json({"origin": f"import of {name}"} | data)
    history = data.get("history") or []
    if not isinstance(history, list) or not all(isinstance(old, dict) for old in history):
        raise MemdeskError('"history" must be a list of earlier versions, each an object. Correct or remove it.')
    versions = (*(replace(from_json(old), id=record.id) for old in history), record)
    if history and (numbers := [version.version for version in versions]) != sorted(set(numbers)):
        raise MemdeskError('Each "version" in "history" must be below the next. Number them, or remove the history.')
    has_id = data.get("id") not in (None, "")
    return Entry(
        versions=versions,
        has_id=has_id,
        has_project=data.get("project", "") != "",
        has_visibility=bool(data.get("visibility")),
        exact=has_id and "version" in data and "project" in data,
    )


def _with_suggestion(key: str) -> str:
    meant = get_close_matches(key[:40].strip().lower(), _KEYS, 1, 0.8)
    return f'"{one_line(key, 40)}"' + (f' (did you mean "{meant[0]}"?)' if meant else "")


def _line_error(name: str, number: int, problem: str) -> MemdeskError:
    return MemdeskError(f"{name}, line {number}: {problem} Nothing was imported.")
