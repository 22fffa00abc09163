"""Ordering the pending candidates, with those that are most worth a review first."""

import numpy as np
from rapidfuzz import fuzz, process, utils

from memdesk.model.candidates import Candidate, CandidateSummary
from memdesk.model.records import Record
from memdesk.runtime.runtime import Runtime
from memdesk.search.embeddings import Floats
from memdesk.search.neighbours import Neighbour, lesson_text, neighbours
from memdesk.state import candidates
from memdesk.text.conflicts import judge
from memdesk.workspace import Workspace

_MAX_COMPARED = 300
"""Only this many are compared with the store and with each other. The rest follow, by their base score."""
_MIN_SIMILARITY = 0.68


def rank_pending(runtime: Runtime, workspace: Workspace) -> list[list[int]]:
    """Return the pending candidates' ids in groups of similar ones. The groups, and each group, have the best first.

    Those from a script's prompt come last, however often the script has run.
    """
    pending = candidates.summaries(runtime.queue, statuses=["pending"])
    scripted = candidates.pending_from_scripts(runtime.queue)
    ranked = sorted((one for one in pending if one.id not in scripted), key=lambda one: (-_base_score(one), -one.id))
    compared = candidates.get_all(runtime.queue, [one.id for one in ranked[:_MAX_COMPARED]])
    worth: dict[int, float] = {one.id: _base_score(one) for one in compared}
    vectors: dict[int, Floats | None] = dict.fromkeys(worth)
    for project in {one.project for one in compared}:
        if not (there := runtime.for_project(workspace, project)).rule.off:
            index = runtime.indexed(there).current(model=True)
            drafts = {one.id: one.draft for one in compared if one.project == project}
            found = index.pairs.text_vectors(list(map(lesson_text, drafts.values())), index.embedder)
            vectors |= zip(drafts, found, strict=True)
            nearest = neighbours(index, list(drafts.values()), found, there.scope(), 1)
            for id, around in zip(drafts, nearest, strict=True):
                worth[id] += _bonus(drafts[id], around[0]) if around else 0
    compared.sort(key=lambda one: -worth[one.id])
    groups = _group_similar(compared, [vectors[one.id] for one in compared]) if compared else []
    return groups + [[one.id] for one in ranked[_MAX_COMPARED:]] + [[id] for id in sorted(scripted, reverse=True)]


def _base_score(candidate: Candidate | CandidateSummary) -> float:
    """Each further session outweighs all other evidence together."""
    score = 10 * (candidate.repeats - 1) + 3 * bool(candidate.relapse)
    return score + 2 * candidate.correction + 1.5 * bool(candidate.revises)


def _bonus(draft: Record, nearest: Neighbour) -> float:
    """A candidate like a stored record is of a sort that this user keeps. One that repeats it adds nothing."""
    record, closeness = nearest
    return -1 if judge(draft, record, closeness)[0] == "duplicate" else closeness.cosine or closeness.shared


def _group_similar(ranked: list[Candidate], vectors: list[Floats | None]) -> list[list[int]]:
    similarity = np.zeros((len(ranked), len(ranked)))
    known = [place for place, vector in enumerate(vectors) if vector is not None]
    if len(known) < len(ranked):
        texts = [lesson_text(one.draft) for one in ranked]
        similarity = process.cdist(texts, texts, scorer=fuzz.token_sort_ratio, processor=utils.default_process) / 100
    if known:
        rows = np.array([vectors[place] for place in known])
        similarity[np.ix_(known, known)] = rows @ rows.T
    groups: dict[int, list[int]] = {}
    for place, one in enumerate(ranked):
        leaders = (first for first in groups if ranked[first].project == one.project)
        leader = next((first for first in leaders if similarity[first, place] >= _MIN_SIMILARITY), place)
        groups.setdefault(leader, []).append(one.id)
    return list(groups.values())
