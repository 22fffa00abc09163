"""Choosing the reader for the path or stream that is being imported."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO

from memdesk.db.files import make_private_folder
from memdesk.model.errors import MemdeskError
from memdesk.runtime.runtime import Runtime
from memdesk.state import projects
from memdesk.stores.vault.authors import may_read, own_addresses
from memdesk.stores.vault.files import is_note
from memdesk.text.strings import storable
from memdesk.transfer.claude_mem import FILE_NAME, is_database, open_claude_mem
from memdesk.transfer.entries import Entry, Progress, Report, Source
from memdesk.transfer.folders import read_folder, read_one_note
from memdesk.transfer.importer import STANDARD_INPUT
from memdesk.transfer.jsonl import MAX_FILE, read_jsonl
from memdesk.workspace import Workspace


@contextmanager
def open_path(
    runtime: Runtime, workspace: Workspace, path: Path, report: Report, progress: Progress
) -> Iterator[Source]:
    if not path.exists():
        raise MemdeskError(f"There is nothing at {path}. Give a JSON Lines file, a folder of notes or a database.")
    if (path / FILE_NAME).is_file():
        path /= FILE_NAME
    known = [workspace.project, *projects.list_all(runtime.queue)]
    if path.is_dir():
        if runtime.store(workspace).identity == f"vault:{path.resolve()}":
            raise MemdeskError(f"{path.resolve()} is the store itself, so its notes need no importing.")
        yield _without_private(read_folder(known, path, report), own_addresses(workspace.caller, path), report)
    elif not path.is_file():
        with path.open("rb") as pipe, open_stream(runtime.home, pipe, report, progress) as source:
            yield source
    elif is_note(path.name):
        yield _without_private(read_one_note(known, path, report), own_addresses(workspace.caller, path.parent), report)
    elif is_database(path):
        with open_claude_mem(path, report) as source:
            yield _from_file(source, path.resolve())
    else:
        with path.open("rb") as file:
            yield _from_file(read_jsonl(file, storable(path.name), report, progress), path.resolve())


@contextmanager
def open_stream(home: Path, stream: IO[bytes], report: Report, progress: Progress) -> Iterator[Source]:
    """Copy the stream to a temporary file, since it is read more than once."""
    with tempfile.TemporaryFile(dir=make_private_folder(home)) as copy:
        while copy.tell() <= MAX_FILE and (block := stream.read(2**20)):
            copy.write(block)
        yield read_jsonl(copy, STANDARD_INPUT, report, progress)


def _from_file(source: Source, path: Path) -> Source:
    return replace(source, entries=(replace(entry, path=path) for entry in source.entries))


def _without_private(source: Source, addresses: frozenset[str], report: Report) -> Source:
    """Leave out other people's private notes, as the folder would if it were the store."""

    def entries() -> Iterator[Entry]:
        for entry in source.entries:
            if may_read(entry.record, addresses):
                yield entry
            else:
                report.skip("private to its author, who is not you by git's user.email")

    return replace(source, entries=entries())
