"""Requests to Vectros: one pool of kept-alive connections, retries and paging."""

import json
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from memdesk import __version__
from memdesk.config.caller import Caller
from memdesk.config.settings import Settings
from memdesk.credentials.network import proxy_for, ssl_context_for
from memdesk.credentials.vectros import Key, base_url, find_key
from memdesk.model.errors import ConflictError, MemdeskError, UnavailableError
from memdesk.redact.redaction import redact
from memdesk.text.json_values import Json, as_object
from memdesk.text.strings import one_line

if TYPE_CHECKING:
    import httpx

BOOTSTRAP = "Run `vectros bootstrap --blueprint agentic-sdlc --no-seed --yes`, then `memdesk init --pin active`."


TIMEOUT = 8.0
BACKOFF = (0.3, 1.0)
"""The pause before each further attempt."""
PAGE = 100

_MAX_RATE_WAIT = 65.0
_OUTAGE_SECONDS = 60.0
_WIRE_VERSION = "2026-08-01"


class NotFoundError(MemdeskError):
    """No such id, or one outside the key's scope."""


class NoSchemaError(MemdeskError):
    """The tenant lacks the record type."""


class ForbiddenError(MemdeskError):
    """The key is good, but lacks a scope."""


class RateLimitedError(UnavailableError):
    def __init__(self, message: str, wait: float = 0.0) -> None:
        super().__init__(message)
        self.wait = wait


class Api:
    def __init__(self, caller: Caller, settings: Settings) -> None:
        self.base = base_url(caller)
        self._caller, self._settings = caller, settings
        self._client: httpx.Client | None = None
        self._client_lock = threading.Lock()
        self._outage_until = 0.0

    def key(self) -> Key:
        return find_key(self._caller, self._settings)

    def send(self, method: str, path: str, query: Mapping[str, str] | None = None, body: Json | None = None) -> Json:
        key = self.key()
        import httpx
        from socksio import SOCKSError

        headers = {"Authorization": f"Bearer {key.secret}"} | ({"Content-Type": "application/json"} if body else {})
        content = body and json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
        try:
            reply = self._connect().request(method, path, params=query, content=content or None, headers=headers)
        except httpx.TimeoutException:
            raise UnavailableError("Vectros did not answer in time. Try again later.") from None
        except (httpx.HTTPError, SOCKSError) as error:
            advice = "the network"
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                advice = "SSL_CERT_FILE: its certificate is not trusted"
            raise UnavailableError(f"Vectros cannot be reached at {self.base}. Check {advice}.") from None
        data = None
        with suppress(ValueError):
            data = reply.json()
        if reply.is_success and isinstance(data, dict):
            return data
        raise _to_error(reply.status_code, as_object(data), reply.headers, path, key)

    def call(self, method: str, path: str, query: Mapping[str, str] | None = None, body: Json | None = None) -> Json:
        """Send a request that is safe to repeat, with retries. Just after an outage, only one attempt is made."""
        self.key()  # A locked keychain fails here, without retries.
        pauses = list(BACKOFF) if time.monotonic() >= self._outage_until else []
        seconds_left = _MAX_RATE_WAIT
        while True:
            try:
                reply = self.send(method, path, query, body)
            except RateLimitedError as limited:
                if (seconds_left := seconds_left - max(limited.wait, 10)) < 0:
                    raise
                time.sleep(limited.wait)
            except UnavailableError:
                if not pauses:
                    self._outage_until = time.monotonic() + _OUTAGE_SECONDS
                    raise
                time.sleep(pauses.pop(0))
            else:
                self._outage_until = 0.0
                return reply

    def record(self, uuid: str) -> Json | None:
        try:
            return self.call("GET", record_path(uuid))
        except NotFoundError:
            return None

    def page(self, query: Mapping[str, str], start: str = "") -> tuple[list[Json], str]:
        """Return whole records and the start of the next page, or "". A query with a `field` is a lookup."""
        paging = {"includePayload": "true", "limit": str(PAGE)} | ({"startFrom": start} if start else {})
        reply = self.call("GET", "/v1/records/lookup" if "field" in query else "/v1/records", {**query, **paging})
        next_start = reply.get("nextCursor") or ""
        if not isinstance(reply.get("data"), list) or (next_start and next_start == start):
            raise UnavailableError("Vectros's list of records came back malformed. Try again later.")
        rows = (self.record(row["id"]) if row.get("payloadPartial") else row for row in reply["data"])
        return [row for row in rows if row], next_start

    def walk(self, query: Mapping[str, str]) -> Iterator[Json]:
        rows, next_start = self.page(query)
        yield from rows
        while next_start:
            rows, next_start = self.page(query, next_start)
            yield from rows

    def close(self) -> None:
        if self._client:
            self._client.close()

    def _connect(self) -> "httpx.Client":
        """Create the client on first use, because loading httpx and the certificates takes longer than a hook."""
        import httpx

        with self._client_lock:
            if self._client is None:
                env = self._caller.env
                try:
                    self._client = httpx.Client(
                        base_url=self.base,
                        headers={"Vectros-Version": _WIRE_VERSION, "User-Agent": f"memdesk/{__version__}"},
                        timeout=TIMEOUT,
                        limits=httpx.Limits(max_connections=16, keepalive_expiry=300),
                        verify=ssl_context_for(self.base, env),
                        proxy=proxy_for(self.base, env),
                        trust_env=False,
                    )
                except (OSError, ValueError, ImportError, httpx.InvalidURL):
                    raise MemdeskError(
                        "The proxy or certificate settings cannot be used for Vectros. "
                        "Check HTTPS_PROXY, ALL_PROXY, SSL_CERT_FILE and SSL_CERT_DIR."
                    ) from None
            return self._client


def record_path(uuid: str) -> str:
    return f"/v1/records/{quote(uuid, safe='')}"


def _to_error(status: int, body: Mapping[str, Any], headers: Mapping[str, str], path: str, key: Key) -> MemdeskError:
    """Explain a failed reply. `body` is empty if the reply was not JSON, as from a proxy or firewall."""
    code, request = body.get("errorCode"), body.get("requestId")
    reason = one_line(redact(str(body.get("message") or "no reason given").replace(key.secret, "…")[:2000]))
    if status == 429:
        given = headers.get("retry-after", "")
        wait = float(given) if given.isdecimal() else 2.0
        return RateLimitedError("Vectros's rate limit is used up for this minute. Try again in the next.", wait)
    if status >= 500 or status == 408:
        return UnavailableError(f"Vectros has a fault of its own (HTTP {status}). Try again later.")
    if status == 409:
        return ConflictError("The record was changed in Vectros meanwhile. Look at it again.")
    if status == 404:
        return NotFoundError("Vectros has no such record within this key's scope. Check the id, the key and the URL.")
    if status == 413:
        return MemdeskError("The request was too large for Vectros. Shorten the text.")
    if status == 402:
        return MemdeskError(
            f"The Vectros account is over its plan's limit ({reason}). Raise it, or wait for its reset."
        )
    if status == 401:
        return MemdeskError("The request reached Vectros without its key. Check for a proxy that drops Authorization.")
    if code == "INVALID_KEY":
        return MemdeskError(f"Vectros does not know the key from {key.source}, or has revoked it. Replace that key.")
    if status == 403 and path == "/v1/search" and not request and "scope" not in reason.lower():
        return MemdeskError("Vectros's firewall refused the words of this search. The key is fine: try other words.")
    if status == 403:
        return ForbiddenError(
            f"The key from {key.source} lacks a scope that this needs ({reason}). Use one that may read, create and "
            "update records, and search."
        )
    if "No schema found for type" in reason:
        return NoSchemaError(f"This Vectros tenant lacks a schema ({reason}). {BOOTSTRAP}")
    if code == "AMBIGUOUS_RECORD_TYPE":
        return MemdeskError("Several owners in this Vectros tenant define the record type. Use a key scoped to one.")
    if code == "UNSUPPORTED_WIRE_VERSION":
        return MemdeskError("Vectros no longer speaks the version of its API that memdesk asks for. Upgrade memdesk.")
    if status < 400:
        return UnavailableError(f"What answered is not Vectros's API (HTTP {status}). Check the network and the URL.")
    reference = one_line(str(request or headers.get("x-amz-cf-id", "none")), 80)
    return MemdeskError(
        f"Vectros refused the request as invalid: {reason} (HTTP {status}, request {reference}). "
        "Run `memdesk doctor` to check its schema."
    )
