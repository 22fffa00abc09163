"""The searchable copy of every record. It is derived from its sources, and may be deleted at any time."""

import json
import math
import os
import sqlite3
import threading
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import TypeVar

from memdesk.db.sqlite import Database
from memdesk.model.records import Changes, LaterTriggers, Record, Scope, has_triggers
from memdesk.search import embeddings, tables
from memdesk.search.cache import Cache, View
from memdesk.search.embeddings import Embedder
from memdesk.search.index_file import IndexFile
from memdesk.search.pairs import Pairs
from memdesk.search.passages import name_key
from memdesk.search.triggers import Step, Trigger
from memdesk.text.strings import storable

T = TypeVar("T")

STORE = tables.STORE

_MAX_FOUND = 50
_MAX_PER_TRIGGER = 30
_EMBEDDING_THREADS = min(max((os.cpu_count() or 1) // 2, 1), 4)


class Index:
    """Safe to share between threads, and its file between processes."""

    def __init__(self, path: Path, embedder: Embedder | None) -> None:
        self.path, self.embedder = path, embedder
        self.synced_at = -math.inf
        """When this process last asked the store for its changes, by `time.monotonic`."""
        self._file = IndexFile(path)
        self.pairs = Pairs(self._file)
        self._cache = Cache()
        self._searching = threading.Lock()
        self._cursor_generations: dict[str, str] = {}
        """For each source, the generation of the file from which its cursor was last read."""

    def cursor(self, source: str) -> str:
        """Return the position in a source's change feed. It is empty at first, and after the index is rebuilt."""
        generation, cursor = self._file.read(lambda sql: tables.read_meta(sql, "life", f"cursor:{source}"))
        self._cursor_generations[source] = generation if cursor else ""
        return cursor

    def apply(self, source: str, changes: Changes) -> None:
        """Save a page of changes and its cursor, in one transaction."""

        def job(sql: sqlite3.Connection) -> None:
            (generation,) = tables.read_meta(sql, "life")
            whole = changes.reset or self._cursor_generations.get(source, "") in ("", generation)
            tables.apply(sql, source, changes)
            if whole:
                self._cursor_generations[source] = generation
            else:  # The earlier pages went with the old file, so the feed has to be read from its start.
                tables.set_meta(sql, f"cursor:{source}", "")

        if any(record.guard for record in changes.records):
            self.path.with_name("guards").touch(0o600)  # The hook before a shell command looks for this file.
        self._file.write(job)
        self._update_cache()

    def embed_pending(self, limit: int) -> int:
        """Embed up to `limit` passages, newest first, and say how many still wait."""
        if not (embedder := self.embedder):
            return self.waiting()

        def save(sql: sqlite3.Connection) -> None:
            if tables.read_meta(sql, "life", "model") == [generation, embedder.name]:
                tables.save_vectors(sql, found)

        generation, model = self._file.read(lambda sql: tables.read_meta(sql, "life", "model"))
        if model != embedder.name:
            self._file.write(lambda sql: tables.switch_model(sql, embedder.name))
        newest = "SELECT passage, text FROM waiting CROSS JOIN passages USING (passage) ORDER BY waiting.passage DESC"
        if rows := self._file.query(f"{newest} LIMIT ?", [limit]):
            texts = list({text for _, text in rows})
            with ThreadPoolExecutor(_EMBEDDING_THREADS) as pool:
                packed = dict(zip(texts, map(embeddings.pack, pool.map(embedder.encode, texts)), strict=True))
            found = [(passage, packed[text]) for passage, text in rows]
            self._file.write(save)
            self._update_cache()
        return self.waiting()

    def waiting(self) -> int:
        """Count the passages that have no vector from the current model. A short record is one passage."""

        def job(sql: sqlite3.Connection) -> int:
            other = self.embedder and self.embedder.name != tables.read_meta(sql, "model")[0]
            return int(sql.execute(f"SELECT count(*) FROM {'passages' if other else 'waiting'}").fetchone()[0])

        return self._file.read(job)

    def get(self, id: str) -> Record | None:
        return next(iter(self._select(("id = ?", [storable(id)]))), None)

    def get_all(self, ids: Collection[str], scope: Scope) -> dict[str, Record]:
        """Return those of these records that are in the scope, by id."""
        chosen = tables.all_of(tables.among("id", ids), tables.admitted(scope, [STORE]))
        statement = f"SELECT id, data FROM records INDEXED BY records_by_id WHERE {chosen[0]}"
        return {id: tables.decode(data) for id, data in self._file.query(statement, chosen[1])}

    def find(self, reference: str, scope: Scope) -> list[Record]:
        """Find the store's record with this id, or else those with this title, or else those with this id prefix."""
        reference = storable(reference.strip())
        ways: list[tables.Clause] = [
            ("id = ?", [reference]),
            ("name = ?", [name_key(reference)]),
            ("id > ? AND id < ?", [reference, reference + "\U0010ffff"]),
        ]
        if reference.endswith(("…", "...")):  # A title as the index of titles shortens it.
            start = name_key(reference.rstrip("…."))
            ways.append(("name >= ? AND name < ?", [start, start + "\U0010ffff"]))
        found = (self._select(tables.all_of(way, tables.admitted(scope, [STORE])), _MAX_FOUND) for way in ways)
        return next(filter(None, found), []) if reference else []

    def records(self, scope: Scope, *, source: str = STORE, limit: int | None = None, offset: int = 0) -> list[Record]:
        """List the records in the scope, newest first."""
        return self._select(tables.admitted(scope, [source]), limit, offset)

    def containing(self, letters: str, scope: Scope, limit: int, offset: int) -> list[Record]:
        """List the store's records that have these ASCII letters and digits in any field and case, newest first."""
        like: tables.Clause = ("data LIKE ?", [f"%{letters}%"])
        return self._select(tables.all_of(tables.admitted(scope, [STORE]), like), limit, offset)

    def titles(self, scope: Scope) -> list[tuple[str, str]]:
        """List the id and title of each of the store's records, oldest first."""
        condition, values = tables.admitted(scope, [STORE])
        statement = f"SELECT id, {tables.TITLE} FROM records WHERE {condition} ORDER BY created_at, id"
        return self._file.query(statement, values)

    def count(self, scope: Scope, source: str = STORE) -> int:
        condition, values = tables.admitted(scope, [source], by_shelf=not scope.pinned)
        return int(self._file.query(f"SELECT count(*) FROM records WHERE {condition}", values)[0][0])

    def characters(self, scope: Scope) -> int:
        """Add up the lengths of the records' titles and bodies. A title that opens its body counts once."""
        condition, values = tables.admitted(scope, [STORE])
        texts = f"SELECT {tables.TITLE} AS title, {tables.BODY} AS body FROM records WHERE {condition} LIMIT -1"
        length = "length(body) + iif(instr(body, title) = 1, 0, length(title))"
        return int(self._file.query(f"SELECT total({length}) FROM ({texts})", values)[0][0])

    def guard_ids(self) -> list[str]:
        """List the ids of the active records that hold a command back, in all projects."""
        statement = "SELECT DISTINCT id FROM triggers CROSS JOIN records USING (record) WHERE field = 'guard'"
        return [id for (id,) in self._file.query(statement, [])]

    def tally(self, scope: Scope) -> list[tuple[str, str | None, list[str], int]]:
        """Count the store's records for each combination of kind, project and tags."""
        condition, values = tables.admitted(scope, [STORE], by_shelf=True)
        groups = f"SELECT shelf, kind, tags, count(*) AS number FROM records WHERE {condition} GROUP BY 1, 2, 3"
        statement = f"SELECT kind, project, tags, number FROM ({groups}) JOIN shelves USING (shelf)"
        rows = self._file.query(statement, values)
        return [(kind, project, json.loads(tags), number) for kind, project, tags, number in rows]

    def triggered(self, step: Step, scope: Scope, *, guards: bool = False) -> dict[str, list[Trigger]]:
        """Return the triggers that the step matches, by the id of their record. Each gives only its newest records."""
        keys, key_values = tables.among("key", step.keys())
        on_shelves, shelf_values = tables.on_shelves(scope, [STORE])
        holders = (
            "SELECT id, derived FROM triggers CROSS JOIN records USING (record) WHERE field = ? AND pattern = ? "
            f"AND triggers.shelf IN (SELECT shelf FROM shelves WHERE {on_shelves}) LIMIT {_MAX_PER_TRIGGER}"
        )

        def job(sql: sqlite3.Connection) -> dict[str, list[Trigger]]:
            found: dict[str, list[Trigger]] = {}
            for field, pattern in sql.execute(
                f"SELECT field, pattern FROM patterns WHERE {keys}", key_values
            ).fetchall():
                if (field == "guard") == guards and step.matches(field, pattern):
                    for id, derived in sql.execute(holders, [field, pattern, *shelf_values]):
                        found.setdefault(id, []).append(Trigger(field, pattern, bool(derived)))
            return found

        return self._file.read(job)

    def later_triggers(self, record: Record) -> LaterTriggers | None:
        return self._file.read(lambda sql: tables.later_triggers(sql, record))

    def with_later_triggers(self, record: Record) -> Record:
        """Return the record as recall matches it: with a model's triggers, if it has none of its own."""
        return self._file.read(lambda sql: tables.with_later_triggers(sql, record))

    def save_later_triggers(self, written: Mapping[Record, LaterTriggers]) -> None:
        def job(sql: sqlite3.Connection) -> None:
            for record, later in written.items():
                tables.save_later_triggers(sql, record, later)

        self._file.write(job)
        self._update_cache()

    def without_triggers(self, scope: Scope, limit: int) -> list[Record]:
        """List the newest records that have no triggers, and that no model has been asked about."""
        lacking: tables.Clause = (
            "NOT EXISTS (SELECT 1 FROM triggers WHERE record = records.record AND derived = 0 AND field != 'cue')",
            [],
        )
        condition, values = tables.all_of(tables.admitted(scope, [STORE]), lacking)

        def job(sql: sqlite3.Connection) -> list[Record]:
            rows = sql.execute(f"SELECT data FROM records WHERE {condition} ORDER BY created_at DESC, id DESC", values)
            records = (tables.decode(data) for (data,) in rows)
            return list(
                islice((r for r in records if not has_triggers(r) and not tables.later_triggers(sql, r)), limit)
            )

        return self._file.read(job)

    def newest_titles(self, scope: Scope, limit: int, also: Collection[str] = ()) -> list[tuple[str, str, str, str]]:
        """List the id, kind, title and origin of the newest records, and of those with the ids in `also`."""
        found = []
        admitted = tables.admitted(scope, [STORE])
        for condition, values in (admitted, tables.all_of(tables.among("id", also), admitted)):
            statement = f"SELECT id, kind, {tables.TITLE}, coalesce({tables.ORIGIN}, '') FROM records WHERE {condition}"
            found += self._file.query(f"{statement} ORDER BY created_at DESC, id DESC LIMIT ?", [*values, limit])
        return list(dict.fromkeys(found))

    def superseded_by(self, id: str) -> list[Record]:
        """List the records that this one superseded, newest first."""
        retired = tables.admitted(Scope(owner=True, statuses=frozenset({"superseded"})), [STORE], by_shelf=True)
        naming: tables.Clause = ("instr(data, ?)", [json.dumps(storable(id), ensure_ascii=False)])
        return [record for record in self._select(tables.all_of(retired, naming)) if record.superseded_by == id]

    def search(self, scope: Scope, sources: Collection[str] | None, job: Callable[[View, View], T]) -> T:
        """Run `job` on the store's passages and the documents'. It holds a lock, so it must not run the model."""

        def run(sql: sqlite3.Connection) -> T:
            self._cache.catch_up(sql)
            mask = self._cache.admitted(sql, scope, sources)
            stored = self._cache.admitted(sql, scope, [STORE])
            embedded = self.embedder is not None and self.embedder.name == self._cache.model
            return job(*(View(sql, self._cache, part, embedded) for part in (mask & stored, mask & ~stored)))

        with self._searching:
            return self._file.read(run)

    def clear(self) -> None:
        self._file.write(tables.create)
        self._cursor_generations.clear()

    def erase(self) -> None:
        """Leave no trace of removed records in the file or its log."""

        def job(sql: sqlite3.Connection) -> None:
            sql.execute("INSERT INTO keywords (keywords) VALUES ('rebuild')")
            sql.execute("DELETE FROM patterns WHERE (field, pattern) NOT IN (SELECT field, pattern FROM triggers)")
            sql.execute("DELETE FROM later_triggers WHERE id NOT IN (SELECT id FROM records)")
            sql.execute("DELETE FROM text_vectors")
            sql.execute("DELETE FROM shelves WHERE shelf NOT IN (SELECT shelf FROM records)")

        self._file.write(job)
        self._file.with_repair(Database.erase)

    def close(self) -> None:
        self._file.close()

    def _update_cache(self) -> None:
        """Update the cache after a write, if this process searches, so that no prompt waits for a whole import."""
        if len(self._cache.passage):
            with self._searching:
                self._file.read(self._cache.catch_up)

    def _select(self, clause: tables.Clause, limit: int | None = None, offset: int = 0) -> list[Record]:
        statement = f"SELECT data FROM records WHERE {clause[0]} ORDER BY created_at DESC, id DESC LIMIT ? OFFSET ?"
        values = [*clause[1], -1 if limit is None else limit, offset]
        return self._file.read(lambda sql: [tables.decode(data) for (data,) in sql.execute(statement, values)])
