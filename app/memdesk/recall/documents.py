"""The repository's Markdown in the index, a record for each section."""

import json
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import PurePosixPath

from memdesk.db.locks import hold
from memdesk.desk import Desk
from memdesk.model.codec import digest
from memdesk.model.records import Changes, Hit, Record, Scope
from memdesk.model.text import one_line, storable
from memdesk.privacy.redaction import redact
from memdesk.recall.engine.ranking import Query, rank
from memdesk.recall.library import index_of
from memdesk.repo.markdown import markdown_files, sections

_LOADED_BY_THE_CLIENT = ("CLAUDE.md", "CLAUDE.local.md")
_HISTORY = ("changelog", "changes", "history", "license", "licence", "code_of_conduct")
_MOST_SECTIONS = 5000


def read_documents(desk: Desk) -> None:
    """Index the files that changed. The cursor holds each file's size, checksum and number of sections.

    It holds no times, which differ between the worktrees that share it.
    """
    if desk.rule.off or desk.checkout.root == desk.caller.user_home:
        return
    index, source = index_of(desk, model=False), _source(desk)
    with hold(desk.home / "run" / "documents.lock", 60):
        before: dict[str, list[int]] = json.loads(index.cursor(source) or "{}")
        now: dict[str, list[int]] = {}
        records: list[Record] = []
        total = 0
        for name in filter(_is_wanted, markdown_files(desk.caller, desk.checkout)):
            if (rule := desk.rule_inside(desk.checkout.root / name)).off or rule.recall < desk.rule.recall:
                continue
            try:
                content = (desk.checkout.root / name).read_bytes()
            except (FileNotFoundError, PermissionError):
                continue
            stamp = [len(content), zlib.crc32(content)]
            if before.get(name, [])[:2] == stamp:
                now[name] = before[name]
            else:
                read = list(islice(_sections(desk, name, content), _MOST_SECTIONS))
                records += read
                now[name] = [*stamp, len(read)]
            if (total := total + now[name][2]) >= _MOST_SECTIONS:
                break
        removed = [
            _id(desk, name, number)
            for name, (_, _, had) in before.items()
            for number in range(now[name][2] if name in now else 0, had)
        ]
        if now != before:
            index.apply(source, Changes(records=tuple(records), removed=tuple(removed), cursor=json.dumps(now)))


def fitting_sections(desk: Desk, text: str, limit: int) -> list[Hit]:
    """Best first. A section's `origin` is its `PATH#ANCHOR`."""
    if not index_of(desk, model=False).cursor(_source(desk)):
        read_documents(desk)
    return rank(index_of(desk), Query(text), Scope(projects=desk.project.keys), limit, sources=[_source(desk)])


def _source(desk: Desk) -> str:
    return f"docs:{desk.project.id}"


def _is_wanted(name: str) -> bool:
    path = PurePosixPath(name)
    return path.name not in _LOADED_BY_THE_CLIENT and ".claude" not in path.parts and path.stem.lower() not in _HISTORY


def _id(desk: Desk, name: str, number: int) -> str:
    return "d" + digest((desk.project.id, name, number), 14)


def _sections(desk: Desk, name: str, content: bytes) -> Iterator[Record]:
    document = storable(content.decode("utf-8-sig", "replace"))
    for number, section in enumerate(section for section in sections(document) if section.text):
        yield Record(
            id=_id(desk, name, number),
            title=one_line(section.title or name),
            body=redact(section.text[:50_000]),
            project=desk.project.id,
            origin=storable(f"{name}#{section.anchor}".rstrip("#")),
        )
