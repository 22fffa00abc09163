"""Failures and instructions that come up in several sessions and have no record."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

from memdesk.capture.distillers.rules.instructions import instructions
from memdesk.capture.distillers.rules.recoveries import lasting_failure, recoveries
from memdesk.capture.distillers.rules.wording import REACH, terms
from memdesk.history import lookup
from memdesk.model.candidates import Candidate
from memdesk.model.conversation import Lesson
from memdesk.model.errors import MemdeskError
from memdesk.model.history import Passage
from memdesk.model.worth import Figure
from memdesk.review import propose
from memdesk.runtime.runtime import Runtime
from memdesk.search.ranking import nearest
from memdesk.state import candidates
from memdesk.text.strings import count
from memdesk.workspace import Workspace
from memdesk.worth.past import Past, moment

_MAX_READ = 10
"""How many of a failure's latest moments are searched for what made it work."""
_SAME_WORDS = 0.75
"""A record that holds this share of a lesson's words already says it."""


def without_record(past: Past) -> Iterator[Figure]:
    """Yield what came up in at least two sessions."""
    groups: dict[tuple[str, str], list[tuple[Passage, Lesson]]] = defaultdict(list)
    for one, matched in past.matched_failures:
        has_record = any(each.field == "error" and not each.is_everyday for row in matched.values() for each in row)
        if not has_record and (lesson := lasting_failure(one.turn)):
            groups["recurring_failures", lesson.errors[0]].append((one, lesson))
    said = [(identity, one, lesson) for one in past.turns("user") for identity, lesson in instructions(one.turn.text)]
    identities = {identity for identity, _, _ in said}
    for identity, one, lesson in said:
        # An order with one word more is another wording of it.
        shorter = (" ".join(words) for words in combinations(identity.split(), identity.count(" ")))
        groups["recurring_instructions", next(filter(identities.__contains__, shorter), identity)].append((one, lesson))
    for (topic, _), group in groups.items():
        lesson, met, sessions = group[-1][1], len({one.session.id for one, _ in group}), len(past.spans)
        if met > 1 and not _is_recorded(past, lesson):
            summary = f"{count(len(group), 'time')}, in {met:,} of {count(sessions, 'session')}."
            numbers = {"times": len(group), "sessions_met": met, "sessions": sessions}
            moments = [moment(one, "failed" if lesson.errors else "said") for one, _ in group]
            yield Figure(
                topic, lesson.title, summary, numbers, moments, project=past.workspace.project.id, lesson=lesson
            )


def make_candidate(runtime: Runtime, workspace: Workspace, figure: Figure) -> Candidate:
    """Propose the figure's lesson or, for a failure that some session got past, what made it work."""
    if not (lesson := figure.lesson):
        raise MemdeskError("Only a recurring failure or instruction can become a candidate.")
    for known in candidates.pending(runtime.queue, project=workspace.project.id):
        if known.draft.title == lesson.title or set(lesson.errors).intersection(known.draft.errors):
            return known
    source = None
    for one in reversed(figure.moments[-_MAX_READ:]):
        near, place = lookup.around(runtime, workspace, one.turn, REACH)
        source = source or near[place]
        solved = next(recoveries([each.turn for each in near[place:]]), None) if lesson.errors else None
        if solved and solved.first == 0:
            lesson, source = replace(solved.lesson, errors=lesson.errors), near[place]
            break
    assert source
    there = workspace.at(source.session.folder, workspace.project)  # So that its folder's rule goes with the text.
    record = propose.draft(
        there, lesson.body, title=lesson.title, kind=lesson.kind, commands=lesson.commands, errors=lesson.errors
    )
    return propose.propose(runtime, there, record, evidence=lesson.quote)


def _is_recorded(past: Past, lesson: Lesson) -> bool:
    text = lesson.errors[0] if lesson.errors else lesson.body
    near = (hit.record for hit in nearest(past.index, text, past.scope, 5))
    return any(len(terms(text) & terms(f"{one.title} {one.body}")) >= _SAME_WORDS * len(terms(text)) for one in near)
