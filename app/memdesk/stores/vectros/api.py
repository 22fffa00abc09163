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
from memdesk.credentials.network import proxy_for, trust_for
from memdesk.credentials.vectros import Key, base_url, find_key
from memdesk.model.errors import MemdeskError, UnavailableError
from memdesk.stores.vectros.errors import NotFoundError, RateLimitedError, error_for

if TYPE_CHECKING:
    import httpx

Json = dict[str, Any]

TIMEOUT = 8.0
BACKOFF = (0.3, 1.0)
"""The pause before each further attempt."""
PAGE = 100

_LONGEST_RATE_WAIT = 65.0
_OUTAGE_SECONDS = 60.0
_WIRE_VERSION = "2026-08-01"


class Api:
    def __init__(self, caller: Caller, settings: Settings) -> None:
        self.base = base_url(caller)
        self._caller, self._settings = caller, settings
        self._client: httpx.Client | None = None
        self._opening = threading.Lock()
        self._away_until = 0.0

    def key(self) -> Key:
        return find_key(self._caller, self._settings)

    def once(self, method: str, path: str, query: Mapping[str, str] | None = None, body: Json | None = None) -> Json:
        key = self.key()
        import httpx

        headers = {"Authorization": f"Bearer {key.secret}"} | ({"Content-Type": "application/json"} if body else {})
        content = body and json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
        try:
            reply = self._connect().request(method, path, params=query, content=content or None, headers=headers)
        except httpx.TimeoutException:
            raise UnavailableError("Vectros did not answer in time. Try again later.") from None
        except httpx.HTTPError as error:
            advice = "the network"
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                advice = "SSL_CERT_FILE: its certificate is not trusted"
            raise UnavailableError(f"Vectros cannot be reached at {self.base}. Check {advice}.") from None
        data = None
        with suppress(ValueError):
            data = reply.json()
        if reply.is_success and isinstance(data, dict):
            return data
        raise error_for(reply.status_code, data if isinstance(data, dict) else {}, reply.headers, path, key)

    def call(self, method: str, path: str, query: Mapping[str, str] | None = None, body: Json | None = None) -> Json:
        """With retries, so only for requests that are safe to repeat. Just after an outage, one attempt is made."""
        self.key()
        pauses = list(BACKOFF) if time.monotonic() >= self._away_until else []
        patience = _LONGEST_RATE_WAIT
        while True:
            try:
                reply = self.once(method, path, query, body)
            except RateLimitedError as limited:
                if (patience := patience - max(limited.wait, 10)) < 0:
                    raise
                time.sleep(limited.wait)
            except UnavailableError:
                if not pauses:
                    self._away_until = time.monotonic() + _OUTAGE_SECONDS
                    raise
                time.sleep(pauses.pop(0))
            else:
                self._away_until = 0.0
                return reply

    def record(self, uuid: str) -> Json | None:
        try:
            return self.call("GET", record_path(uuid))
        except NotFoundError:
            return None

    def page(self, query: Mapping[str, str], start: str = "") -> tuple[list[Json], str]:
        """Whole records, and where the next page starts, if there is one. A query with a `field` is a lookup."""
        paging = {"includePayload": "true", "limit": str(PAGE)} | ({"startFrom": start} if start else {})
        reply = self.call("GET", "/v1/records/lookup" if "field" in query else "/v1/records", {**query, **paging})
        following = reply.get("nextCursor") or ""
        if not isinstance(reply.get("data"), list) or (following and following == start):
            raise UnavailableError("Vectros's list of records came back malformed. Try again later.")
        rows = (self.record(row["id"]) if row.get("payloadPartial") else row for row in reply["data"])
        return [row for row in rows if row], following

    def walk(self, query: Mapping[str, str]) -> Iterator[Json]:
        rows, following = self.page(query)
        yield from rows
        while following:
            rows, following = self.page(query, following)
            yield from rows

    def close(self) -> None:
        if self._client:
            self._client.close()

    def _connect(self) -> "httpx.Client":
        """Made on first use, since loading httpx and the certificates takes longer than a hook otherwise does."""
        import httpx

        with self._opening:
            if self._client is None:
                env = self._caller.env
                try:
                    self._client = httpx.Client(
                        base_url=self.base,
                        headers={"Vectros-Version": _WIRE_VERSION, "User-Agent": f"memdesk/{__version__}"},
                        timeout=TIMEOUT,
                        limits=httpx.Limits(max_connections=16, keepalive_expiry=300),
                        verify=trust_for(self.base, env),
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
