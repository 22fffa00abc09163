"""Taking the lessons that are now stored out of the instruction files that they came from."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from memdesk.db.files import require_writable, write_atomically
from memdesk.hosts.instructions import imports_in, lessons_in, loaded_files, read_text
from memdesk.llm.protocol import CHARS_PER_TOKEN
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Record
from memdesk.recall.loaded import lesson_origin
from memdesk.redact.redaction import redact
from memdesk.runtime.runtime import Runtime
from memdesk.state import candidates, dispositions
from memdesk.text.markdown import line_starts
from memdesk.transfer.entries import Report
from memdesk.transfer.instructions import digest_of, files_of, find_instructions, is_users_file, name_of, with_imports
from memdesk.workspace import Workspace


@dataclass(frozen=True, slots=True, kw_only=True)
class Trim:
    path: Path
    name: str
    before: str
    after: str
    lessons: int
    private: int
    """How many of the lessons other people who use the file would lose, since their records are private."""
    always_loaded: bool
    """Whether Claude Code loads the file in every session, and not only for some files, or never."""

    @property
    def tokens(self) -> int:
        return round((len(self.before) - len(self.after)) / CHARS_PER_TOKEN)

    @property
    def diff(self) -> str:
        lines = difflib.unified_diff(_lines(self.before), _lines(self.after), f"a/{self.name}", f"b/{self.name}")
        return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def plan_trims(runtime: Runtime, workspace: Workspace, paths: Sequence[Path]) -> list[Trim]:
    """Work out the change to each file, by default to all that lessons were imported from. Nothing is written."""
    caller, stored = workspace.caller, stored_lessons(runtime, workspace)
    if missing := [path for path in paths if not path.exists()]:
        raise MemdeskError(f"There is nothing at {missing[0]}. Give an instruction file, or none for all.")
    loaded = loaded_files(caller, workspace.folder, workspace.main)
    paths = [path.resolve() if path.is_dir() else path.parent.resolve() / path.name for path in paths]
    files = [file for path in paths for file in (find_instructions(workspace, path) if path.is_dir() else [path])]
    if not paths:
        named = (workspace.root / re.sub("^~", lambda _: str(caller.user_home), name) for name, _ in stored.values())
        files = [path for path in dict.fromkeys([*named, *loaded]) if read_text(path)]
    trims = []
    for path, text in with_imports(workspace, files, Report()).items():
        globs = files_of(workspace, path, text)
        taken, unneeded, needed = [], set[int](), set[int]()
        for lesson in lessons_in(caller, path, text):
            _, record = stored.get(digest_of(lesson, globs), ("", None))
            if record and record.project and is_users_file(workspace, path):
                record = None  # The user's other projects still need the text.
            # A record holds neither a lesson's secrets nor the files that it imports.
            if record and redact(lesson.body) == lesson.body and not imports_in(caller, path, lesson.body):
                taken.append(record)
                unneeded |= lesson.lines
            else:
                needed |= lesson.lines
        if taken:
            is_shared = path.is_relative_to(workspace.root) and path.name != "CLAUDE.local.md"
            trim = Trim(
                path=path,
                name=name_of(workspace, path.resolve()),
                before=text,
                after=_without(text, unneeded - needed),
                lessons=len(taken),
                private=sum(is_shared and record.visibility != "team" for record in taken),
                always_loaded=path.resolve() in loaded and not globs,
            )
            trims.append(trim)
    return [trim for trim in trims if trim.after != trim.before]


def apply_trims(workspace: Workspace, trims: Sequence[Trim]) -> None:
    if workspace.actor != "person":
        raise MemdeskError("Only a person takes lessons out of instruction files. Ask the user to run `memdesk trim`.")
    for trim in trims:
        require_writable(trim.path)
        if read_text(trim.path) != trim.before:
            raise MemdeskError(f"{trim.name} has changed meanwhile, so nothing was written. Run `memdesk trim` again.")
    for trim in trims:
        write_atomically(trim.path, trim.after.encode(), private=False)


def stored_lessons(runtime: Runtime, workspace: Workspace) -> Mapping[str, tuple[str, Record]]:
    """Map the digest of each imported lesson to its file, and to the record that this project recalls for it.

    A reviewer may have reworded the lesson, or cited a record that already said it.
    """
    records = {one.id: one for one in runtime.indexed(workspace).current().records(workspace.scope(owner=False))}
    lessons = [(record, record) for record in records.values()]
    for candidate in candidates.stored(runtime.queue):
        last = dispositions.last_stored(runtime.queue, candidate.id) if candidate.source == "import" else None
        if last and last.target in records:
            lessons.append((candidate.draft, records[last.target]))
    origins = ((lesson_origin(lesson), record) for lesson, record in lessons)
    return {origin.digest: (origin.file, record) for origin, record in origins if origin}


def _without(text: str, unneeded: set[int]) -> str:
    """Remove those lines, and the blank lines that this leaves doubled or at either end."""
    kept: list[str] = []
    after_gap = False
    for number, line in enumerate(_lines(text)):
        if line.strip() and number in unneeded:
            after_gap = True
        elif line.strip() or not after_gap or (kept and kept[-1].strip()):
            kept.append(line)
            after_gap &= not line.strip()
    return "".join(kept[:-1] if after_gap and kept and not kept[-1].strip() else kept)


def _lines(text: str) -> list[str]:
    return [text[start:end] for start, end in pairwise(line_starts(text)) if start < end]
