"""Vectros's hybrid search, within a time limit and its rate limit, with hits converted to records."""

import json
import re
import threading
import time
from collections import deque
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from memdesk.db.files import write_atomically
from memdesk.model.errors import UnavailableError
from memdesk.model.records import Record, Scope
from memdesk.redact.redaction import excerpt, redact
from memdesk.redact.spans import MASK
from memdesk.stores.protocol import LocalLookup
from memdesk.stores.vectros.api import Api, RateLimitedError, record_path
from memdesk.stores.vectros.mapping import from_row, project_of
from memdesk.text.json_values import Json, as_object
from memdesk.text.strings import one_line, shorten, string, title_of
from memdesk.threads import in_thread

SEARCHES_A_MINUTE = 40
"""Leaves a third of the Free plan's sixty for writes."""
_FIRST_PAUSE = 20.0
_MAX_PAUSE = 300.0
_MAX_FETCHES = 6
_CACHE_SECONDS = 45
_QUICK_SECONDS = 2.0
_QUICK_EXCERPTS = 3
"""Each excerpt costs a run of the embedding model, so a quick search keeps only those among its first hits."""
_MAX_EXCERPT = 1500
_RETIRED = ("superseded", "deprecated", "archived")

_MAX_QUERY_CHARACTERS = 2000
_MAX_QUERY_BYTES = 7000
_LOCAL = re.compile(r"\b\d{1,3}(?:\.\d{1,3}){3}\b|localhost", re.I)
_NOT_WORDS = re.compile(r"[\x00-/:-@\[-^`{-\x9f\ud800-\udfff\s]+")
_SQL = re.compile(
    r"\b(?:select|union|exec|execute|(?:drop|alter|truncate|create)(?= +(?:table|database|schema)\b))\b"
    r"|(?<=\binsert) +into\b|(?<=\bdelete) +from\b|\bupdate(?= +\w+ +set\b)",
    re.I,
)


class _Pause(NamedTuple):
    """No searches for a while, after a timeout or HTTP 429. Kept in a file, as each hook may be a new process."""

    start: float = 0.0
    length: float = 0.0
    unless_seconds: float = 0.0
    """A search with a longer time limit than this may still try."""
    reason: str = ""


class Search:
    def __init__(self, api: Api, pause_file: Path) -> None:
        self._api, self._pause_file = api, pause_file
        self._fetched: dict[str, tuple[float, Future[Json]]] = {}
        self._recent: deque[float] = deque(maxlen=SEARCHES_A_MINUTE)
        self._lock = threading.Lock()

    def forget(self, uuid: str) -> None:
        self._fetched.pop(uuid, None)

    def run(self, query: str, scope: Scope, limit: int, seconds: float, known: LocalLookup) -> list[Record]:
        deadline = time.monotonic() + seconds
        if not (words := clean_query(query)):
            return []
        self._check_limits(seconds)
        # Filtered here: the API does not say how its filters treat what lacks the field, as documents do.
        body = {"query": words, "mode": "HYBRID", "textMode": "OR", "limit": min(limit * 2, 100)}
        request = in_thread(partial(self._api.send, "POST", "/v1/search", body=body))
        try:
            reply = request.result(max(deadline - time.monotonic(), 0))
        except TimeoutError:
            reason = "Vectros is slow or out of reach. It will be asked again shortly."
            self._start_pause(max(self._read_pause().length * 2, _FIRST_PAUSE), seconds * 2, reason)
            raise UnavailableError(reason) from None
        except RateLimitedError as limited:
            self._start_pause(limited.wait, float("inf"), str(limited))
            raise
        with suppress(OSError):
            self._pause_file.unlink()
        hits = [as_object(hit) for hit in reply.get("results") or ()]
        hits = [hit for hit in hits if _is_wanted(hit, scope)][:limit]
        if seconds <= _QUICK_SECONDS:
            hits = [hit for rank, hit in enumerate(hits) if rank < _QUICK_EXCERPTS or _type_of(hit) == "memory"]
        found = self._resolve(hits, known, deadline)
        return list({record.id: record for record in found if scope.admits(record)}.values())

    def _check_limits(self, seconds: float) -> None:
        pause = self._read_pause()
        if 0 <= time.time() - pause.start < pause.length and seconds <= pause.unless_seconds:
            raise UnavailableError(pause.reason)
        with self._lock:
            if len(self._recent) == SEARCHES_A_MINUTE and time.monotonic() - self._recent[0] < 60:
                raise UnavailableError("Searches of Vectros are held back for a moment, to stay inside its rate limit.")
            self._recent.append(time.monotonic())

    def _read_pause(self) -> _Pause:
        with suppress(OSError, ValueError, TypeError):
            return _Pause(*json.loads(self._pause_file.read_bytes()))
        return _Pause()

    def _start_pause(self, length: float, unless_seconds: float, reason: str) -> None:
        pause = _Pause(time.time(), min(length, _MAX_PAUSE), unless_seconds, reason)
        with suppress(OSError):
            write_atomically(self._pause_file, json.dumps(pause).encode())

    def _resolve(self, hits: list[Json], known: LocalLookup, deadline: float) -> list[Record]:
        """Turn hits, which have no payload, into records: from the local copy, or fetched if it lacks them."""
        now = time.monotonic()
        fetched = {id: entry for id, entry in self._fetched.copy().items() if now - entry[0] < _CACHE_SECONDS}
        self._fetched = fetched
        found: list[Record | Future[Json]] = []
        fetches = 0
        for hit in hits:
            uuid = hit["documentId"]
            if _type_of(hit) != "memory":
                found += _to_excerpt(hit)
            elif record := known(string(hit.get("externalId")) or uuid):
                found.append(record)
            elif uuid in fetched or (fetches := fetches + 1) <= _MAX_FETCHES:
                if uuid not in fetched:
                    fetched[uuid] = now, in_thread(partial(self._api.send, "GET", record_path(uuid)))
                found.append(fetched[uuid][1])
        wait([one for one in found if isinstance(one, Future)], max(deadline - time.monotonic(), 0))
        return [record for one in found for record in ([one] if isinstance(one, Record) else _fetched_memory(one))]


def clean_query(text: str) -> str:
    """Reduce a query to plain words. Vectros's firewall refuses markup, `../`, local addresses and SQL."""
    clean = redact(excerpt(text, _MAX_QUERY_CHARACTERS)).replace(MASK, " ")
    words = _NOT_WORDS.sub(" ", _LOCAL.sub(" ", clean))
    while (fewer := _SQL.sub("", words)) != words:
        words = fewer
    return " ".join(words.split()).encode()[:_MAX_QUERY_BYTES].decode(errors="ignore")


def _type_of(hit: Json) -> str:
    if hit.get("sourceType") != "GenericRecord":
        return "document"
    return string(as_object(hit.get("metadata")).get("recordType")) or "memory"


def _is_wanted(hit: Json, scope: Scope) -> bool:
    """Filter by the hit's metadata. A candidate is never wanted, even if its schema is searchable."""
    metadata = as_object(hit.get("metadata"))
    project = project_of(metadata)
    return (
        bool(string(hit.get("documentId")))
        and _type_of(hit) != "candidate"
        and (metadata.get("status") not in _RETIRED or scope.statuses != {"active"})
        and (project is None or scope.projects is None or project in scope.projects)
    )


def _fetched_memory(fetch: Future[Json]) -> list[Record]:
    row = fetch.result() if fetch.done() and not fetch.exception() else {}
    return [from_row(row)] if row.get("typeName") == "memory" else []


def _to_excerpt(hit: Json) -> list[Record]:
    """The matched passage of a document, or of a record of another type. It is in no store of memdesk's."""
    passage = (string(hit.get("contextText")) or string(hit.get("chunkText"))).strip()
    if len(passage) > _MAX_EXCERPT:
        passage = shorten(string(hit.get("chunkText")).strip() or passage, _MAX_EXCERPT)
    title = one_line(string(as_object(hit.get("metadata")).get("title"))) or title_of(passage)
    origin = f"Vectros {one_line(_type_of(hit), 40)}"
    return [Record(id=hit["documentId"], title=title, body=passage, origin=origin, version=0)] if passage else []
