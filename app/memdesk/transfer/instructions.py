"""Reading instruction files, such as CLAUDE.md and Cursor's rules, as single lessons."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from memdesk.hosts.instructions import (
    MEMORY_INDEX,
    imports_in,
    is_instruction_file,
    is_too_large,
    lessons_in,
    loaded_files,
    read_text,
)
from memdesk.model.errors import MemdeskError
from memdesk.model.records import MAX_BODY, Record, digest
from memdesk.stores.vault.files import walk
from memdesk.text.lessons import Lesson
from memdesk.text.lists import split_items
from memdesk.text.markdown import FRONT_MATTER
from memdesk.text.strings import shorten, storable
from memdesk.transfer.entries import Entry, Report, Source
from memdesk.workspace import Workspace

_TOOL_FOLDERS = (".claude", ".cursor", ".github")
_PLACES = ("*", "rules/**/*", "instructions/**/*")
_FOR_PEOPLE = ("readme", "contributing", "changelog")
_GLOBS = re.compile(r"^(?:paths|globs|applyTo):(.*(?:\n(?:[ \t-].*)?)*)", re.M)
"""Read without a YAML parser, since Cursor writes `globs: *.ts`, which is not YAML."""


def find_instructions(workspace: Workspace, folder: Path) -> list[Path]:
    """List the instruction files in a folder, in the folders below it, and in the agents' own folders there."""
    caller = workspace.caller
    if folder == caller.claude_dir.resolve():  # Its plugins have instruction files that are not the user's.
        found = [folder / "CLAUDE.md", *folder.glob("rules/**/*")]
    else:
        folders = [folder / name for name, entry in walk(folder) if entry is None]
        found = [path for one in (folder, *folders) for path in one.glob("*")]
        tools = [path for path in found if path.name in _TOOL_FOLDERS]
        found += [path for one in tools for place in _PLACES for path in one.glob(place)]
    wanted = {path for path in found if is_instruction_file(caller, path) and path.is_file()}
    return sorted(wanted, key=lambda path: (len(path.parts), path))


def with_imports(workspace: Workspace, paths: Sequence[Path], report: Report) -> dict[Path, str]:
    """Map each file, and each Markdown file that it imports, to its text.

    An import is followed only inside its repository or tool's folder, so that a clone cannot name the user's files.
    """
    texts: dict[Path, str] = {}
    seen = set()
    waiting = list(paths)
    for path in waiting:
        name = name_of(workspace, path)
        if path.resolve() in seen:
            continue
        seen.add(path.resolve())
        if workspace.rule_inside(path).off:
            report.skip("in a folder that is off", name)
            continue
        if is_too_large(path):
            if len(waiting) == 1:
                raise MemdeskError(f"{name} is over the limit of 1 MB for an instruction file. Split it.")
            report.skip("over the limit of 1 MB", name)
            continue
        if (text := read_text(path)) is None:
            if len(waiting) == 1:
                raise MemdeskError(f"{name} cannot be read as UTF-8 text. Save it as UTF-8, then try again.")
            report.skip("not readable as UTF-8 text", name)
            continue
        texts[path] = text
        top = workspace.root if path.is_relative_to(workspace.root) else path.parent.resolve()
        for other in imports_in(workspace.caller, path, text):
            if other.suffix == ".md" and other.stem.lower() not in _FOR_PEOPLE and other.resolve().is_relative_to(top):
                waiting.append(other)
            else:
                report.notice(f"{name} imports {name_of(workspace, other)}, which was left out.")
    return texts


def read_instructions(workspace: Workspace, paths: Sequence[Path], report: Report) -> Source:
    texts = with_imports(workspace, paths, report)
    loaded = loaded_files(workspace.caller, workspace.folder, workspace.main, texts)
    if names := [name_of(workspace, path) for path in texts if path.resolve() in loaded]:
        report.notice(
            f"Claude Code already loads {shorten(', '.join(names), 200)}. "
            "memdesk does not give a lesson again while its text is there."
        )
    entries = [entry for path, text in texts.items() for entry in lesson_entries(workspace, path, text)]
    if entries:
        report.notice("Once lessons are stored, `memdesk trim` shows how to take them out, and the tokens that saves.")
    name = name_of(workspace, paths[0]) if len(texts) <= 1 else f"{len(texts):,} instruction files"
    return Source(name=name, entries=entries, total=len(entries), unreviewed=True)


def lesson_entries(workspace: Workspace, path: Path, text: str, project: str | None = None) -> Iterator[Entry]:
    """Yield the file's lessons. Each is known by its text, so a copy of it in another file adds nothing."""
    name, files, is_users = name_of(workspace, path), files_of(workspace, path, text), is_users_file(workspace, path)
    for lesson in lessons_in(workspace.caller, path, text):
        if lesson.body:
            record = Record(
                title=lesson.title,
                body=shorten(lesson.body, MAX_BODY),
                kind="fact" if path.name == MEMORY_INDEX else "convention",
                files=files,
                project=project,
                origin=f"{name}, lesson {digest_of(lesson, files)}",
            )
            yield Entry(
                versions=(record,),
                key=f"lesson {digest((lesson.body, files), 32)}",
                has_project=is_users or project is not None,
                has_visibility=is_users or path.name == "CLAUDE.local.md",
                path=path.resolve(),
            )


def digest_of(lesson: Lesson, files: tuple[str, ...]) -> str:
    return digest((lesson.body, files), 8)


def name_of(workspace: Workspace, path: Path) -> str:
    """Name a file from the repository's root, or else from the user's home."""
    for top, prefix in ((workspace.root, ""), (workspace.caller.user_home, "~/")):
        if path.is_relative_to(top):
            return storable(prefix + path.relative_to(top).as_posix())
    return storable(str(path))


def files_of(workspace: Workspace, path: Path, text: str) -> tuple[str, ...]:
    """Return the globs to which a file applies: those of its front matter, or the folder that it is for."""
    folders = path.parent.relative_to(workspace.root).parts if path.is_relative_to(workspace.root) else ()
    if not is_instruction_file(workspace.caller, path):
        folders = ()
    top = next((at for at, name in enumerate(folders) if name.startswith(".")), len(folders))
    prefix = "".join(f"{name}/" for name in folders[:top])
    front = found[0].rstrip().removesuffix("---") if (found := FRONT_MATTER.match(text)) else ""
    lines = [line for value in _GLOBS.findall("\n".join(front.splitlines())) for line in value.splitlines()]
    items = [item for line in lines for item in split_items(re.sub(r"^\s*-?\s*\[?|(?:^|\s)#.*|[\"']", "", line))]
    globs = [re.sub(r"^\.?/|^(?:null|~)$", "", item.removesuffix("]").strip()) for item in items]
    globs = [glob if "/" in glob or not prefix else f"**/{glob}" for glob in globs if glob]
    if not globs or {"*", "**", "**/*"} & set(globs):
        return (storable(f"{prefix}**"),) if prefix else ()
    return tuple(dict.fromkeys(storable(prefix + glob) for glob in globs))


def is_users_file(workspace: Workspace, path: Path) -> bool:
    """Whether it is among the user's own instructions, which apply in every project."""
    caller = workspace.caller
    folders = (caller.claude_dir, caller.user_home / ".codex", caller.user_home / ".gemini")
    return path.name != MEMORY_INDEX and any(path.parent.resolve().is_relative_to(one.resolve()) for one in folders)
