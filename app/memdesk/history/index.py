"""`history.db`: its tables, and adding and deleting turns."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

from sqlalchemy import Connection

from memdesk.db.migrations import Schema
from memdesk.db.sqlite import Database
from memdesk.history.keeping import Entry, terms_of
from memdesk.model.conversation import Turn
from memdesk.model.errors import DamagedError, MemdeskError
from memdesk.runtime.runtime import Runtime

FILE = "history.db"
SPAN = 2**24
"""A turn's id is its session's number times this, plus its own number. So a search needs no join to group its hits."""
TURN_COLUMNS = "role, at, tool_kind, failed, interrupted, tool, cwd, file, command, text"
"""The long ones come last, so that a search reads little of a row to filter it."""

_ADD_WORDS = "INSERT INTO words (rowid, terms) VALUES (?, ?)"
_TABLES = (
    "CREATE TABLE state (name TEXT PRIMARY KEY, value) WITHOUT ROWID",
    # How far each has been read. Its path and folder are hashed, since they may be those of a folder that is off.
    "CREATE TABLE transcripts (path INTEGER PRIMARY KEY, session TEXT, folder INTEGER, size INTEGER, offset INTEGER)",
    # `project` is one of the project's keys, or empty where only `main`, its main working tree, tells it.
    "CREATE TABLE sessions (number INTEGER PRIMARY KEY, id TEXT UNIQUE, host, folder, main, project)",
    f"CREATE TABLE turns (id INTEGER PRIMARY KEY, line INTEGER UNIQUE, {TURN_COLUMNS})",
    "CREATE INDEX turns_by_file ON turns (file) WHERE file != ''",
    # A fork of an erased session repeats its lines.
    "CREATE TABLE erased (line INTEGER PRIMARY KEY)",
    "CREATE VIRTUAL TABLE words USING fts5 (terms, content='', tokenize='ascii')",
)


def _create(connection: Connection) -> None:
    for statement in _TABLES:
        connection.exec_driver_sql(statement)


_SCHEMA = Schema("history index", _create)


def database(runtime: Runtime) -> Database:
    return runtime.database(FILE, _SCHEMA)


@contextmanager
def reading(runtime: Runtime) -> Iterator[sqlite3.Connection]:
    with _explaining_damage(runtime), database(runtime).read() as connection:
        connection.exec_driver_sql("BEGIN")
        yield cast(sqlite3.Connection, connection.connection.driver_connection)


@contextmanager
def writing(runtime: Runtime) -> Iterator[sqlite3.Connection]:
    with _explaining_damage(runtime), database(runtime).write() as connection:
        yield cast(sqlite3.Connection, connection.connection.driver_connection)


@contextmanager
def _explaining_damage(runtime: Runtime) -> Iterator[None]:
    """It is never replaced unasked, since it may be all that is left of some sessions."""
    try:
        yield
    except DamagedError:
        raise MemdeskError(
            f"{runtime.home / FILE} is damaged. Run `memdesk service stop` and move the file away. "
            "It is then made again from the transcripts that are left."
        ) from None


def hashed(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest(), signed=True)


def get_state(db: sqlite3.Connection) -> dict[str, Any]:
    return dict(db.execute("SELECT name, value FROM state"))


def set_state(db: sqlite3.Connection, **values: object) -> None:
    db.executemany("REPLACE INTO state VALUES (?, ?)", values.items())


def add_turns(db: sqlite3.Connection, session: int, entries: Sequence[Entry]) -> None:
    last = db.execute("SELECT max(id) FROM turns WHERE id BETWEEN ? AND ?", id_range(session)).fetchone()[0]
    numbered = list(enumerate(entries, (last or session * SPAN) + 1))
    rows = ((id, hashed(entry.uuid), *entry.row) for id, entry in numbered)
    db.executemany(f"INSERT INTO turns VALUES (?, ?{', ?' * len(entries[0].row)})", rows)
    db.executemany(_ADD_WORDS, ((id, entry.terms) for id, entry in numbered))


def unseen(db: sqlite3.Connection, entries: Iterable[Entry]) -> list[Entry]:
    """Return those that are neither in the index nor erased from it."""
    lines = {hashed(entry.uuid): entry for entry in entries}
    query = "SELECT value FROM json_each(?) WHERE value NOT IN (SELECT line FROM turns) AND value NOT IN erased"
    return [lines[line] for (line,) in db.execute(query, [json.dumps(list(lines))])]


def read_turns(db: sqlite3.Connection, condition: str, values: Sequence[object]) -> dict[int, Turn]:
    """Return the turns by id, in the order in which they were said. Each has its id as its `uuid`."""
    rows = db.execute(f"SELECT id, {TURN_COLUMNS} FROM turns WHERE {condition} ORDER BY at, id", values)
    return {
        id: Turn(
            uuid=str(id), role=role, text=text, at=at, cwd=cwd, tool=tool, tool_kind=kind, command=command, file=file,
            failed=bool(failed), interrupted=bool(interrupted),
        )
        for id, role, at, kind, failed, interrupted, tool, cwd, file, command, text in rows
    }  # fmt: skip


def id_range(session: int) -> tuple[int, int]:
    return session * SPAN, (session + 1) * SPAN - 1


def delete_turns(db: sqlite3.Connection, ids: Sequence[int]) -> None:
    """Delete the turns, and the sessions that are left empty. `scrub` must follow."""
    if ids:
        db.execute("DELETE FROM turns WHERE id IN (SELECT value FROM json_each(?))", [json.dumps(ids)])
        db.execute(f"DELETE FROM sessions WHERE number NOT IN (SELECT id / {SPAN} FROM turns)")
        # FTS5 would keep a deleted row's words until some later merge.
        db.execute("INSERT INTO words (words) VALUES ('delete-all')")
        texts = db.execute("SELECT id, command, file, text FROM turns")
        db.executemany(_ADD_WORDS, ((id, terms_of(*parts)) for id, *parts in texts))
        set_state(db, unscrubbed=True)


def scrub(runtime: Runtime) -> None:
    """Leave no trace of deleted turns in the file or its log. If this is interrupted, the next catch-up does it."""
    with reading(runtime) as db:
        if not get_state(db).get("unscrubbed"):
            return
    database(runtime).erase()
    with writing(runtime) as db:
        set_state(db, unscrubbed=False)
