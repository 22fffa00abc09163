"""Shortening text that has not been redacted yet, without hiding a secret from redaction."""

import re

from memdesk.privacy.private import drop_private
from memdesk.privacy.prose import REACH
from memdesk.privacy.redaction import secret_spans
from memdesk.privacy.shapes import private_keys
from memdesk.privacy.spans import mask

GAP = "\n[…]\n"
_MARGIN = 3 * REACH


def excerpt(text: str, limit: int) -> str:
    """The head and tail of a text, about `limit` characters together. The result still needs redacting.

    A cut can part a secret from what marks it, so secrets near one are masked here, and no word is cut in two.
    The others stay, for `redact_turns` to learn them.
    """
    if len(text) <= limit:
        return text
    text = drop_private(text)
    text = mask(text, private_keys(text))
    if len(text) <= limit:
        return text
    head, _ = _split(text, limit // 2, limit // 2)
    _, tail = _split(text, len(text) - limit // 2, limit // 2)
    return re.sub(r"^[!-~]+", "", head[::-1])[::-1].rstrip() + GAP + re.sub(r"^[!-~]+", "", tail).lstrip()


def _split(text: str, cut: int, size: int) -> tuple[str, str]:
    """The `size` characters on each side of a cut."""
    low = max(cut - _MARGIN, 0)
    spans = [(low + start, low + end) for start, end in secret_spans(text[low : cut + _MARGIN])]
    near = [(start, end) for start, end in spans if end > cut - 2 * REACH and start < cut + 2 * REACH]

    def side(first: int, last: int) -> str:
        inside = [(max(start - first, 0), end - first) for start, end in near if end > first and start < last]
        return mask(text[first:last], inside)

    return side(max(cut - size, 0), cut), side(cut, cut + size)
