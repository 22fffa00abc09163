"""Prepares the hits of a remote store's own search, so that they are scored like those of the index."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from memdesk.model.records import Record, Scope
from memdesk.search import embeddings
from memdesk.search.cache import Passage, View
from memdesk.search.embeddings import Embedder, Floats
from memdesk.search.index import Index
from memdesk.search.passages import passages
from memdesk.text.words import terms

_MAX_EMBEDDED = 8
"""Each one runs the model while the caller waits. The rest are scored by their words."""
_MAX_TOKENS = 128


@dataclass(frozen=True)
class RemoteHits:
    indexed: list[str]
    """The ids of the hits that the index has in the same or a later version."""
    fresh: list[Passage]

    def passages(self, view: View) -> list[Passage]:
        return [*(view.named(self.indexed) if self.indexed else ()), *self.fresh]


def prepare(index: Index, records: Sequence[Record], scope: Scope) -> RemoteHits:
    hits = RemoteHits([], [])
    for record in filter(scope.admits, records):
        held = index.get(record.id)
        if held and (held.version > record.version or held.content == record.content):
            hits.indexed.append(record.id)
            continue
        text = passages(record)[0]
        if index.embedder and len(hits.fresh) < _MAX_EMBEDDED:
            hits.fresh.append(Passage(record, terms(text), *_embed(index.embedder, text)))
        else:
            hits.fresh.append(Passage(record, terms(text), None, b""))
    return hits


@lru_cache(maxsize=500)
def _embed(embedder: Embedder, text: str) -> tuple[Floats, bytes]:
    """Embed a passage. Cached, because a store's search returns the same passages for many prompts."""
    encoding = embedder.encode(text, _MAX_TOKENS)
    return encoding.vector, embeddings.pack(encoding)[1]
