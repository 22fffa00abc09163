"""Ordering the pending candidates, with those that are most worth a review first."""

from rapidfuzz import fuzz, process, utils

from memdesk.model.candidates import Candidate, CandidateSummary
from memdesk.review.preview import lesson_of
from memdesk.runtime.runtime import Runtime
from memdesk.search.embeddings import Embedder
from memdesk.search.lookup import nearest, record_text
from memdesk.search.passages import MAX_CHARS
from memdesk.state import candidates
from memdesk.text.similarity import relation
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
    workspaces = {project: runtime.for_project(workspace, project) for project in {one.project for one in compared}}

    def worth(candidate: Candidate) -> float:
        there = workspaces[candidate.project]
        hits = [] if there.rule.off else nearest(runtime.indexed(there), lesson_of(candidate), there.scope(), 1)
        if not hits:
            return _base_score(candidate)
        # A candidate like a stored record is of a sort that this user keeps. One that repeats it adds nothing.
        repeats = relation(candidate.draft, hits[0].record, hits[0].similarity) == "same"
        return _base_score(candidate) + (-1 if repeats else hits[0].similarity)

    compared.sort(key=lambda one: -worth(one))
    groups = _group_similar(compared, runtime.embedder(workspace.settings)) if compared else []
    return groups + [[one.id] for one in ranked[_MAX_COMPARED:]] + [[id] for id in sorted(scripted, reverse=True)]


def _base_score(candidate: Candidate | CandidateSummary) -> float:
    """Each further session outweighs all other evidence together."""
    score = 10 * (candidate.repeats - 1) + 3 * bool(candidate.relapse)
    return score + 2 * candidate.correction + 1.5 * bool(candidate.revises)


def _group_similar(ranked: list[Candidate], embedder: Embedder | None) -> list[list[int]]:
    # The texts are cut as `nearest` cuts them, so the embedder finds their vectors in its cache.
    texts = [record_text(lesson_of(one))[:MAX_CHARS] for one in ranked]
    if embedder:
        vectors = embedder.embed(texts)
        similarity = vectors @ vectors.T
    else:
        similarity = process.cdist(texts, texts, scorer=fuzz.token_sort_ratio, processor=utils.default_process) / 100
    groups: dict[int, list[int]] = {}
    for place, one in enumerate(ranked):
        leaders = (first for first in groups if ranked[first].project == one.project)
        leader = next((first for first in leaders if similarity[first, place] >= _MIN_SIMILARITY), place)
        groups.setdefault(leader, []).append(one.id)
    return list(groups.values())
