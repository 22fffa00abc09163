"""The console's first screen of pending candidates, read without SQLAlchemy, which is slow to import."""

import sqlite3
from contextlib import closing, suppress
from dataclasses import dataclass, field

from memdesk.config.caller import Caller
from memdesk.model.candidates import CandidateSummary
from memdesk.model.errors import MemdeskError
from memdesk.repo.checkout import checkout_of

_MAX_ROWS = 120
_PROJECT = "SELECT project FROM aliases WHERE alias = ?"
_GROUPS = (
    "SELECT project, session, count(*) FROM candidates WHERE status = 'pending' "
    "GROUP BY project, session ORDER BY project != ?, project, min(id) DESC"
)
_GROUP = (
    f"SELECT {', '.join(CandidateSummary._fields)} FROM candidates "
    "WHERE status = 'pending' AND project = ? AND session = ? ORDER BY id LIMIT ?"
)


@dataclass(frozen=True, slots=True, kw_only=True)
class FirstPage:
    project: str = ""
    """The id of the caller's project."""
    names: dict[str, str] = field(default_factory=dict)
    pending: int = 0
    headlines: list[CandidateSummary] = field(default_factory=list)


def read_first_page(caller: Caller) -> FirstPage:
    """Return an empty page on any error. `open_queue` runs next, and repairs or reports the problem."""
    uri = f"{(caller.home / 'queue.db').as_uri()}?mode=rw"
    with suppress(sqlite3.Error, MemdeskError, OSError), closing(sqlite3.connect(uri, uri=True, timeout=0)) as db:
        checkout = checkout_of(caller, caller.cwd.resolve())
        [project] = db.execute(_PROJECT, [checkout.key or checkout.place]).fetchone() or [""]
        groups = db.execute(_GROUPS, [project]).fetchall()
        rows: list[CandidateSummary] = []
        for *group, _ in groups:
            if (room := _MAX_ROWS - len(rows)) <= 0:
                break
            rows += map(CandidateSummary._make, db.execute(_GROUP, [*group, room]))
        names = dict(db.execute("SELECT id, name FROM projects"))
        return FirstPage(project=project, names=names, pending=sum(group[2] for group in groups), headlines=rows)
    return FirstPage()
