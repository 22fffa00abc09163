"""The index's list of records that are alike, and the vectors by which they are compared."""

import sqlite3
from collections.abc import Collection, Sequence

import numpy as np

from memdesk.model.records import Record, Scope, digest
from memdesk.model.tidy import Likeness, Pair
from memdesk.search import embeddings, tables
from memdesk.search.embeddings import Embedder, Floats
from memdesk.search.index_file import IndexFile
from memdesk.text.strings import storable

_MAX_TEXT_VECTORS = 5000
_SAVE = """INSERT INTO pairs SELECT ?1, ?2, ?3, ?4, ?5
    WHERE (SELECT count(*) FROM records WHERE (id, data) IN (VALUES (?1, ?6), (?2, ?7)) AND id IN (?1, ?2)) = 2
    ON CONFLICT (min(newer, older), max(newer, older)) DO UPDATE SET likeness = ?3, reason = ?4, merged = ?5
    WHERE merged IS NULL"""


class Pairs:
    def __init__(self, file: IndexFile) -> None:
        self._file = file

    def uncompared(self, limit: int) -> tuple[list[Record], str]:
        """List the active records that have not been compared since they were written, and a position for `save`."""
        active, values = tables.admitted(Scope(owner=True), [tables.STORE])

        def job(sql: sqlite3.Connection) -> tuple[list[Record], str]:
            life, last = tables.read_meta(sql, "life", "paired")
            statement = f"SELECT record, data FROM records WHERE record > ? AND {active} ORDER BY record LIMIT ?"
            rows = sql.execute(statement, [int(last or 0), *values, limit]).fetchall()
            return [tables.decode(data) for _, data in rows], f"{life} {rows[-1][0]}" if rows else ""

        return self._file.read(job)

    def save(self, pairs: Sequence[tuple[Pair, Record, Record]], position: str = "") -> None:
        """Save each pair, unless its newer or its older record has changed meanwhile or a model has judged it."""

        def job(sql: sqlite3.Connection) -> None:
            sql.executemany(
                _SAVE, [(*pair, *(storable(tables.encode(one)) for one in records)) for pair, *records in pairs]
            )
            life, _, last = position.partition(" ")
            if [life] == tables.read_meta(sql, "life"):
                tables.set_meta(sql, "paired", last)

        if pairs or position:
            self._file.write(job)

    def of(self, ids: Collection[str]) -> list[Pair]:
        """List the conflicts and duplicates that have one of these records."""
        (newer, values), (older, _) = tables.among("newer", ids), tables.among("older", ids)
        statement = f"SELECT * FROM pairs WHERE ({newer} OR {older}) AND likeness IN ('conflict', 'duplicate')"
        return list(map(Pair._make, self._file.query(f"{statement} ORDER BY likeness, rowid", values * 2)))

    def within(self, scope: Scope, likeness: Likeness) -> list[Pair]:
        """List the pairs whose records are both in the scope, the last found first."""
        admitted, values = tables.admitted(scope, [tables.STORE])
        both = " AND ".join(
            f"EXISTS (SELECT 1 FROM records WHERE id = {side} AND {admitted})" for side in ("newer", "older")
        )
        statement = f"SELECT * FROM pairs WHERE likeness = ? AND {both} ORDER BY rowid DESC"
        return list(map(Pair._make, self._file.query(statement, [likeness, *values, *values])))

    def newest(self, limit: int) -> list[str]:
        """List the ids of the store's records that the index met last."""
        stored, values = tables.admitted(Scope(owner=True, statuses=frozenset()), [tables.STORE])
        statement = f"SELECT id FROM records WHERE {stored} ORDER BY record DESC LIMIT ?"
        return [id for (id,) in self._file.query(statement, [*values, limit])]

    def numbers(self, ids: Collection[str]) -> dict[str, int]:
        """Number the records in the order in which the index met them."""
        chosen, values = tables.among("id", ids)
        return dict(self._file.query(f"SELECT id, record FROM records WHERE {chosen}", values))

    def record_vectors(self, records: Sequence[Record], embedder: Embedder | None) -> list[Floats | None]:
        """Return the vector of each record's first passage, if it has one yet and the model knows its language."""
        ids = [record.id for record in records if embedder and embedder.reads(record.body[:500])]
        chosen, values = tables.among("id", ids)
        source = "records CROSS JOIN passages USING (record) CROSS JOIN vectors USING (passage)"
        found = dict(self._file.query(f"SELECT id, vector FROM {source} WHERE {chosen} ORDER BY passage DESC", values))
        return [_unpack(found.get(record.id)) for record in records]

    def text_vectors(self, texts: Sequence[str], embedder: Embedder | None) -> list[Floats | None]:
        """Return the vector of each text. They are saved, since embedding 300 candidates takes seconds."""

        def save(sql: sqlite3.Connection) -> None:
            sql.executemany("INSERT OR IGNORE INTO text_vectors VALUES (?, ?)", new.items())
            newest = "SELECT max(rowid) FROM text_vectors"
            sql.execute(f"DELETE FROM text_vectors WHERE rowid < ({newest}) - {_MAX_TEXT_VECTORS}")

        if embedder is None:
            return [None] * len(texts)
        keys = {text: digest((embedder.name, text), 24) for text in texts if embedder.reads(text)}
        chosen, values = tables.among("digest", keys.values())
        known = dict(self._file.query(f"SELECT digest, vector FROM text_vectors WHERE {chosen}", values))
        if new := {key: embeddings.pack(embedder.encode(text))[0] for text, key in keys.items() if key not in known}:
            self._file.write(save)
        known |= new
        return [_unpack(known.get(keys.get(text))) for text in texts]


def _unpack(vector: bytes | None) -> Floats | None:
    return embeddings.unit(np.frombuffer(vector, np.int8)) if vector else None
