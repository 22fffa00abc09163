"""Playing past sessions against today's store, or against a candidate. Nothing is recorded."""

import math
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from memdesk.model.activity import Serving
from memdesk.model.conversation import Turn
from memdesk.model.history import Passage
from memdesk.model.records import Record, new_id
from memdesk.model.session_ids import short_id
from memdesk.model.worth import Figure
from memdesk.recall.select import Injection, Recaller
from memdesk.recall.work import last_words, read_step
from memdesk.search.index import Index
from memdesk.search.query import Query
from memdesk.search.triggers import Step, Trigger, triggers_of
from memdesk.text.strings import count, one_line
from memdesk.text.words import EVERYDAY_TERMS, terms
from memdesk.workspace import Workspace
from memdesk.worth.past import Past, moment, needed_words

_TRIED_SESSIONS = 40
_ENOUGH_SESSIONS = 4
"""With fewer, that a trigger matches most of them says little."""
_CLOSEST_TURNS = 4


@dataclass(frozen=True)
class _DryRecaller(Recaller):
    """Keeps in memory what each context was given, and never reads the store again."""

    given: dict[str, dict[str, int]] = field(default_factory=lambda: defaultdict(dict))

    def _given(self, context: str) -> dict[str, int]:
        return self.given[context]

    def _index(self, *, model: bool = False) -> Index:
        return self.runtime.index(self.workspace)


def replay(past: Past, last: int) -> list[Figure]:
    """Return a figure for each session, newest first, after one for them all if they are several."""
    figures = [_replay_one(past, passages) for passages in past.latest(last)]
    if len(figures) < 2:
        return figures
    firsts, title = [one.moments[0] for one in figures if one.moments], f"The last {len(figures):,} sessions"
    totals = {name: sum(one.numbers[name] for one in figures) for name in ("records", "tokens")}
    summary = (
        f"Something would have been given in {len(firsts):,} of them: on average "
        f"{totals['records'] / len(figures):.1f} records and {totals['tokens'] // len(figures):,} tokens a session."
    )
    numbers = {"sessions": len(figures), "sessions_given": len(firsts)} | totals
    return [Figure("replay", title, summary, numbers, firsts), *figures]


def would_apply(past: Past, draft: Record) -> Figure:
    """A whole replay takes too long, so it plays the first match of each trigger and the turns closest in words."""
    triggers = {one: text for one, text in triggers_of(draft).items() if one.field != "guard"}
    total, moments, matches = min(len(past.spans), _TRIED_SESSIONS), [], Counter[str]()
    for passages in past.latest(total):
        turns = [one.turn for one in passages]
        first = {one: at for one in triggers for at in islice(_matching(past.workspace, one, turns), 1)}
        matches.update({f'{one.field} "{one_line(triggers[one], 60)}"' for one in first if not one.derived})
        served = _given(past, passages, {*first.values(), *_closest(draft, turns)}, draft)
        found = (moment(passage, one.reason) for passage, _, one in served if one.record == draft.id)
        moments += [moment(passages[0], "pinned")] if draft.pinned else list(islice(found, 1))
    warnings = tuple(
        f"The {name} may be too wide: it matches {number} of {total}. e edits it."
        for name, number in matches.most_common(3)
        if number > total / 2 and total >= _ENOUGH_SESSIONS
    )
    summary = f"Would have applied in {len(moments)} of your last {count(total, 'session')}."
    return Figure("replay", draft.title, summary, {"sessions": total}, moments, warnings=warnings)


def _replay_one(past: Past, passages: Sequence[Passage]) -> Figure:
    moments, tokens = [], 0
    for passage, trigger, one in _given(past, passages, range(len(passages))):
        tokens += one.tokens
        moments.append(replace(moment(passage, trigger), text=f"{one.title} ({one.reason})", record=one.record))
    records, prompts = len({one.record for one in moments}), [one.text for one in passages if one.turn.role == "user"]
    title = one_line(f"{short_id(passages[0].session.id)}  {next(iter(prompts), '')}", 100)
    summary = f"{count(records, 'record')} and about {tokens:,} tokens, over {count(len(prompts), 'prompt')}."
    return Figure("replay", title, summary, {"records": records, "tokens": tokens, "prompts": len(prompts)}, moments)


def _given(
    past: Past, passages: Sequence[Passage], places: Container[int], draft: Record | None = None
) -> Iterator[tuple[Passage, str, Serving]]:
    """Yield each record that the hooks would give for the turns at these places, after its turn and trigger."""
    session = past.workspace.new_session(new_id(), past.runtime.now())
    recaller = _DryRecaller(past.runtime, past.workspace, session, draft=draft)
    for place, injection in _ask_hooks(recaller, [one.turn for one in passages], places):
        for one in injection.recall.served:
            recaller.given[injection.recall.context][one.record] = one.tokens
            yield passages[place], injection.recall.trigger, one


def _ask_hooks(recaller: Recaller, turns: Sequence[Turn], places: Container[int]) -> Iterator[tuple[int, Injection]]:
    """History marks no rounds or compactions, so each call is a round, and all are of one context."""
    room, prompt, reply = recaller.workspace.settings.context_cap, "", ""
    yield 0, recaller.serve("start", recaller.pinned(), "", room)
    for place, turn in enumerate(turns):
        if turn.role == "assistant":
            reply = turn.text
        elif turn.role == "user":
            if place in places:
                query = Query(turn.text, f"{one_line(prompt, 600)}\n{reply}" if prompt else "")
                yield place, recaller.for_prompt(query, room, None, tuple)
            prompt, reply = turn.text, ""
        elif place in places:
            if turn.tool_kind == "shell":
                yield place, recaller.serve("guard", recaller.guards(turn.command), "", room)
            said, first = last_words(turns[max(place - 20, 0) : place + 1], 1)
            step, text = read_step(recaller.workspace, [turn], said)
            if turn.failed and turn.text:
                yield place, recaller.for_failure(step, room)
            if not turn.interrupted:
                yield place, recaller.for_round(step, text, "", prompt if first else "", room)


def _matching(workspace: Workspace, trigger: Trigger, turns: Sequence[Turn]) -> Iterator[int]:
    """Yield the places that match. A cue counts only in a prompt: in the agent's words it is never enough alone."""
    words, root, is_cue = needed_words(trigger), str(workspace.root), trigger.field == "cue"
    for place, turn in enumerate(turns):
        text = turn.text if trigger.field == "error" else f"{turn.cwd}/{turn.file} {turn.command}".replace(root, "")
        if turn.role == ("user" if is_cue else "tool") and (is_cue or all(word in text.lower() for word in words)):
            step = Step(words=turn.text) if is_cue else read_step(workspace, [turn])[0]
            if step.matches(trigger.field, trigger.pattern):
                yield place


def _closest(draft: Record, turns: Sequence[Turn]) -> Iterator[int]:
    """Yield the places of the turns with most of its words, rare ones above all, and of the call that follows each."""
    texts, shared = [turn.whole_text[:600].lower() for turn in turns], Counter[int]()
    for word in sorted(set(terms(" ".join([draft.title, *draft.cues, draft.body[:600]]))) - EVERYDAY_TERMS):
        start = word.rstrip("i")  # A stem may end in an "i" where its word has a "y".
        holders = [at for at, text in enumerate(texts) if start in text]
        shared.update(dict.fromkeys(holders, int(100 / math.sqrt(len(holders) + 1))))
    for place, _ in shared.most_common(_CLOSEST_TURNS):
        yield from (place, next((at for at in range(place, len(turns)) if turns[at].role == "tool"), place))
