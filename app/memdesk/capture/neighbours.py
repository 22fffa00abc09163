"""The records and candidates that resemble a new lesson."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache

import numpy as np
from rapidfuzz import fuzz, process, utils
from sqlalchemy import select

from memdesk.desk import Desk
from memdesk.model.candidates import Candidate
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Record
from memdesk.queue import candidates
from memdesk.queue.tables import candidates as table
from memdesk.recall.engine.embeddings import Floats
from memdesk.recall.library import embedder_of
from memdesk.recall.search import nearest
from memdesk.review.likeness import gist

_RECENT = 5000
"""Older candidates are found by their title alone."""
_CLOSEST = 6


def embedding(desk: Desk) -> Callable[[Sequence[str]], Floats] | None:
    """The local model, with a memory: each turn's capture weighs the turns before it again."""
    embedder = embedder_of(desk)
    if embedder is None:
        return None
    one = desk.resources.shared(("vectors", embedder), lambda: lru_cache(2048)(lambda text: embedder.embed([text])[0]))
    return lambda texts: np.array([one(text) for text in texts], np.float32)


class Neighbours:
    """Of one project. What is private to an agent is nobody's neighbour."""

    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._ours = (table.c.project == desk.project.id, table.c.status != "replaced")

    def similarity(self, new: Record, old: Record) -> float:
        texts = gist(new), gist(old)
        if embed := embedding(self._desk):
            first, second = embed(texts)
            return float(first @ second)
        return fuzz.token_sort_ratio(*texts, processor=utils.default_process) / 100

    def records(self, draft: Record) -> list[Record]:
        with suppress(MemdeskError):  # A store that is away must not cost a second model call.
            return [hit.record for hit in nearest(self._desk, draft, self._desk.scope(owner=False), _CLOSEST)]
        return []

    def candidates(self, draft: Record) -> list[Candidate]:
        ids = closest(draft, self._recent)
        with self._desk.queue.read() as db:
            found = candidates.where(db, table.c.id.in_(ids))
            if len(self._recent) == _RECENT:
                found += candidates.where(db, *self._ours, table.c.title == draft.title, newest=_CLOSEST)
        return [one for one in found if one.draft.visibility != "agent"]

    @cached_property
    def _recent(self) -> dict[int, str]:
        query = select(table.c.id, table.c.draft["body"].as_string()).where(*self._ours)
        with self._desk.queue.read() as db:
            return {id: key_text(body) for id, body in db.execute(query.order_by(table.c.id.desc()).limit(_RECENT))}


def key_text(body: str) -> str:
    return utils.default_process(body[:600].partition("\n")[0])


def closest(draft: Record, texts: dict[int, str]) -> Iterable[int]:
    """By shared words, which is cheap enough for thousands. `texts` are from `key_text`."""
    found = process.extract(key_text(draft.body), texts, scorer=fuzz.token_set_ratio, limit=_CLOSEST, score_cutoff=45)
    return [key for _, _, key in found]
