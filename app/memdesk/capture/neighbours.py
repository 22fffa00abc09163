"""Finding the records and candidates that resemble a new lesson."""

from contextlib import suppress
from functools import cached_property

from rapidfuzz import fuzz, process, utils

from memdesk.model.candidates import Candidate
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Record
from memdesk.search.lookup import nearest
from memdesk.search.sync import IndexedStore
from memdesk.state import candidates
from memdesk.state.database import Queue
from memdesk.text.similarity import gist
from memdesk.workspace import Workspace

_RECENT = 5000
"""Older candidates are found by their title alone."""
_CLOSEST = 6


class Neighbours:
    """Finds the project's records and candidates that resemble a lesson, except those private to an agent."""

    def __init__(self, queue: Queue, indexed: IndexedStore, workspace: Workspace) -> None:
        self._queue, self._indexed = queue, indexed
        self._project, self._scope = workspace.project.id, workspace.scope(owner=False)

    def similarity(self, new: Record, old: Record) -> float:
        texts = gist(new), gist(old)
        if embedder := self._indexed.embedder():
            first, second = embedder.embed(texts)
            return float(first @ second)
        return fuzz.token_sort_ratio(*texts, processor=utils.default_process) / 100

    def records(self, draft: Record) -> list[Record]:
        with suppress(MemdeskError):  # An unreachable store must not cost a second model call.
            return [hit.record for hit in nearest(self._indexed, draft, self._scope, _CLOSEST)]
        return []

    def candidates(self, draft: Record) -> list[Candidate]:
        found = candidates.get_all(self._queue, closest(draft, self._recent))
        if len(self._recent) == _RECENT:
            found += candidates.with_title(self._queue, self._project, draft.title, _CLOSEST)
        return [one for one in found if one.draft.visibility != "agent"]

    @cached_property
    def _recent(self) -> dict[int, str]:
        return {
            id: key_text(body) for id, body in candidates.recent_bodies(self._queue, self._project, _RECENT).items()
        }


def key_text(body: str) -> str:
    return utils.default_process(body[:600].partition("\n")[0])


def closest(draft: Record, texts: dict[int, str]) -> list[int]:
    """By shared words, which is cheap enough for thousands. `texts` are from `key_text`."""
    found = process.extract(key_text(draft.body), texts, scorer=fuzz.token_set_ratio, limit=_CLOSEST, score_cutoff=45)
    return [key for _, _, key in found]
