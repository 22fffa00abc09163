"""Erasing history for good. The transcripts stay, so each erasure is noted, and keeps its turns from coming back."""

import math
from collections.abc import Sequence

from memdesk.history import index
from memdesk.history.following import follow, locked
from memdesk.history.index import IN_LIST, SPAN
from memdesk.history.lookup import project_of, select_sessions
from memdesk.history.ranking import TurnFilter
from memdesk.model.errors import MemdeskError
from memdesk.model.history import Filters
from memdesk.model.records import Record
from memdesk.runtime.runtime import Runtime
from memdesk.state import origins
from memdesk.workspace import Workspace

_MIN_QUOTE = 12
"""A shorter text could stand in a turn by chance."""


def erase(runtime: Runtime, workspace: Workspace, filters: Filters, *, apply: bool) -> tuple[int, int]:
    """Erase what has been said so far in a session, a project or all of them. Return how many turns and sessions."""
    if workspace.actor != "person":
        raise MemdeskError("Only a person may erase history. Ask the user to run this in a terminal.")
    since, until = filters.since or 0, math.inf if filters.until is None else filters.until
    with locked(runtime):
        with index.reading(runtime) as db:
            rows = select_sessions(runtime, workspace, db, filters)
            condition, values = TurnFilter([row.number for row in rows], since, until, None).condition
            ids = [id for (id,) in db.execute(f"SELECT id FROM all_turns WHERE {condition}", values)]
        if filters.session is not None and not rows:
            raise MemdeskError(f'History has no session "{filters.session}". Nothing was erased.')
        if apply:
            session = rows[0].id if filters.session else ""
            keys, main = ((), "") if session or filters.widen else project_of(runtime, workspace, filters.project, rows)
            erasure = origins.Erasure(session, sorted(keys), main, since, min(until, runtime.now()))
            origins.add_erasure(runtime.queue, erasure)
            _erase_turns(runtime, ids)
    return len(ids), len({id // SPAN for id in ids})


def erase_sources(runtime: Runtime, workspace: Workspace, records: Sequence[Record], *, whole_project: bool) -> None:
    """For `forget --purge`: erase the turns that hold the records' text or quotes, or all of the project's."""
    follow(runtime, workspace)
    if not index.exists(runtime):
        return
    if whole_project:
        erase(runtime, workspace, Filters(), apply=True)
    quotes = [quote for _, quote in origins.quotes(runtime.queue, [record.id for record in records])]
    texts = {" ".join(text.split()).rstrip(".") for text in (*quotes, *(record.body for record in records))}
    texts = {text for text in texts if len(text) >= _MIN_QUOTE}
    with locked(runtime):
        with index.reading(runtime) as db:
            session = f"SELECT id FROM sessions WHERE number = all_turns.id / {SPAN}"
            rows = db.execute(f"SELECT id, ({session}), at, command || ' ' || text FROM all_turns")
            found = [row[:3] for row in rows if any(map(" ".join(row[3].split()).__contains__, texts))]
        for _, session, at in found:
            origins.add_erasure(runtime.queue, origins.Erasure(session, [], "", at, math.nextafter(at, math.inf)))
        _erase_turns(runtime, [id for id, _, _ in found])


def _erase_turns(runtime: Runtime, ids: list[int]) -> None:
    with index.writing(runtime) as db:
        db.execute(f"INSERT OR IGNORE INTO erased SELECT line FROM all_turns WHERE id {IN_LIST}", [str(ids)])
        index.delete_turns(db, ids)
    index.scrub(runtime)
