"""Trying a candidate on the last sessions. A whole replay takes seconds, so it matches triggers and a few prompts."""

from collections import Counter
from collections.abc import Iterator, Sequence

from memdesk.history.reading import last_sessions
from memdesk.model.conversation import Turn
from memdesk.model.records import Record
from memdesk.model.worth import LAST_SESSIONS, Figure, Worth
from memdesk.recall.work import read_step
from memdesk.runtime.runtime import Runtime
from memdesk.search import gate
from memdesk.search.query import Query
from memdesk.search.triggers import Step, Trigger, triggers_of
from memdesk.text.strings import count, one_line
from memdesk.text.words import EVERYDAY_TERMS, terms
from memdesk.workspace import Workspace
from memdesk.worth.past import Past, in_checkout, moment, needed_word, passage_of

_ENOUGH_SESSIONS = 4
"""With fewer, that a trigger matches most of them says little."""
_SEARCHED_PROMPTS = 2
"""Of each session: those that share most words with the candidate."""
_MAX_CHARS = 2000


def would_apply(runtime: Runtime, workspace: Workspace, draft: Record) -> Worth:
    """A session counts if one of the draft's own triggers matches, or if the search would give it for a prompt."""
    own = [
        (one, f'{one.field} "{one_line(text, 60)}"', needed_word(one))
        for one, text in triggers_of(draft).items()
        if one.field != "guard" and not one.derived
    ]
    total, moments, by_trigger = 0, [], Counter[str]()
    for past, turns in last_sessions(runtime, workspace, LAST_SESSIONS):
        total += 1
        first: dict[str, Turn] = {"pinned": turns[0]} if draft.pinned else {}
        for turn in in_checkout(workspace, turns) if own else ():
            text = f"{turn.cwd} {turn.file} {turn.command} {turn.text}".lower()
            for trigger, name, word in own:
                if word in text and name not in first and _matches(workspace, trigger, turn):
                    first[name] = turn
        by_trigger.update(first.keys() - {"pinned"})
        if found := next(iter(first.items()), None) or next(_searched(runtime, workspace, draft, turns), None):
            moments.append(moment(passage_of(past, found[1]), found[0]))
    if not total:
        return Worth(notes=[Past.EMPTY])
    figure = Figure(
        topic="replay",
        title=draft.title,
        summary=f"Would have applied in {len(moments)} of your last {count(total, 'session')}.",
        numbers={"sessions": total, "sessions_given": len(moments)},
        moments=moments,
        warnings=tuple(
            f"The {name} may be too wide: it matches {number} of {total}. e edits it."
            for name, number in by_trigger.most_common(3)
            if number > total / 2 and total >= _ENOUGH_SESSIONS
        ),
    )
    return Worth([figure])


def _matches(workspace: Workspace, trigger: Trigger, turn: Turn) -> bool:
    """A cue counts only in a prompt, since recall never gives a record for a cue in the agent's words alone."""
    if trigger.field == "cue":
        return turn.role == "user" and Step(words=turn.text).matches("cue", trigger.pattern)
    return turn.role == "tool" and read_step(workspace, [turn])[0].matches(trigger.field, trigger.pattern)


def _searched(
    runtime: Runtime, workspace: Workspace, draft: Record, turns: Sequence[Turn]
) -> Iterator[tuple[str, Turn]]:
    """Yield the prompts for which the search would give the draft, if it were among today's records."""
    words = set(terms(f"{draft.title} {draft.body[:_MAX_CHARS]}")) - EVERYDAY_TERMS
    shared = Counter(
        {turn: len(words.intersection(terms(turn.text[:_MAX_CHARS]))) for turn in turns if turn.role == "user"}
    )
    for turn, _ in (+shared).most_common(_SEARCHED_PROMPTS):
        index, limit = runtime.indexed(workspace).with_model(), workspace.settings.recall_limit
        verdict = gate.recall(index, Query(turn.text), workspace.scope(owner=False), limit=limit, extra=[draft])
        if any(hit.record.id == draft.id for hit in verdict.served):
            yield "search", turn
