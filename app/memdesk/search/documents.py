"""Indexes and searches the repository's Markdown files, as one record for each section."""

import json
import zlib
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import PurePosixPath

from memdesk.db.files import hold_lock
from memdesk.model.records import Changes, Hit, Record, Scope, digest
from memdesk.redact.redaction import redact
from memdesk.repo.checkout import markdown_files
from memdesk.repo.team_vaults import is_note
from memdesk.search.index import Index
from memdesk.search.query import Query
from memdesk.search.ranking import rank
from memdesk.search.sync import IndexedStore
from memdesk.team.choice import choose_team, team_at
from memdesk.text.markdown import decode_document, file_of, sections
from memdesk.text.strings import one_line, storable
from memdesk.workspace import Workspace

_LOADED_BY_THE_CLIENT = ("CLAUDE.md", "CLAUDE.local.md")
_HISTORY = ("changelog", "changes", "history", "license", "licence", "code_of_conduct")
_MAX_SECTIONS = 5000


def index_documents(index: Index, workspace: Workspace) -> None:
    """Index the files that changed. The cursor holds each file's size, checksum and number of sections.

    It holds no modification times, because those differ between the worktrees that share it.
    """
    if workspace.rule.off or workspace.root == workspace.caller.user_home:
        return
    source, in_vault = _source(workspace), _in_vault(workspace)
    with hold_lock(workspace.caller.home / "run" / "documents.lock", 60):
        before: dict[str, list[int]] = json.loads(index.cursor(source) or "{}")
        after: dict[str, list[int]] = {}
        records: list[Record] = []
        total = 0
        for name in filter(_is_wanted, markdown_files(workspace.caller, workspace.checkout)):
            if (rule := workspace.rule_inside(workspace.root / name)).off or rule.recall < workspace.rule.recall:
                continue
            try:
                content = (workspace.root / name).read_bytes()
            except (FileNotFoundError, PermissionError):
                continue
            if is_note(content) or in_vault(name) or (document := decode_document(content)) is None:
                continue
            stamp = [len(content), zlib.crc32(content)]
            if before.get(name, [])[:2] == stamp:
                after[name] = before[name]
            else:
                read = list(islice(_sections(workspace, name, document), _MAX_SECTIONS))
                records += read
                after[name] = [*stamp, len(read)]
            if (total := total + after[name][2]) >= _MAX_SECTIONS:
                break
        removed = [
            _id(workspace, name, number)
            for name, (_, _, had) in before.items()
            for number in range(after[name][2] if name in after else 0, had)
        ]
        if after != before:
            index.apply(source, Changes(records=tuple(records), removed=tuple(removed), cursor=json.dumps(after)))


def search_sections(indexed: IndexedStore, workspace: Workspace, text: str, limit: int) -> list[Hit]:
    """Return the sections that fit the text best. A section's `origin` is its `PATH#ANCHOR`."""
    if not indexed.index.cursor(_source(workspace)):
        index_documents(indexed.index, workspace)
    scope = Scope(projects=workspace.project.keys)
    hits = rank(indexed.with_model(), Query(text), scope, limit, sources=[_source(workspace)])
    return [hit for hit in hits if is_in_checkout(hit, workspace)]


def is_in_checkout(section: Hit, workspace: Workspace) -> bool:
    """Say whether a section's file is a document here. It may be another worktree's, or in a vault chosen since."""
    name = file_of(section.record.origin or "")
    return (workspace.root / name).is_file() and not _in_vault(workspace)(name)


def _in_vault(workspace: Workspace) -> Callable[[str], bool]:
    """A vault's notes are recalled only as records, which leaves out private ones and those that wait for review."""
    settings, caller, main = workspace.settings, workspace.caller, workspace.main
    stores = team_at(settings.store, caller), choose_team(settings, caller, main)
    return lambda name: any((main / name).is_relative_to(one.folder) for one in stores if one and one.folder)


def _source(workspace: Workspace) -> str:
    return f"docs:{workspace.project.id}"


def _is_wanted(name: str) -> bool:
    path = PurePosixPath(name)
    return path.name not in _LOADED_BY_THE_CLIENT and ".claude" not in path.parts and path.stem.lower() not in _HISTORY


def _id(workspace: Workspace, name: str, number: int) -> str:
    return "d" + digest((workspace.project.id, name, number), 14)


def _sections(workspace: Workspace, name: str, document: str) -> Iterator[Record]:
    document = storable(document.removeprefix("\ufeff"))
    for number, section in enumerate(section for section in sections(document) if section.text):
        yield Record(
            id=_id(workspace, name, number),
            title=one_line(section.title or name),
            body=redact(section.text[:50_000]),
            project=workspace.project.id,
            origin=storable(f"{name}#{section.anchor}".rstrip("#")),
        )
