"""Choosing the reader for the path or stream that is being imported."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO

from memdesk.db.files import make_private_folder
from memdesk.hosts.instructions import is_instruction_file
from memdesk.model.errors import MemdeskError
from memdesk.recall.loaded import lesson_origin
from memdesk.runtime.runtime import Runtime
from memdesk.state import projects
from memdesk.stores.vault.authors import may_read, own_addresses
from memdesk.stores.vault.files import is_note
from memdesk.text.strings import storable
from memdesk.transfer.claude_mem import FILE_NAME, is_database, is_export, open_claude_mem, read_export
from memdesk.transfer.entries import Entry, Progress, Report, Source
from memdesk.transfer.folders import read_folder, read_one_note
from memdesk.transfer.importer import ALREADY_STORED, STANDARD_INPUT
from memdesk.transfer.instructions import find_instructions, read_instructions
from memdesk.transfer.jsonl import MAX_FILE, read_jsonl
from memdesk.transfer.trimming import stored_lessons
from memdesk.workspace import Workspace


@contextmanager
def open_path(
    runtime: Runtime, workspace: Workspace, path: Path, report: Report, progress: Progress
) -> Iterator[list[Source]]:
    """Yield what the path holds. A folder can hold both notes and instruction files."""
    if not path.exists():
        raise MemdeskError(f"There is nothing at {path}. Give an instruction file, notes, JSON Lines or a database.")
    if (path / FILE_NAME).is_file():
        path /= FILE_NAME
    known = [workspace.project, *projects.list_all(runtime.queue)]
    if path.is_dir():
        if runtime.store(workspace).identity == f"vault:{path.resolve()}":
            raise MemdeskError(f"{path.resolve()} is the store itself, so its notes need no importing.")
        sources, files = [], find_instructions(workspace, path.resolve())
        is_repository = bool(files) and path.resolve() == workspace.root and (path / ".git").exists()
        if notes := read_folder(workspace, known, path, report, as_vault=not is_repository):
            sources.append(_without_private(notes, own_addresses(workspace.caller, path), report))
        if files:
            sources.append(_instructions(runtime, workspace, files, report))
        if not sources:
            raise MemdeskError(f"{path} holds no Markdown notes. Give a folder of notes, or a file to import.")
        yield sources
    elif not path.is_file():
        with path.open("rb") as pipe, open_stream(runtime.home, pipe, report, progress) as sources:
            yield sources
    elif is_instruction_file(workspace.caller, named := path.parent.resolve() / path.name):
        yield [_instructions(runtime, workspace, [named], report)]
    elif is_note(path.name):
        note = read_one_note(workspace, known, path, report)
        yield [_without_private(note, own_addresses(workspace.caller, path.parent), report)]
    elif is_database(path):
        with open_claude_mem(path, report) as source:
            yield [_from_file(source, path.resolve())]
    else:
        with path.open("rb") as file:
            yield [_from_file(_read_json(file, storable(path.name), report, progress), path.resolve())]


@contextmanager
def open_stream(home: Path, stream: IO[bytes], report: Report, progress: Progress) -> Iterator[list[Source]]:
    """Copy the stream to a temporary file, since it is read more than once."""
    with tempfile.TemporaryFile(dir=make_private_folder(home)) as copy:
        while copy.tell() <= MAX_FILE and (block := stream.read(2**20)):
            copy.write(block)
        yield [_read_json(copy, STANDARD_INPUT, report, progress)]


def _read_json(file: IO[bytes], name: str, report: Report, progress: Progress) -> Source:
    return read_export(file, name, report) if is_export(file) else read_jsonl(file, name, report, progress)


def _instructions(runtime: Runtime, workspace: Workspace, paths: Sequence[Path], report: Report) -> Source:
    """Read the lessons that are not stored yet. One that a reviewer or a teammate stored has another id."""
    source, stored = read_instructions(workspace, paths, report), stored_lessons(runtime, workspace)
    entries = list(source.entries)
    new = [entry for entry in entries if (origin := lesson_origin(entry.record)) and origin.digest not in stored]
    report.skip(ALREADY_STORED, times=len(entries) - len(new))
    return replace(source, entries=new, total=len(new))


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
