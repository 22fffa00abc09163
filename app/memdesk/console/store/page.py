"""The Store's keys."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from memdesk.api import requests
from memdesk.api.results import Decision
from memdesk.console.bindings import MARKING, key
from memdesk.console.dialogs import Option, Picker
from memdesk.console.editor import Editor, edit
from memdesk.console.store import record_detail, record_list
from memdesk.console.store.record_list import ShelfPage
from memdesk.model.errors import ConflictError, MemdeskError
from memdesk.model.records import Record
from memdesk.state import projects
from memdesk.text.strings import count, one_line

Finished = Callable[[str], object]


class StorePage(ShelfPage):
    TITLE = "Store"
    PROMPT = "search, or kind: tag: project: is:"
    BINDINGS = [
        key("enter", "view", "view", "Read all of it"),
        key("n", "new", "new", "Write a new note", show=True),
        key("e", "edit(False)", "edit", "Edit it", show=True),
        key("O", "edit(True)", "$EDITOR", "Edit its text in $EDITOR"),
        key("x,delete", "archive", "archive", "Archive it, so that it is no longer recalled", show=True),
        key("m", "move", "move", "Move it to a project, or to every project", show=True),
        key("v", "narrow", "narrow", "Narrow the list to a kind, a tag, a project or a state", show=True),
        *MARKING,
    ]

    async def action_view(self) -> None:
        if row := self.list.current:
            await record_detail.view(self.app, self.link, row.id, self.names)

    async def action_new(self) -> None:
        def blank() -> Record:
            workspace = self.link.client.workspace()
            return Record(
                title="", body="", project=self._key(), visibility=workspace.settings.visibility, origin="console"
            )

        async def save(note: Record, finished: Finished) -> None:
            self._save("Storing the note", partial(self.link.call, requests.CreateRecord(note)), finished)

        if note := await self.link.wait_for(blank):
            await Editor(self.link, "New note", note, "", save).open(self.app)

    async def action_edit(self, outside: bool) -> None:
        def write(after: Record) -> list[Decision]:
            try:
                return self.link.call(requests.EditRecords([(seen[-1], after)]))
            except ConflictError:
                seen.append(self.link.call(requests.GetRecord(after.id)))
                raise MemdeskError("It was changed meanwhile. ctrl+s again puts your text over that change.") from None

        async def save(after: Record, finished: Finished) -> None:
            self._save("Saving", partial(write, after), finished)

        for row in self._changeable(self.selected(marks=False)):
            seen, here = [row], await self.link.wait_for(self._key)
            await edit(self.app, Editor(self.link, f"Edit {row.id}", row, here or "", save), outside=outside)

    def action_archive(self) -> None:
        def over(_: object) -> None:
            self.leaving -= ids
            self.reload()

        def archived(done: list[Decision]) -> str:
            self.list.show([row for row in self.list.rows if row.id not in ids])
            over(done)
            return _news(done)

        rows = self._changeable(self.selected())
        if rows and all(row.status != "active" for row in rows):
            self.link.say(f"It is {rows[0].status} already. U on the Settled screen brings it back.", "note")
        elif rows := [row for row in rows if row.status == "active"]:
            ids = {row.id for row in rows}
            self.leaving |= ids
            self.link.act("Archiving", partial(self.link.call, requests.ArchiveRecords(rows)), archived, over)
            self.unmark()
            self.list.advance(lambda row: row.id not in self.leaving)
            self.list.redraw()

    async def action_move(self) -> None:
        def places() -> list[Option[str | None]]:
            known = projects.every(self.link.queue)
            return [*(Option(one.key, one.name, aside=one.key) for one in known), Option(None, "every project")]

        def move(project: str | None) -> None:
            changes = [(row, replace(row, project=project)) for row in rows if row.project != project]
            if changes:
                self.link.act("Moving", partial(self.link.call, requests.EditRecords(changes)), _news)
            self.unmark()

        if rows := self._changeable(self.selected()):
            picker = Picker(f"Move {count(len(rows), 'record')} to", "filter", move).add_class("-plain")
            picker.offer(await self.link.wait_for(places) or ())
            await picker.open(self.app)

    async def action_narrow(self) -> None:
        def choices() -> list[Option[str]]:
            found = self.link.call(requests.CountFacets())
            places = [(self.names.get(key, "") if key else record_list.NOWHERE, n) for key, n in found.projects]
            groups = {"project": places, "kind": found.kinds, "tag": found.tags}
            return [
                *(
                    Option(record_list.written(name, value), value, name.capitalize(), f"{number:,}")
                    for name, counted in groups.items()
                    for value, number in counted
                    if value
                ),
                *(Option(record_list.written("is", state), state, "State") for state in record_list.STATES),
            ]

        picker: Picker[str] = Picker("Narrow to", "filter", lambda word: self.filter_by(f"{word} {self.filter_text}"))
        self.link.ask("facets", choices, picker.offer, partial(picker.offer, ()))
        await picker.add_class("-plain").open(self.app)

    def _changeable(self, rows: Sequence[Record]) -> list[Record]:
        if rows and not any(row.version for row in rows):
            self.link.say(
                "That is a passage of a document, not a record. Change it where the document is kept.", "note"
            )
        return [row for row in rows if row.version and row.id not in self.leaving]

    def _key(self) -> str | None:
        """What records of the console's project carry."""
        workspace = self.link.client.workspace()
        return workspace.project.key if not workspace.rule.off and (self.project or workspace.checkout.is_git) else None

    def _save(self, doing: str, job: Callable[[], list[Decision]], finished: Finished) -> None:
        def saved(done: list[Decision]) -> str:
            finished("")
            return _news(done)

        self.link.act(doing, job, saved, finished)


def _news(done: Sequence[Decision]) -> str:
    what = f"“{one_line(done[0].title, 40)}”" if len(done) == 1 else count(len(done), "record")
    return f"{what} {done[0].outcome} and read back · u undo"
