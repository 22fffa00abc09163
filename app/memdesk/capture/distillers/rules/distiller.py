"""Running the rules a turn at a time, with the result of one run over the whole conversation.

The latest turns are distilled again with each new one. A lesson that the new turn takes back is withdrawn from the
queue, unless someone has reviewed it meanwhile.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from memdesk.capture.distillers.protocol import Distilled, Finding, verify_lesson
from memdesk.capture.distillers.rules.findings import choices, findings
from memdesk.capture.distillers.rules.recoveries import recoveries
from memdesk.capture.distillers.rules.scoring import Weights, fitted
from memdesk.capture.distillers.rules.statements import statements
from memdesk.capture.distillers.rules.wording import Draft, overlap
from memdesk.model.conversation import Excerpt, Lesson, Turn
from memdesk.model.records import Record, digest
from memdesk.state import capture_progress
from memdesk.state.database import Queue
from memdesk.text.revisions import may_contradict
from memdesk.workspace import Workspace

_COMPARED = 40
"""How many lessons back a repeat is looked for. The queue folds the rest."""

_OPEN_TURNS = 32
_LEAD_IN = 16
"""Where the turns do not go back to the session's start, the first lack their context and are only context."""


def distill(turns: Sequence[Turn], weights: Mapping[str, Weights] | None = None) -> list[Lesson]:
    """Find the lessons in turns that are already redacted, in order."""
    weights = weights or fitted()
    fixes = [Draft(one.lesson, one.last) for one in recoveries(turns) if one.telling]
    kept: list[Draft] = []
    # Of two drafts of one lesson, the user's words beat a command that was seen to work, and that beats the agent's.
    for source in (statements(turns, weights["user"]), fixes, choices(turns), findings(turns, weights["agent"])):
        better = list(kept)
        for draft in source:
            retold = (abs(old.turn - draft.turn) < 6 and overlap(old.terms, draft.terms) >= 0.45 for old in better)
            if not any(retold) and not any(_repeats(old, draft) for old in kept[-_COMPARED:]):
                kept.append(draft)
    return [draft.lesson for draft in sorted(kept, key=lambda draft: draft.turn)]


def _repeats(old: Draft, new: Draft) -> bool:
    """Two statements with the same words may say opposite things. Then both go on to the queue."""
    if new.lesson.kind == "gotcha":
        return overlap(old.terms, new.terms) >= 0.4
    first, second = (Record(title="", body=draft.lesson.body) for draft in (old, new))
    return overlap(old.terms, new.terms) >= 0.7 and not may_contradict(second, first)


@dataclass(frozen=True)
class RulesDistiller:
    queue: Queue
    workspace: Workspace
    session: str

    def distill(self, excerpt: Excerpt) -> Distilled:
        state = capture_progress.get(self.queue, self.session)
        turns = [*excerpt.earlier, *excerpt.turns]
        reread = excerpt.earlier if excerpt.from_start else excerpt.earlier[_LEAD_IN:]
        open_turns = [turn.uuid for turn in reread if turn.uuid in state.open_turns]
        open_turns += [turn.uuid for turn in excerpt.turns]
        among, still_open = set(open_turns), open_turns[-_OPEN_TURNS:]
        found: dict[str, Finding] = {}
        for lesson in distill(turns):
            if finding := verify_lesson(self.workspace, self.session, "rules", lesson, turns, among):
                found.setdefault(digest(lesson.quote, 16), finding)
        gone = {key: id for key, (turn, id) in state.made.items() if id and turn in among and key not in found}
        return Distilled(
            distiller="rules",
            findings={key: one for key, one in found.items() if key not in state.made},
            withdrawn={id: state.displaced.get(key) for key, id in gone.items()},
            open_turns=still_open,
            open_lessons={key: one.turn.uuid for key, one in found.items() if one.turn.uuid in still_open},
        )
