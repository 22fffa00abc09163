"""The files in which people instruct coding agents, such as CLAUDE.md, and which of them each agent loads."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from memdesk.config.caller import Caller
from memdesk.text.lessons import Lesson, split_lessons
from memdesk.text.markdown import decode_document, parse

MEMORY_INDEX = "MEMORY.md"
MAX_SIZE = 1_000_000

_CLAUDE_NAMES = ("CLAUDE.md", "CLAUDE.local.md")
_NAMES = (*_CLAUDE_NAMES, "AGENTS.md", "AGENTS.override.md", "GEMINI.md", "copilot-instructions.md", ".cursorrules")
_LOADED_BY = {
    "codex": ("AGENTS.md",),
    "gemini": ("GEMINI.md",),
    "opencode": ("AGENTS.md",),
    "copilot": ("AGENTS.md", ".github/copilot-instructions.md"),
}
"""The files of a repository that each other agent is sure to load."""
_RULE_FILE = re.compile(r"/\.(?:claude|cursor)/rules/.*\.md$|\.mdc$|\.instructions\.md$")
_IMPORT = re.compile(r"(`{1,9}).*?\1|(?<![^\s(])@([\w~./-]*[\w-])", re.S)
_MAX_HOPS = 5
_MAX_INDEX_LINES = 200
"""Claude Code follows imports this deep, and reads this much of auto memory's index."""


def instruction_file(host: str | None) -> str:
    """Return the name of the file that the agent reads in every session."""
    return _LOADED_BY.get(host or "", _CLAUDE_NAMES)[0]


def is_instruction_file(caller: Caller, path: Path) -> bool:
    return path.name in _NAMES or is_rule_file(caller, path)


def is_rule_file(caller: Caller, path: Path) -> bool:
    """Whether it is one of a folder of rules, each on its own subject."""
    is_users = path.suffix == ".md" and path.parent.resolve().is_relative_to((caller.claude_dir / "rules").resolve())
    return is_users or bool(_RULE_FILE.search(path.as_posix()))


def read_text(path: Path) -> str | None:
    """Return the file's text, or None unless it is a readable file in UTF-8 of at most `MAX_SIZE` bytes."""
    is_readable = os.path.isfile(path) and os.access(path, os.R_OK) and not is_too_large(path)
    return decode_document(path.read_bytes()) if is_readable else None


def is_too_large(path: Path) -> bool:
    return os.path.isfile(path) and path.stat().st_size > MAX_SIZE


def lessons_in(caller: Caller, path: Path, text: str) -> tuple[Lesson, ...]:
    return split_lessons(text, titled=is_rule_file(caller, path), index=path.name == MEMORY_INDEX)


def imports_in(caller: Caller, path: Path, text: str) -> list[Path]:
    """List the existing files that the text imports as `@path`. One in code is no import."""
    blocks = (token.content for token in parse(text) if token.type == "inline") if "@" in text else ()
    names = (found[2] for block in blocks for found in _IMPORT.finditer(block) if found[2])
    paths = (caller.user_home / name[2:] if name.startswith("~/") else path.parent / name for name in names)
    return [Path(os.path.normpath(one)) for one in paths if os.path.isfile(one)]


def memory_index(caller: Caller, main: Path) -> Path:
    """Return the index of a repository's auto memory. Claude Code names its folder after the repository's path."""
    return caller.claude_dir / "projects" / re.sub(r"[^A-Za-z0-9]", "-", str(main)) / "memory" / MEMORY_INDEX


def loaded_files(caller: Caller, folder: Path, main: Path, also: Iterable[Path] = ()) -> dict[Path, str]:
    """Map each file that the caller's agent loads in `folder` to the text that it loads, by its real path.

    AGENTS.md loads where a project has no CLAUDE.md. A file further down loads once the agent works beside it, and
    counts if `also` names it.
    """
    folders = [folder, *folder.parents]
    if caller.host in _LOADED_BY:
        top = next((at for at, one in enumerate(folders) if (one / ".git").exists()), 0)
        paths = (one / name for one in folders[: top + 1] for name in _LOADED_BY[caller.host])
        return {path.resolve(): text for path in paths if (text := read_text(path))}
    files = [one / name for one in folders for name in (*_CLAUDE_NAMES, ".claude/CLAUDE.md")]
    has_own = any(os.path.isfile(file) for file in files if file.parent != caller.claude_dir)
    files += [] if has_own else [one / "AGENTS.md" for one in folders]
    names = _CLAUDE_NAMES if has_own else (*_CLAUDE_NAMES, "AGENTS.md")
    files += [caller.claude_dir / "CLAUDE.md", *(caller.claude_dir / "rules").rglob("*.md")]
    files += [file for one in folders for file in (one / ".claude" / "rules").rglob("*.md")]
    files += [file for file in also if file.name in names and file.is_relative_to(folder)]
    loaded: dict[Path, str] = {}
    for _ in range(_MAX_HOPS + 1):
        new = {file: text for file in files if (text := read_text(file)) and file.resolve() not in loaded}
        loaded |= {file.resolve(): text for file, text in new.items()}
        files = [imported for file, text in new.items() for imported in imports_in(caller, file, text)]
    if text := read_text(index := memory_index(caller, main)):
        loaded[index.resolve()] = "".join(text.splitlines(keepends=True)[:_MAX_INDEX_LINES])
    return loaded
