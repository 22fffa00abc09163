"""Editing a stored record, from Store or from Live."""

from collections.abc import Mapping, Sequence
from typing import Any

from memdesk.api import requests
from memdesk.api.results import Decision, with_similar
from memdesk.console import triggers
from memdesk.console.editor import Editor
from memdesk.console.page import Page
from memdesk.console.workers import Backend
from memdesk.model.errors import ConflictError, MemdeskError
from memdesk.model.records import LaterTriggers, Record, has_triggers
from memdesk.text.strings import count, one_line

NOT_A_RECORD = "That is a passage of a document, not a record. Change it in the document."


def read_record(backend: Backend, id: str) -> Record:
    """Read a record that was served or missed, and raise if it is not one that can be changed."""
    record = backend.client.call(requests.DescribeRecord(id)).record
    if not record.version:
        raise MemdeskError(NOT_A_RECORD)
    if record.status != "active":
        raise MemdeskError(f"It is {record.status} already. U on the Settled screen brings it back.")
    return record


def read_later(backend: Backend, record: Record) -> LaterTriggers | None:
    if has_triggers(record) or not record.version:
        return None
    return backend.client.call(requests.GetLaterTriggers(record.id))


def project_key(backend: Backend, known_project: str) -> str | None:
    """Return the key of the console's project, or None outside any."""
    workspace = backend.client.workspace()
    return workspace.project.key if not workspace.rule.off and (known_project or workspace.checkout.is_git) else None


async def edit_record(backend: Backend, record: Record, known_project: str, *, outside: bool = False) -> None:
    """Open the editor. It starts from a model's later triggers, and saving makes them the record's own."""

    def write(after: Record, keep: bool) -> list[Decision]:
        try:
            return backend.client.call(requests.EditRecords([(versions[-1], after)], keep))
        except ConflictError:
            versions.append(backend.client.call(requests.GetRecord(after.id)))
            raise MemdeskError("It was changed meanwhile. ctrl+s again puts your text over that change.") from None

    async def save(after: Record, keep: bool) -> str:
        return summarize(await backend.run(write, after if shown == record else triggers.keep_one(after), keep))

    versions, project = [record], await backend.run_now(project_key, backend, known_project)
    shown = triggers.with_later(record, await backend.run_now(read_later, backend, record))
    title = f"Edit {record.id}" if shown == record else f"Edit {record.id} · saving keeps the model's triggers"
    await Editor(backend, title, shown, project or "", save, "Saving").edit(outside=outside)


def summarize(done: Sequence[Decision], verb: str = "") -> str:
    what = f"“{one_line(done[0].title, 40)}”" if len(done) == 1 else count(len(done), "record")
    return with_similar(f"{what} {verb or done[0].outcome}{' and read back' if done[0].verified else ''}.", done)


async def archive_listed(page: Page[Any], titles: Mapping[str, str]) -> None:
    """Archive the records of a list that has only their ids and titles."""

    def read() -> list[Record]:
        if len(titles) == 1:
            return [read_record(page.backend, *titles)]
        found = (page.backend.client.call(requests.DescribeRecord(id)).record for id in titles)
        if active := [record for record in found if record.version and record.status == "active"]:
            return active
        raise MemdeskError("None of them is an active record, so nothing was archived.")

    async def archive() -> str:
        return summarize(await page.backend.request(requests.ArchiveRecords(await page.backend.run(read))))

    def start() -> None:
        page.backend.write("Archiving", archive)
        page.unmark()

    await page.confirm("Archive", "record", list(titles.values()), start)
