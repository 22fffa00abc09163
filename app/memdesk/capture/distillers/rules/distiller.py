"""Running the rules a turn at a time, with the result of one run over the whole conversation.

The latest turns are distilled again with each new one. A lesson that the new turn takes back or rewords is withdrawn or
reworded on the queue, unless someone has reviewed it meanwhile.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from memdesk.capture.distillers.protocol import Distilled, Finding, verify_lesson
from memdesk.capture.distillers.rules.classifier import Classifier, Embed
from memdesk.capture.distillers.rules.findings import choices, findings
from memdesk.capture.distillers.rules.recoveries import recoveries
from memdesk.capture.distillers.rules.statements import is_symptom, statements
from memdesk.capture.distillers.rules.wording import REACH, Draft, overlap
from memdesk.model.conversation import Excerpt, Lesson, Turn
from memdesk.model.records import Record, digest
from memdesk.search.embeddings import Embedder
from memdesk.state import candidates, capture_progress
from memdesk.state.database import Queue
from memdesk.text.similarity import may_contradict
from memdesk.workspace import Workspace

_COMPARED = 40
"""How many lessons back a repeat is looked for. The queue folds the rest."""

_OPEN_TURNS = 32
_LEAD_IN = 16
"""Where the turns do not go back to the session's start, the first lack their context and are only context."""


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
        if twin is not None and rank == kept[twin][1] == 0 and _conflict(kept[twin][0], draft):
            twin = None
        if twin is None:
            kept.append((draft, rank))
        elif rank < kept[twin][1]:
            kept[twin] = draft, rank
    return [draft.lesson for draft, _ in kept]


def _prompt_before(turns: Sequence[Turn], index: int) -> int | None:
    return next((place for place in range(index, max(index - REACH, -1), -1) if turns[place].role == "user"), None)


def _conflict(old: Draft, new: Draft) -> bool:
    """Two statements with the same words may say opposite things. Then both go on to the queue."""
    return may_contradict(Record(title="", body=new.lesson.body), Record(title="", body=old.lesson.body))


def _same(old: Draft, new: Draft, *, alike: bool) -> bool:
    """Drafts from different sources word one event differently, so nearness counts for them."""
    shared = overlap(old.terms, new.terms)
    if alike:
        return len(old.terms & new.terms) >= 0.6 * len(old.terms | new.terms) or (
            shared >= 0.7 and new.first - old.last < 8
        )
    during = old.first < new.first <= old.last + 1 and old.first != old.last
    return shared >= (0.1 if during else 0.45 if new.first - old.last < 6 else 0.7)


@dataclass(frozen=True)
class RulesDistiller:
    queue: Queue
    workspace: Workspace
    session: str
    embedder: Embedder | None

    def distill(self, excerpt: Excerpt) -> Distilled:
        state = capture_progress.get(self.queue, self.session)
        turns = [*excerpt.earlier, *excerpt.turns]
        reread = excerpt.earlier if excerpt.from_start else excerpt.earlier[_LEAD_IN:]
        open_turns = [turn.uuid for turn in reread if turn.uuid in state.open_turns]
        open_turns += [turn.uuid for turn in excerpt.turns]
        among, still_open = set(open_turns), open_turns[-_OPEN_TURNS:]
        found: dict[str, Finding] = {}
        for lesson in distill(turns, self.embedder.embed if self.embedder else None):
            if finding := verify_lesson(self.workspace, self.session, "rules", lesson, turns, among):
                found.setdefault(digest(lesson.quote, 16), finding)
        withdrawn, reworded = {}, {}
        for key, (turn, id) in state.made.items():
            if id and turn in among and (old := candidates.get(self.queue, id)):
                if key not in found:
                    withdrawn[id] = state.displaced.get(key)
                elif found[key].candidate.draft.content != old.draft.content:
                    reworded[id] = found[key].candidate
        return Distilled(
            distiller="rules",
            findings={key: one for key, one in found.items() if key not in state.made},
            withdrawn=withdrawn,
            reworded=reworded,
            open_turns=still_open,
            open_lessons={key: one.turn.uuid for key, one in found.items() if one.turn.uuid in still_open},
        )
