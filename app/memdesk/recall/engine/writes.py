"""Changing the rows of the index, inside a transaction of the caller's."""

import json
import sqlite3
from collections.abc import Iterable

from memdesk.model.records import Changes, Record
from memdesk.model.text import storable
from memdesk.recall.engine import tables
from memdesk.recall.engine.passages import mentions, name_key, passages
from memdesk.recall.engine.vectors import Packed
from memdesk.recall.engine.words import terms

_OF_SOURCE = "SELECT record, id, data FROM records CROSS JOIN shelves USING (shelf) WHERE source = ?"


def apply(sql: sqlite3.Connection, source: str, changes: Changes) -> None:
    fresh = {record.id: (record, storable(tables.encode(record))) for record in changes.records}
    for name in changes.removed:
        fresh.pop(name, None)
    touched, ids = ("1", []) if changes.reset else tables.among("id", [*fresh, *changes.removed])
    stale = []
    for number, name, data in sql.execute(f"{_OF_SOURCE} AND {touched}", [source, *ids]):
        if name in fresh and fresh[name][1] == data:
            del fresh[name]
        else:
            stale.append(number)
    of_stale, numbers = tables.among("record", stale)
    wanted = "SELECT text, vector, signs FROM passages JOIN vectors USING (passage) JOIN word_signs USING (passage)"
    vectors = {row[0]: row[1:] for row in sql.execute(f"{wanted} WHERE {of_stale}", numbers)} if fresh else {}
    _remove(sql, stale)
    _add(sql, source, fresh.values(), vectors)
    tables.set_meta(sql, f"cursor:{source}", changes.cursor)


def adopt_model(sql: sqlite3.Connection, name: str) -> None:
    sql.execute("DELETE FROM vectors")
    sql.execute("DELETE FROM word_signs")
    sql.execute("INSERT OR IGNORE INTO waiting SELECT passage FROM passages")
    tables.set_meta(sql, "model", name)


def save_vectors(sql: sqlite3.Connection, vectors: Iterable[tuple[int, Packed]]) -> None:
    """Passages that went, or that someone else embedded in the meantime, are passed over."""
    for passage, vector in vectors:
        if sql.execute("DELETE FROM waiting WHERE passage = ?", (passage,)).rowcount:
            _insert_vectors(sql, passage, vector)


def _insert_vectors(sql: sqlite3.Connection, passage: int | None, packed: Packed) -> None:
    sql.execute("INSERT INTO vectors (passage, vector) VALUES (?, ?)", (passage, packed[0]))
    sql.execute("INSERT INTO word_signs VALUES (?, ?)", (passage, packed[1]))


def _remove(sql: sqlite3.Connection, records: list[int]) -> None:
    chosen, numbers = tables.among("record", records)
    its_passages = f"SELECT passage FROM passages WHERE {chosen}"
    for statement in (
        f"INSERT INTO keywords (keywords, rowid, terms) SELECT 'delete', passage, terms FROM passages WHERE {chosen}",
        f"INSERT INTO dropped (passage) {its_passages}",
        *(f"DELETE FROM {table} WHERE passage IN ({its_passages})" for table in ("vectors", "word_signs", "waiting")),
        *(f"DELETE FROM {table} WHERE {chosen}" for table in ("passages", "mentions", "records")),
    ):
        sql.execute(statement, numbers)


def _add(
    sql: sqlite3.Connection, source: str, records: Iterable[tuple[Record, str]], vectors: dict[str, Packed]
) -> None:
    shelves = {row[1:]: row[0] for row in sql.execute("SELECT * FROM shelves WHERE source = ?", (source,))}
    (last,) = sql.execute("SELECT coalesce(max(passage), 0) FROM passages").fetchone()
    for record, data in records:
        place = (source, record.project, record.visibility, record.agent, record.status)
        if place not in shelves:
            shelves[place] = sql.execute("INSERT INTO shelves VALUES (NULL, ?, ?, ?, ?, ?)", place).lastrowid
        row = (
            shelves[place], record.id, storable(name_key(record.title)), record.kind, json.dumps(record.tags),
            record.workflow, record.session, record.pinned, record.created_at, data,
        )  # fmt: skip
        number = sql.execute("INSERT INTO records VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid
        keys = {storable(key) for key in mentions(record)}
        sql.executemany("INSERT INTO mentions VALUES (?, ?)", [(key, number) for key in keys])
        for text in map(storable, passages(record)):
            found = terms(text)
            values = (number, shelves[place], len(found), text, " ".join(found))
            passage = sql.execute("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?)", values).lastrowid
            if text in vectors:
                _insert_vectors(sql, passage, vectors[text])
            else:
                sql.execute("INSERT INTO waiting VALUES (?)", (passage,))
    sql.execute("INSERT INTO keywords (rowid, terms) SELECT passage, terms FROM passages WHERE passage > ?", (last,))
