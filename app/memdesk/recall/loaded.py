"""Finding the imported lessons that the agent already reads in an instruction file."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from memdesk.hosts.instructions import lessons_in, loaded_files
from memdesk.model.records import Record
from memdesk.workspace import Workspace


class Origin(NamedTuple):
    file: str
    digest: str
    """Of the lesson as it was imported, so it outlasts a reviewer's edits."""


def lesson_origin(record: Record) -> Origin | None:
    """Say which instruction file a record was split from, if any."""
    found = re.fullmatch(r"(.+), lesson ([0-9a-f]{8})", record.origin or "")
    return Origin(*found.groups()) if found else None


def already_loaded(workspace: Workspace, records: Iterable[Record]) -> set[str]:
    """Return the ids of those records whose text the agent loads by itself. Only an imported lesson costs a read."""
    imported = [(record, origin.file) for record in records if (origin := lesson_origin(record))]
    if not imported:
        return set()
    caller = workspace.caller
    files = loaded_files(caller, workspace.folder, workspace.main, {workspace.root / name for _, name in imported})
    held = {lesson.body for path, text in files.items() for lesson in lessons_in(caller, path, text)}
    return {record.id for record, _ in imported if record.body in held}
