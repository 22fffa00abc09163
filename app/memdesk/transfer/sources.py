"""Telling what a path holds."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from memdesk.db.files import private_folder
from memdesk.model.errors import MemdeskError
from memdesk.runtime.runtime import Runtime
from memdesk.state import projects
from memdesk.stores.vault.files import is_note
from memdesk.text.strings import storable
from memdesk.transfer.claude_mem import FILE_NAME, is_database, open_claude_mem
from memdesk.transfer.entries import Progress, Report, Source
from memdesk.transfer.folders import read_folder, read_one_note
from memdesk.transfer.importer import STANDARD_INPUT
from memdesk.transfer.jsonl import MAX_FILE, read_jsonl
from memdesk.workspace import Workspace


@contextmanager
def open_path(
    runtime: Runtime, workspace: Workspace, path: Path, receipt: Report, progress: Progress
) -> Iterator[Source]:
    if not path.exists():
        raise MemdeskError(f"There is nothing at {path}. Give a JSON Lines file, a folder of notes or a database.")
    if (path / FILE_NAME).is_file():
        path /= FILE_NAME
    known = [workspace.project, *projects.every(runtime.queue)]
    with ExitStack() as opened:
        if path.is_dir():
            if runtime.store(workspace).identity == f"vault:{path.resolve()}":
                raise MemdeskError(
                    f"{path.resolve()} is the store itself, so its notes are recalled already. Nothing needs importing."
                )
            yield read_folder(known, path, receipt)
        elif not path.is_file():
            yield opened.enter_context(
                open_stream(runtime.home, opened.enter_context(path.open("rb")), receipt, progress)
            )
        elif is_note(path.name):
            yield read_one_note(known, path, receipt)
        elif is_database(path):
            yield opened.enter_context(open_claude_mem(path, receipt))
        else:
            yield read_jsonl(opened.enter_context(path.open("rb")), storable(path.name), receipt, progress)


@contextmanager
def open_stream(home: Path, stream: IO[bytes], receipt: Report, progress: Progress) -> Iterator[Source]:
    """A pipe can be read only once, so it is copied to a file without a name."""
    with tempfile.TemporaryFile(dir=private_folder(home)) as copy:
        while copy.tell() <= MAX_FILE and (block := stream.read(2**20)):
            copy.write(block)
        yield read_jsonl(copy, STANDARD_INPUT, receipt, progress)
