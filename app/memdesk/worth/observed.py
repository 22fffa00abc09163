"""What happened around the stored records: their failures, guards, repeated corrections and tokens."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import takewhile

from memdesk.model.history import Passage
from memdesk.model.records import Record
from memdesk.model.worth import Figure, Moment
from memdesk.recall.render import index_text
from memdesk.recall.select import Recaller
from memdesk.search.triggers import Step, Trigger, triggers_of
from memdesk.state import reports
from memdesk.text.strings import count
from memdesk.worth.past import Past, moment, needed_words, was_refused

_OUTCOMES = ("did something else", "ran a variant", "ran it again", "ran nothing more", "not in history")


def of_project(past: Past) -> list[Figure]:
    """Return the project's tokens, then the figures of its records, those with most behind them first."""
    given = reports.servings_by_record(past.runtime.queue, past.workspace.project.id, None)
    with_failures = {id for _, matched in past.matched_failures for id in matched}
    records = past.index.get_all({*given, *with_failures, *past.index.guard_ids()}, past.scope)
    met = defaultdict(list)
    triggers_for = cache(lambda id: _failure_triggers(past.index.with_later_triggers(records[id])))
    for passage, matched in past.matched_failures:
        for id in matched.keys() & records.keys():
            if triggers_for(id).intersection(matched[id]):
                met[id].append(passage)
    newest_first = sorted(records.values(), key=lambda one: (one.created_at, one.id), reverse=True)
    figures = sorted(_figures(past, newest_first, met, given), key=lambda one: -len(one.moments))
    return [*_tokens(past), *figures]


def of_record(past: Past, record: Record) -> Iterator[Figure]:
    project = None if past.workspace.actor == "person" else past.workspace.project.id
    met = {}
    if (triggers := _failure_triggers(record)) and past.spans:
        failures = past.failures([max(needed_words(one), key=len) for one in triggers])
        met[record.id] = [
            one for one, step in failures if any(step.matches(each.field, each.pattern) for each in triggers)
        ]
    given = reports.servings_by_record(past.runtime.queue, project, record.id)
    yield from _figures(past, [record], met, given)
    if moments := given.get(record.id):
        sessions = len({one.session for one in moments})
        summary = f"{count(len(moments), 'time')} in {count(sessions, 'session')} {_lately(past)}."
        bare = [replace(one, text="") for one in moments]  # Only history knows whose text the caller may read.
        yield Figure("servings", record.title, summary, {"times": len(moments), "sessions": sessions}, bare, record.id)


def _figures(
    past: Past, records: Sequence[Record], met: Mapping[str, list[Passage]], given: Mapping[str, list[Moment]]
) -> Iterator[Figure]:
    stored, said = reports.stored_times(past.runtime.queue), reports.relapses(past.runtime.queue)
    for record in records:
        servings = given.get(record.id, [])
        if record.id in met:
            yield _failures(past, record, stored.get(record.id, record.created_at), met[record.id])
        if (held := [one for one in servings if one.label == "guard"]) or record.guard:
            yield _guard(past, record, held)
        sessions = {one.session for one in servings}
        if repeats := [one for one in said.get(record.id, ()) if one.session in sessions]:
            yield _repeats(past, record, repeats, len(sessions))


def _lately(past: Past) -> str:
    return f"in the last {count(past.workspace.settings.activity_days, 'day')}"


def _failure_triggers(record: Record) -> set[Trigger]:
    """A record's `errors` say which failure it is about. Without any, it is any failure of its `commands`."""
    field = "error" if record.errors else "command"
    return {one for one in triggers_of(record) if one.field == field and not one.derived}


def _failures(past: Past, record: Record, stored: float, met: Sequence[Passage]) -> Figure:
    """A session that was going on when the record was stored counts on both sides."""
    moments = [moment(one, "before" if one.turn.at < stored else "since") for one in met]
    numbers, words = dict[str, int](), {}
    before = sum(first < stored for first, _ in past.spans.values())
    for side, sessions in ("before", before), ("since", sum(last >= stored for _, last in past.spans.values())):
        times = Counter(one.session for one in moments if one.label == side)
        numbers |= {side: times.total(), f"sessions_met_{side}": len(times), f"sessions_{side}": sessions}
        how_often = f"{count(times.total(), 'time')}, in {len(times):,} of {count(sessions, 'session')}"
        words[side] = how_often if sessions else "no session"
    what = "Met" if record.errors else "Its commands failed"
    summary = f"{what} before it was stored: {words['before']}. Since: {words['since']}."
    return Figure("failures", record.title, summary, numbers, moments, record.id)


def _guard(past: Past, record: Record, held: Sequence[Moment]) -> Figure:
    moments = [_after_guard(past, record, one) for one in held]
    outcomes = Counter(one.label for one in moments)
    summary = f"Held a command back {count(len(held), 'time')} {_lately(past)}."
    if held:
        summary += f" Then: {', '.join(f'{label} {number:,}' for label, number in outcomes.most_common())}."
    numbers = {"held": len(held)} | {label.replace(" ", "_"): outcomes[label] for label in _OUTCOMES}
    return Figure("guards", record.title, summary, numbers, moments, record.id)


def _after_guard(past: Past, record: Record, held: Moment) -> Moment:
    """Say what the agent did between the command that was held back and the next prompt."""
    guarded = [one.pattern for one in triggers_of(record) if one.field == "guard"]

    def is_guarded(command: str) -> bool:
        same = command.split() == held.text.split()  # The guard may have been edited since.
        return same or any(Step(command=command).matches("guard", one) for one in guarded)

    passages = past.session(held.session)
    near = [one for one in passages if abs(one.turn.at - held.at) < 60 and one.turn.tool_kind == "shell"]
    if refusals := [one for one in near if was_refused(one) and is_guarded(one.turn.command)]:
        shown = min(refusals, key=lambda one: abs(one.turn.at - held.at))
        command, later = shown.turn.command, passages[passages.index(shown) + 1 :]
    elif later := [one for one in passages if one.turn.at >= held.at and one.session.host == "codex"]:
        command, shown = held.text, later[0]  # Its transcripts leave out a call that a hook refused.
    else:
        return Moment(held.session, held.at, "not in history")
    calls = [one.turn for one in takewhile(lambda one: one.turn.role != "user", later) if one.turn.role == "tool"]
    if again := [call.command.split() for call in calls if call.tool_kind == "shell" and is_guarded(call.command)]:
        label = "ran it again" if command.split() in again else "ran a variant"
    else:
        label = "did something else" if calls else "ran nothing more"
    return replace(moment(shown, label), at=held.at)


def _repeats(past: Past, record: Record, said: Sequence[Moment], given: int) -> Figure:
    moments = []
    for one in said:
        found = [each for each in past.session(one.session) if each.turn.role == "user" and one.text in each.text]
        moments.append(moment(found[-1], one.label) if found and one.text else replace(one, text=""))
    repeated = len({one.session for one in moments})
    summary = f"You said it again in {repeated:,} of the {count(given, 'session')} given it {_lately(past)}."
    numbers = {"sessions_repeated": repeated, "sessions_given": given}
    return Figure("corrections", record.title, summary, numbers, moments, record.id)


def _tokens(past: Past) -> Iterator[Figure]:
    """The index of titles is not recorded when it is given, so its size today is stated beside the records'."""
    workspace, now = past.workspace, past.runtime.now()
    since = now - workspace.settings.activity_days * 86_400
    given = reports.tokens_given(past.runtime.queue, workspace.project.id, since)
    stored = past.index.count(past.scope)
    if not given or not stored:
        return
    recaller = Recaller(past.runtime, workspace, workspace.new_session("", now))
    titles = recaller.titles({one.id for one in past.index.records(replace(past.scope, pinned=True))})
    index = len(index_text(*titles, 4 * workspace.settings.index_tokens)) // 4
    everything = past.index.characters(past.scope) // 4
    sizes = [tokens for _, _, tokens in given]
    median, most = round(statistics.median(sizes)), max(sizes)
    summary = (
        f"About {median:,} tokens of records a session (the median of {len(given):,}; at most {most:,}), "
        f"and {index:,} for today's index of titles. Loading all {count(stored, 'record')} takes {everything:,}."
    )
    numbers = {"sessions": len(given), "median": median, "most": most, "index": index, "every_record": everything}
    moments = [Moment(session, at, f"{tokens:,} of {everything:,} tokens") for session, at, tokens in given]
    yield Figure("tokens", workspace.project.name, summary, numbers, moments)
