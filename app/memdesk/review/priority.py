"""Ordering the pending candidates by how much a review of each is likely to bring."""

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import fuzz, process, utils

from memdesk.model.candidates import Candidate, CandidateSummary
from memdesk.model.records import Hit
from memdesk.review.preview import lesson_of
from memdesk.runtime.runtime import Runtime
from memdesk.search.embeddings import Embedder
from memdesk.search.lookup import nearest, text_of
from memdesk.search.passages import SIZE
from memdesk.state import candidates
from memdesk.text.similarity import relation
from memdesk.workspace import Workspace

_COMPARED = 300
"""So many are compared with the store and with each other. The rest follow by their own signals."""
_ALIKE = 0.68


def by_worth(runtime: Runtime, workspace: Workspace) -> list[list[int]]:
    """Return the pending candidates' ids in groups of similar ones. The groups, and each group, have the best first."""
    ranked = sorted(
        candidates.summaries(runtime.queue, statuses=["pending"]), key=lambda one: (-_signals(one), -one.id)
    )
    compared = candidates.get_all(runtime.queue, [one.id for one in ranked[:_COMPARED]])
    places = {project: runtime.for_project(workspace, project) for project in {one.project for one in compared}}

    def worth(candidate: Candidate) -> float:
        there = places[candidate.project]
        hits = [] if there.rule.off else nearest(runtime.indexed(there), lesson_of(candidate), there.scope(), 1)
        return _signals(candidate) + (_kinship(candidate, hits[0]) if hits else 0)

    compared.sort(key=lambda one: -worth(one))
    groups = _groups(compared, runtime.embedder(workspace.settings)) if compared else []
    return groups + [[one.id] for one in ranked[_COMPARED:]]


def _signals(candidate: Candidate | CandidateSummary) -> float:
    said_again = 2 * min(candidate.repeats - 1, 3) + 3 * bool(candidate.relapse)
    return said_again + 2 * candidate.correction + 1.5 * bool(candidate.revises)


def _kinship(candidate: Candidate, hit: Hit) -> float:
    """A candidate like a stored record is of a sort that this user keeps. One that repeats it adds nothing."""
    return -1 if relation(candidate.draft, hit.record, hit.similarity) == "same" else hit.similarity


def _groups(ranked: list[Candidate], embedder: Embedder | None) -> list[list[int]]:
    # Cut as `nearest` cuts them, so the model's vectors are those that it has just made.
    likeness = _likeness(embedder, [text_of(lesson_of(one))[:SIZE] for one in ranked])
    groups: dict[int, list[int]] = {}
    for place, one in enumerate(ranked):
        alike = (first for first in groups if likeness[first, place] >= _ALIKE and ranked[first].project == one.project)
        groups.setdefault(next(alike, place), []).append(one.id)
    return list(groups.values())


def _likeness(embedder: Embedder | None, texts: list[str]) -> NDArray[np.floating]:
    if embedder:
        vectors = embedder.embed(texts)
        return vectors @ vectors.T
    return np.asarray(process.cdist(texts, texts, scorer=fuzz.token_sort_ratio, processor=utils.default_process) / 100)
