"""The passages that one search may see, at one moment."""

import sqlite3
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from memdesk.model.records import Record, Scope
from memdesk.recall.engine import tables, vectors
from memdesk.recall.engine.embeddings import Floats
from memdesk.recall.engine.mirror import Mirror, Numbers

_EXACT = 400
"""How many of the closest by sign are then compared in full."""


@dataclass(frozen=True, slots=True)
class Passage:
    record: Record
    source: str
    text: str
    terms: list[str]
    vector: Floats | None
    siblings: int
    """How many passages its record has."""


class View:
    def __init__(
        self, sql: sqlite3.Connection, mirror: Mirror, scope: Scope, sources: Collection[str] | None, model: str | None
    ) -> None:
        self.sql, self.mirror = sql, mirror
        self.mask = mirror.admitted(sql, scope, sources)
        self.size = int(np.count_nonzero(self.mask))
        self._embedded = self.mask & mirror.embedded & (model == mirror.model)

    def holding(self, term: str, *, prefix: bool = False) -> NDArray[np.int32]:
        places = self.mirror.postings(self.sql, term, prefix=prefix)
        return places[self.mask[places]]

    def closest(self, vector: Floats) -> tuple[Numbers, Floats]:
        """Places and their cosines, closest first."""
        places = np.flatnonzero(self._embedded)
        if not len(places):
            return places, np.empty(0, np.float32)
        if len(places) > _EXACT:
            apart = vectors.distances(self.mirror.bits, vector)[places]
            places = places[np.argpartition(apart, _EXACT)[:_EXACT]]
        found = vectors.cosines(vectors.restore(self.mirror.bytes[places]), vector[None])[:, 0]
        order = np.argsort(-found, kind="stable")
        return places[order], found[order]

    def load(self, places: Iterable[int]) -> list[Passage]:
        mirror = self.mirror
        wanted = {int(mirror.passage[place]): place for place in places}
        chosen, values = tables.among("passage", wanted)
        found = []
        for number, text, terms, data, source in self.sql.execute(
            "SELECT passage, text, terms, data, source FROM passages JOIN records USING (record) "
            f"JOIN shelves ON shelves.shelf = records.shelf WHERE {chosen}",
            values,
        ):
            place = wanted[number]
            vector = vectors.restore(mirror.bytes[place]) if self._embedded[place] else None
            first, end = np.searchsorted(mirror.record, [mirror.record[place], mirror.record[place] + 1])
            found.append(Passage(tables.decode(data), source, text, terms.split(), vector, int(end - first)))
        return found
