"""What a search needs of every passage, held in arrays and kept level with the file."""

import sqlite3
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from memdesk.model.errors import DamagedError
from memdesk.model.records import Scope
from memdesk.recall.engine import tables, vectors

Numbers = NDArray[np.int64]
Mask = NDArray[np.bool_]

_STATE = """SELECT (SELECT value FROM meta WHERE key = 'life'), (SELECT value FROM meta WHERE key = 'model'),
    (SELECT max(passage) FROM passages), (SELECT max(number) FROM vectors), (SELECT max(number) FROM dropped)"""
_KEPT_SCOPES = 16
_KEPT_POSTINGS = 4_000_000


class Mirror:
    """A passage's place is its position in the arrays. Not safe for two threads at once."""

    def __init__(self) -> None:
        self._forget()

    def _forget(self) -> None:
        self._state: tuple[object, ...] = (None,) * 5
        self._masks: dict[object, Mask] = {}
        self._postings: dict[str, tuple[int, NDArray[np.int32]]] = {}
        self._held = self._last = 0
        self.model: str | None = None
        self.passage = self.record = self.shelf = self.length = np.empty(0, np.int64)
        self.alive = np.empty(0, np.bool_)
        self.embedded = np.empty(0, np.bool_)
        self.first = np.empty(0, np.bool_)
        """Whether a passage opens its record."""
        self.bytes: vectors.Bytes = np.empty((0, 0), np.int8)
        self.bits: vectors.Bits = np.empty((0, 0), np.uint64)

    def catch_up(self, sql: sqlite3.Connection) -> None:
        state = sql.execute(_STATE).fetchone()
        if state == self._state:
            return
        if state[:2] != self._state[:2] or self.alive.sum() * 2 + 1000 < len(self.alive):
            self._forget()
        try:
            self._read_passages(sql)
            self._read_vectors(sql)
            gone = numbers(sql, "passage", "dropped WHERE number > ?", [self._state[4] or 0])
        except BaseException:
            self._forget()
            raise
        self.alive[self.places(gone)] = False
        self._masks.clear()
        self._state, self.model = state, state[1]

    def places(self, passages: Numbers) -> Numbers:
        """Of those passages that are known."""
        found = np.searchsorted(self.passage, passages)
        inside = found < len(self.passage)
        known: Numbers = found[inside][self.passage[found[inside]] == passages[inside]]
        return known

    def admitted(self, sql: sqlite3.Connection, scope: Scope, sources: Collection[str] | None) -> Mask:
        key = (scope, None if sources is None else frozenset(sources))
        if key not in self._masks:
            if len(self._masks) >= _KEPT_SCOPES:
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
        """The places of the passages that hold a term, or once did. Only what is new is read from the file."""
        match = f'"{term[:-1]}"*' if term.endswith("*") else f'"{term}"'
        seen, found = self._postings.get(match, (0, np.empty(0, np.int32)))
        if seen < self._last:
            new = numbers(sql, "rowid", "keywords WHERE keywords MATCH ? AND rowid > ?", [match, seen])
            found = np.concatenate([found, self.places(new).astype(np.int32)])
            self._held += len(new) + 100
            if self._held > _KEPT_POSTINGS:
                self._postings, self._held = {}, 0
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
                places, bits = self.places(np.array(passages)), vectors.signs(found)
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


def numbers(sql: sqlite3.Connection, column: str, source: str, values: list[object]) -> Numbers:
    """A column of integers. One string parsed by numpy is several times faster than a Python row for each."""
    (joined,) = sql.execute(f"SELECT group_concat({column}) FROM {source}", values).fetchone()
    return np.fromstring(joined or "", np.int64, sep=",")
