"""From a reply that is no success to its cause and the next step."""

from collections.abc import Mapping
from typing import Any

from memdesk.credentials.vectros import Key
from memdesk.model.errors import ConflictError, MemdeskError, UnavailableError
from memdesk.model.text import one_line
from memdesk.privacy.redaction import redact

BOOTSTRAP = "Run `vectros bootstrap --blueprint agentic-sdlc --no-seed --yes`, then `memdesk init --pin active`."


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


def error_for(status: int, body: Mapping[str, Any], headers: Mapping[str, str], path: str, key: Key) -> MemdeskError:
    """`body` is empty for a reply that is not JSON, as the network's edge gives."""
    code, request = body.get("errorCode"), body.get("requestId")
    said = one_line(redact(str(body.get("message") or "no reason given").replace(key.secret, "…")[:2000]))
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
        return MemdeskError(f"The Vectros account is over its plan's limit ({said}). Raise it, or wait for its reset.")
    if status == 401:
        return MemdeskError("The request reached Vectros without its key. Check for a proxy that drops Authorization.")
    if code == "INVALID_KEY":
        return MemdeskError(f"Vectros does not know the key from {key.source}, or has revoked it. Replace that key.")
    if status == 403 and path == "/v1/search" and not request and "scope" not in said.lower():
        return MemdeskError("Vectros's firewall refused the words of this search. The key is fine: try other words.")
    if status == 403:
        return ForbiddenError(
            f"The key from {key.source} lacks a scope that this needs ({said}). Use one that may read, create and "
            "update records, and search."
        )
    if "No schema found for type" in said:
        return NoSchemaError(f"This Vectros tenant lacks a schema ({said}). {BOOTSTRAP}")
    if code == "AMBIGUOUS_RECORD_TYPE":
        return MemdeskError("Several owners in this Vectros tenant define the record type. Use a key scoped to one.")
    if code == "UNSUPPORTED_WIRE_VERSION":
        return MemdeskError("Vectros no longer speaks the version of its API that memdesk asks for. Upgrade memdesk.")
    if status < 400:
        return UnavailableError(f"What answered is not Vectros's API (HTTP {status}). Check the network and the URL.")
    reference = one_line(str(request or headers.get("x-amz-cf-id", "none")), 80)
    return MemdeskError(
        f"Vectros refused the request as invalid: {said} (HTTP {status}, request {reference}). "
        "Run `memdesk doctor` to check its schema."
    )
