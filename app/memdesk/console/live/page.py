"""Recall as it happens, with captures, dispositions and faults."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from textual.content import Content

from memdesk.console.bindings import FEEDBACK, MARKING, key
from memdesk.console.live import mending
from memdesk.console.live.try_box import TryBox
from memdesk.console.page import Page
from memdesk.console.store import record_detail
from memdesk.console.store.editing import archive_listed, edit_record, read_record
from memdesk.console.styled_text import format_time, joined, justify, line, pane_title, styled
from memdesk.console.theme import ACCENT, BAD, CODE, FAINT, GOOD, KEY, MUTED, OUTCOMES, WARN
from memdesk.console.widgets.text_pane import GAP, Block, facts, para, section
from memdesk.console.workers import Backend
from memdesk.model.activity import Capture, Fault, Feedback, ModelCall, Recall, Serving
from memdesk.model.candidates import Disposition
from memdesk.model.session_ids import short_id
from memdesk.state import reports
from memdesk.state.reports import Activity
from memdesk.text.strings import count

_MAX_ACTIVITIES = 200
_FEEDBACK = {"helpful": ("+ helpful", GOOD), "noise": ("- noise", BAD), None: ("", "")}
_LABEL_WIDTH = 11
_SCORE = re.compile(r" \(\d\.\d\d\)")
_Styled = tuple[str, str]


class Entry(NamedTuple):
    """An activity, or one record that a recall served."""

    id: tuple[str, int]
    activity: Activity
    serving: Serving | None = None


class LivePage(Page[Entry]):
    """Follows new activity while the cursor is on the last row, and otherwise only counts it."""

    TITLE = "Live"
    PROMPT = "filter by prompt, record, trigger, project, session or type"
    BINDINGS = [
        key("enter", "view", "open", "Open the served record", show=True),
        key("w", "teach", "wanted", "Teach a miss: give the record that was wanted here a trigger", show=True),
        *FEEDBACK,
        key("greater_than_sign", "try", "try", "Try a prompt, a file or a command", show=True),
        key("e", "edit", "edit", "Edit the served record", show=True),
        key("x,delete", "archive", "archive", "Archive the served record", show=True),
        key("f", "follow", "follow", "Follow the newest line", show=True),
        key("p", "pause", "pause", "Pause the feed, or let it go on", show=True),
        *MARKING,
    ]

    def __init__(self, backend: Backend, session: str | None = None) -> None:
        """Given a `session`, show only its timeline."""
        super().__init__(backend)
        self._session = session
        self._activities: list[Activity] = []
        self._projects: dict[str, str] = {}
        self._seen: dict[type, int] = {}
        """The newest id of each type of activity, as of when the page last followed."""
        self._new = 0
        self._following, self._paused = True, False
        self._updating = self._filtered = False

    def reload(self) -> None:
        limit = _MAX_ACTIVITIES
        if self._session or self.filter_text:
            limit *= 10
        elif not self._following:
            limit += self._new + 100  # Keep the older rows that the user is reading.
        self.backend.start(f"live {self._session}", self._load, limit)

    def refilter(self) -> None:
        """Filter the loaded rows at once. The filter's first letter also loads older ones."""
        self._update_rows()
        if self._filtered != bool(self.filter_text):
            self._filtered = bool(self.filter_text)
            self.reload()

    def draw(self, row: Entry, width: int) -> Content:
        one, serving = row.activity, row.serving
        recent = abs(self.backend.now() - one.at) < 20 * 3600
        when = format_time(one.at) if recent else format_time(one.at, "%a %d").ljust(8)
        where = ""
        if not self._session:  # A timeline needs no column for the project and the session.
            session = _session_of(one)
            where = f"{self._projects.get(session, '')[:8]:<8} {short_id(session)[:4]:<4} "[: 14 if width > 70 else 9]
        if serving:
            indent, score = " " * (len(when) + len(where) + 1), f"{serving.score:.2f}".ljust(_LABEL_WIDTH - 2)
            left = styled(indent, ("  └ ", FAINT), (score, GOOD), line(serving.title, CODE))
            cause = line(_reason(serving).partition(' "')[0], FAINT)
            return justify(width, left, styled(_FEEDBACK[serving.feedback]) if serving.feedback else cause)
        label, text, aside = (line(*part) for part in _summary(one))
        label = label.extend_right(_LABEL_WIDTH + 2 - len(label))
        return justify(width, styled((f"{when} ", FAINT), (where, MUTED), label, text), aside)

    def cursor_moved(self) -> None:
        """Unlike other pages, load nothing more near the end: that is where the newest rows are."""
        if not (row := self.list.current):
            return
        if not self._updating and self._following != (row is self.list.rows[-1] and not self._paused):
            self._following = not self._following
            self._update_rows()
        one, session = row.activity, _session_of(row.activity)
        title = pane_title(
            _summary(one)[0][0][2:], self._projects.get(session, ""), short_id(session), format_time(one.at)
        )
        blocks = _describe_recall(one, row.serving) if isinstance(one, Recall) else _describe_other(one)
        self.detail.show(row.id, title, blocks)

    async def leave(self) -> None:
        if self._session:
            await self.app.run_action("screen.show('Sessions')")

    def action_follow(self) -> None:
        self._following, self._paused = True, False
        self._update_rows()
        self.reload()

    def action_pause(self) -> None:
        if self._paused:
            self.action_follow()
        else:
            self._following, self._paused = False, True
            self._update_rows()

    async def action_view(self) -> None:
        if serving := self._serving():
            await record_detail.view(self.backend, serving.record, self.names)

    async def action_feedback(self, feedback: Feedback) -> None:
        if (serving := self._serving()) and (recall := self._recall()):
            self.give_feedback(feedback, serving.title, serving.record, serving.id)
            if feedback == "noise":
                await mending.offer_narrowing(self.backend, recall, serving)

    async def action_teach(self) -> None:
        if recall := self._recall():
            await mending.teach(self.backend, recall)

    async def action_try(self) -> None:
        await TryBox(self.backend, self.names.get(self.project, "")).open(self.app)

    async def action_edit(self) -> None:
        if serving := self._serving():
            record = await self.backend.run_now(read_record, self.backend, serving.record)
            await edit_record(self.backend, record, self.project)

    async def action_archive(self) -> None:
        servings = [row.serving for row in self.selected()] if self.list.marked else [self._serving()]
        await archive_listed(self, {one.record: one.title for one in servings if one})

    def _recall(self) -> Recall | None:
        if (row := self.list.current) and isinstance(row.activity, Recall):
            return row.activity
        self.backend.say("Move to the prompt or the step at which the record was wanted first.", "note")
        return None

    def _serving(self) -> Serving | None:
        row = self.list.current
        if row and isinstance(row.activity, Recall) and (row.serving or len(row.activity.served) == 1):
            return row.serving or row.activity.served[0]
        self.backend.say("Move to a served record first: one of the lines with a score.", "note")
        return None

    def _filter_text_of(self, one: Activity) -> str:
        served = (
            [f"{serving.title} {serving.record} {serving.reason}" for serving in one.served]
            if isinstance(one, Recall)
            else []
        )
        session = _session_of(one)
        summary = (text for text, _ in _summary(one))
        return " ".join([*summary, *served, short_id(session), self._projects.get(session, "")])

    async def _load(self, limit: int) -> None:
        def read() -> tuple[list[Activity], dict[str, str]]:
            latest = reports.timeline(self.backend.queue, self.backend.now(), self._session, limit)
            return latest, reports.session_projects(self.backend.queue, set(map(_session_of, latest)))

        latest, projects = await self.backend.run(read)
        if not self.is_attached:  # The timeline was closed meanwhile.
            return
        self._projects |= projects
        seen = [one for one in latest if one.id <= self._seen.get(type(one), 0)]
        self._new, self._activities = len(latest) - len(seen), seen if self._paused else latest
        self._update_rows()

    def _update_rows(self) -> None:
        shown, matches = self._activities, self.matcher()
        if self._following:
            self._seen, self._new = {type(one): one.id for one in sorted(shown, key=lambda one: one.id)}, 0
        if self.filter_text.strip():
            shown = [one for one in shown if matches(self._filter_text_of(one))]
        rows = list(_entries(shown))
        state = ("paused", WARN) if self._paused else ("following", GOOD) if self._following else ("f follows", MUTED)
        title = f"Timeline of {short_id(self._session)}" if self._session else "Live"
        self._updating = True
        self.present(
            rows,
            [title, state, (f"{self._new:,} new" if self._new else "", KEY)],
            "Nothing has happened yet.",
            "Each prompt to an agent shows here, with what was recalled for it and why.",
            at=len(rows) if self._following else None,
        )
        self._updating = False


def _entries(activities: Iterable[Activity]) -> Iterator[Entry]:
    for one in activities:
        yield Entry((type(one).__name__, one.id), one)
        if isinstance(one, Recall):
            yield from (Entry(("Serving", serving.id), one, serving) for serving in one.served)


def _reason(serving: Serving) -> str:
    """Leave out the score, which stands beside it."""
    return _SCORE.sub("", serving.reason)


def _session_of(activity: Activity) -> str:
    return "" if isinstance(activity, Disposition | Fault) else activity.session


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
            if serving.reason:
                yield para(line(_reason(serving), MUTED), lead=" " * 6)
            meaning = "by meaning" if serving.similarity else ""
            why = f"matched {', '.join(serving.words)}" if serving.words else meaning
            tokens = f"{serving.tokens} tokens" if serving.tokens else ""
            if why or tokens:
                yield para(joined([(why, FAINT), (tokens, FAINT)]), lead=" " * 6)

    yield para((one.excerpt or "(no text)", "italic"))
    yield from section("Injected" if one.served else "Silent", f"in {one.milliseconds:.0f} ms")
    yield from listed(one.served, GOOD) if one.served else [para(one.silence)]
    if one.missed:
        yield from section("Narrowly missed", "w teaches one")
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
