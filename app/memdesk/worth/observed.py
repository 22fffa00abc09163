"""What happened around the stored records: their failures, guards, repeated corrections and tokens."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile

from memdesk.model.conversation import Turn
from memdesk.model.history import Passage
from memdesk.model.records import Record
from memdesk.model.worth import Figure, Moment, Topic
from memdesk.recall.render import index_text
from memdesk.recall.select import Recaller
from memdesk.search.triggers import Step, Trigger, triggers_of
from memdesk.state import reports
from memdesk.text.strings import count
from memdesk.worth.past import Past, moment, needed_word, was_held_back

_OUTCOMES = ("did something else", "ran a variant", "ran it again", "ran nothing more", "not in history")


def of_project(past: Past) -> Iterator[Figure]:
    """Yield the project's tokens, then the figures of its records, those with most behind them first."""
    queue, project = past.runtime.queue, past.workspace.project.id
    records = {one.id: one for one in past.index.records(past.scope)}
    met = defaultdict(list)
    for passage, matched in past.matched_failures:
        for id in matched.keys() & records.keys():
            if _failure_triggers(past.index.with_later_triggers(records[id])).intersection(matched[id]):
                met[id].append(passage)
    yield from _tokens(past, list(records.values()))
    figures = [
        *(_failures(past, records[id], passages) for id, passages in met.items()),
        *(_guard(past, records[id], held) for id, held in reports.held_back(queue, project).items() if id in records),
        *(_repeats(past, records[id], said) for id, said in reports.relapses(queue, project).items() if id in records),
    ]
    yield from sorted(figures, key=lambda one: -len(one.moments))


def of_record(past: Past, record: Record) -> list[Figure]:
    queue, figures = past.runtime.queue, []
    project = None if past.workspace.actor == "person" else past.workspace.project.id
    if (triggers := _failure_triggers(record)) and past.spans:
        failures = past.failures([needed_word(one) for one in triggers])
        met = [one for one, step in failures if any(step.matches(field, pattern) for field, pattern, _ in triggers)]
        figures.append(_failures(past, record, met))
    if (held := reports.held_back(queue, project, record.id).get(record.id, [])) or record.guard:
        figures.append(_guard(past, record, held))
    if reports.served(queue, record.id) and (said := reports.relapses(queue, project).get(record.id)):
        figures.append(_repeats(past, record, said))
    if given := [Moment(*one) for one in reports.given_in(queue, project, record.id)]:
        sessions, days = len({one.session for one in given}), count(past.workspace.settings.activity_days, "day")
        summary = f"{count(len(given), 'time')} in {count(sessions, 'session')} in the last {days}."
        numbers = {"times": len(given), "sessions": sessions}
        figures.append(_figure("servings", record, summary, numbers, given))
    return figures


def _figure(topic: Topic, record: Record, summary: str, numbers: dict[str, int], moments: list[Moment]) -> Figure:
    return Figure(topic=topic, title=record.title, record=record.id, summary=summary, numbers=numbers, moments=moments)


def _failure_triggers(record: Record) -> set[Trigger]:
    """A record's `errors` say which failure it is about. Without any, it is any failure of its `commands`."""
    field = "error" if record.errors else "command"
    return {one for one in triggers_of(record) if one.field == field and not one.derived}


def _failures(past: Past, record: Record, met: Sequence[Passage]) -> Figure:
    """A session that was going on when the record was stored counts on both sides."""
    stored, numbers, parts = record.created_at, dict[str, int](), []
    moments = [moment(one, "before" if one.turn.at < stored else "since") for one in met]
    for side, words, sessions in (
        (
            "before",
            f"{'Met' if record.errors else 'Its commands failed'} before it was stored",
            sum(first < stored for first, _ in past.spans.values()),
        ),
        ("since", "Since", sum(last >= stored for _, last in past.spans.values())),
    ):
        times = Counter(one.session for one in moments if one.label == side)
        numbers |= {side: times.total(), f"sessions_met_{side}": len(times), f"sessions_{side}": sessions}
        how_often = f"{count(times.total(), 'time')}, in {len(times):,} of {count(sessions, 'session')}"
        parts.append(f"{words}: {how_often if sessions else 'no session'}.")
    return _figure("failures", record, " ".join(parts), numbers, moments)


def _guard(past: Past, record: Record, held: Sequence[tuple[str, float, str]]) -> Figure:
    moments = [_after_guard(past, record, *one) for one in held]
    outcomes, days = Counter(one.label for one in moments), count(past.workspace.settings.activity_days, "day")
    summary = f"Held a command back {count(len(held), 'time')} in the last {days}."
    if held:
        summary += f" Then: {', '.join(f'{label} {number:,}' for label, number in outcomes.most_common())}."
    numbers = {"held": len(held)} | {label.replace(" ", "_"): outcomes[label] for label in _OUTCOMES}
    return _figure("guards", record, summary, numbers, moments)


def _after_guard(past: Past, record: Record, session: str, at: float, command: str) -> Moment:
    """Say what the agent did between the command that was held back and the next prompt."""
    guarded = [one.pattern for one in triggers_of(record) if one.field == "guard"]

    def is_guarded(call: Turn) -> bool:
        same = call.command.split() == command.split()  # The guard may have been edited since.
        return call.tool_kind == "shell" and (
            same or any(Step(command=call.command).matches("guard", one) for one in guarded)
        )

    later = [one for one in past.session(session) if one.turn.at > at - 60]
    refusal = next((one for one in later if was_held_back(one.turn) and is_guarded(one.turn)), None)
    if refusal:
        command, later = refusal.turn.command, later[later.index(refusal) + 1 :]
    else:
        later = [one for one in later if one.turn.at >= at]
    if not (shown := refusal or next(iter(later), None)):
        return Moment(session, at, "not in history")
    calls = [one.turn for one in takewhile(lambda one: one.turn.role != "user", later) if one.turn.role == "tool"]
    again = [call.command.split() for call in calls if is_guarded(call)]
    if again:
        label = "ran it again" if command.split() in again else "ran a variant"
    else:
        label = "did something else" if calls else "ran nothing more"
    return Moment(session, at, label, shown.turn.command[:200], shown.id)


def _repeats(past: Past, record: Record, said: Sequence[tuple[str, float, str]]) -> Figure:
    moments = []
    for session, at, quote in said:
        found = [one for one in past.session(session) if one.turn.role == "user" and quote and quote in one.text]
        moments.append(moment(found[-1], "said again") if found else Moment(session, at, "said again"))
    repeated = len({one.session for one in moments})
    given = max([repeated, *(one.sessions for one in reports.served(past.runtime.queue, record.id))])
    summary = f"You said it again in {repeated:,} of the {count(given, 'session')} that had been given it."
    return _figure("corrections", record, summary, {"sessions_repeated": repeated, "sessions_given": given}, moments)


def _tokens(past: Past, records: Sequence[Record]) -> Iterator[Figure]:
    """The index of titles is not recorded when it is given, so its size today is stated beside the records'."""
    workspace, now = past.workspace, past.runtime.now()
    since = now - workspace.settings.activity_days * 86_400
    if not (given := reports.tokens_given(past.runtime.queue, workspace.project.id, since)) or not records:
        return
    recaller = Recaller(past.runtime, workspace, workspace.new_session("", now))
    titles = recaller.titles({one.id for one in records if one.pinned})
    index = len(index_text(*titles, 4 * workspace.settings.index_tokens)) // 4
    everything = sum(len(one.title) + len(one.body.removeprefix(one.title)) for one in records) // 4
    median, most = round(statistics.median(one[2] for one in given)), max(one[2] for one in given)
    yield Figure(
        topic="tokens",
        title=workspace.project.name,
        summary=f"About {median:,} tokens of records a session (the median of {len(given):,}; at most {most:,}), "
        f"and {index:,} for today's index of titles. Loading all {count(len(records), 'record')} takes {everything:,}.",
        numbers={"sessions": len(given), "median": median, "most": most, "index": index, "every_record": everything},
        moments=[Moment(session, at, f"{tokens:,} of {everything:,} tokens") for session, at, tokens in given],
    )
