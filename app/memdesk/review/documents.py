"""Citing a place in the project's documents, and working out the edit that adds a lesson there."""

import hashlib
import re
from pathlib import Path
from urllib.parse import unquote

from memdesk.desk import Desk
from memdesk.model.candidates import FileChange
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Record
from memdesk.model.text import one_line, replace_controls
from memdesk.repo.markdown import MAX_SIZE, SUFFIXES, Section, anchor_of, sections

_FILE_AND_ANCHOR = re.compile(r"(.*?\.\w+)(?:#(.*))?")
"""A path may hold a #, as in C#/notes.md, so an anchor begins after the file's suffix where it has one."""
_ITEM = re.compile(r"^([-*+]) ", re.M)


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def verify_place(desk: Desk, target: str) -> str:
    """Refuses unless the file and its anchor exist inside the project. Returns `PATH#ANCHOR` from the root."""
    path, anchor = locate(desk, target)
    if not path.is_file():
        raise MemdeskError(
            f"{_name(desk, path)} is not a file in {desk.checkout.root}. Check the path, or add --write."
        )
    if anchor and not _has_anchor(path, read_document(path), anchor):
        known = ", ".join(f"#{section.anchor}" for section in sections(read_document(path))[:12] if section.anchor)
        raise MemdeskError(f"{_name(desk, path)} has no #{anchor}. Its headings: {known or 'none'}.")
    return f"{_name(desk, path)}#{anchor}".rstrip("#")


def plan_addition(desk: Desk, target: str, lesson: Record) -> tuple[str, FileChange]:
    """A list item at the end of the section, or of the file. A missing file or heading is created."""
    path, anchor = locate(desk, target)
    if path.suffix.lower() not in SUFFIXES or path.is_dir():
        raise MemdeskError(f"{_name(desk, path)} is not a Markdown file. Name one that ends in .md.")
    old = read_document(path) if path.exists() else None
    text = old or ""
    section = _section(text, anchor) if anchor else None
    offset = len(text[: section.end if section else len(text)].rstrip())
    last_block = re.split(r"\n[ \t\r]*\n", text[:offset])[-1]
    items = _ITEM.findall(last_block) if not last_block.endswith("```") else []
    if anchor and not section:
        heading = anchor if " " in anchor else anchor.replace("-", " ").capitalize()
        lead, items, anchor = f"\n\n## {heading}\n\n", [], anchor_of(heading)
    else:
        lead, anchor = "\n" if items else "\n\n", section.anchor if section else ""
    # Trailing spaces stay with the line that they end.
    offset += len(text[offset:]) - len(text[offset:].lstrip(" \t"))
    addition = (lead if offset else lead.lstrip()) + as_item(lesson, items[-1] if items else "-")
    addition += "" if text[offset:].startswith(("\n", "\r")) else "\n"
    addition = addition.replace("\n", "\r\n") if "\r\n" in text else addition
    change = FileChange(
        path=str(path),
        offset=offset,
        text=addition,
        before=None if old is None else checksum(old.encode()),
        after=checksum((text[:offset] + addition + text[offset:]).encode()),
    )
    return f"{_name(desk, path)}#{anchor}".rstrip("#"), change


def as_item(lesson: Record, marker: str = "-") -> str:
    """One list item, in which the lesson's text can start no heading, comment, tag or unclosed code block."""
    body = replace_controls(lesson.body).strip()
    if not body.casefold().startswith(lesson.title.removesuffix("…").casefold()):
        body = f"**{one_line(lesson.title).rstrip('.:')}.** {body}"
    balanced = len(re.findall(r"^[ \t]*```", body, re.M)) % 2 == 0
    lines, in_code = [], False
    for line in body.split("\n"):
        if balanced and line.lstrip().startswith("```"):
            in_code = not in_code
        elif not in_code:
            line = re.sub(r"(`+)[^`]*\1|<", lambda found: found[0] if found[1] else r"\<", line)
            line = re.sub(r"^(\s*)(#|```|~~~|[-=]+\s*$)", r"\1\\\2", line)
            line = re.sub(r"(?<!\S)@(?=[\w~./])", r"\\@", line)  # In CLAUDE.md, @path imports a file.
        lines.append(f"  {line}".rstrip())
    return marker + "\n".join(lines)[1:]


def locate(desk: Desk, target: str) -> tuple[Path, str]:
    """A path is tried from the repository's root, then from the caller's folder. No link may lead out."""
    found = _FILE_AND_ANCHOR.fullmatch(target)
    name, anchor = found.groups("") if found else target.partition("#")[::2]
    root = desk.checkout.root
    choices = [(start / name).resolve() for start in (root, desk.folder)]
    path = next((choice for choice in choices if choice.exists()), choices[0])
    inside = path.is_relative_to(root) and ".git" not in (part.lower() for part in path.relative_to(root).parts)
    if not root.is_dir() or desk.folder.joinpath("HEAD").is_file():
        raise MemdeskError(f"{desk.folder} is no longer a checkout of the project. Run this in one that is.")
    if not inside or any((folder / ".git").exists() for folder in path.parents if root in folder.parents):
        raise MemdeskError(f"{one_line(name)} is outside the project at {root}. Name a file inside it.")
    return path, one_line(unquote(anchor))


def read_document(path: Path) -> str:
    """With its line ends and any byte order mark, so that an edit changes nothing else."""
    if path.stat().st_size > MAX_SIZE:
        raise MemdeskError(f"{path} is over {MAX_SIZE // 1_000_000} MB. Choose a smaller document.")
    try:
        return path.read_bytes().decode()
    except UnicodeDecodeError:
        raise MemdeskError(f"{path} is not UTF-8 text. Save it as UTF-8, or choose another document.") from None


def _name(desk: Desk, path: Path) -> str:
    return path.relative_to(desk.checkout.root).as_posix()


def _section(text: str, anchor: str) -> Section | None:
    return next((section for section in sections(text) if section.anchor == anchor_of(anchor)), None)


def _has_anchor(path: Path, text: str, anchor: str) -> bool:
    """A heading, `§` and its number, or an HTML anchor in Markdown; a line number or a word in any other file."""
    if line := re.fullmatch(r"L([0-9]{1,9})(?:-L?[0-9]+)?", anchor):
        return int(line[1]) <= text.count("\n") + 1
    if path.suffix.lower() not in SUFFIXES:
        return anchor in text
    if anchor.startswith("§"):
        return any(re.match(rf"§?\s*{re.escape(anchor[1:])}(?!\.?\d)", section.title) for section in sections(text))
    return bool(_section(text, anchor) or re.search(rf"""\b(?:id|name)=["']{re.escape(anchor)}["']""", text))
