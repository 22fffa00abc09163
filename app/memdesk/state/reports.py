"""The figures for `report` and the console's dashboards. They come from running totals, so they stay quick."""

from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import date, timedelta
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, case, exists, func, literal, select

from memdesk.model.activity import Capture, Fault, ModelCall, Recall, Served, SessionReport
from memdesk.model.candidates import Actor, Disposition, Outcome
from memdesk.model.records import day_of
from memdesk.model.worth import Moment
from memdesk.state import capture_progress, dispositions, projects, servings, sessions, tables
from memdesk.state.database import reads
from memdesk.state.spend import COUNTERS
from memdesk.state.tables import build
from memdesk.text.strings import storable

Activity = Recall | Capture | ModelCall | Disposition | Fault


class DispositionSummary(NamedTuple):
    """A line of the log of dispositions."""

    id: int
    candidate: int | None
    outcome: Outcome
    actor: Actor
    title: str
    reason: str
    target: str
    verified: str
    at: float
    undone: bool
    latest: bool
    """Whether it gave its candidate its current status."""
    session: str | None
    number: int | None
    project: str | None


@reads
def latest_changes(db: Connection) -> tuple[int, int]:
    """Return the candidates' highest revision and the last disposition's id."""
    revision = db.scalar(select(func.max(tables.candidates.c.revision)))
    disposition = db.scalar(select(func.max(tables.dispositions.c.id)))
    return revision or 0, disposition or 0


@reads
def settled(
    db: Connection, *, capped: bool = False, words: str = "", limit: int | None = None
) -> list[DispositionSummary]:
    """List the dispositions, newest first. With `capped`, list only the orphan cap's that are still in effect."""
    d, c, later = tables.dispositions.c, tables.candidates.c, tables.dispositions.alias("later").c
    undo = tables.dispositions.alias("later_undo").c
    stands = (later.outcome != "undone") & ~exists().where(undo.undoes == later.id)
    is_overruled = exists().where(later.candidate == d.candidate, later.id > d.id, stands)
    latest = dispositions.IN_EFFECT & (func.coalesce(c.status, "") == d.outcome) & ~is_overruled
    own_columns = (d[name] for name in DispositionSummary._fields if name in d)
    query = select(*own_columns, ~dispositions.IN_EFFECT, latest, c.session, c.number, c.project)
    query = query.outerjoin_from(tables.dispositions, tables.candidates, c.id == d.candidate)
    searched = (d.outcome, d.title, d.actor, d.reason, d.target, func.substr(c.session, 1, 8), _project_name(c.project))
    query = query.where(d.outcome != "undone", *_match_words(words, *searched))
    if capped:
        query = query.where(d.actor == "orphan cap", latest)
    return list(map(DispositionSummary._make, db.execute(query.order_by(d.id.desc()).limit(limit))))


@reads
def served(db: Connection, record: str | None = None) -> list[Served]:
    """List the totals of every record that was ever served, most served first, or only those of `record`."""
    c = tables.served_records.c
    query = select(*(c[name] for name in Served._fields)).order_by(c.servings.desc(), c.last_at.desc())
    return list(map(Served._make, db.execute(query if record is None else query.where(c.record == record))))


@reads
def most_served(db: Connection, order: str, words: str, limit: int) -> tuple[list[Served], int]:
    """Return the top records by the column `order`, and the number of matches. `noise` omits those with none."""
    c = tables.served_records.c
    conditions = _match_words(words, c.title, c.record)
    if order == "noise":
        conditions.append(c.noise > 0)
    query = select(*(c[name] for name in Served._fields)).where(*conditions)
    rows = db.execute(query.order_by(c[order].desc(), c.servings.desc(), c.last_at.desc()).limit(limit)).all()
    counting = select(func.count()).select_from(tables.served_records).where(*conditions)
    return list(map(Served._make, rows)), len(rows) if len(rows) < limit else db.scalar(counting) or 0


@reads
def ever_served(db: Connection) -> set[str]:
    return set(db.scalars(select(tables.served_records.c.record)))


@reads
def recent_servings(db: Connection, records: list[str], now: float) -> dict[str, list[int]]:
    """Return each record's servings per day over the last days, oldest first, for sparklines."""
    c = tables.served_records.c
    days = _last_days(now, servings.RECENT_DAYS)
    rows = db.execute(select(c.record, c.recent).where(c.record.in_(records)))
    return {row.record: [row.recent.get(day, 0) for day in days] for row in rows}


@reads
def session_projects(db: Connection, ids: Collection[str]) -> dict[str, str]:
    """Map each session id to its project's name."""
    s, p = tables.sessions.c, tables.projects.c
    query = select(s.id, p.name).join_from(tables.sessions, tables.projects, s.project == p.id).where(s.id.in_(ids))
    return {row.id: row.name for row in db.execute(query)}


@reads
def daily(db: Connection, now: float, days: int) -> list[dict[str, Any]]:
    """Return the totals of each of the last days, oldest first."""
    wanted = _last_days(now, days)
    rows = {row["day"]: row for row in db.execute(select(tables.days).where(tables.days.c.day >= wanted[0])).mappings()}
    return [dict(rows.get(day) or {"day": day} | dict.fromkeys(COUNTERS, 0)) for day in wanted]


@reads
def all_time(db: Connection) -> dict[str, Any]:
    sums = (func.coalesce(func.sum(tables.days.c[name]), 0).label(name) for name in COUNTERS)
    return dict(db.execute(select(*sums)).mappings().one())


@reads
def session_reports(
    db: Connection, project: str | None = None, limit: int | None = None, words: str = ""
) -> list[SessionReport]:
    """Summarise the sessions, most recently active first. `undistilled` leaves out their transcripts."""
    c, s = tables.candidates.c, tables.sessions.c
    outcomes: dict[str, dict[str, int]] = defaultdict(dict)
    listed = sessions.list_recent(
        db, project, limit, *_match_words(words, s.id, s.host, s.last_prompt, _project_name(s.project))
    )
    counts = select(c.status, c.session, func.count())
    if len(listed) <= 2000:
        counts = counts.where(c.session.in_([session.id for session in listed])).group_by(c.session, c.status)
    else:  # Scanning the status index is quicker than looking up so many sessions.
        counts = counts.group_by(c.status, c.project, c.session)
    for status, session, number in db.execute(counts):
        outcomes[session][status] = outcomes[session].get(status, 0) + number
    names, waiting = projects.names(db), capture_progress.waiting_characters(db)
    return [
        SessionReport(
            session=one,
            project_name=names.get(one.project, ""),
            outcomes=outcomes[one.id],
            undistilled=waiting.get(one.id, 0),
        )
        for one in listed
    ]


@reads
def verdicts(db: Connection, project: str | None = None) -> dict[str, Counter[str]]:
    """Count how often each actor chose each outcome for a candidate, leaving out what was undone."""
    d, c = tables.dispositions.c, tables.candidates.c
    query = select(d.actor, d.outcome, func.count()).join(tables.candidates, c.id == d.candidate)
    if project:
        query = query.where(c.project == project)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for actor, outcome, number in db.execute(query.where(dispositions.IN_EFFECT).group_by(d.actor, d.outcome)):
        counts[actor][outcome] = number
    return dict(counts)


@reads
def tokens_given(db: Connection, project: str, since: float) -> list[tuple[str, float, int]]:
    """List each recent session in which recall ran, with its start and the tokens of the records it was given."""
    s, given = tables.sessions.c, tables.servings.c
    tokens = select(func.coalesce(func.sum(given.tokens), 0)).where(given.session == s.id).scalar_subquery()
    ran = exists().where(tables.recalls.c.session == s.id)
    query = select(s.id, s.started_at, tokens).where(s.project == project, s.seen_at >= since, ran)
    return [(id, at, number) for id, at, number in db.execute(query.order_by(s.started_at.desc()))]


@reads
def servings_by_record(db: Connection, project: str | None, record: str | None) -> dict[str, list[Moment]]:
    """List the servings that are still kept, newest first. A label is the trigger, and a guard's text the command."""
    r, s, given = tables.recalls.c, tables.sessions.c, tables.servings.c
    command = case((r.trigger == "guard", r.excerpt), else_="")
    query = select(given.record, r.session, r.at, r.trigger, command).where(r.id == given.recall)
    if project:
        query = query.where(r.session == s.id, s.project == project)
    return _by_record(db, (query.where(given.record == record) if record else query).order_by(given.id.desc()))


@reads
def relapses(db: Connection) -> dict[str, list[Moment]]:
    """For each record, list when the user repeated it after it was given. A text is the candidate's quote."""
    c, s, seen, label = tables.candidates.c, tables.sessions.c, tables.sightings.c, literal("said again")
    stands = c.relapse.is_not(None) & (c.status != "replaced")
    first = select(c.relapse, c.session, c.created_at, label, c.evidence).where(stands)
    again = select(c.relapse, s.id, s.seen_at, label, c.evidence)
    return _by_record(db, first.union_all(again.where(stands, seen.candidate == c.id, seen.session == s.id)))


@reads
def stored_times(db: Connection) -> dict[str, float]:
    """Say when each reviewed record was stored. Its `created_at` is when it was said, which may be weeks earlier."""
    d = tables.dispositions.c
    writes = (d.outcome == "stored", func.json_array_length(d.effects) > 0, dispositions.IN_EFFECT)
    return dict(db.execute(select(d.target, func.min(d.at)).where(*writes).group_by(d.target)).all())


@reads
def timeline(db: Connection, now: float, session: str | None, limit: int) -> list[Activity]:
    """List the latest activity of one session or of all, oldest first, without captures that found nothing."""

    def latest(table: Any, kind: Any, *conditions: Any) -> list[Any]:
        query = select(table).where(*conditions).order_by(table.c.id.desc()).limit(limit)
        rows = db.execute(query if session is None else query.where(table.c.session == session))
        return [build(kind, row) for row in rows.mappings()]

    found = tables.captures.c
    own = select(tables.candidates.c.id).where(tables.candidates.c.session == session)
    activity: list[Activity] = [
        *servings.recalls_where(db, *([tables.recalls.c.session == session] if session else []), limit=limit),
        *latest(tables.captures, Capture, found.proposed + found.folded + found.dropped > 0),
        *latest(tables.model_calls, ModelCall),
        *dispositions.where(db, *([tables.dispositions.c.candidate.in_(own)] if session else []), limit=limit),
        *(latest(tables.faults, Fault) if session is None else ()),
    ]
    # Sort future-dated rows first. They come from a wrong clock, and would otherwise always count as the newest.
    return sorted(activity, key=lambda one: (one.at < now + 60, one.at, one.id))[-limit:]


def _by_record(db: Connection, query: Any) -> dict[str, list[Moment]]:
    found = defaultdict(list)
    for record, *fields in db.execute(query):
        found[record].append(Moment(*fields))
    return found


def _match_words(words: str, *columns: ColumnElement[Any]) -> list[ColumnElement[bool]]:
    """Require each word to be in one of the columns, ignoring case. SQLite itself folds only ASCII."""

    def pattern(letter: str) -> str:
        if letter.isascii():
            return f"[{letter}]" if letter in "*?[" else letter.lower()
        return f"[{letter}{letter.lower()}{letter.upper()}]"

    text = func.lower(func.printf("%s " * len(columns), *columns))
    return [text.bool_op("GLOB")(f"*{''.join(map(pattern, word))}*") for word in storable(words[:1000]).split()]


def _project_name(id: ColumnElement[str]) -> ColumnElement[str]:
    return select(tables.projects.c.name).where(tables.projects.c.id == id).scalar_subquery()


def _last_days(now: float, days: int) -> list[str]:
    today = date.fromisoformat(day_of(now))
    return [(today - timedelta(days=back)).isoformat() for back in reversed(range(days))]
