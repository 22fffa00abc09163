"""`history.db`: its tables, and adding and deleting turns."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection

from memdesk.db.migrations import Schema
from memdesk.db.sqlite import Database, driver_of
from memdesk.history.entries import Entry, terms_of
from memdesk.model.conversation import Turn
from memdesk.model.errors import DamagedError, MemdeskError
from memdesk.runtime.runtime import Runtime

FILE = "history.db"
SPAN = 2**24
"""A turn's id is its session's number times this, plus its own number. So a search needs no join to group its hits."""
TURN_COLUMNS = "role, at, tool_kind, failed, interrupted, tool, cwd, called_in, file, command, text"
"""The long ones come last, so that a search reads little of a row to filter it."""
IN_LIST = "IN (SELECT value FROM json_each(?))"
"""Takes `str` of a list of integers."""

_ADD_WORDS = "INSERT INTO words (rowid, terms) VALUES (?, ?)"
_TABLES = (
    "CREATE TABLE state (name TEXT PRIMARY KEY, value) WITHOUT ROWID",
    # How far each has been read. Its path and folder are hashed, since they may be those of a folder that is off.
    "CREATE TABLE transcripts (path INTEGER PRIMARY KEY, session, folder, size, offset, ending)",
    # `project` is one of the project's keys, or empty where only `main`, its main working tree, tells it.
    "CREATE TABLE sessions (number INTEGER PRIMARY KEY, id TEXT UNIQUE, host, folder, main, project)",
    f"CREATE TABLE all_turns (id INTEGER PRIMARY KEY, line INTEGER UNIQUE, hidden, {TURN_COLUMNS})",
    "CREATE INDEX turns_by_file ON all_turns (file, hidden) WHERE file != ''",
    # Readers use this. A turn is hidden while a folder rule that came later leaves it out.
    "CREATE VIEW turns AS SELECT * FROM all_turns WHERE NOT hidden",
    # A fork of an erased session repeats its lines.
    "CREATE TABLE erased (line INTEGER PRIMARY KEY)",
    "CREATE VIRTUAL TABLE words USING fts5 (terms, content='', tokenize='ascii')",
)


def _create(connection: Connection) -> None:
    for statement in _TABLES:
        connection.exec_driver_sql(statement)


def exists(runtime: Runtime) -> bool:
    return (runtime.home / FILE).exists()


@contextmanager
def reading(runtime: Runtime) -> Iterator[sqlite3.Connection]:
    with _database(runtime) as database, database.read() as connection:
        connection.exec_driver_sql("BEGIN")
        yield driver_of(connection)


@contextmanager
def writing(runtime: Runtime) -> Iterator[sqlite3.Connection]:
    with _database(runtime) as database, database.write() as connection:
        yield driver_of(connection)


@contextmanager
def _database(runtime: Runtime) -> Iterator[Database]:
    """A damaged file is never replaced unasked, since it may be all that is left of some sessions."""
    try:
        yield runtime.database(FILE, Schema("history index", _create))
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


def add_turns(db: sqlite3.Connection, session: Sequence[str], entries: Sequence[Entry]) -> None:
    """`session` is a row of `sessions`, without its number."""
    db.execute("INSERT OR IGNORE INTO sessions VALUES (NULL, ?, ?, ?, ?, ?)", session)
    [(number,)] = db.execute("SELECT number FROM sessions WHERE id = ?", session[:1])
    [(last,)] = db.execute("SELECT max(id) FROM all_turns WHERE id BETWEEN ? AND ?", id_range(number))
    numbered = list(enumerate(entries, (last or number * SPAN) + 1))
    rows = ((id, hashed(entry.uuid), *entry.row) for id, entry in numbered)
    db.executemany(f"INSERT INTO all_turns VALUES (?, ?, 0{', ?' * len(entries[0].row)})", rows)
    db.executemany(_ADD_WORDS, ((id, entry.terms) for id, entry in numbered))


def unseen(db: sqlite3.Connection, entries: Iterable[Entry]) -> list[Entry]:
    """Return those that are neither in the index nor erased from it."""
    lines = {hashed(entry.uuid): entry for entry in entries}
    query = "SELECT value FROM json_each(?) WHERE value NOT IN (SELECT line FROM all_turns) AND value NOT IN erased"
    return [lines[line] for (line,) in db.execute(query, [str(list(lines))])]


def read_turns(db: sqlite3.Connection, condition: str, values: Sequence[object]) -> dict[int, Turn]:
    """Return the turns by id, in the order in which they were said. Each has its id as its `uuid`."""
    rows = db.execute(f"SELECT id, {TURN_COLUMNS} FROM turns WHERE {condition} ORDER BY at, id", values)
    return {
        id: Turn(
            uuid=str(id), role=role, text=text, at=at, cwd=cwd, tool=tool, tool_kind=kind, command=command, file=file,
            failed=bool(failed), interrupted=bool(interrupted), called_in=called_in,
        )
        for id, role, at, kind, failed, interrupted, tool, cwd, called_in, file, command, text in rows
    }  # fmt: skip


def id_range(session: int) -> tuple[int, int]:
    return session * SPAN, (session + 1) * SPAN - 1


def delete_turns(db: sqlite3.Connection, ids: list[int]) -> None:
    """Delete the turns, and the sessions that are left empty. `scrub` must follow."""
    if ids:
        db.execute(f"DELETE FROM all_turns WHERE id {IN_LIST}", [str(ids)])
        db.execute(f"DELETE FROM sessions WHERE number NOT IN (SELECT id / {SPAN} FROM all_turns)")
        # FTS5 would keep a deleted row's words until some later merge.
        db.execute("INSERT INTO words (words) VALUES ('delete-all')")
        texts = db.execute("SELECT id, command, file, text FROM all_turns")
        db.executemany(_ADD_WORDS, ((id, terms_of(*parts)) for id, *parts in texts))
        set_state(db, unscrubbed=True)


def scrub(runtime: Runtime) -> None:
    """Leave no trace of deleted turns in the file or its log. If this is interrupted, the next catch-up does it."""
    with reading(runtime) as db:
        if not get_state(db).get("unscrubbed"):
            return
    with _database(runtime) as database:
        database.erase()
    with writing(runtime) as db:
        set_state(db, unscrubbed=False)
