"""The passages that one search may see, at one moment."""

import math
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from memdesk.model.errors import DamagedError
from memdesk.model.records import Record
from memdesk.recall.engine import tables, vectors
from memdesk.recall.engine.embeddings import Floats
from memdesk.recall.engine.mirror import Mask, Mirror, Numbers, numbers
from memdesk.recall.engine.passages import name_key

_EXACT = 300
"""How many of the closest by sign are then compared in full."""
_SAMPLE = 150
_FEW_SHARERS = 8
"""A file that more records cite says little about any two of them."""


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


class View:
    def __init__(self, sql: sqlite3.Connection, mirror: Mirror, mask: Mask, embedded: bool) -> None:
        self._sql, self._mirror, self._mask = sql, mirror, mask
        self._embedded = mask & mirror.embedded if embedded else np.zeros_like(mask)
        self._holding: dict[str, NDArray[np.int32]] = {}
        self._specificity: dict[str, float] = {}
        self.size = int(np.count_nonzero(mask & mirror.first))
        """In records."""

    def holding(self, term: str) -> NDArray[np.int32]:
        """The places of the passages that hold a term. One that ends in * stands for all that begin so."""
        if term not in self._holding:
            places = self._mirror.postings(self._sql, term) if self.size else np.empty(0, np.int32)
            self._holding[term] = places[self._mask[places]]
        return self._holding[term]

    def specificity(self, term: str) -> float:
        """1 for a term that one record holds or none, less as more do. A small store counts as part of a larger."""
        if term not in self._specificity:
            records, total = self._mirror.record[self.holding(term)], self.size + 80
            holders = 1 + np.count_nonzero(records[1:] != records[:-1])
            self._specificity[term] = math.log(total / holders + 0.05) / math.log(total + 0.05)
        return self._specificity[term]

    def keyword_scores(self, weights: dict[str, float]) -> Floats:
        """For each place, the summed weights of the terms that it holds."""
        total = np.zeros(len(self._mask), np.float32)
        for term, weight in weights.items():
            total[self.holding(term)] += weight
        return total

    def candidates(self, weights: dict[str, float], vector: Floats | None, count: int) -> list[Passage]:
        """The likeliest by words and meaning together, with no more than two from one record."""
        keyword = self.keyword_scores(weights)
        places = np.flatnonzero(keyword > 0)
        places = _least(places, -keyword[places], max(_EXACT // 2, count))
        if vector is not None:
            chosen = np.zeros_like(self._mask)
            chosen[places] = chosen[self._roughly_closest(vector, max(_EXACT, count))] = True
            places = np.flatnonzero(chosen)
        scores = np.log1p(keyword[places]) - 1e-5 * self._mirror.length[places]
        if vector is not None and (known := self._embedded[places]).any():
            scores[known] += 3 * vectors.byte_cosines(self._mirror.bytes[places[known]], vector)
            scores[~known] *= 2.5
        taken: dict[int, list[int]] = {}
        ordered = places[np.lexsort((-places, -scores))]
        for place, record in zip(ordered.tolist(), self._mirror.record[ordered].tolist(), strict=True):
            if len(taken) == count:
                break
            taken.setdefault(record, []).append(place)
        return self.load([place for found in taken.values() for place in found[:2]])

    @cached_property
    def sample(self) -> Floats:
        """Vectors from all over, which show what is ordinary here."""
        places = np.flatnonzero(self._embedded & self._mirror.first)
        return vectors.restore(self._mirror.bytes[places[:: len(places) // _SAMPLE + 1]])

    def load(self, places: Iterable[int]) -> list[Passage]:
        mirror, at = self._mirror, np.array(sorted(set(places), reverse=True), np.int64)
        if not len(at):
            return []
        chosen, values = tables.among("passage", mirror.passage[at].tolist())
        statement = f"SELECT terms, signs FROM passages LEFT JOIN word_signs USING (passage) WHERE {chosen}"
        rows = self._sql.execute(f"{statement} ORDER BY passage DESC", values).fetchall()
        if len(rows) != len(at):
            raise DamagedError("The index has lost passages. Run `memdesk index --rebuild`.")
        records, known = mirror.record[at], self._embedded[at]
        first, end = mirror.record.searchsorted(records), mirror.record.searchsorted(records, "right")
        row_size = -(-mirror.bytes.shape[1] // 8)
        if any(not row[1] or len(row[1]) % row_size for row in compress(rows, known)):
            raise DamagedError("The index holds a damaged vector. Run `memdesk index --rebuild`.")
        restored = iter(vectors.restore(mirror.bytes[at[known]]))
        facts = np.array([records, known, at - first, end - first]).T.tolist()
        return [
            Passage(record, terms.split(), next(restored) if embedded else None, signs or b"", position, siblings)
            for (terms, signs), (record, embedded, position, siblings) in zip(rows, facts, strict=True)
        ]

    def record(self, number: int) -> tuple[Record, str]:
        """With its source."""
        statement = "SELECT data, source FROM records JOIN shelves USING (shelf) WHERE record = ?"
        data, source = self._sql.execute(statement, (number,)).fetchone()
        return tables.decode(data), source

    def named(self, ids: Iterable[str]) -> list[Passage]:
        """The first passage of each."""
        chosen, values = tables.among("id", ids)
        return self.load(self._firsts(numbers(self._sql, "record", f"records WHERE {chosen}", values)))

    def neighbours(self, number: int, record: Record) -> tuple[list[Passage], list[Passage]]:
        """The first passages of the records linked to or from this one, and of those that cite a file with it."""
        sql = self._sql
        keys = [key for (key,) in sql.execute("SELECT key FROM mentions WHERE record = ? LIMIT 50", (number,))]
        named, names = tables.among("name", keys)
        by_id, ids = tables.among("id", [*record.links, *(key.removeprefix("name:") for key in keys)])
        outward = numbers(sql, "record", f"records WHERE {named} OR {by_id}", [*names, *ids])
        inward = numbers(sql, "record", "mentions WHERE key IN (?, ?)", [name_key(record.title), name_key(record.id)])
        files = (key for key in keys if key.startswith("file:"))
        sharers = [self._firsts(numbers(sql, "record", "mentions WHERE key = ?", [key])) for key in files]
        few = [place for places in sharers if len(places) <= _FEW_SHARERS for place in places]
        return self.load(self._firsts(np.concatenate([outward, inward]))[:20]), self.load(few[:20])

    def _firsts(self, records: Numbers) -> list[int]:
        places = self._mirror.record.searchsorted(records)
        return [int(place) for place in places[self._mask[places]]]

    def _roughly_closest(self, vector: Floats, count: int) -> Numbers:
        places = np.flatnonzero(self._embedded)
        if len(places) <= count:
            return places
        return _least(places, vectors.distances(self._mirror.bits, vector)[places].astype(np.float32), count)


def _least(places: Numbers, values: Floats, count: int) -> Numbers:
    return places if len(places) <= count else places[np.argpartition(values, count)[:count]]
