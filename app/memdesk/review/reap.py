"""Pruning old activity and empty sessions. Candidates, dispositions, records and the totals always stay."""

from sqlalchemy import ColumnElement, Table, func, literal_column, or_, select

from memdesk.db.batching import batches
from memdesk.desk import Desk
from memdesk.queue.marks import swap
from memdesk.queue.sessions import transcript_size
from memdesk.queue.tables import captures, faults, marks, model_calls, progress, recalls, servings, sessions, staged

_EMPTY_AFTER_DAYS = 7
_AT_ONCE = 5000
"""Rows in one transaction, so that no hook waits for the reaper."""


def reap_routinely(desk: Desk) -> None:
    """The background job. It takes what was already old at its last turn, so one wrong look at the clock costs none."""
    with desk.queue.write() as db:
        before = swap(db, "reaped", desk.now())
    reap(desk, apply=True, as_of=min(before, desk.now()))


def reap(desk: Desk, *, apply: bool, as_of: float | None = None) -> dict[str, int]:
    """The receipt: how many of each thing go. Without `apply`, nothing changes."""
    now = as_of or desk.now()
    old = now - desk.settings.activity_days * 86_400
    # A session that is still in use keeps its servings, or it would be given the same records again.
    in_use = select(sessions.c.id).where(sessions.c.seen_at >= old)
    stale = (recalls.c.at < old) & recalls.c.session.not_in(in_use)
    empty = _empty_sessions(desk, now)
    doomed: dict[str, tuple[Table, ColumnElement[bool]]] = {
        "servings": (servings, servings.c.recall.in_(select(recalls.c.id).where(stale))),
        "recalls": (recalls, stale),
        "captures": (captures, captures.c.at < old),
        "model calls": (model_calls, model_calls.c.at < old),
        "faults": (faults, faults.c.at < old),
        "undelivered second passes": (staged, staged.c.session.not_in(in_use)),
        "expired scratch values and marks": (marks, marks.c.expires_at < now),
        "empty sessions": (sessions, sessions.c.id.in_(empty)),
    }
    if apply:
        _delete(desk, progress, progress.c.session.in_(empty))
    return {name: (_delete if apply else _count)(desk, table, which) for name, (table, which) in doomed.items()}


def _empty_sessions(desk: Desk, now: float) -> list[str]:
    """Those that never had a prompt, a serving, a candidate or a cost, and have no transcript left to capture."""
    s = sessions.c
    unused = ~or_(s.prompts > 0, s.hits > 0, s.last_number > 0, s.spend > 0, s.offset > 0)
    query = select(s.id, s.transcript).where(unused, s.seen_at < now - _EMPTY_AFTER_DAYS * 86_400)
    with desk.queue.read() as db:
        rows = db.execute(query).all()
    return [id for id, path in rows if not transcript_size(path)][:30_000]


def _count(desk: Desk, table: Table, which: ColumnElement[bool]) -> int:
    with desk.queue.read() as db:
        return db.scalar(select(func.count()).select_from(table).where(which)) or 0


def _delete(desk: Desk, table: Table, which: ColumnElement[bool]) -> int:
    rowid: ColumnElement[int] = literal_column("rowid")
    with desk.queue.read() as db:
        rows = db.scalars(select(rowid).select_from(table).where(which)).all()
    for batch in batches(rows, _AT_ONCE):
        with desk.queue.write() as db:
            db.execute(table.delete().where(rowid.in_(batch)))
    return len(rows)
