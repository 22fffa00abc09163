"""An in-memory copy of what a search needs from each passage, in arrays that follow the index file."""

import math
import sqlite3
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from memdesk.model.errors import DamagedError
from memdesk.model.records import Record, Scope, has_triggers
from memdesk.search import embeddings, tables
from memdesk.search.embeddings import Floats
from memdesk.search.passages import name_key

Numbers = NDArray[np.int64]
Mask = NDArray[np.bool_]

_STATE = """SELECT (SELECT value FROM meta WHERE key = 'life'), (SELECT value FROM meta WHERE key = 'model'),
    (SELECT max(passage) FROM passages), (SELECT max(number) FROM vectors), (SELECT max(number) FROM dropped)"""
_MAX_SCOPES = 16
_MAX_POSTINGS = 4_000_000

_EXACT = 300
"""How many of the nearest vectors by sign bits are then compared in full."""
_SAMPLE = 150
_MAX_POOL = 500
_MIN_SHARE = 0.25
_MAX_SHARERS = 8
"""A file that more records cite says little about any two of them."""


class Cache:
    """The arrays. A passage's `place` is its position in them. Not thread-safe."""

    def __init__(self) -> None:
        self._reset()

    def _reset(self) -> None:
        self._state: tuple[object, ...] = (None,) * 5
        self._masks: dict[object, Mask] = {}
        self._postings: dict[str, tuple[int, NDArray[np.int32]]] = {}
        self._postings_size = self._last = 0
        self.model: str | None = None
        self.passage = self.record = self.shelf = self.length = np.empty(0, np.int64)
        self.alive = np.empty(0, np.bool_)
        self.embedded = np.empty(0, np.bool_)
        self.first = np.empty(0, np.bool_)
        """Whether a passage opens its record."""
        self.bytes: embeddings.Bytes = np.empty((0, 0), np.int8)
        self.bits: embeddings.Bits = np.empty((0, 0), np.uint64)

    def catch_up(self, sql: sqlite3.Connection) -> None:
        state = sql.execute(_STATE).fetchone()
        if state == self._state:
            return
        if state[:2] != self._state[:2] or self.alive.sum() * 2 + 1000 < len(self.alive):
            self._reset()
        try:
            self._read_passages(sql)
            self._read_vectors(sql)
            gone = numbers(sql, "passage", "dropped WHERE number > ?", [self._state[4] or 0])
        except BaseException:
            self._reset()
            raise
        self.alive[self.places(gone)] = False
        self._masks.clear()
        self._state, self.model = state, state[1]

    def places(self, passages: Numbers) -> Numbers:
        """Return the places of the passages with these numbers, leaving out unknown ones."""
        found = np.searchsorted(self.passage, passages)
        inside = found < len(self.passage)
        known: Numbers = found[inside][self.passage[found[inside]] == passages[inside]]
        return known

    def admitted(self, sql: sqlite3.Connection, scope: Scope, sources: Collection[str] | None) -> Mask:
        key = (scope, None if sources is None else frozenset(sources))
        if key not in self._masks:
            if len(self._masks) >= _MAX_SCOPES:
                self._masks.clear()
            if tables.on_records(scope):
                condition, values = tables.admitted(scope, sources, by_shelf=not scope.pinned)
                inside = np.isin(self.record, numbers(sql, "record", f"records WHERE {condition}", values))
            else:
                condition, values = tables.on_shelves(scope, sources)
                inside = np.isin(self.shelf, numbers(sql, "shelf", f"shelves WHERE {condition}", values))
            self._masks[key] = self.alive & inside
        return self._masks[key]

    def postings(self, sql: sqlite3.Connection, term: str) -> NDArray[np.int32]:
        """Return the places of the passages that hold a term, or once did. Only new ones are read from the file."""
        match = f'"{term[:-1]}"*' if term.endswith("*") else f'"{term}"'
        seen, found = self._postings.get(match, (0, np.empty(0, np.int32)))
        if seen < self._last:
            new = numbers(sql, "rowid", "keywords WHERE keywords MATCH ? AND rowid > ?", [match, seen])
            found = np.concatenate([found, self.places(new).astype(np.int32)])
            self._postings_size += len(new) + 100
            if self._postings_size > _MAX_POSTINGS:
                self._postings, self._postings_size = {}, 0
            self._postings[match] = (self._last, found)
        return found

    def _read_passages(self, sql: sqlite3.Connection) -> None:
        source = "passages WHERE passage > ?" if self._last else "passages INDEXED BY passages_by_record WHERE ? = 0"
        columns = "passage || ',' || record || ',' || shelf || ',' || length"
        new = numbers(sql, columns, source, [self._last]).reshape(-1, 4)
        if len(new):
            old = (self.passage, self.record, self.shelf, self.length)
            joined = map(np.concatenate, zip(old, new[np.argsort(new[:, 0])].T, strict=True))
            self.passage, self.record, self.shelf, self.length = joined
            self.alive = np.concatenate([self.alive, np.ones(len(new), np.bool_)])
            self.embedded = np.concatenate([self.embedded, np.zeros(len(new), np.bool_)])
            self.first = np.diff(self.record, prepend=0) != 0
            self._last = int(self.passage[-1])

    def _read_vectors(self, sql: sqlite3.Connection) -> None:
        rows = sql.execute("SELECT passage, vector FROM vectors WHERE number > ?", (self._state[3] or 0,))
        while batch := rows.fetchmany(2000):
            passages, blobs = zip(*batch, strict=True)
            try:
                found = np.frombuffer(b"".join(blobs), np.int8).reshape(len(batch), -1)
                places, bits = self.places(np.array(passages)), embeddings.signs(found)
                self._make_room(found.shape[1], len(bits))
                self.bytes[places], self.bits[:, places], self.embedded[places] = found, bits, True
            except (TypeError, ValueError) as error:
                raise DamagedError("The index holds a damaged vector. Run `memdesk index --rebuild`.") from error

    def _make_room(self, size: int, words: int) -> None:
        if (held := len(self.bytes)) < len(self.passage):
            room = len(self.passage) * 5 // 4 + 64
            grown, bits = np.zeros((room, size), np.int8), np.zeros((words, room), np.uint64)
            if held:
                grown[:held], bits[:, :held] = self.bytes, self.bits
            self.bytes, self.bits = grown, bits


@dataclass(frozen=True, slots=True)
class Passage:
    owner: int | Record
    """The number of its record in the index, or a record from elsewhere."""
    terms: list[str]
    vector: Floats | None
    word_signs: bytes
    position: int = 0
    siblings: int = 1
    """How many passages its record has."""
    roots: Sequence[str] = ()
    """Each is "root=term". See `text.inflection`."""


class View:
    """The passages that one search may see."""

    def __init__(self, sql: sqlite3.Connection, cache: Cache, mask: Mask, embedded: bool) -> None:
        self._sql, self._cache, self._mask = sql, cache, mask
        self._embedded = mask & cache.embedded if embedded else np.zeros_like(mask)
        self._holding: dict[str, NDArray[np.int32]] = {}
        self._specificity: dict[str, float] = {}
        self.size = int(np.count_nonzero(mask & cache.first))
        """The number of records."""

    def holding(self, term: str) -> NDArray[np.int32]:
        """Return the places of the passages that hold a term. A term that ends in * is a prefix."""
        if term not in self._holding:
            places = self._cache.postings(self._sql, term) if self.size else np.empty(0, np.int32)
            self._holding[term] = places[self._mask[places]]
        return self._holding[term]

    def add_root(self, term: str, root: str) -> None:
        """From now on, count the passages with this root as holding the term."""
        if len(places := self.holding(root)):
            self._holding[term] = np.union1d(self.holding(term), places)
            self._specificity.pop(term, None)

    def specificity(self, term: str) -> float:
        """Return 1 for a term in at most one record, and less for commoner ones. Smoothed for small stores."""
        if term not in self._specificity:
            records, total = self._cache.record[self.holding(term)], self.size + 80
            holders = 1 + np.count_nonzero(records[1:] != records[:-1])
            self._specificity[term] = math.log(total / holders + 0.05) / math.log(total + 0.05)
        return self._specificity[term]

    def keyword_scores(self, weights: dict[str, float]) -> Floats:
        """Return, for each place, the summed weights of the terms that it holds."""
        total = np.zeros(len(self._mask), np.float32)
        for term, weight in weights.items():
            total[self.holding(term)] += weight
        return total

    def candidates(self, weights: dict[str, float], vector: Floats | None, count: int) -> list[Passage]:
        """Return the best passages by words and meaning together, at most two from each of `count` records."""
        keyword = self.keyword_scores(weights)
        places = np.flatnonzero(keyword > 0)
        places = _smallest(places, -keyword[places], max(_EXACT // 2, count))
        if vector is not None:
            chosen = np.zeros_like(self._mask)
            chosen[places] = chosen[self._roughly_closest(vector, max(_EXACT, count))] = True
            places = np.flatnonzero(chosen)
        scores = np.log1p(keyword[places]) - 1e-5 * self._cache.length[places]
        if vector is not None and (known := self._embedded[places]).any():
            scores[known] += 3 * embeddings.byte_cosines(self._cache.bytes[places[known]], vector)
            scores[~known] *= 2.5
        taken: dict[int, list[int]] = {}
        ordered = places[np.lexsort((-places, -scores))]
        for place, record in zip(ordered.tolist(), self._cache.record[ordered].tolist(), strict=True):
            if len(taken) == count:
                break
            taken.setdefault(record, []).append(place)
        return self.load([place for found in taken.values() for place in found[:2]])

    def rarity(self, term: str) -> float:
        """Rate a term from 1 down to nearly 0 by how many passages hold it, in any scope. It reads no passage."""
        total = len(self._mask) + 80
        return math.log(1 + total / max(len(self._cache.postings(self._sql, term)), 2)) / math.log(total)

    def closest(
        self, weights: dict[str, float], vector: Floats | None, count: int, min_cosine: float
    ) -> list[tuple[int, float | None]]:
        """Return the numbers and cosines of the records that are most like a text, for a bounded amount of work.

        It looks at the holders of the text's rarest terms, and at the newest passages.
        """
        cache, rare, room = self._cache, [], _MAX_POOL
        for term in sorted(weights, key=lambda term: -weights[term]):
            if room > 0:
                rare.append((term, cache.postings(self._sql, term)[-_MAX_POOL:]))
                room -= len(rare[-1][1])
        held = np.concatenate([np.empty(0, np.int32), *(places for _, places in rare)])
        pool, at = np.unique(np.concatenate([held, self._newest]), return_inverse=True)
        each = np.repeat([weights[term] for term, _ in rare], [len(places) for _, places in rare])
        shares = np.bincount(at[: len(held)], each, len(pool)) / (sum(weights[term] for term, _ in rare) or 1)
        cosines = np.full(len(pool), np.nan)
        if vector is not None and (known := self._embedded[pool]).any():
            cosines[known] = embeddings.byte_cosines(cache.bytes[pool[known]], vector)
        close = np.flatnonzero(self._mask[pool] & ((shares >= _MIN_SHARE) | (cosines >= min_cosine)))
        scores = shares[close] + np.where(np.isnan(cosines), shares, cosines)[close]
        found: dict[int, float | None] = {}
        for one in close[np.lexsort((-close, -scores))[:count]]:
            found.setdefault(int(cache.record[pool[one]]), None if np.isnan(cosines[one]) else float(cosines[one]))
        return list(found.items())

    @cached_property
    def _newest(self) -> Numbers:
        return np.flatnonzero(self._embedded)[-_MAX_POOL:]

    @cached_property
    def sample(self) -> Floats:
        """An evenly spread sample of vectors, which shows how similar unrelated records are here."""
        places = np.flatnonzero(self._embedded & self._cache.first)
        return embeddings.unit(self._cache.bytes[places[:: len(places) // _SAMPLE + 1]])

    def load(self, places: Iterable[int]) -> list[Passage]:
        cache, at = self._cache, np.array(sorted(set(places), reverse=True), np.int64)
        if not len(at):
            return []
        chosen, values = tables.among("passage", cache.passage[at].tolist())
        statement = f"SELECT terms, signs FROM passages LEFT JOIN word_signs USING (passage) WHERE {chosen}"
        rows = self._sql.execute(f"{statement} ORDER BY passage DESC", values).fetchall()
        if len(rows) != len(at):
            raise DamagedError("The index has lost passages. Run `memdesk index --rebuild`.")
        records, known = cache.record[at], self._embedded[at]
        first, end = cache.record.searchsorted(records), cache.record.searchsorted(records, "right")
        row_size = -(-cache.bytes.shape[1] // 8)
        if any(not row[1] or len(row[1]) % row_size for row in compress(rows, known)):
            raise DamagedError("The index holds a damaged vector. Run `memdesk index --rebuild`.")
        restored = iter(embeddings.unit(cache.bytes[at[known]]))
        facts = np.array([records, known, at - first, end - first]).T.tolist()
        passages = []
        for (column, signs), (record, embedded, position, siblings) in zip(rows, facts, strict=True):
            terms, _, roots = column.partition("\n")
            vector = next(restored) if embedded else None
            passages.append(Passage(record, terms.split(), vector, signs or b"", position, siblings, roots.split()[1:]))
        return passages

    def record(self, number: int) -> tuple[Record, str]:
        """Return a record and its source."""
        statement = "SELECT data, source FROM records JOIN shelves USING (shelf) WHERE record = ?"
        data, source = self._sql.execute(statement, (number,)).fetchone()
        return tables.decode(data), source

    def named(self, ids: Iterable[str]) -> list[Passage]:
        """Return the first passage of each of these records."""
        chosen, values = tables.among("id", ids)
        return self.load(self._first_places(numbers(self._sql, "record", f"records WHERE {chosen}", values)))

    def has_triggers(self, record: Record) -> bool:
        """Say whether a person or a model gave the record triggers."""
        return has_triggers(tables.with_later_triggers(self._sql, record))

    def neighbours(self, number: int, record: Record) -> tuple[list[Passage], list[Passage]]:
        """Return the first passages of the records linked with this one, and of those that cite the same file."""
        sql = self._sql
        keys = [key for (key,) in sql.execute("SELECT key FROM mentions WHERE record = ? LIMIT 50", (number,))]
        named, names = tables.among("name", keys)
        by_id, ids = tables.among("id", [*record.links, *(key.removeprefix("name:") for key in keys)])
        outward = numbers(sql, "record", f"records WHERE {named} OR {by_id}", [*names, *ids])
        inward = numbers(sql, "record", "mentions WHERE key IN (?, ?)", [name_key(record.title), name_key(record.id)])
        files = (key for key in keys if key.startswith("file:"))
        sharers = [self._first_places(numbers(sql, "record", "mentions WHERE key = ?", [key])) for key in files]
        few = [place for places in sharers if len(places) <= _MAX_SHARERS for place in places]
        return self.load(self._first_places(np.concatenate([outward, inward]))[:20]), self.load(few[:20])

    def _first_places(self, records: Numbers) -> list[int]:
        places = self._cache.record.searchsorted(records)
        return [int(place) for place in places[self._mask[places]]]

    def _roughly_closest(self, vector: Floats, count: int) -> Numbers:
        places = np.flatnonzero(self._embedded)
        if len(places) <= count:
            return places
        return _smallest(places, embeddings.distances(self._cache.bits, vector)[places].astype(np.float32), count)


def numbers(sql: sqlite3.Connection, column: str, source: str, values: list[object]) -> Numbers:
    """Select a column of integers. Parsing one string with numpy is several times faster than Python rows."""
    (joined,) = sql.execute(f"SELECT group_concat({column}) FROM {source}", values).fetchone()
    return np.fromstring(joined or "", np.int64, sep=",")


def _smallest(places: Numbers, values: Floats, count: int) -> Numbers:
    return places if len(places) <= count else places[np.argpartition(values, count)[:count]]
