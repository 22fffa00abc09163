"""Reading folders of notes: a vault, a memory bank, or Claude Code's auto memory."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

from memdesk.config.caller import Caller
from memdesk.hosts.instructions import MEMORY_INDEX, is_instruction_file, memory_index, read_text
from memdesk.model.activity import Project
from memdesk.model.errors import MemdeskError
from memdesk.model.kinds import AUTO_MEMORY, BANK, BANK_FOLDER, kind_of
from memdesk.model.records import MAX_TITLE, Record
from memdesk.stores.vault.files import read_file, walk
from memdesk.stores.vault.notes import KEYS, Note
from memdesk.text.json_values import as_object
from memdesk.text.strings import one_line, storable
from memdesk.transfer.entries import Entry, Report, Source
from memdesk.transfer.instructions import lesson_entries
from memdesk.workspace import Workspace

Adapter = Callable[[Note, str], Record | None]
"""Converts a note and its path to a record, or to None if the note has no content."""

_AUTO_MEMORY = re.compile(r".*/projects/(?:[A-Za-z]-)?-[A-Za-z0-9-]*/memory(?=/)")
"""Claude Code names a project after its absolute path, with dashes. That tells it from a vault's `projects/`."""
_LABELS = ("name", "description")
_UNQUOTED_LABEL = re.compile(rb"^((?:name|description): ++)([^\r\n]++)", re.M)
_PLACEHOLDER = re.compile(r"#.*|[-*>]*+\s*+(?:\[ \])?\s*+(?:[_*]*+\(.*\)[_*]*|_.*_|\.\.\.|…|TBD|TODO)?")


def read_folder(
    workspace: Workspace, known: Sequence[Project], folder: Path, report: Report, *, as_vault: bool = True
) -> Source | None:
    """Read the folder's notes, if it has any. An instruction file is not a note.

    Without `as_vault`, only a memory bank or auto memory counts as notes.
    """
    root = folder.resolve()
    if (root / ".git").exists() and _is_bank(bank := root / BANK_FOLDER) and bank.resolve() == bank:
        root = bank
    notes = (path for path, entry in walk(root) if entry and not is_instruction_file(workspace.caller, root / path))
    if not (paths := sorted(notes, key=lambda path: (len(path), path))):
        return None
    if _is_bank(root) and not root.match("projects/*/memory"):
        return _source("a memory bank", root, paths, report, _from_bank)
    if root.match("projects/*/memory") or MEMORY_INDEX in paths:
        return _auto_memory(workspace, known, root, paths, report)
    inner = sorted({found[0] for path in paths if (found := _AUTO_MEMORY.match(f"{root.as_posix()}/{path}"))})
    if len(inner) > 1:
        raise MemdeskError(f"{root} holds the auto memory of {len(inner):,} projects. Import each, such as {inner[0]}.")
    if inner:
        return read_folder(workspace, known, Path(inner[0]), report)
    if not as_vault:
        report.notice(
            "This repository's other Markdown is left out, since recall searches it in place. "
            "To store it as notes, name a subfolder, or import the repository from outside it."
        )
        return None
    return _source("a vault", root, paths, report, _as_written)


def read_one_note(workspace: Workspace, known: Sequence[Project], path: Path, report: Report) -> Source:
    path = path.resolve()
    if path.match("projects/*/memory/*") or path.with_name(MEMORY_INDEX).is_file():
        return _auto_memory(workspace, known, path.parent, [path.name], report)
    if (file := read_file(path.parent, path.name)) and file.reading[0] is None and file.reading[1]:
        raise MemdeskError(f"{path}: {file.reading[1]} Nothing was imported.")
    return _source("a note", path.parent, [path.name], report, _as_written)


def find_vault(caller: Caller) -> Path | None:
    """Return the vault that Cortex would use, if it holds a note. Basic Memory has the same default."""
    named = caller.env.get("CORTEX_MEMORY_VAULT")
    if not named:
        with suppress(OSError, ValueError):  # Cortex ignores an unreadable file too.
            settings = json.loads((caller.user_home / ".claude" / "memory-config.json").read_text("utf-8-sig"))
            named = as_object(settings).get("vault_path")
    folder = caller.path(named) if named and isinstance(named, str) else caller.user_home / "basic-memory"
    return folder if folder.is_dir() and any(folder.rglob("*.md")) else None


def _auto_memory(
    workspace: Workspace, known: Sequence[Project], root: Path, paths: Sequence[str], report: Report
) -> Source:
    project = None
    if root.match("projects/*/memory"):
        # Claude Code's folder names cannot be decoded, so encode each known project's path and compare.
        keys = {memory_index(workspace.caller, one.main).parts[-3]: one.key for one in known[::-1]}
        project = keys.get(root.parent.name)
        if project is None:
            report.notice(f"The folder is not that of a known project, so its notes go to {known[0].name}.")
    text = read_text(root / MEMORY_INDEX) if MEMORY_INDEX in paths and not (root / MEMORY_INDEX).is_symlink() else None
    lessons = list(lesson_entries(workspace, root / MEMORY_INDEX, text or "", project))
    notes = [path for path in paths if path != MEMORY_INDEX or text is None]
    source = _source("auto memory", root, notes, report, _from_auto_memory, project)
    return replace(source, entries=chain(lessons, source.entries), total=len(lessons) + len(notes), unreviewed=True)


def _source(
    name: str, root: Path, paths: Sequence[str], report: Report, adapt: Adapter, project: str | None = None
) -> Source:
    def entries(paths: Iterable[str], report: Report) -> Iterator[Entry]:
        seen: dict[str, str] = {}
        for path in paths:
            file = read_file(root, path)
            if file and adapt is _from_auto_memory and file.reading[1]:
                file = replace(file, data=_UNQUOTED_LABEL.sub(_quote_label, file.data, count=len(_LABELS)))
            note, problem = file.reading if file else (None, None)
            if file is None or (note is None and problem):
                report.skip("not readable as a note", f"{path}: {problem or 'It is not a plain file.'}")
            elif note is None or (record := adapt(note, path)) is None:
                report.skip("empty, or only a template", path)
            elif record.id and seen.setdefault(record.id, path) != path:
                report.skip("the same id or permalink as another note", f"{path} and {seen[record.id]}")
            else:
                ours = note.is_ours and bool(record.id)
                if problem:
                    report.notice(f"{path}: {problem}")
                record = replace(
                    record,
                    project=record.project or project,
                    origin=record.origin if ours else storable(f"{root.name}/{path}"),
                    created_at=record.created_at or record.updated_at or file.modified,
                    updated_at=record.updated_at or record.created_at or file.modified,
                )
                yield Entry(
                    versions=(record,),
                    key=None if ours else f"{root}/{record.id or path}",
                    has_id=ours,
                    has_project=ours or record.project is not None,
                    has_visibility=ours or (adapt is _as_written and "visibility" in note.given),
                    exact=ours,
                    path=root / path,
                    modified=file.modified,
                )

    with_id = (path for path in paths if (file := read_file(root, path)) and KEYS["id"].encode() in file.data)
    referenced = (entry for entry in entries(with_id, Report()) if entry.has_id)
    return Source(name=name, entries=entries(paths, report), referenced=referenced, total=len(paths))


def _is_bank(folder: Path) -> bool:
    stems = {path.stem.lower() for path in folder.glob("*.md")}
    named = folder.name == "memory-bank" or folder.match(BANK_FOLDER)
    return "activecontext" in stems or (named and bool(stems))


def _as_written(note: Note, path: str) -> Record:
    return note.record


def _from_bank(note: Note, path: str) -> Record | None:
    kind = kind_of(Path(path).stem, BANK) or note.record.kind
    return replace(_content_only(note), kind=kind) if _has_content(note.layout.text) else None


def _content_only(note: Note) -> Record:
    """Drop the note's project, pin and other settings: a cloned repository must not pin itself in every project."""
    read = note.record
    return Record(id="", title=read.title, body=read.body, tags=read.tags, files=read.files, links=read.links)


def _from_auto_memory(note: Note, path: str) -> Record | None:
    record, values = _content_only(note), note.layout.front.values
    if isinstance(values.get("metadata"), dict):
        values = values["metadata"] | values
    name, description = (storable(text).strip() if isinstance(text, str) else "" for text in map(values.get, _LABELS))
    return replace(
        record,
        title=one_line(description or name, MAX_TITLE) or record.title,
        kind=kind_of(values.get("type"), AUTO_MEMORY) or "fact",
    )


def _quote_label(label: re.Match[bytes]) -> bytes:
    """Quote a label's value. Models write these as prose with colons, which is not valid YAML."""
    return label[1] + b"'" + label[2].replace(b"'", b"''") + b"'"


def _has_content(text: str) -> bool:
    """Whether the text has more than a template's headings, comments and placeholders."""
    first, *rest = text.split("<!--")
    visible = first + "".join(part.partition("-->")[2] for part in rest)
    return not all(_PLACEHOLDER.fullmatch(line.strip()) for line in visible.split("\n"))
