"""What each session asked, was given, proposed and cost, and the search of what was said in them."""

from typing import cast, get_args

from rich.filesize import decimal
from textual.content import Content

from memdesk.api import history, requests
from memdesk.config.zones import read_time
from memdesk.console import conversation
from memdesk.console.bindings import key
from memdesk.console.filters import complete, split_filters
from memdesk.console.page import Page
from memdesk.console.styled_text import Column, fit, format_time, joined, line, pane_title, short_path, styled, tabulate
from memdesk.console.theme import ACCENT, BAD, FAINT, GOOD, KEY, MUTED, OUTCOMES, WARN
from memdesk.console.widgets.rows import Heading
from memdesk.console.widgets.text_pane import GAP, facts, para
from memdesk.model.activity import SessionReport
from memdesk.model.errors import MemdeskError
from memdesk.model.history import Filters, Found, Passage, Speaker
from memdesk.model.session_ids import short_id
from memdesk.text.marking import part_with, pattern_for
from memdesk.text.strings import age, count, one_line

_STATUSES = {"pending": ("●", KEY)} | {name: OUTCOMES[name] for name in ("stored", "documented", "ignored")}
_ACTIVE_SECONDS = 600
_MAX_PASSAGES = 40
_PREVIEW_CHARS = 400
_WAIT_SECONDS = 0.5
"""For the index to catch up. After that, what it has so far is shown."""


class SessionsPage(Page[SessionReport | Passage]):
    TITLE = "Sessions"
    DEFAULT_CLASSES = "stacked"
    PROMPT = "search what was said, or project: file: speaker: since: until:"
    COLUMNS = (
        Column("Session", 10),
        Column("Agent", 8, shown_from=114),
        Column("Project", 10),
        Column("Last prompt", shown_from=128),
        Column("Prompts", 7, right=True),
        Column("Injected", 8, right=True, shown_from=100),
        Column("Hits", 4, right=True),
        Column("Nudges", 6, right=True, shown_from=100),
        Column("Candidates", 13),
        Column("Undistilled", 11, right=True, shown_from=100),
        Column("Spend", 6, right=True),
        Column("Idle", 10, right=True),
    )
    BINDINGS = [
        key("enter", "view", "open", "Open its timeline, or the conversation around a passage", show=True),
        key("v", "read", "read", "Read its conversation", show=True),
        conversation.PROPOSE,
        key("c", "capture", "distil now", "Distil what it has said since the last capture", show=True),
    ]

    def reload(self) -> None:
        text, limit = self.filter_text, self.limit

        def read() -> tuple[list[SessionReport], Found]:
            reports = self.backend.client.call(requests.ReportSessions(widen=True, limit=limit, words=text))
            try:
                return reports, self._search(text) if text.strip() else Found([], [])
            except MemdeskError as error:
                return reports, Found([], [str(error)])

        self.fetch(text, read, lambda results: self._show(*results))

    def _search(self, text: str) -> Found:
        words, given = split_filters(text, ("project", "file", "speaker", "since", "until"))
        last = {name: values[-1] for name, values in given.items() if values}
        speakers = complete(given["speaker"][-1:], get_args(Speaker), "speaker")
        filters = Filters(
            widen="project" not in last,
            project=last.get("project"),
            file=last.get("file"),
            speaker=cast(Speaker, speakers.pop()) if speakers else None,
            since=read_time(self.backend.caller, last.get("since")),
            until=read_time(self.backend.caller, last.get("until")),
        )
        typing = not text.endswith(" ")
        return self.backend.client.call(history.SearchHistory(words, filters, _MAX_PASSAGES, typing, _WAIT_SECONDS))

    def _show(self, reports: list[SessionReport], found: Found) -> None:
        rows: list[SessionReport | Passage | Heading] = [*reports]
        for session, passages in found.by_session().items():
            when = format_time(passages[0].turn.at, "%a %Y-%m-%d")
            rows += [Heading(session.project, f"{when} · {session.host} · {one_line(short_id(session.id))}"), *passages]
        order = "unreviewed history, best first" if found.passages else "the most recently active first"
        self.list.set_columns(self.COLUMNS if reports or not found.passages else ())
        empty = (
            "No session is known yet.",
            "Start a coding agent in any project, and it shows here. / searches past ones.",
        )
        self.present(rows, ["Sessions", line(" ".join(found.notes), WARN) if found.notes else (order, MUTED)], *empty)

    def draw(self, row: SessionReport | Passage, width: int) -> Content:
        if isinstance(row, Passage):
            speaker = ("failed", BAD) if row.turn.failed else (row.turn.role, MUTED)
            return styled(fit(styled(speaker), 10), _marked(row, max(width - 11, 20)))
        session, idle = row.session, self.backend.now() - row.session.seen_at
        active = session.ended_at is None and abs(idle) < _ACTIVE_SECONDS
        counts = (session.prompts, session.injections, session.hits, session.nudges)
        cells = (
            styled(("● ", GOOD) if active else ("○ ", FAINT), line(short_id(session.id))),
            line(_agent(row), MUTED),
            line(row.project_name, ACCENT),
            line(session.last_prompt, MUTED),
            *(f"{number:,}" if number else ("0", FAINT) for number in counts),
            joined(((f"{sign}{row.outcomes[name]}", style) for name, sign, style in _statuses(row)), " "),
            (decimal(row.undistilled).replace("bytes", "B"), WARN) if row.undistilled else "",
            (f"${session.spend:.2f}", "" if session.spend else FAINT),
            (age(idle).removesuffix(" ago"), MUTED),
        )
        return tabulate(self.COLUMNS, width, cells)

    def describe(self, row: SessionReport | Passage) -> None:
        if isinstance(row, Passage):
            marked = _marked(row, _PREVIEW_CHARS)
            self.detail.show(row.id, conversation.title(row), [para(marked), GAP, *conversation.resume(row)])
            return
        session = row.session
        state = "ended" if session.ended_at else "last heard from"
        since = age(self.backend.now() - (session.ended_at or session.seen_at))
        times = f"started {format_time(session.started_at, '%Y-%m-%d %H:%M')}, {state} {since}"
        outcomes = [(f"{sign} {row.outcomes[name]} {name}", style) for name, sign, style in _statuses(row)]
        waiting = (f"{decimal(row.undistilled)} undistilled: c distils it now", WARN) if row.undistilled else None
        given = f"{count(session.hits, 'record')} in {count(session.injections, 'injection')}"
        blocks = facts(
            ("Recall", joined([count(session.prompts, "prompt"), given, count(session.nudges, "nudge")])),
            ("Capture", joined([*(outcomes or [("no candidates", MUTED)]), waiting])),
            ("Last prompt", line(session.last_prompt)),
            ("Time", times),
            ("Folder", short_path(session.folder, self.backend.caller.user_home)),
        )
        self.detail.show(row.id, pane_title(line(row.project_name), _agent(row), session.id), blocks)

    async def action_view(self) -> None:
        if isinstance(row := self.list.current, SessionReport):
            await self.app.run_action(("screen", "timeline", (row.id,)))
        else:
            await self.action_read()

    async def action_read(self) -> None:
        for row in self.selected(marks=False):
            await conversation.Conversation(self.backend, row.marks if isinstance(row, Passage) else ()).open_at(row.id)

    def action_propose(self) -> None:
        for row in self.selected(marks=False):
            if isinstance(row, Passage):
                conversation.propose(self.backend, history.ProposePassage(row.id))
            else:
                self.backend.say("Choose a passage first: / searches what was said, and v reads a session.", "note")

    def action_capture(self) -> None:
        async def distill(session: str) -> None:
            done = await self.backend.request(requests.Distill(session))
            found = count(sum(one.proposed for one in done), "new candidate") if done else "nothing new was said"
            self.backend.say(f"Session {short_id(session)} is distilled: {found}.", "done")

        for row in self.selected():
            self.backend.say(f"Distilling session {short_id(row.session.id)}…", "busy")
            # Not in the queue of writes: a model call may take minutes, and would hold up later dispositions.
            self.backend.start(f"distill {row.session.id}", distill, row.session.id)


def _marked(passage: Passage, size: int) -> Content:
    text = styled(part_with(" ".join(passage.text.split()), passage.marks, size))
    return text.highlight_regex(pattern_for(passage.marks), style="bold reverse")


def _agent(row: SessionReport) -> str:
    return row.session.host if row.session.transcript else ""


def _statuses(row: SessionReport) -> list[tuple[str, str, str]]:
    return [(name, sign, style) for name, (sign, style) in _STATUSES.items() if name in row.outcomes]
