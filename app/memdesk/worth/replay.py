"""Playing past sessions against today's store. Nothing is recorded."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from memdesk.history.reading import last_sessions
from memdesk.model.activity import Recall
from memdesk.model.conversation import Turn
from memdesk.model.history import Filters, PastSession
from memdesk.model.records import new_id
from memdesk.model.worth import Figure, Moment
from memdesk.recall.select import Recaller
from memdesk.recall.work import last_words, read_step
from memdesk.runtime.runtime import Runtime
from memdesk.search.index import Index
from memdesk.search.query import Query
from memdesk.text.strings import count, one_line
from memdesk.workspace import Workspace
from memdesk.worth.past import in_checkout, passage_of


@dataclass(frozen=True)
class _DryRecaller(Recaller):
    """Keeps in memory what each context was given, and never reads the store again."""

    given: dict[str, dict[str, int]] = field(default_factory=lambda: defaultdict(dict))

    def _given(self, context: str) -> dict[str, int]:
        return self.given[context]

    def _index(self, *, model: bool = False) -> Index:
        return self.runtime.index(self.workspace)


def replay(runtime: Runtime, workspace: Workspace, session: str | None, last: int) -> list[Figure]:
    """Return a figure for each session, newest first, after one for them all if they are several."""
    figures = [
        _replay_one(
            runtime, workspace.at(past.folder) if past.project != workspace.main.name else workspace, past, turns
        )
        for past, turns in last_sessions(runtime, workspace, last, Filters(session=session))
    ]
    if len(figures) < 2:
        return figures
    firsts = [next(iter(one.moments)) for one in figures if one.moments]
    totals = {name: sum(one.numbers[name] for one in figures) for name in ("records", "tokens")}
    summary = (
        f"Something would have been given in {len(firsts):,} of them: on average "
        f"{totals['records'] / len(figures):.1f} records and {totals['tokens'] // len(figures):,} tokens a session."
    )
    numbers = {"sessions": len(figures), "sessions_given": len(firsts)} | totals
    whole = Figure(
        topic="replay", title=f"The last {len(figures):,} sessions", summary=summary, numbers=numbers, moments=firsts
    )
    return [whole, *figures]


def _replay_one(runtime: Runtime, workspace: Workspace, past: PastSession, turns: list[Turn]) -> Figure:
    runtime.indexed(workspace).current(model=True)
    recaller = _DryRecaller(runtime, workspace, workspace.new_session(new_id(), runtime.now()))
    moments, tokens = [], 0
    for turn, recall in _recalls(recaller, in_checkout(workspace, turns)):
        for one in recall.served:
            recaller.given[recall.context][one.record] = one.tokens
            tokens += one.tokens
            text = f"{one.title} ({one.reason})"
            moments.append(Moment(past.id, turn.at, recall.trigger, text, passage_of(past, turn).id, one.record))
    records, prompts = len({one.record for one in moments}), [turn.text for turn in turns if turn.role == "user"]
    return Figure(
        topic="replay",
        title=one_line(f"{past.id[:8]}  {next(iter(prompts), '')}", 100),
        summary=f"{count(records, 'record')} and about {tokens:,} tokens, over {count(len(prompts), 'prompt')}.",
        numbers={"records": records, "tokens": tokens, "prompts": len(prompts)},
        moments=moments,
    )


def _recalls(recaller: Recaller, turns: Sequence[Turn]) -> Iterator[tuple[Turn, Recall]]:
    """Ask what the hooks would. History marks no rounds or compactions: each call is a round of one context."""
    room, prompt, reply = recaller.workspace.settings.context_cap, "", ""
    yield turns[0], recaller.serve("start", recaller.pinned(), "", room).recall
    for place, turn in enumerate(turns):
        if turn.role == "assistant":
            reply = turn.text
        elif turn.role == "user":
            query = Query(turn.text, f"{one_line(prompt, 600)}\n{reply}" if prompt else "")
            prompt, reply = turn.text, ""
            yield turn, recaller.for_prompt(query, room, None, tuple).recall
        elif not turn.interrupted:
            if turn.tool_kind == "shell":
                yield turn, recaller.serve("guard", recaller.guards(turn.command), "", room).recall
            said, first = last_words(turns[max(place - 20, 0) : place + 1], 1)
            step, text = read_step(recaller.workspace, [turn], said)
            if turn.failed:
                yield turn, recaller.for_failure(step, room).recall
            yield turn, recaller.for_round(step, text, "", prompt if first else "", room).recall
