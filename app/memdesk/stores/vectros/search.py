"""Vectros's hybrid search, within a time limit, with its hits made into records."""

import re
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial

from memdesk.model.errors import UnavailableError
from memdesk.model.records import Record, Scope
from memdesk.redact.redaction import excerpt, redact
from memdesk.redact.spans import MASK
from memdesk.stores.vectros.api import Api, Json, RateLimitedError, record_path
from memdesk.stores.vectros.mapping import from_row, mapping, project_of, text
from memdesk.stores.vectros.rate_limit import Pacing
from memdesk.text.strings import one_line, shorten, title_of
from memdesk.threads import in_thread

Known = Callable[[str], Record | None]

_MOST_FETCHES = 6
_FETCHED_SECONDS = 45
_HURRIED_SECONDS = 2.0
_HURRIED_EXCERPTS = 3
"""The local copy has no documents, so each costs a run of the embedding model. A search with as little time as a
prompt's takes only those among so many first hits."""
_LONGEST_EXCERPT = 1500
_RETIRED = ("superseded", "deprecated", "archived")

_MOST_CHARACTERS = 2000
_MOST_BYTES = 7000
_LOCAL = re.compile(r"\b\d{1,3}(?:\.\d{1,3}){3}\b|localhost", re.I)
_NOT_WORDS = re.compile(r"[\x00-/:-@\[-^`{-\x9f\ud800-\udfff\s]+")
_SQL = re.compile(
    r"\b(?:select|union|exec|execute|(?:drop|alter|truncate|create)(?= +(?:table|database|schema)\b))\b"
    r"|(?<=\binsert) +into\b|(?<=\bdelete) +from\b|\bupdate(?= +\w+ +set\b)",
    re.I,
)


class Search:
    def __init__(self, api: Api, pacing: Pacing) -> None:
        self._api, self._pacing = api, pacing
        self._fetched: dict[str, tuple[float, Future[Json]]] = {}

    def forget(self, uuid: str) -> None:
        self._fetched.pop(uuid, None)

    def run(self, query: str, scope: Scope, limit: int, seconds: float, known: Known) -> list[Record]:
        deadline = time.monotonic() + seconds
        if not (words := shape(query)):
            return []
        self._pacing.admit(seconds)
        # Filtered here: the API does not say how its filters treat what lacks the field, as documents do.
        body = {"query": words, "mode": "HYBRID", "textMode": "OR", "limit": min(limit * 2, 100)}
        try:
            reply = in_thread(partial(self._api.once, "POST", "/v1/search", body=body)).result(
                max(deadline - time.monotonic(), 0)
            )
        except TimeoutError:
            reason = "Vectros is slow or out of reach. It will be asked again shortly."
            self._pacing.timed_out(seconds, reason)
            raise UnavailableError(reason) from None
        except RateLimitedError as limited:
            self._pacing.limited(limited.wait, str(limited))
            raise
        self._pacing.answered()
        hits = [mapping(hit) for hit in reply.get("results") or ()]
        hits = [hit for hit in hits if _is_wanted(hit, scope)][:limit]
        if seconds <= _HURRIED_SECONDS:
            hits = [hit for rank, hit in enumerate(hits) if rank < _HURRIED_EXCERPTS or _type_of(hit) == "memory"]
        found = self._resolve(hits, known, deadline)
        return list({record.id: record for record in found if scope.admits(record)}.values())

    def _resolve(self, hits: list[Json], known: Known, deadline: float) -> list[Record]:
        """A hit has no payload. A memory is taken from the local copy or, where it is newer than that, fetched."""
        now = time.monotonic()
        fetched = self._fetched = {
            id: one for id, one in self._fetched.copy().items() if now - one[0] < _FETCHED_SECONDS
        }
        found: list[Record | Future[Json]] = []
        fetches = 0
        for hit in hits:
            uuid = hit["documentId"]
            if _type_of(hit) != "memory":
                found += _excerpt(hit)
            elif record := known(text(hit.get("externalId")) or uuid):
                found.append(record)
            elif uuid in fetched or (fetches := fetches + 1) <= _MOST_FETCHES:
                if uuid not in fetched:
                    fetched[uuid] = now, in_thread(partial(self._api.once, "GET", record_path(uuid)))
                found.append(fetched[uuid][1])
        wait([one for one in found if isinstance(one, Future)], max(deadline - time.monotonic(), 0))
        return [record for one in found for record in ([one] if isinstance(one, Record) else _arrived(one))]


def _type_of(hit: Json) -> str:
    if hit.get("sourceType") != "GenericRecord":
        return "document"
    return text(mapping(hit.get("metadata")).get("recordType")) or "memory"


def _is_wanted(hit: Json, scope: Scope) -> bool:
    """By what the hit itself says. A candidate is unreviewed, however its schema is indexed."""
    metadata = mapping(hit.get("metadata"))
    project = project_of(metadata)
    return (
        bool(text(hit.get("documentId")))
        and _type_of(hit) != "candidate"
        and (metadata.get("status") not in _RETIRED or scope.statuses != {"active"})
        and (project is None or scope.projects is None or project in scope.projects)
    )


def _arrived(fetch: Future[Json]) -> list[Record]:
    row = fetch.result() if fetch.done() and not fetch.exception() else {}
    return [from_row(row)] if row.get("typeName") == "memory" else []


def _excerpt(hit: Json) -> list[Record]:
    """The matched passage of a document, or of a record of another type. It is in no store of memdesk's."""
    passage = (text(hit.get("contextText")) or text(hit.get("chunkText"))).strip()
    if len(passage) > _LONGEST_EXCERPT:
        passage = shorten(text(hit.get("chunkText")).strip() or passage, _LONGEST_EXCERPT)
    title = one_line(text(mapping(hit.get("metadata")).get("title"))) or title_of(passage)
    origin = f"Vectros {one_line(_type_of(hit), 40)}"
    return [Record(id=hit["documentId"], title=title, body=passage, origin=origin, version=0)] if passage else []


def shape(text: str) -> str:
    """Plain words. The firewall refuses markup, `../`, local addresses and whatever reads like SQL."""
    clean = redact(excerpt(text, _MOST_CHARACTERS)).replace(MASK, " ")
    words = _NOT_WORDS.sub(" ", _LOCAL.sub(" ", clean))
    while (fewer := _SQL.sub("", words)) != words:
        words = fewer
    return " ".join(words.split()).encode()[:_MOST_BYTES].decode(errors="ignore")
