"""A change feed from listings, since records are indexed by the day of their last change and no finer.

A small store is listed whole at each poll. Of a large one, a poll reads the records dated since the last; it is
listed whole less often, to find deletions and the writes of tools that set no date.
"""

import json
import threading
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from memdesk.model.errors import MemdeskError, UnavailableError
from memdesk.model.records import Changes, digest, iso
from memdesk.stores.vectros.api import PAGE, Api, Json
from memdesk.stores.vectros.mapping import from_row

_MEMORIES = {"type": "memory"}
_SMALL = 2 * PAGE
_LISTING_SECONDS = 300
_SECONDS_PER_RECORD = 0.2
"""How long the feed rests for each record that it had to read: twenty seconds a page."""
_CLOCK_SKEW = 3600
_LAG_SECONDS = 30
"""How long a listing may lack a write. Vectros's own tests allow ten."""


class _Place(NamedTuple):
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
        self._rest_until = 0.0
        self._own: dict[str, tuple[float, Json]] = {}
        """Our writes since about the last poll, by Vectros's id."""
        self._lock = threading.Lock()

    def wake(self) -> None:
        self._rest_until = 0.0

    def wrote(self, row: Json) -> Json:
        with self._lock:
            self._own[row["id"]] = time.monotonic(), row
        return row

    def changes(self, cursor: str, limit: int) -> Changes:
        with self._lock:
            self._own = {id: own for id, own in self._own.items() if time.monotonic() - own[0] < _LAG_SECONDS}
        start = _Place(digest(self._api.key().secret, 12), since=day(time.time() - _CLOCK_SKEW))
        try:
            place = _Place(*json.loads(cursor))
        except (ValueError, TypeError):
            place = None
        if place is None or place.key != start.key:
            return self._first_listing(start, limit, reset=bool(cursor))
        if place.resume:
            try:
                return self._first_listing(place, limit, reset=False)
            except UnavailableError:
                raise
            except MemdeskError:  # Vectros no longer takes a page's cursor from long ago.
                return self._first_listing(start, limit, reset=True)
        rest = max(_LISTING_SECONDS, place.size * _SECONDS_PER_RECORD)
        if place.size <= _SMALL or abs(time.time() - place.listed_at) >= rest:
            return self._listing(place, start)
        return self._recent(place, start.since) if time.monotonic() >= self._rest_until else _changes(place, [])

    def _first_listing(self, place: _Place, limit: int, *, reset: bool) -> Changes:
        rows, resume = self._api.page(_MEMORIES, place.resume)
        while resume and len(rows) < limit:
            more, resume = self._api.page(_MEMORIES, resume)
            rows += more
        size = place.size + len(rows)
        rows = rows if resume else self._with_own(rows)
        versions = "" if place.resume else _versions(rows)
        return _changes(
            place._replace(listed_at=int(time.time()), size=size, versions=versions, resume=resume), rows, reset
        )

    def _listing(self, place: _Place, start: _Place) -> Changes:
        """In one piece, so that the reader can tell what has gone without ever holding only a part."""
        rows = self._with_own(self._api.walk(_MEMORIES))
        listed = start._replace(listed_at=int(time.time()), size=len(rows), versions=_versions(rows))
        if listed.versions == place.versions:
            return _changes(place if place.size <= _SMALL else listed, [])
        return _changes(listed, rows, reset=True)

    def _recent(self, place: _Place, since: str) -> Changes:
        dated = {"field": "updatedOn", "from": place.since, "to": "9999-12-31"}
        rows = self._with_own(self._api.walk(_MEMORIES | dated))
        if len(rows) > _SMALL:
            self._rest_until = time.monotonic() + len(rows) * _SECONDS_PER_RECORD
        versions = f"recent {_versions(rows)}"
        return _changes(place._replace(since=since, versions=versions), [] if versions == place.versions else rows)

    def _with_own(self, listed: Iterable[Json]) -> list[Json]:
        """A listing that lags would take a write back."""
        rows = {row["id"]: row for row in listed}
        with self._lock:
            for id, (_, own) in self._own.items():
                if (rows.get(id, {}).get("version") or 0) < (own.get("version") or 0):
                    rows[id] = own
        return list(rows.values())


def day(moment: float) -> str:
    return iso(moment)[:10]


def _versions(rows: Sequence[Json]) -> str:
    return digest(sorted(f"{row.get('id')}:{row.get('version')}" for row in rows), 12)


def _changes(place: _Place, rows: Sequence[Json], reset: bool = False) -> Changes:
    return Changes(records=tuple(map(from_row, rows)), cursor=json.dumps(place), more=bool(place.resume), reset=reset)
