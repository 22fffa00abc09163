"""The layout of the index file, and how scopes and records map onto it."""

import json
import secrets
import sqlite3
from collections.abc import Collection, Iterable
from dataclasses import asdict, fields, replace
from typing import Any

from memdesk.model.errors import DamagedError
from memdesk.model.records import TRIGGERS, Changes, LaterTriggers, Record, Scope, digest, has_triggers
from memdesk.model.tidy import as_compared
from memdesk.search.embeddings import Packed
from memdesk.search.passages import mentions, name_key, passages
from memdesk.search.triggers import triggers_of
from memdesk.text.inflection import ROOT_MARK, text_roots
from memdesk.text.strings import storable
from memdesk.text.words import terms

STORE = "store"
"""The source of the store's records. The other sources are projects' documents."""

LAYOUT = 7
"""Increase it with any change to the tables, to `Record`, or to how text becomes passages, terms or vectors."""

# Numbers are never reused, so a reader catches up by asking for the rows above the last that it saw.
# A shelf is a combination of the few fields that every search filters by.
# After a line break, `terms` has ROOT_MARK and each "root=term", in a passage that is not English.
# `patterns` has each distinct trigger under one of its words, so a step is matched by looking up its own words.
# `later_triggers` cost model calls, so it is the one table that is kept when the others are made anew.
# `pairs` has the records that are alike. In `meta`, "paired" is the last record that has been compared with the others.
# `text_vectors` has the vectors of texts that are compared with records, such as candidates, by the texts' digests.
# In `meta`, "life" is the file's generation: a random id that changes whenever the tables are made anew.
_TABLES = """
CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE shelves (shelf INTEGER PRIMARY KEY, source, project, visibility, agent, status);
CREATE TABLE records (
    record INTEGER PRIMARY KEY AUTOINCREMENT, shelf INTEGER, id TEXT, name TEXT,
    kind, tags, workflow, session, pinned INTEGER, created_at REAL, data TEXT
);
CREATE INDEX records_by_id ON records (id);
CREATE INDEX records_by_name ON records (name);
CREATE INDEX records_by_shelf ON records (shelf, created_at);
CREATE INDEX records_by_sort ON records (shelf, kind, tags);
CREATE INDEX records_by_age ON records (created_at, id, shelf);
CREATE INDEX records_by_session ON records (session, created_at, id) WHERE session IS NOT NULL;
CREATE INDEX records_by_workflow ON records (workflow, created_at, id) WHERE workflow IS NOT NULL;
CREATE INDEX records_pinned ON records (created_at, id) WHERE pinned;
CREATE TABLE mentions (key TEXT, record INTEGER, PRIMARY KEY (key, record)) WITHOUT ROWID;
CREATE INDEX mentions_by_record ON mentions (record);
CREATE TABLE patterns (field TEXT, pattern TEXT, key TEXT, PRIMARY KEY (field, pattern)) WITHOUT ROWID;
CREATE INDEX patterns_by_key ON patterns (key);
CREATE TABLE triggers (
    field TEXT, pattern TEXT, shelf INTEGER, derived INTEGER, record INTEGER,
    PRIMARY KEY (field, pattern, shelf, derived, record DESC)
) WITHOUT ROWID;
CREATE INDEX triggers_by_record ON triggers (record, derived);
CREATE TABLE IF NOT EXISTS later_triggers (id TEXT PRIMARY KEY, written_for TEXT, data TEXT) WITHOUT ROWID;
CREATE TABLE passages (
    passage INTEGER PRIMARY KEY AUTOINCREMENT, record INTEGER, shelf INTEGER, length INTEGER, text TEXT, terms TEXT
);
CREATE INDEX passages_by_record ON passages (record, shelf, length);
CREATE VIRTUAL TABLE keywords USING fts5 (
    terms, content=passages, content_rowid=passage, tokenize=ascii, detail=none, columnsize=0
);
CREATE TABLE waiting (passage INTEGER PRIMARY KEY);
CREATE TABLE vectors (number INTEGER PRIMARY KEY AUTOINCREMENT, passage INTEGER UNIQUE, vector BLOB);
CREATE TABLE word_signs (passage INTEGER PRIMARY KEY, signs BLOB);
CREATE TABLE pairs (newer TEXT, older TEXT, likeness TEXT, reason TEXT, merged TEXT);
CREATE UNIQUE INDEX pairs_once ON pairs (min(newer, older), max(newer, older));
CREATE INDEX pairs_by_newer ON pairs (newer);
CREATE INDEX pairs_by_older ON pairs (older);
CREATE TABLE text_vectors (digest TEXT UNIQUE, vector BLOB);
CREATE TABLE dropped (number INTEGER PRIMARY KEY AUTOINCREMENT, passage INTEGER)
"""
_FIELDS = tuple(field.name for field in fields(Record))
TITLE, BODY, ORIGIN = (f"json_extract(data, '$[{_FIELDS.index(name)}]')" for name in ("title", "body", "origin"))

Clause = tuple[str, list[object]]
"""A condition in SQL, and its parameters."""

_OF_SOURCE = "SELECT record, id, data FROM records CROSS JOIN shelves USING (shelf) WHERE source = ?"


def create(sql: sqlite3.Connection) -> None:
    """Create the tables, dropping any that exist."""
    listed = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY rootpage"
    for (name,) in sql.execute(listed).fetchall():
        if name != "later_triggers":
            sql.execute(f'DROP TABLE IF EXISTS "{name}"')
    for statement in _TABLES.split(";"):
        sql.execute(statement)
    sql.execute(f"PRAGMA user_version = {LAYOUT}")
    set_meta(sql, "life", secrets.token_hex(8))


def is_current(sql: sqlite3.Connection) -> bool:
    return bool(sql.execute("PRAGMA user_version").fetchone()[0] == LAYOUT)


def read_meta(sql: sqlite3.Connection, *keys: str) -> list[str]:
    rows = (sql.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone() for key in keys)
    return [str(row[0]) if row else "" for row in rows]


def set_meta(sql: sqlite3.Connection, key: str, value: str) -> None:
    sql.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, value))


def encode(record: Record) -> str:
    return json.dumps([getattr(record, name) for name in _FIELDS], ensure_ascii=False, separators=(",", ":"))


def decode(data: str) -> Record:
    try:
        values = (tuple(value) if isinstance(value, list) else value for value in json.loads(data))
        return Record(**dict(zip(_FIELDS, values, strict=True)))  # type: ignore[arg-type]
    except (TypeError, ValueError) as error:
        raise DamagedError("The index holds a damaged record. Run `memdesk index --rebuild`.") from error


def among(column: str, values: Iterable[object]) -> Clause:
    return f"{column} IN (SELECT value FROM json_each(?))", [json.dumps(list(values))]


def all_of(*clauses: Clause) -> Clause:
    text = " AND ".join(f"({condition})" for condition, _ in clauses)
    return text or "1", [value for _, values in clauses for value in values]


def on_shelves(scope: Scope, sources: Collection[str] | None) -> Clause:
    """Express the part of `Scope.admits` that the `shelves` table can answer."""
    placed, keys = ("project IS NOT NULL", []) if scope.projects is None else among("project", scope.projects)
    clauses = [(f"{placed} OR project IS NULL" if scope.everywhere else placed, keys)]
    if not scope.owner:
        clauses.append(("visibility != 'agent' OR agent IS ?", [scope.agent]))
    if scope.visibilities:
        clauses.append(among("visibility", scope.visibilities))
    if scope.statuses:
        clauses.append(among("status", scope.statuses))
    if sources is not None:
        clauses.append(among("source", sources))
    return all_of(*clauses)


def on_records(scope: Scope) -> list[Clause]:
    """Express the rest of `Scope.admits`, as conditions on `records`."""
    bounds = {
        "workflow = ?": scope.workflow,
        "session = ?": scope.session,
        "created_at >= ?": scope.since,
        "created_at < ?": scope.until,
    }
    clauses: list[Clause] = [(condition, [value]) for condition, value in bounds.items() if value is not None]
    clauses += [("? IN (SELECT value FROM json_each(tags))", [tag]) for tag in scope.tags]
    if scope.kinds:
        clauses.append(among("kind", scope.kinds))
    if scope.pinned:
        clauses.append(("pinned", []))
    return clauses


def admitted(scope: Scope, sources: Collection[str] | None, *, by_shelf: bool = False) -> Clause:
    """Express a scope as a condition on `records`. Only with `by_shelf` may SQLite use the index on shelves."""
    shelves, values = on_shelves(scope, sources)
    column = "records.shelf" if by_shelf else "+records.shelf"
    return all_of((f"{column} IN (SELECT shelf FROM shelves WHERE {shelves})", values), *on_records(scope))


def apply(sql: sqlite3.Connection, source: str, changes: Changes) -> None:
    fresh = {record.id: (record, storable(encode(record))) for record in changes.records}
    for name in changes.removed:
        fresh.pop(name, None)
    touched, ids = ("1", []) if changes.reset else among("id", [*fresh, *changes.removed])
    stale = []
    for number, name, data in sql.execute(f"{_OF_SOURCE} AND {touched}", [source, *ids]):
        if name in fresh and fresh[name][1] == data:
            del fresh[name]
        else:
            stale.append(number)
            if name not in fresh or as_compared(fresh[name][0]) != as_compared(decode(data)):
                sql.execute("DELETE FROM pairs WHERE newer = ?1 OR older = ?1", [name])
    of_stale, numbers = among("record", stale)
    wanted = "SELECT text, vector, signs FROM passages JOIN vectors USING (passage) JOIN word_signs USING (passage)"
    vectors = {row[0]: row[1:] for row in sql.execute(f"{wanted} WHERE {of_stale}", numbers)} if fresh else {}
    _remove(sql, stale)
    _add(sql, source, fresh.values(), vectors)
    set_meta(sql, f"cursor:{source}", changes.cursor)


def later_triggers(sql: sqlite3.Connection, record: Record) -> LaterTriggers | None:
    """Return what a model wrote for the record, unless it has triggers of its own or its text has changed since."""
    if has_triggers(record):
        return None
    row = sql.execute("SELECT written_for, data FROM later_triggers WHERE id = ?", [record.id]).fetchone()
    if row is None or row[0] != _text_digest(record):
        return None
    fields: dict[str, Any] = json.loads(row[1])
    fields.update((name, tuple(fields[name])) for name in TRIGGERS)
    return LaterTriggers(**fields)


def with_later_triggers(sql: sqlite3.Connection, record: Record) -> Record:
    later = later_triggers(sql, record)
    return (
        replace(record, **{name: getattr(record, name) + getattr(later, name) for name in TRIGGERS})
        if later
        else record
    )


def save_later_triggers(sql: sqlite3.Connection, record: Record, later: LaterTriggers) -> None:
    """Save a model's triggers, and index the record again with them."""
    found = sql.execute(f"{_OF_SOURCE} AND id = ?", [STORE, record.id]).fetchone()
    if found:
        number, _, data = found
        row = [record.id, _text_digest(record), json.dumps(asdict(later))]
        sql.execute("INSERT OR REPLACE INTO later_triggers VALUES (?, ?, ?)", row)
        _remove(sql, [number])
        _add(sql, STORE, [(decode(data), data)], {})


def switch_model(sql: sqlite3.Connection, name: str) -> None:
    sql.execute("DELETE FROM vectors")
    sql.execute("DELETE FROM word_signs")
    sql.execute("INSERT OR IGNORE INTO waiting SELECT passage FROM passages")
    sql.execute("DELETE FROM text_vectors")
    set_meta(sql, "paired", "")
    set_meta(sql, "model", name)


def save_vectors(sql: sqlite3.Connection, vectors: Iterable[tuple[int, Packed]]) -> None:
    """Save vectors, skipping passages that were removed or embedded by another process in the meantime."""
    for passage, vector in vectors:
        if sql.execute("DELETE FROM waiting WHERE passage = ?", (passage,)).rowcount:
            _insert_vectors(sql, passage, vector)


def _insert_vectors(sql: sqlite3.Connection, passage: int | None, packed: Packed) -> None:
    sql.execute("INSERT INTO vectors (passage, vector) VALUES (?, ?)", (passage, packed[0]))
    sql.execute("INSERT INTO word_signs VALUES (?, ?)", (passage, packed[1]))


def _remove(sql: sqlite3.Connection, records: list[int]) -> None:
    chosen, numbers = among("record", records)
    its_passages = f"SELECT passage FROM passages WHERE {chosen}"
    for statement in (
        f"INSERT INTO keywords (keywords, rowid, terms) SELECT 'delete', passage, terms FROM passages WHERE {chosen}",
        f"INSERT INTO dropped (passage) {its_passages}",
        *(f"DELETE FROM {table} WHERE passage IN ({its_passages})" for table in ("vectors", "word_signs", "waiting")),
        *(f"DELETE FROM {table} WHERE {chosen}" for table in ("passages", "mentions", "triggers", "records")),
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
        record = with_later_triggers(sql, record)
        if source == STORE and record.status == "active":
            _add_triggers(sql, number, shelves[place], record)
        for text in map(storable, passages(record)):
            found = terms(text)
            roots = " ".join(map("=".join, text_roots(text)))
            values = (number, shelves[place], len(found), text, " ".join(found) + (roots and f"\n{ROOT_MARK} {roots}"))
            passage = sql.execute("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?)", values).lastrowid
            if text in vectors:
                _insert_vectors(sql, passage, vectors[text])
            else:
                sql.execute("INSERT INTO waiting VALUES (?)", (passage,))
    sql.execute("INSERT INTO keywords (rowid, terms) SELECT passage, terms FROM passages WHERE passage > ?", (last,))


def _add_triggers(sql: sqlite3.Connection, number: int | None, shelf: int | None, record: Record) -> None:
    def use_count(key: str) -> int:
        return len(sql.execute("SELECT 1 FROM patterns WHERE key = ? LIMIT 20", [key]).fetchall())

    for trigger in triggers_of(record):
        field, pattern = trigger.field, storable(trigger.pattern)
        if not sql.execute("SELECT 1 FROM patterns WHERE field = ? AND pattern = ?", [field, pattern]).fetchone():
            # Under its least used word, so that no look-up brings many patterns however large the store is.
            key = min(sorted(trigger.keys, key=len, reverse=True)[:6], key=use_count)
            sql.execute("INSERT INTO patterns VALUES (?, ?, ?)", [field, pattern, key])
        row = [field, pattern, shelf, trigger.derived, number]
        sql.execute("INSERT OR IGNORE INTO triggers VALUES (?, ?, ?, ?, ?)", row)


def _text_digest(record: Record) -> str:
    return digest((record.title, record.body), 16)
