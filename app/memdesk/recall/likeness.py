"""How a new lesson stands to an older one that resembles it."""

import re
from typing import Literal

from memdesk.model.records import Record

Relation = Literal["same", "revises", "near", "other"]

_CHANGE = re.compile(
    r"\b(no longer|not any ?more|instead of|used to|switched|replaces?d?|moved to|changed to|now)\b", re.I
)


def wording(text: str) -> str:
    """Without case, spacing and closing punctuation."""
    return " ".join(text.casefold().split()).rstrip(".!")


def gist(record: Record) -> str:
    return record.body.partition("\n")[0]


def relation(new: Record, old: Record, similarity: float) -> Relation:
    """Storing a revision retires the old record, so likeness alone is not enough: the lesson must speak of a change."""
    if wording(new.body) == wording(old.body):
        return "same"
    if similarity >= 0.65 and _CHANGE.search(new.body):
        return "revises"
    return "near" if similarity >= 0.55 else "other"
