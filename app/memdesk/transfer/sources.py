"""Telling what a path holds."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from memdesk.db.files import private_folder
from memdesk.desk import Desk
from memdesk.model.errors import MemdeskError
from memdesk.model.text import storable
from memdesk.transfer.entries import Progress, Source
from memdesk.transfer.jsonl import MAX_FILE, read_jsonl
from memdesk.transfer.receipt import Receipt
from memdesk.transfer.storing import STANDARD_INPUT


@contextmanager
def open_path(desk: Desk, path: Path, receipt: Receipt, progress: Progress) -> Iterator[Source]:
    if not path.exists():
        raise MemdeskError(f"There is nothing at {path}. Give a JSON Lines file, a folder of notes or a database.")
    with path.open("rb") as file:
        if path.is_file():
            yield read_jsonl(file, storable(path.name), receipt, progress)
        else:
            with open_stream(desk, file, receipt, progress) as source:
                yield source


@contextmanager
def open_stream(desk: Desk, stream: IO[bytes], receipt: Receipt, progress: Progress) -> Iterator[Source]:
    """A pipe can be read only once, so it is copied to a file without a name."""
    with tempfile.TemporaryFile(dir=private_folder(desk.home)) as copy:
        while copy.tell() <= MAX_FILE and (block := stream.read(2**20)):
            copy.write(block)
        yield read_jsonl(copy, STANDARD_INPUT, receipt, progress)
