"""The records that recall injected, and people's feedback on them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, func, select

from memdesk.model.activity import Feedback, Recall, Serving
from memdesk.model.errors import MemdeskError
from memdesk.model.records import day_of
from memdesk.state import sessions, spend
from memdesk.state.database import reads, writes
from memdesk.state.tables import build, noise, recalls, served_records, servings, staged, values

RECENT_DAYS = 14

_IN_SESSION = select(servings.c.record, servings.c.tokens).where(servings.c.session == bindparam("session"))
_IN_CONTEXT = _IN_SESSION.where(servings.c.context == bindparam("context"))
_TOTAL = select(served_records).where(served_records.c.record == bindparam("record"))
_PUT_TOTAL = served_records.insert().prefix_with("OR REPLACE")
_ADD_RECALL, _ADD_SERVING = recalls.insert(), servings.insert()
_NOISE = select(noise.c.record, noise.c.prompt).order_by(noise.c.serving.desc()).limit(500)
_STAGED = select(staged).where(staged.c.session == bindparam("session"))


@writes
def add(db: Connection, recall: Recall) -> None:
    id = db.execute(_ADD_RECALL, values(recalls, recall, missed=[asdict(miss) for miss in recall.missed])).lastrowid
    earlier = served_to(db, recall.session) if recall.served else {}
    for serving in recall.served:
        db.execute(_ADD_SERVING, values(servings, serving, recall=id, session=recall.session, context=recall.context))
        _add_to_total(db, serving, recall.at, first_in_session=serving.record not in earlier)
    counts = {"prompts": int(recall.trigger == "prompt"), "injections": int(bool(recall.served))}
    sessions.increment(db, recall.session, hits=len(recall.served), **counts)
    spend.add_to_day(db, recall.at, servings=len(recall.served), tokens=sum(s.tokens for s in recall.served), **counts)


@reads
def served_to(db: Connection, session: str, context: str | None = None) -> dict[str, int]:
    """Return the tokens of each record that was injected into one of a session's contexts, or into any."""
    rows = db.execute(_IN_SESSION if context is None else _IN_CONTEXT, {"session": session, "context": context})
    return dict(rows.all())


@reads
def usefulness(db: Connection, limit: int) -> dict[str, int]:
    """Score the most served records by the sessions that got them and by people's feedback."""
    c = served_records.c
    query = select(c.record, c.sessions + 5 * c.helpful - 10 * c.noise).order_by(c.sessions.desc()).limit(limit)
    return dict(db.execute(query).all())


@reads
def first_served(db: Connection, session: str) -> dict[str, float]:
    """Return the time at which the session was first given each record."""
    query = select(servings.c.record, func.min(recalls.c.at)).join(recalls, recalls.c.id == servings.c.recall)
    query = query.where(servings.c.session == session).group_by(servings.c.record)
    return {row[0]: row[1] for row in db.execute(query)}


def recalls_where(db: Connection, *conditions: ColumnElement[bool], limit: int) -> list[Recall]:
    """List the matching recalls with their servings, newest first."""
    rows = db.execute(select(recalls).where(*conditions).order_by(recalls.c.id.desc()).limit(limit)).mappings().all()
    served = defaultdict(list)
    query = select(servings).where(servings.c.recall.in_([row["id"] for row in rows])).order_by(servings.c.id)
    for row in db.execute(query).mappings():
        served[row["recall"]].append(_from_row(row))
    return [
        build(Recall, row, served=tuple(served[row["id"]]), missed=tuple(map(_from_row, row["missed"]))) for row in rows
    ]


@reads
def latest_serving(db: Connection, record: str, session: str | None = None) -> int | None:
    query = select(servings.c.id).where(servings.c.record == record).order_by(servings.c.id.desc()).limit(1)
    found: int | None = db.scalar(query if session is None else query.where(servings.c.session == session))
    return found


@writes
def give_feedback(db: Connection, serving: int, feedback: Feedback | None) -> Feedback | None:
    """Set the feedback on a serving, or clear it with None. Returns the feedback that it had before."""
    query = select(servings.c.record, servings.c.feedback, recalls.c.excerpt).where(servings.c.id == serving)
    row = db.execute(query.join_from(servings, recalls, servings.c.recall == recalls.c.id)).first()
    if row is None:
        raise MemdeskError("That serving has been pruned. Give feedback on a more recent one.")
    db.execute(servings.update().where(servings.c.id == serving).values(feedback=feedback))
    changes = {word: int(feedback == word) - int(row.feedback == word) for word in ("helpful", "noise")}
    totals = {word: served_records.c[word] + change for word, change in changes.items()}
    db.execute(served_records.update().where(served_records.c.record == row.record).values(totals))
    db.execute(noise.delete().where(noise.c.serving == serving))
    if feedback == "noise" and row.excerpt:
        db.execute(noise.insert(), {"serving": serving, "record": row.record, "prompt": row.excerpt})
    before: Feedback | None = row.feedback
    return before


@reads
def noise_prompts(db: Connection) -> dict[str, list[str]]:
    prompts = defaultdict(list)
    for record, prompt in db.execute(_NOISE):
        prompts[record].append(prompt)
    return dict(prompts)


@writes
def stage(db: Connection, session: str, records: Sequence[str], query: str) -> None:
    """Leave records for the session's next hook to inject."""
    db.execute(staged.insert().prefix_with("OR REPLACE"), {"session": session, "records": records, "query": query})


@reads
def staged_for(db: Connection, session: str) -> tuple[list[str], str]:
    row = db.execute(_STAGED, {"session": session}).first()
    return (row.records, row.query) if row else ([], "")


@writes
def unstage(db: Connection, session: str) -> None:
    db.execute(staged.delete().where(staged.c.session == session))


def _add_to_total(db: Connection, serving: Serving, at: float, *, first_in_session: bool) -> None:
    old = db.execute(_TOTAL, {"record": serving.record}).mappings().first()
    first = {"record": serving.record, "servings": 0, "sessions": 0, "tokens": 0, "recent": {}}
    total: dict[str, Any] = dict(old or first)
    recent = total["recent"] | {day_of(at): total["recent"].get(day_of(at), 0) + 1}
    total |= {
        "title": serving.title,
        "servings": total["servings"] + 1,
        "sessions": total["sessions"] + first_in_session,
        "tokens": total["tokens"] + serving.tokens,
        "last_at": at,
        "recent": dict(sorted(recent.items())[-RECENT_DAYS:]),
    }
    db.execute(_PUT_TOTAL, total)


def _from_row(row: Mapping[Any, Any]) -> Serving:
    return build(Serving, row, words=tuple(row["words"]))
