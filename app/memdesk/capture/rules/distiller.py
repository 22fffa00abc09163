"""Gathering the lessons of a conversation, each once."""

from collections.abc import Sequence

from memdesk.capture.rules.choices import choices
from memdesk.capture.rules.classifier import Classifier, Embed
from memdesk.capture.rules.drafts import REACH, Draft
from memdesk.capture.rules.findings import findings
from memdesk.capture.rules.recoveries import recoveries
from memdesk.capture.rules.statements import is_symptom, statements
from memdesk.capture.rules.wording import overlap
from memdesk.model.talk import Lesson, Turn

_COMPARED = 40
"""How many lessons back a repeat is looked for. The queue folds the rest."""


def distill(turns: Sequence[Turn], embed: Embed | None) -> list[Lesson]:
    """The lessons in turns that are already redacted, in order. `embed` gives unit vectors."""
    classifier = Classifier(embed)
    # Of two drafts of one lesson, the user's words beat a command that was seen to work, and that beats the agent's.
    found = list(findings(turns, classifier))
    explained = {_prompt_before(turns, draft.first) for draft in found}
    said = (draft for draft in statements(turns, classifier) if draft.first not in explained or not is_symptom(draft))
    sources = said, recoveries(turns), choices(turns), found
    drafts = sorted(
        ((draft, rank) for rank, source in enumerate(sources) for draft in source), key=lambda found: found[0].first
    )
    kept: list[tuple[Draft, int]] = []
    for draft, rank in drafts:
        recent = range(max(len(kept) - _COMPARED, 0), len(kept))
        twin = next((place for place in recent if _same(kept[place][0], draft, alike=kept[place][1] == rank)), None)
        if twin is None:
            kept.append((draft, rank))
        elif rank < kept[twin][1]:
            kept[twin] = draft, rank
    return [draft.lesson for draft, _ in kept]


def _prompt_before(turns: Sequence[Turn], index: int) -> int | None:
    return next((place for place in range(index, max(index - REACH, -1), -1) if turns[place].role == "user"), None)


def _same(old: Draft, new: Draft, *, alike: bool) -> bool:
    """Drafts from different sources word one event differently, so nearness counts for them."""
    shared = overlap(old.terms, new.terms)
    if alike:
        return len(old.terms & new.terms) >= 0.6 * len(old.terms | new.terms) or (
            shared >= 0.7 and new.first - old.last < 8
        )
    during = old.first < new.first <= old.last + 1 and old.first != old.last
    return shared >= (0.1 if during else 0.45 if new.first - old.last < 6 else 0.7)
