"""Citing a place in the project's documents, and working out the edit that adds a lesson there."""

import hashlib
import re
from collections.abc import Collection
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from memdesk.db.files import require_writable
from memdesk.model.candidates import Disposition, FileChange
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Record
from memdesk.repo.checkout import MAX_SIZE, SUFFIXES, is_in_tree
from memdesk.runtime.runtime import Runtime
from memdesk.state import candidates, dispositions
from memdesk.text.enclosures import enclosure_at
from memdesk.text.markdown import Section, anchor_of, as_item, decode_document, final_list_marker, sections
from memdesk.text.strings import one_line
from memdesk.workspace import Workspace

_FILE_AND_ANCHOR = re.compile(r"(.*?\.\w+)(?:#(.*))?")
"""A path may hold a #, as in C#/notes.md, so an anchor begins after the file's suffix where it has one."""
_ADDED_PREFIX = re.compile(r"\A\s*(?:## .*\s+)?[-*+] ")
"""The heading and the list marker that were added with a lesson."""


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def verify_target(workspace: Workspace, target: str) -> str:
    """Check that the file and its anchor exist in the project. Returns `PATH#ANCHOR`, relative to the root."""
    path, name, anchor = _resolve_target(workspace, target)
    if not path.is_file():
        raise MemdeskError(f"{name} is not a file in {workspace.root}. Check the path, or add --write.")
    if anchor and not _has_anchor(path, read_document(path), anchor):
        known = ", ".join(f"#{section.anchor}" for section in sections(read_document(path))[:12] if section.anchor)
        raise MemdeskError(f"{name} has no #{anchor}. Its headings: {known or 'none'}.")
    return f"{name}#{anchor}".rstrip("#")


def plan_addition(workspace: Workspace, target: str, lesson: Record) -> tuple[str, FileChange]:
    """Plan a list item at the end of the section or file, adding any missing file or heading. Nothing is written."""
    path, name, anchor = _resolve_target(workspace, target)
    if path.suffix.lower() not in SUFFIXES or path.is_dir():
        raise MemdeskError(f"{name} is not a Markdown file. Name one that ends in .md.")
    require_writable(path)
    old = read_document(path) if path.exists() else None
    text = old or ""
    section = _find_section(text, anchor) if anchor else None
    offset = _find_offset(name, text, section)
    marker = final_list_marker(text[:offset])
    if anchor and not section:
        heading = anchor if " " in anchor else anchor.replace("-", " ").capitalize()
        separator, marker, anchor = f"\n\n## {heading}\n\n", None, anchor_of(heading)
    else:
        separator, anchor = "\n" if marker else "\n\n", section.anchor if section else ""
    # Trailing spaces stay with the line that they end.
    offset += len(text[offset:]) - len(text[offset:].lstrip(" \t"))
    addition = (separator if offset else separator.lstrip()) + as_item(lesson, marker or "-")
    # Text on the very next line would become part of the item, unless it is a # heading.
    if not text[offset:].startswith(("\n", "\r")) or re.match(r"\r?\n[ \t]*[^\s#]", text[offset:]):
        addition += "\n"
    if "\r\n" in text:
        addition = addition.replace("\n", "\r\n")
    change = FileChange(
        path=str(path),
        offset=offset,
        text=addition,
        before=None if old is None else checksum(old.encode()),
        after=checksum((text[:offset] + addition + text[offset:]).encode()),
    )
    return f"{name}#{anchor}".rstrip("#"), change


def read_document(path: Path) -> str:
    """Read a document with its line ends and any byte order mark, so that an edit changes nothing else."""
    if path.stat().st_size > MAX_SIZE:
        raise MemdeskError(f"{path} is over {MAX_SIZE // 1_000_000} MB. Choose a smaller document.")
    if (text := decode_document(path.read_bytes())) is None:
        raise MemdeskError(
            f"{path} is not UTF-8 text: its encoding may be UTF-16 or Windows-1252. "
            "Save it as UTF-8, or choose another document."
        )
    return text


def find_vanished(runtime: Runtime, workspace: Workspace, ids: Collection[int]) -> set[int]:
    """Return the dispositions whose text, or whose cited place, has left its document. Moved text still counts."""
    text_of = cache(lambda path: _collapse_spaces(read_document(path)))

    def is_intact(one: Disposition) -> bool:
        there = workspace.at(one.folder)
        # The folder may be a worktree that has since been merged and removed.
        if not there.folder.is_dir() and (candidate := candidates.get(runtime.queue, one.candidate or 0)):
            there = runtime.for_project(workspace, candidate.project)
        try:
            for effect in one.effects:
                if isinstance(effect, FileChange):
                    added = _collapse_spaces(_ADDED_PREFIX.sub("", effect.text))
                    return added in text_of(_resolve_target(there, one.target)[0])
            return bool(verify_target(there, one.target))
        except (MemdeskError, OSError):
            return False

    documented = [one for one in dispositions.get_all(runtime.queue, ids) if one.outcome == "documented"]
    return {one.id for one in documented if not is_intact(one)}


def _resolve_target(workspace: Workspace, target: str) -> tuple[Path, str, str]:
    """Return the file, its path from the root, and the anchor. A path is tried from the root, then the folder."""
    found = _FILE_AND_ANCHOR.fullmatch(target)
    name, anchor = found.groups("") if found else target.partition("#")[::2]
    root = workspace.root
    paths = [(start / name).resolve() for start in (root, workspace.folder)]
    path = next(filter(Path.exists, paths), paths[0])
    if not root.is_dir() or workspace.folder.joinpath("HEAD").is_file():
        raise MemdeskError(f"{workspace.folder} is no longer a checkout of the project. Run this in one that is.")
    nested_repositories = (folder / ".git" for folder in path.parents if root in folder.parents)
    if not is_in_tree(root, path) or any(map(Path.exists, nested_repositories)):
        raise MemdeskError(f"{one_line(name)} is outside the project at {root}. Name a file inside it.")
    return path, path.relative_to(root).as_posix(), one_line(unquote(anchor))


def _find_offset(name: str, text: str, section: Section | None) -> int:
    """Return the end of the section's or the file's text, or the place before a block that runs on past that end."""
    offset = len(text[: section.end if section else len(text)].rstrip())
    while block := enclosure_at(text, offset):
        line_start = text.rfind("\n", 0, block.start) + 1
        if section is None or block.end is None or line_start < section.start:
            line = text.count("\n", 0, block.start) + 1
            raise MemdeskError(
                f"That place is inside {block.name} at line {line} of {name}, where the lesson would be lost. "
                "Name a heading outside it, or another document."
            )
        offset = len(text[:line_start].rstrip())
    return offset


def _find_section(text: str, anchor: str) -> Section | None:
    return next((section for section in sections(text) if section.anchor == anchor_of(anchor)), None)


def _has_anchor(path: Path, text: str, anchor: str) -> bool:
    """Look for a line number; in Markdown, a heading, `§` number or HTML anchor; in any other file, a word."""
    if line := re.fullmatch(r"L([0-9]{1,9})(?:-L?[0-9]+)?", anchor):
        return int(line[1]) <= text.count("\n") + 1
    if path.suffix.lower() not in SUFFIXES:
        return anchor in text
    if anchor.startswith("§"):
        return any(re.match(rf"§?\s*{re.escape(anchor[1:])}(?!\.?\d)", section.title) for section in sections(text))
    return bool(_find_section(text, anchor) or re.search(rf"""\b(?:id|name)=["']{re.escape(anchor)}["']""", text))


def _collapse_spaces(text: str) -> str:
    return " ".join(text.split())
