"""Noticing that a documented lesson is no longer in its document."""

import re
from collections.abc import Collection
from functools import cache
from pathlib import Path

from memdesk.desk import Desk
from memdesk.model.candidates import Disposition, FileChange
from memdesk.model.errors import MemdeskError
from memdesk.queue import candidates, dispositions
from memdesk.queue.tables import dispositions as table
from memdesk.review.documents import locate, read_document, verify_place

_LEAD = re.compile(r"\A\s*(?:## .*\s+)?[-*+] ")
"""The heading and the list marker that were added with a lesson."""


def vanished(desk: Desk, ids: Collection[int]) -> set[int]:
    """Those of these dispositions whose text, or whose cited place, is gone. Text may be moved and wrapped anew."""

    @cache
    def text_of(path: Path) -> str:
        return _flat(read_document(path))

    def stands(one: Disposition) -> bool:
        there = desk.at(one.folder)
        if one.candidate and not there.folder.is_dir():  # A worktree that has since been merged and removed.
            with desk.queue.read() as db:
                candidate = candidates.get(db, one.candidate)
            there = desk.in_project(candidate.project) if candidate else there
        try:
            for effect in one.effects:
                if isinstance(effect, FileChange):
                    return _flat(_LEAD.sub("", effect.text)) in text_of(locate(there, one.target)[0])
            return bool(verify_place(there, one.target))
        except (MemdeskError, OSError):
            return False

    with desk.queue.read() as db:
        documented = dispositions.where(db, table.c.id.in_(ids), table.c.outcome == "documented")
    return {one.id for one in documented if not stands(one)}


def _flat(text: str) -> str:
    return " ".join(text.split())
