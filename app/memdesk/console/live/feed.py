"""The row and the side pane for each activity: a recall, capture, model call, disposition or fault."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from textual.content import Content

from memdesk.console.styled_text import (
    GAP,
    Block,
    facts,
    format_time,
    joined,
    justify,
    line,
    pane_title,
    para,
    section,
    styled,
)
from memdesk.console.theme import ACCENT, BAD, CODE, FAINT, GOOD, MUTED, OUTCOMES, WARN
from memdesk.model.activity import Capture, Fault, ModelCall, Recall, Serving
from memdesk.model.candidates import Disposition
from memdesk.state.reports import Activity
from memdesk.text.strings import count

_FEEDBACK = {"helpful": ("+ helpful", GOOD), "noise": ("- noise", BAD), None: ("", "")}
_LABEL_WIDTH = 11
_Styled = tuple[str, str]


class Entry(NamedTuple):
    """An activity, or one record that a recall served."""

    id: tuple[str, int]
    activity: Activity
    serving: Serving | None = None


def entries(activities: Iterable[Activity]) -> Iterator[Entry]:
    for one in activities:
        yield Entry((type(one).__name__, one.id), one)
        if isinstance(one, Recall):
            yield from (Entry(("Serving", serving.id), one, serving) for serving in one.served)


def session_of(activity: Activity) -> str:
    return "" if isinstance(activity, Disposition | Fault) else activity.session


def searchable(one: Activity, projects: Mapping[str, str]) -> str:
    """Return the text that the filter searches. `projects` names each session's project."""
    served = [f"{serving.title} {serving.record}" for serving in one.served] if isinstance(one, Recall) else []
    session = session_of(one)
    return " ".join([*(text for text, _ in _summary(one)), *served, session[:8], projects.get(session, "")])


def draw(entry: Entry, width: int, now: float, projects: Mapping[str, str] | None) -> Content:
    """Draw a row. `projects` is None in one session's timeline, which needs no column for it."""
    one, serving = entry.activity, entry.serving
    when = format_time(one.at) if abs(now - one.at) < 20 * 3600 else format_time(one.at, "%a %d").ljust(8)
    where = ""
    if projects is not None:
        where = f"{projects.get(session_of(one), '')[:8]:<8} {session_of(one)[:4]:<4} "[: 14 if width > 70 else 9]
    if serving:
        lead = " " * (len(when) + len(where) + 1)
        said = styled(
            lead, ("  └ ", FAINT), (f"{serving.score:.2f}".ljust(_LABEL_WIDTH - 2), GOOD), line(serving.title, CODE)
        )
        return justify(width, said, styled(_FEEDBACK[serving.feedback]))
    label, text, aside = (line(*part) for part in _summary(one))
    return justify(
        width,
        styled((f"{when} ", FAINT), (where, MUTED), label.extend_right(_LABEL_WIDTH + 2 - len(label)), text),
        aside,
    )


def describe(entry: Entry, projects: Mapping[str, str]) -> tuple[Content, list[Block]]:
    one = entry.activity
    session = session_of(one)
    title = pane_title(_summary(one)[0][0][2:], projects.get(session, ""), session[:8], format_time(one.at))
    return title, list(_describe_recall(one, entry.serving) if isinstance(one, Recall) else _describe_other(one))


def _summary(one: Activity) -> tuple[_Styled, _Styled, _Styled]:
    """Return the activity's label, its subject and its result."""
    match one:
        case Recall():
            label = (f"● {one.trigger}", ACCENT) if one.served else (f"○ {one.trigger}", MUTED)
            took = f"{'' if one.served else 'silent '}{one.milliseconds:.0f} ms"
            return label, (one.excerpt, "" if one.served else MUTED), (took, FAINT)
        case Capture():
            found = f"{count(one.proposed, 'candidate')} from {one.characters:,} characters"
            return ("◆ capture", WARN), (found, "" if one.proposed else MUTED), (one.distiller, FAINT)
        case ModelCall():
            said = (f"{one.purpose} by {one.model}", MUTED) if one.ok else (f"{one.purpose} failed", BAD)
            return ("$ model", MUTED), said, (f"${one.cost:.4f}", FAINT)
        case Disposition():
            sign, style = OUTCOMES[one.outcome]
            return (f"{sign} {one.outcome}", style), (one.title, ""), (one.actor, FAINT)
        case Fault():
            return ("✗ fault", BAD), (one.message, BAD), (one.area, FAINT)


def _describe_recall(one: Recall, selected: Serving | None) -> Iterator[Block]:
    def listed(servings: Iterable[Serving], style: str) -> Iterator[Block]:
        for serving in servings:
            title = line(serving.title, f"bold {CODE}" if serving is selected else "")
            yield para(title, "  ", _FEEDBACK[serving.feedback], lead=(f"{serving.score:.2f}  ", style))
            meaning = "by meaning" if serving.similarity else ""
            why = f"matched {', '.join(serving.words)}" if serving.words else meaning
            tokens = f"{serving.tokens} tokens" if serving.tokens else ""
            yield para(joined([(why, MUTED), (tokens, FAINT)]), lead=" " * 6)

    yield para((one.excerpt or "(no text)", "italic"))
    yield from section("Injected" if one.served else "Silent", f"in {one.milliseconds:.0f} ms")
    yield from listed(one.served, GOOD) if one.served else [para(one.silence)]
    if one.missed:
        yield from section("Narrowly missed")
        yield from listed(one.missed, WARN)


def _describe_other(one: Capture | ModelCall | Disposition | Fault) -> Iterator[Block]:
    yield para(styled(one.message) if isinstance(one, Fault) else line(*_summary(one)[1]).stylize("bold"))
    yield GAP
    match one:
        case Capture():
            yield from facts(
                ("Distiller", one.distiller),
                ("Folded", f"{one.folded} that repeated a pending candidate"),
                ("Dropped", f"{one.dropped} already stored, ignored before, or with no true quote"),
            )
        case ModelCall():
            tokens = f"{one.input_tokens:,} in, {one.output_tokens:,} out"
            yield from facts(("Model", one.model), ("Tokens", tokens), ("Cost", f"${one.cost:.4f}"))
        case Disposition():
            yield from facts(("By", one.actor), ("Reason", one.reason), ("Verified", one.verified))
        case Fault():
            state = "cleared" if one.cleared else "open: `memdesk doctor` says how to fix it"
            yield from facts(("Area", one.area), ("Seen", count(one.count, "time")), ("State", state))
