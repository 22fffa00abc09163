"""The stored records, searched as you type, and the keys that change them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from textual.content import Content
from textual.timer import Timer

from memdesk.api import requests
from memdesk.api.results import Decision, RecordDetail, RecordPage
from memdesk.api.worth import RecordWorth
from memdesk.console import triggers, worth
from memdesk.console.bindings import MARKING, key
from memdesk.console.conversation import Conversation
from memdesk.console.dialogs import Option, Picker
from memdesk.console.editor import Editor
from memdesk.console.filters import complete, format_filter, split_filters
from memdesk.console.page import Page
from memdesk.console.store import record_detail
from memdesk.console.store.editing import NOT_A_RECORD, edit_record, project_key, read_later, summarize
from memdesk.console.styled_text import hint, joined, justify, line, styled
from memdesk.console.theme import CODE, FAINT, MUTED, WARN
from memdesk.console.watcher import QueueChanged
from memdesk.console.widgets.text_pane import MAX_PREVIEW
from memdesk.console.workers import Backend
from memdesk.model.errors import MemdeskError
from memdesk.model.records import KINDS, STATUSES, VISIBILITIES, LaterTriggers, Record, Scope
from memdesk.model.worth import Worth
from memdesk.state import projects
from memdesk.text.strings import count, one_line

_REMOTE_PAUSE = 1.5
"""Each key searches the local copy. A store's own search waits for this pause, so it gets at most 40 a minute."""
_EVERYWHERE = "everywhere"
"""The project name of the records that have no project."""
_STATES = (*STATUSES, *VISIBILITIES, "pinned", "stale", "unused")


class StorePage(Page[Record]):
    TITLE = "Store"
    PROMPT = "search, or kind: tag: project: is:"
    BINDINGS = [
        key("enter", "view", "view", "Read all of it"),
        key("n", "new", "new", "Write a new note", show=True),
        key("e", "edit(False)", "edit", "Edit its text, triggers and other fields", show=True),
        key("O", "edit(True)", "$EDITOR", "Edit its text in $EDITOR"),
        key("x,delete", "archive", "archive", "Archive it, so that it is no longer recalled", show=True),
        key("C", "screen.tidy", "tidy", "Tidy: conflicts, duplicates, stale and unused records", show=True),
        key("m", "move", "move", "Move it to a project, or to every project", show=True),
        key("v", "narrow", "narrow", "Narrow the list to a kind, a tag, a project or a state", show=True),
        key(
            "b", "guard", "guard", "Make it a guard, which blocks a matching command once, or no longer one", show=True
        ),
        key("c", "conversation", "conversation", "Open the conversation that it came from"),
        record_detail.BEHIND,
        key("y", "accept", "accept", "Accept the model's suggestion to pin it or make it a guard"),
        *MARKING,
    ]

    def __init__(self, backend: Backend) -> None:
        super().__init__(backend)
        self.archiving: set[str] = set()
        self._results = RecordPage(records=[], total=0, stale={})
        self._store_version: object = None
        self._described: tuple[RecordDetail, LaterTriggers | None] | None = None
        self._observed: dict[str, Worth] = {}
        self._remote_timer: Timer | None = None

    def apply_change(self, change: QueueChanged) -> None:
        if change.store_version != self._store_version and self.display:
            self._store_version = change.store_version
            self.reload()

    def reload(self) -> None:
        self._search(remote=False)

    def refresh_ages(self) -> None:
        """Reload, unless that would drop hits that only the store's own search found."""
        if not (self._results.remote and self.filter_text.strip()):
            self.reload()

    def refilter(self) -> None:
        super().refilter()
        if self._remote_timer:
            self._remote_timer.stop()
        if self._results.remote and self.filter_text.strip():
            self._remote_timer = self.set_timer(_REMOTE_PAUSE, partial(self._search, remote=True))

    def draw(self, row: Record, width: int) -> Content:
        signs = [
            ("archiving…", MUTED) if row.id in self.archiving else None,
            ("stale", WARN) if row.id in self._results.stale else None,
            ("pinned", CODE) if row.pinned else None,
            ("guard", CODE) if row.guard else None,
            line(row.author or "team", CODE) if row.visibility == "team" else None,
            line(record_detail.project_name(row, self.names)[:12], FAINT),
        ]
        title = line(row.title, "" if row.status == "active" and row.id not in self.archiving else FAINT)
        return justify(width, styled((f"{row.kind:<11}" if width >= 50 else "", MUTED), title), joined(signs, " "))

    def describe(self, row: Record) -> None:
        known = self._described
        found, later = known if known and known[0].record == row else (RecordDetail(record=row), None)
        self._show_detail(found, later)
        self.backend.start("record", self._load_detail, row.id)

    async def action_view(self) -> None:
        if row := self.list.current:
            await record_detail.view(self.backend, row.id, self.names)

    async def action_behind(self) -> None:
        for row in self.selected(marks=False):
            await record_detail.list_sessions(self.backend, row.id)

    async def action_conversation(self) -> None:
        for row in self.selected(marks=False):
            await Conversation(self.backend).open_at(record=row.id)

    async def action_new(self) -> None:
        async def save(note: Record, keep: bool) -> str:
            return await self._write(requests.CreateRecord(note, keep))

        settings = (await self.backend.run_now(self.backend.client.workspace)).settings
        project = await self.backend.run_now(project_key, self.backend, self.project)
        note = Record(title="", body="", project=project, visibility=settings.visibility, origin="console")
        await Editor(self.backend, "New note", note, "", save, "Storing the note").edit()

    async def action_edit(self, outside: bool) -> None:
        for row in self._changeable(self.selected(marks=False)):
            await edit_record(self.backend, row, self.project, outside=outside)

    def action_guard(self) -> None:
        async def toggle(row: Record) -> str:
            after = replace(row, guard=False) if row.guard else await self._as_guard(row)
            await self.backend.request(requests.EditRecords([(row, after)]))
            state = "is no longer a guard" if row.guard else f"now guards {triggers.join_list(after.commands)}"
            return f"“{one_line(row.title, 40)}” {state}."

        for row in self._changeable(self.selected(marks=False)):
            self.backend.write("Saving", toggle, row)

    async def action_accept(self) -> None:
        async def accept(row: Record, suggested: list[str]) -> str:
            after = await self._as_guard(row) if "guard" in suggested else row
            after = replace(after, pinned=row.pinned or "pin" in suggested)
            await self.backend.request(requests.EditRecords([(row, after)]))
            states = ("pinned" if name == "pin" else "a guard" for name in suggested)
            return f"“{one_line(row.title, 40)}” is now {' and '.join(states)}."

        for row in self._changeable(self.selected(marks=False)):
            if suggested := triggers.suggestions(row, await self.backend.run_now(read_later, self.backend, row)):
                self.backend.write("Saving", accept, row, suggested)
            else:
                self.backend.say("No pin or guard is suggested for it. e sets either.", "note")

    async def action_archive(self) -> None:
        async def archive() -> str:
            try:
                message = await self._write(requests.ArchiveRecords(rows))
                self.list.show([row for row in self.list.rows if row.id not in ids])
                return message
            finally:
                self.archiving -= ids
                self.reload()

        def start() -> None:
            self.archiving |= ids
            self.backend.write("Archiving", archive)
            self.unmark()
            self.list.advance(lambda row: row.id not in self.archiving)
            self.list.redraw()

        rows = self._changeable(self.selected())
        if rows and all(row.status != "active" for row in rows):
            self.backend.say(f"It is {rows[0].status} already. U on the Settled screen brings it back.", "note")
        elif rows := [row for row in rows if row.status == "active"]:
            ids = {row.id for row in rows}
            await self.confirm("Archive", "record", [row.title for row in rows], start)

    async def action_move(self) -> None:
        def destinations() -> list[Option[str | None]]:
            known = projects.list_all(self.backend.queue)
            return [*(Option(one.key, one.name, aside=one.key) for one in known), Option(None, "every project")]

        def move(project: str | None) -> None:
            changes = [(row, replace(row, project=project)) for row in rows if row.project != project]
            if changes:
                self.backend.write("Moving", self._write, requests.EditRecords(changes), "moved")
            else:
                self.backend.say(f"Nothing changed: {'it is' if len(rows) == 1 else 'they are'} there already.", "note")
            self.unmark()

        if rows := self._changeable(self.selected()):
            picker = Picker(f"Move {count(len(rows), 'record')} to", "filter", move).add_class("-plain")
            picker.set_options(await self.backend.run_now(destinations))
            await picker.open(self.app)

    async def action_narrow(self) -> None:
        def choices() -> list[Option[str]]:
            found = self.backend.client.call(requests.CountFacets())
            by_project = [(self.names.get(key, "") if key else _EVERYWHERE, n) for key, n in found.projects]
            groups = {"project": by_project, "kind": found.kinds, "tag": found.tags}
            return [
                *(
                    Option(format_filter(name, value), value, name.capitalize(), f"{number:,}")
                    for name, counted in groups.items()
                    for value, number in counted
                    if value
                ),
                *(Option(format_filter("is", state), state, "State") for state in _STATES),
            ]

        picker: Picker[str] = Picker("Narrow to", "filter", lambda word: self.filter_by(f"{word} {self.filter_text}"))
        self.backend.start("options", picker.load_options, self.backend, choices)
        await picker.add_class("-plain").open(self.app)

    def _changeable(self, rows: Sequence[Record]) -> list[Record]:
        if rows and not any(row.version for row in rows):
            self.backend.say(NOT_A_RECORD, "note")
        return [row for row in rows if row.version and row.id not in self.archiving]

    async def _as_guard(self, row: Record) -> Record:
        """A guard keeps a model's commands as its own, so that only a person changes what is held back."""
        record = triggers.with_later(row, await self.backend.run(read_later, self.backend, row))
        if not record.commands:
            raise MemdeskError("A guard needs a command to hold back, and this record has none. e adds one.")
        return replace(record, guard=True)

    async def _write(self, request: requests.Request[list[Decision]], verb: str = "") -> str:
        return summarize(await self.backend.request(request), verb)

    async def _load_detail(self, id: str) -> None:
        with suppress(MemdeskError):  # The pane already shows the record itself.
            found = await self.backend.request(requests.DescribeRecord(id))
            self._show_detail(found, await self.backend.run(read_later, self.backend, found.record))
            self.backend.start("observed", self._load_observed, id)

    async def _load_observed(self, id: str) -> None:
        def is_shown() -> bool:
            return self.list.current is not None and self.list.current.id == id

        found = await worth.fetch_at_rest(self.backend, RecordWorth(id), is_shown)
        if found and self._described:
            self._observed = {id: found}
            self._show_detail(*self._described)

    def _show_detail(self, found: RecordDetail, later: LaterTriggers | None) -> None:
        if (row := self.list.current) and row.id == found.record.id:
            self._described = found, later
            blocks = record_detail.blocks(
                found, later, self.names, self.backend.now(), MAX_PREVIEW, self._observed.get(row.id)
            )
            self.detail.show(row.id, record_detail.title(found.record), blocks)

    def _search(self, *, remote: bool) -> None:
        def read() -> RecordPage:
            words, scope, problems = parse(text, names)
            return self.backend.client.call(requests.BrowseRecords(words, scope, limit, remote, problems))

        text, names, limit = self.filter_text, self.names, self.limit
        self.fetch(text, read, self._show_results, group=f"search, remote={remote}")

    def _show_results(self, results: RecordPage) -> None:
        self._results = results
        self.present(
            results.records,
            ["Store", (count(results.total, "hit" if self.filter_text.strip() else "record"), MUTED)],
            "The store is empty.",
            "Candidates that you store on the Review screen are kept here.",
            "",
            hint("n", "writes a note now"),
        )


def parse(text: str, names: Mapping[str, str]) -> tuple[str, Scope, frozenset[str]]:
    """Return the words and the filters. A prefix of a kind, project or state is enough, so it works while typing."""
    words, given = split_filters(text, ("kind", "tag", "project", "is"))
    kinds = complete(given["kind"], KINDS, "kind")
    states = complete(given["is"], _STATES, "state")
    projects = complete(given["project"], (_EVERYWHERE, *sorted(set(names.values()))), "project")
    scope = Scope(
        owner=True,
        projects=frozenset(key for key, name in names.items() if name in projects) if projects else None,
        everywhere=not projects or _EVERYWHERE in projects,
        kinds=frozenset(kind for kind in KINDS if kind in kinds),
        tags=frozenset(given["tag"]),
        statuses=frozenset(status for status in STATUSES if status in states) or frozenset({"active"}),
        visibilities=frozenset(visibility for visibility in VISIBILITIES if visibility in states),
        pinned="pinned" in states,
    )
    return words, scope, frozenset(states & {"stale", "unused"})
