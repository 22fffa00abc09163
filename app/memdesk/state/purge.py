"""Deleting from the queue: every trace of purged records, and old activity."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from sqlalchemy import ColumnElement, Connection, Table, func, literal_column, or_, select

from memdesk.db import batches
from memdesk.model.candidates import RecordChange
from memdesk.model.records import Record, to_row
from memdesk.state import candidates, dispositions, tables
from memdesk.state.database import Queue, writes
from memdesk.text.words import terms

_c, _d, _s = tables.candidates.c, tables.dispositions.c, tables.sessions.c
_ERASED = Record(id="", title="(erased)", body="(erased)")
_ROW_ID: ColumnElement[int] = literal_column("rowid")
_EMPTY_AFTER_DAYS = 7
_ROWS_PER_TRANSACTION = 5000
"""Small enough that no hook waits for `reap`."""


@writes
def forget(db: Connection, records: Sequence[Record], whole_project: str | None) -> None:
    """Erase the records, and the candidates they came from, from every table. Other candidates stay pending.

    A prompt or a reply could quote a record, so the saved text of those is erased too.
    """
    ids = {record.id for record in records}
    origins = or_(_c.id.in_(select(_d.candidate).where(_is_in(_d.target, ids))), _c.project == whole_project)
    erased = db.execute(select(_c.id, _c.session, _c.evidence).where(origins)).all()
    erased_ids = {row.id for row in erased}
    sessions = {row.session for row in erased} | {record.session for record in records}
    sessions.update(db.scalars(select(_s.id).where(_s.project == (whole_project or ""))))
    blank = {"draft": to_row(_ERASED), "title": _ERASED.title, "evidence": "", "context": "", "key": None}
    candidates.change_where(db, _is_in(_c.id, erased_ids), status="replaced", **blank)
    candidates.change_where(db, _is_in(_c.session, sessions), context="")
    candidates.change_where(db, _is_in(_c.evidence, {row.evidence for row in erased} - {""}), evidence="")
    candidates.change_where(db, _is_in(_c.revises, ids), revises=None)
    db.execute(tables.dispositions.delete().where(_is_in(_d.target, ids) | _is_in(_d.candidate, erased_ids)))
    _forget_superseded(db, ids)
    for table in (tables.servings, tables.served_records, tables.noise):
        db.execute(table.delete().where(_is_in(table.c.record, ids)))
    _forget_noise(db, records)
    db.execute(tables.excerpts.delete().where(_is_in(tables.excerpts.c.session, sessions)))
    for table in (tables.staged, tables.citations):
        db.execute(table.delete())
    for prefix in ("gone symbols ", "repeat "):
        db.execute(tables.marks.delete().where(tables.marks.c.key.startswith(prefix)))
    db.execute(tables.recalls.update().values(excerpt="", missed=[]))
    db.execute(tables.sessions.update().values(last_prompt="", last_reply=""))


def reap(
    queue: Queue, now: float, activity_days: int, size_of: Callable[[str, str], int], *, apply: bool
) -> dict[str, int]:
    """Delete old activity and empty sessions, and count them by name. Without `apply`, only count them.

    `size_of` takes a host's name and a transcript.
    """
    old = now - activity_days * 86_400
    # A session that is still in use keeps its servings, or it would be given the same records again.
    in_use = select(_s.id).where(_s.seen_at >= old)
    stale = (tables.recalls.c.at < old) & tables.recalls.c.session.not_in(in_use)
    empty = _empty_sessions(queue, now, size_of)
    expired: dict[str, tuple[Table, ColumnElement[bool]]] = {
        "servings": (tables.servings, tables.servings.c.recall.in_(select(tables.recalls.c.id).where(stale))),
        "recalls": (tables.recalls, stale),
        "captures": (tables.captures, tables.captures.c.at < old),
        "model calls": (tables.model_calls, tables.model_calls.c.at < old),
        "faults": (tables.faults, tables.faults.c.at < old),
        "undelivered second passes": (tables.staged, tables.staged.c.session.not_in(in_use)),
        "expired scratch values and marks": (tables.marks, tables.marks.c.expires_at < now),
        "empty sessions": (tables.sessions, _s.id.in_(empty)),
    }
    if not apply:
        return {name: len(_row_ids(queue, table, which)) for name, (table, which) in expired.items()}
    _delete(queue, tables.progress, tables.progress.c.session.in_(empty))
    return {name: _delete(queue, table, which) for name, (table, which) in expired.items()}


def _forget_noise(db: Connection, records: Sequence[Record]) -> None:
    """Erase the prompts that were kept with feedback on other records, if they share a word with these."""
    noise, held = tables.noise, {term for record in records for term in terms(f"{record.title}\n{record.body}")}
    quoting = [row.serving for row in db.execute(select(noise)) if held.intersection(terms(row.prompt))]
    db.execute(noise.delete().where(_is_in(noise.c.serving, quoting)))


def _forget_superseded(db: Connection, ids: Collection[str]) -> None:
    """Erase the copies of superseded records that dispositions keep for undo."""
    for disposition in dispositions.where(db, func.json_array_length(_d.effects) > 1):
        kept = [e for e in disposition.effects if not (isinstance(e, RecordChange) and e.after.id in ids)]
        if len(kept) < len(disposition.effects):
            dispositions.rewrite_effects(db, replace(disposition, effects=tuple(kept)))


def _is_in(column: ColumnElement[object], values: Collection[object]) -> ColumnElement[bool]:
    """Like `column.in_`, but with one SQL parameter, since SQLite limits their number."""
    listed = func.json_each(json.dumps(list(values))).table_valued("value")
    return column.in_(select(listed.c.value))


def _empty_sessions(queue: Queue, now: float, size_of: Callable[[str, str], int]) -> list[str]:
    """List the sessions that never had a prompt, a serving, a candidate or a cost, and have nothing to capture."""
    unused = ~or_(_s.prompts > 0, _s.hits > 0, _s.last_number > 0, _s.spend > 0, _s.offset > 0)
    query = select(_s.id, _s.host, _s.transcript).where(unused, _s.seen_at < now - _EMPTY_AFTER_DAYS * 86_400)
    with queue.read() as db:
        rows = db.execute(query).all()
    return [id for id, host, path in rows if not size_of(host, path)][:30_000]


def _row_ids(queue: Queue, table: Table, which: ColumnElement[bool]) -> Sequence[int]:
    with queue.read() as db:
        return db.scalars(select(_ROW_ID).select_from(table).where(which)).all()


def _delete(queue: Queue, table: Table, which: ColumnElement[bool]) -> int:
    ids = _row_ids(queue, table, which)
    for batch in batches(ids, _ROWS_PER_TRANSACTION):
        with queue.write() as db:
            db.execute(table.delete().where(_ROW_ID.in_(batch)))
    return len(ids)
