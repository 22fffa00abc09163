"""What each agent's session asked, was given, proposed and cost."""

from rich.filesize import decimal
from textual.content import Content

from memdesk.api import requests
from memdesk.console.bindings import key
from memdesk.console.page import Page
from memdesk.console.styled_text import Column, format_time, joined, line, pane_title, short_path, styled, tabulate
from memdesk.console.theme import ACCENT, FAINT, GOOD, KEY, MUTED, OUTCOMES, WARN
from memdesk.console.widgets.text_pane import facts
from memdesk.model.activity import SessionReport
from memdesk.model.session_ids import short_id
from memdesk.text.strings import age, count

_STATUSES = {"pending": ("●", KEY)} | {name: OUTCOMES[name] for name in ("stored", "documented", "ignored")}
_ACTIVE_SECONDS = 600


class SessionsPage(Page[SessionReport]):
    TITLE = "Sessions"
    DEFAULT_CLASSES = "stacked"
    PROMPT = "filter by project, agent, session or last prompt"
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
        key("enter", "view", "timeline", "Open its timeline", show=True),
        key("c", "capture", "distil now", "Distil what it has said since the last capture", show=True),
    ]

    def reload(self) -> None:
        def show(rows: list[SessionReport]) -> None:
            empty = "No session is known yet.", "Start a coding agent in any project, and it shows here."
            self.present(rows, ["Sessions", ("the most recently active first", MUTED)], *empty)

        request = requests.ReportSessions(widen=True, limit=self.limit, words=self.filter_text)
        self.fetch(request.words, lambda: self.backend.client.call(request), show)

    def draw(self, row: SessionReport, width: int) -> Content:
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

    def describe(self, row: SessionReport) -> None:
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
        if row := self.list.current:
            await self.app.run_action(("screen", "timeline", (row.id,)))

    def action_capture(self) -> None:
        async def distill(session: str) -> None:
            done = await self.backend.request(requests.Distill(session))
            found = count(sum(one.proposed for one in done), "new candidate") if done else "nothing new was said"
            self.backend.say(f"Session {short_id(session)} is distilled: {found}.", "done")

        for row in self.selected():
            self.backend.say(f"Distilling session {short_id(row.id)}…", "busy")
            # Not in the queue of writes: a model call may take minutes, and would hold up later dispositions.
            self.backend.start(f"distill {row.id}", distill, row.id)


def _agent(row: SessionReport) -> str:
    return row.session.host if row.session.transcript else ""


def _statuses(row: SessionReport) -> list[tuple[str, str, str]]:
    return [(name, sign, style) for name, (sign, style) in _STATUSES.items() if name in row.outcomes]
