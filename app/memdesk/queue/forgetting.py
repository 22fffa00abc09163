"""Taking erased records, and the talk that may quote them, out of the queue."""

import json
from collections.abc import Collection, Sequence
from dataclasses import replace

from sqlalchemy import ColumnElement, Connection, func, or_, select

from memdesk.model.candidates import RecordChange
from memdesk.model.codec import to_row
from memdesk.model.records import Record
from memdesk.queue import candidates, dispositions, tables

_c, _d, _s = tables.candidates.c, tables.dispositions.c, tables.sessions.c
_ERASED = Record(id="", title="(erased)", body="(erased)")


def forget(db: Connection, records: Sequence[Record], whole_project: str | None) -> None:
    """A prompt or a reply may quote a record anywhere, so all excerpts of those go. Other candidates stay pending."""
    ids = {record.id for record in records}
    origins = or_(_c.id.in_(select(_d.candidate).where(_among(_d.target, ids))), _c.project == whole_project)
    erased = db.execute(select(_c.id, _c.session, _c.evidence).where(origins)).all()
    gone = {row.id for row in erased}
    sessions = {row.session for row in erased} | {record.session for record in records}
    sessions.update(db.scalars(select(_s.id).where(_s.project == (whole_project or ""))))
    blank = {"draft": to_row(_ERASED), "title": _ERASED.title, "evidence": "", "context": "", "key": None}
    candidates.change_where(db, _among(_c.id, gone), status="replaced", **blank)
    candidates.change_where(db, _among(_c.session, sessions), context="")
    candidates.change_where(db, _among(_c.evidence, {row.evidence for row in erased} - {""}), evidence="")
    candidates.change_where(db, _among(_c.revises, ids), revises=None)
    db.execute(tables.dispositions.delete().where(_among(_d.target, ids) | _among(_d.candidate, gone)))
    _forget_superseded(db, ids)
    for table in (tables.servings, tables.served_records, tables.noise):
        db.execute(table.delete().where(_among(table.c.record, ids)))
    db.execute(tables.excerpts.delete().where(_among(tables.excerpts.c.session, sessions)))
    for table in (tables.staged, tables.citations):
        db.execute(table.delete())
    db.execute(tables.recalls.update().values(excerpt="", missed=[]))
    db.execute(tables.sessions.update().values(last_prompt="", last_reply=""))


def _forget_superseded(db: Connection, ids: Collection[str]) -> None:
    """A disposition keeps a copy of the record that it superseded, for undo."""
    for disposition in dispositions.where(db, func.json_array_length(_d.effects) > 1):
        kept = [e for e in disposition.effects if not (isinstance(e, RecordChange) and e.after.id in ids)]
        if len(kept) < len(disposition.effects):
            dispositions.change_effects(db, replace(disposition, effects=tuple(kept)))


def _among(column: ColumnElement[object], values: Collection[object]) -> ColumnElement[bool]:
    """One parameter however many values there are."""
    listed = func.json_each(json.dumps(list(values))).table_valued("value")
    return column.in_(select(listed.c.value))
