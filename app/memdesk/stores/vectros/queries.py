"""Shaping a prompt into a query that holds no secret, fits the body limit and passes Vectros's firewall."""

import re

from memdesk.privacy.excerpts import excerpt
from memdesk.privacy.redaction import redact
from memdesk.privacy.spans import MASK

_MOST_CHARACTERS = 2000
_MOST_BYTES = 7000
_LOCAL = re.compile(r"\b\d{1,3}(?:\.\d{1,3}){3}\b|localhost", re.I)
_NOT_WORDS = re.compile(r"[\x00-/:-@\[-^`{-\x9f\ud800-\udfff\s]+")
_SQL = re.compile(
    r"\b(?:select|union|exec|execute|(?:drop|alter|truncate|create)(?= +(?:table|database|schema)\b))\b"
    r"|(?<=\binsert) +into\b|(?<=\bdelete) +from\b|\bupdate(?= +\w+ +set\b)",
    re.I,
)


def shape(text: str) -> str:
    """Plain words. The firewall refuses markup, `../`, local addresses and whatever reads like SQL."""
    clean = redact(excerpt(text, _MOST_CHARACTERS)).replace(MASK, " ")
    words = _NOT_WORDS.sub(" ", _LOCAL.sub(" ", clean))
    while (fewer := _SQL.sub("", words)) != words:
        words = fewer
    return " ".join(words.split()).encode()[:_MOST_BYTES].decode(errors="ignore")
