"""Reading claude-mem's database or its JSON export. Their fields vary by version, so any of them may be missing."""

import json
import re
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

from memdesk.model.errors import MemdeskError
from memdesk.model.kinds import CLAUDE_MEM, kind_of
from memdesk.model.records import format_iso
from memdesk.stores.fields import from_json
from memdesk.text.strings import title_of
from memdesk.transfer.entries import Entry, Report, Source

Row = dict[str, Any]

FILE_NAME = "claude-mem.db"
_TABLES = ("observations", "session_summaries")
_EXPORTED = dict(zip(_TABLES, ("observations", "summaries"), strict=True))
_EXPORT = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"(?:exportedAt|observations)"')
_SECTIONS = ("request", "investigated", "learned", "completed", "next_steps", "notes")


def is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


@contextmanager
def open_claude_mem(path: Path, report: Report) -> Iterator[Source]:
    path = path.resolve()
    # Even a read-only connection would create -wal and -shm files where there are none.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True)) as db:
            db.text_factory = lambda data: data.decode(errors="replace")
            db.row_factory = sqlite3.Row
            db.execute("BEGIN")
            present = {row["name"] for row in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
            tables = [table for table in _TABLES if table in present]
            if not tables:
                raise MemdeskError(f"{path} is a database, but not claude-mem's. For memdesk's, use `memdesk export`.")
            yield _source(partial(_rows, db, tables), report)
    except sqlite3.Error as error:
        raise MemdeskError(f"Cannot read {path}: {error}. Stop claude-mem or restore the file, then retry.") from None


def is_export(file: IO[bytes]) -> bool:
    file.seek(0)
    return bool(_EXPORT.match(file.read(200)))


def read_export(file: IO[bytes], name: str, report: Report) -> Source:
    file.seek(0)
    try:
        data = json.load(file)
        rows = [(table, {**row}) for table, key in _EXPORTED.items() for row in data.get(key) or ()]
    except (ValueError, TypeError, RecursionError) as error:
        raise MemdeskError(f"{name} is not a whole export of claude-mem: {error}. Export it again.") from None
    return _source(lambda: rows, report)


def _source(rows: Callable[[], Iterable[tuple[str, Row]]], report: Report) -> Source:
    projects = Counter(_project(row) for _, row in rows())
    return Source(
        name="claude-mem",
        entries=filter(None, (_entry(table, row, report) for table, row in rows())),
        total=projects.total(),
        projects={name: name for name in projects if name},
        projects_are_folder_names=True,
        unreviewed=True,
    )


def _rows(db: sqlite3.Connection, tables: list[str]) -> Iterator[tuple[str, Row]]:
    return ((table, dict(row)) for table in tables for row in db.execute(f"SELECT * FROM {table} ORDER BY rowid"))


def _entry(table: str, row: Row, report: Report) -> Entry | None:
    name = f"{table} {row.get('id')}"
    fields = _observation(row) if table == "observations" else _summary(row)
    if row.get("type") == "sensitive" or not fields["body"]:
        report.skip("marked sensitive by claude-mem" if fields["body"] else "empty", name)
        return None
    session = _text(row, "memory_session_id") or _text(row, "sdk_session_id")
    files = _items(row, "files_modified") + _items(row, "files_edited") or _items(row, "files_read")
    project = _project(row)
    fields |= {
        "files": list(dict.fromkeys(filter(None, (_relative_path(path, project) for path in files)))),
        "project": project,
        "session": session,
        "origin": f"claude-mem, {name}",
        "created_at": _time(row),
    }
    try:
        return Entry(versions=(from_json(fields),), key=f"claude-mem {session} {name}", has_project=bool(project))
    except MemdeskError as error:
        report.skip("not readable as a record", f"{name}: {error}")
        return None


def _observation(row: Row) -> Row:
    facts = "\n".join(f"- {fact}" for fact in _items(row, "facts"))
    parts = (_text(row, "subtitle"), _text(row, "narrative") or _text(row, "text"), facts)
    return {
        "title": _text(row, "title"),
        "body": "\n\n".join(filter(None, parts)) or _text(row, "title"),
        "kind": kind_of(row.get("type"), CLAUDE_MEM),
        "tags": _items(row, "concepts"),
    }


def _summary(row: Row) -> Row:
    sections = {name.replace("_", " ").capitalize(): text for name in _SECTIONS if (text := _text(row, name))}
    return {
        "title": title_of(next(iter(sections.values()), "")),
        "body": "\n\n".join(f"## {heading}\n{text}" for heading, text in sections.items()),
        "kind": "session",
    }


def _project(row: Row) -> str:
    """Return the repository's name. claude-mem calls a worktree `repository/worktree`."""
    return (_text(row, "merged_into_project") or _text(row, "project")).partition("/")[0]


def _relative_path(path: str, project: str) -> str:
    """Make the path relative to the repository. An absolute path that does not name the project becomes empty."""
    return path.partition(f"/{project}/")[2] if path.startswith("/") else path


def _time(row: Row) -> str:
    with suppress(KeyError, TypeError, ValueError, OverflowError, OSError):
        return format_iso(row["created_at_epoch"] / 1000)
    return _text(row, "created_at")


def _text(row: Row, column: str) -> str:
    value = row.get(column)
    return value.strip() if isinstance(value, str) else ""


def _items(row: Row, column: str) -> list[str]:
    """Read a column that holds a JSON array. Plain text counts as one item."""
    text = _text(row, column)
    try:
        items = json.loads(text) if text else row.get(column)
    except (ValueError, RecursionError):
        items = [text]
    return [str(item).strip() for item in (items if isinstance(items, list) else [items]) if item and str(item).strip()]
