"""Ordering the pending candidates by how much a review of each is likely to bring."""

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import fuzz, process, utils

from memdesk.desk import Desk
from memdesk.model.candidates import Candidate, Headline
from memdesk.queue import candidates
from memdesk.queue.tables import candidates as table
from memdesk.recall.engine.passages import SIZE
from memdesk.recall.library import embedder_of
from memdesk.recall.search import nearest, text_of
from memdesk.review.likeness import relation
from memdesk.review.preview import lesson_of

_COMPARED = 300
"""So many are compared with the store and with each other. The rest follow by their own signals."""
_ALIKE = 0.68


def by_worth(desk: Desk) -> list[list[int]]:
    """Candidates' ids in groups of look-alikes. The worthiest group is first, as is the worthiest within a group."""
    with desk.queue.read() as db:
        ranked = sorted(candidates.headlines(db, statuses=["pending"]), key=lambda one: (-_signals(one), -one.id))
        compared = candidates.where(db, table.c.id.in_([one.id for one in ranked[:_COMPARED]]))
    desks = {project: desk.in_project(project) for project in {one.project for one in compared}}
    compared.sort(key=lambda one: -_signals(one) - _kinship(desks[one.project], one))
    return _groups(desk, compared) + [[one.id] for one in ranked[_COMPARED:]]


def _signals(candidate: Candidate | Headline) -> float:
    said_again = 2 * min(candidate.repeats - 1, 3) + 3 * bool(candidate.relapse)
    return said_again + 2 * candidate.correction + 1.5 * bool(candidate.revises)


def _kinship(desk: Desk, candidate: Candidate) -> float:
    """What resembles a stored record is of a sort that this user keeps. What repeats one adds nothing."""
    hits = [] if desk.rule.off else nearest(desk, lesson_of(candidate), desk.scope(), 1)
    if not hits:
        return 0
    return -1 if relation(candidate.draft, hits[0].record, hits[0].similarity) == "same" else hits[0].similarity


def _groups(desk: Desk, ranked: list[Candidate]) -> list[list[int]]:
    if not ranked:
        return []
    # Cut as `nearest` cuts them, so the model's vectors are those that it has just made.
    likeness = _likeness(desk, [text_of(lesson_of(one))[:SIZE] for one in ranked])
    groups: dict[int, list[int]] = {}
    for place, one in enumerate(ranked):
        alike = (first for first in groups if likeness[first, place] >= _ALIKE and ranked[first].project == one.project)
        groups.setdefault(next(alike, place), []).append(one.id)
    return list(groups.values())


def _likeness(desk: Desk, texts: list[str]) -> NDArray[np.floating]:
    if embedder := embedder_of(desk):
        vectors = embedder.embed(texts)
        return vectors @ vectors.T
    return np.asarray(process.cdist(texts, texts, scorer=fuzz.token_sort_ratio, processor=utils.default_process) / 100)
