"""Recall as it happens, with captures, dispositions and faults."""

from textual.content import Content

from memdesk.console.bindings import FEEDBACK, key
from memdesk.console.live import feed
from memdesk.console.live.feed import Entry
from memdesk.console.page import Page
from memdesk.console.store import record_detail
from memdesk.console.theme import GOOD, KEY, MUTED, WARN
from memdesk.console.workers import Link
from memdesk.model.activity import Feedback, Recall, Serving
from memdesk.state import reports
from memdesk.state.reports import Activity

_MAX_ACTIVITIES = 200


class LivePage(Page[Entry]):
    """Follows new activity while the cursor is on the last row, and otherwise only counts it."""

    TITLE = "Live"
    PROMPT = "filter by prompt, record, project, session or type"
    BINDINGS = [
        key("enter", "view", "open", "Open the served record", show=True),
        *FEEDBACK,
        key("f", "follow", "follow", "Follow the newest line", show=True),
        key("p", "pause", "pause", "Pause the feed, or let it go on", show=True),
    ]

    def __init__(self, link: Link, session: str | None = None) -> None:
        """Given a `session`, show only its timeline."""
        super().__init__(link)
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
        self.link.start(f"live {self._session}", self._load, limit)

    def refilter(self) -> None:
        """Filter the loaded rows at once. The filter's first letter also loads older ones."""
        self._update_rows()
        if self._filtered != bool(self.filter_text):
            self._filtered = bool(self.filter_text)
            self.reload()

    def draw(self, row: Entry, width: int) -> Content:
        return feed.draw(row, width, self.link.now(), None if self._session else self._projects)

    def describe(self, row: Entry) -> None:
        if not self._updating and self._following != (row is self.list.rows[-1] and not self._paused):
            self._following = not self._following
            self._update_rows()
        self.detail.show(row.id, *feed.describe(row, self._projects))

    def cursor_moved(self) -> None:
        """Unlike other pages, load nothing more near the end: that is where the newest rows are."""
        if row := self.list.current:
            self.describe(row)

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
            await record_detail.view(self.link, serving.record, self.names)

    def action_feedback(self, feedback: Feedback) -> None:
        if serving := self._serving():
            self.give_feedback(feedback, serving.title, serving.record, serving.id)

    def _serving(self) -> Serving | None:
        row = self.list.current
        if row and isinstance(row.activity, Recall) and (row.serving or len(row.activity.served) == 1):
            return row.serving or row.activity.served[0]
        self.link.say("Move to a served record first: one of the lines with a score.", "note")
        return None

    async def _load(self, limit: int) -> None:
        def read() -> tuple[list[Activity], dict[str, str]]:
            latest = reports.timeline(self.link.queue, self.link.now(), self._session, limit)
            return latest, reports.session_projects(self.link.queue, set(map(feed.session_of, latest)))

        latest, projects = await self.link.run(read)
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
            shown = [one for one in shown if matches(feed.searchable(one, self._projects))]
        rows = list(feed.entries(shown))
        state = ("paused", WARN) if self._paused else ("following", GOOD) if self._following else ("f follows", MUTED)
        title = f"Timeline of {self._session[:8]}" if self._session else "Live"
        self._updating = True
        self.present(
            rows,
            [title, state, (f"{self._new:,} new" if self._new else "", KEY)],
            "Nothing has happened yet.",
            "Each prompt in Claude Code shows here, with what was recalled for it and why.",
            at=len(rows) if self._following else None,
        )
        self._updating = False
