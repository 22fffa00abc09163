"""A change feed built from listings, because Vectros indexes records only by the day of their last change.

A small store is listed in full at each poll. In a large one, a poll reads only the recently dated records, and a
less frequent full listing finds deletions and the writes of tools that set no date.
"""

import json
import threading
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from memdesk.model.errors import MemdeskError, UnavailableError
from memdesk.model.records import Changes, digest, format_iso
from memdesk.stores.vectros.api import PAGE, Api
from memdesk.stores.vectros.mapping import from_row
from memdesk.text.json_values import Json

_MEMORIES = {"type": "memory"}
_SMALL = 2 * PAGE
_LISTING_SECONDS = 300
_SECONDS_PER_RECORD = 0.2
"""How long the feed pauses for each record that it had to read: twenty seconds a page."""
_CLOCK_SKEW = 3600
_LAG_SECONDS = 30
"""How long a listing may lack a write. Vectros's own tests allow ten."""


class _Cursor(NamedTuple):
    key: str
    """A fingerprint, because another key may see another tenant."""
    since: str = ""
    listed_at: int = 0
    size: int = 0
    versions: str = ""
    """A digest of those last read, so that a poll that finds the same again reports nothing."""
    resume: str = ""
    """The next page of the first listing."""


class Feed:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._pause_until = 0.0
        self._writes: dict[str, tuple[float, Json]] = {}
        """Our writes since about the last poll, by Vectros's id."""
        self._lock = threading.Lock()

    def end_pause(self) -> None:
        self._pause_until = 0.0

    def remember_write(self, row: Json) -> None:
        with self._lock:
            self._writes[row["id"]] = time.monotonic(), row

    def changes(self, cursor: str, limit: int) -> Changes:
        with self._lock:
            self._writes = {id: own for id, own in self._writes.items() if time.monotonic() - own[0] < _LAG_SECONDS}
        start = _Cursor(digest(self._api.key().secret, 12), since=utc_day(time.time() - _CLOCK_SKEW))
        try:
            state = _Cursor(*json.loads(cursor))
        except (ValueError, TypeError):
            state = None
        if state is None or state.key != start.key:
            return self._list_first(start, limit, reset=bool(cursor))
        if state.resume:
            try:
                return self._list_first(state, limit, reset=False)
            except UnavailableError:
                raise
            except MemdeskError:  # Vectros no longer takes a page's cursor from long ago.
                return self._list_first(start, limit, reset=True)
        interval = max(_LISTING_SECONDS, state.size * _SECONDS_PER_RECORD)
        if state.size <= _SMALL or abs(time.time() - state.listed_at) >= interval:
            return self._list_all(state, start)
        return self._list_recent(state, start.since)

    def _list_first(self, state: _Cursor, limit: int, *, reset: bool) -> Changes:
        rows, resume = self._api.page(_MEMORIES, state.resume)
        while resume and len(rows) < limit:
            more, resume = self._api.page(_MEMORIES, resume)
            rows += more
        size = state.size + len(rows)
        rows = rows if resume else self._add_own_writes(rows)
        versions = "" if state.resume else _digest_versions(rows)
        state = state._replace(listed_at=int(time.time()), size=size, versions=versions, resume=resume)
        return _to_changes(state, rows, reset)

    def _list_all(self, state: _Cursor, start: _Cursor) -> Changes:
        """Return everything in one page, so that the reader can find deletions and never holds only a part."""
        rows = self._add_own_writes(self._api.walk(_MEMORIES))
        listed = start._replace(listed_at=int(time.time()), size=len(rows), versions=_digest_versions(rows))
        if listed.versions == state.versions:
            return _to_changes(state if state.size <= _SMALL else listed, [])
        return _to_changes(listed, rows, reset=True)

    def _list_recent(self, state: _Cursor, since: str) -> Changes:
        if time.monotonic() < self._pause_until:
            return _to_changes(state, [])
        dated = {"field": "updatedOn", "from": state.since, "to": "9999-12-31"}
        rows = self._add_own_writes(self._api.walk(_MEMORIES | dated))
        if len(rows) > _SMALL:
            self._pause_until = time.monotonic() + len(rows) * _SECONDS_PER_RECORD
        versions = f"recent {_digest_versions(rows)}"
        return _to_changes(state._replace(since=since, versions=versions), [] if versions == state.versions else rows)

    def _add_own_writes(self, listed: Iterable[Json]) -> list[Json]:
        """Listings lag, and would otherwise undo a recent write."""
        rows = {row["id"]: row for row in listed}
        with self._lock:
            for id, (_, own) in self._writes.items():
                if (rows.get(id, {}).get("version") or 0) < (own.get("version") or 0):
                    rows[id] = own
        return list(rows.values())


def utc_day(moment: float) -> str:
    return format_iso(moment)[:10]


def _digest_versions(rows: Sequence[Json]) -> str:
    return digest(sorted(f"{row.get('id')}:{row.get('version')}" for row in rows), 12)


def _to_changes(state: _Cursor, rows: Sequence[Json], reset: bool = False) -> Changes:
    return Changes(records=tuple(map(from_row, rows)), cursor=json.dumps(state), more=bool(state.resume), reset=reset)
