"""A session as an agent or its user asks about it: its brief, its summary, and feedback on what it was served."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import func, select

from memdesk.agents.access import require_recall
from memdesk.claude.brief import Brief, read_brief
from memdesk.desk import Desk
from memdesk.model.activity import Feedback, Session
from memdesk.model.codec import iso
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Record
from memdesk.queue import projects, servings, sessions
from memdesk.queue.tables import candidates
from memdesk.recall.library import current_index
from memdesk.recall.search import fetch, listed

_MOST_LISTED = 50


@dataclass(frozen=True, slots=True, kw_only=True)
class Summary:
    session: str
    project: str
    started_at: str
    last_seen_at: str
    ended: bool
    prompts: int
    spend: float
    brief: Brief | None
    """None for an agent in another session."""
    recalled: list[dict[str, str]]
    stored: list[dict[str, str]]
    candidates: dict[str, int]
    """Counted by status. Their text is for the reviewer."""


def session_of(desk: Desk, given: str | None) -> Session:
    """The one named, else the caller's own, else the project's latest. An agent gets its own project's only."""
    project = desk.project.id
    with desk.queue.read() as db:
        if name := given or desk.caller.session:
            session = sessions.resolve(db, name)
        elif latest := [one for one in sessions.listed(db, project, 50) if one.transcript or one.prompts]:
            session = latest[0]
        else:
            raise MemdeskError("This project has had no session yet. Run `memdesk init`, then start Claude Code here.")
    if desk.actor == "agent" and session.project != project and session.id != desk.caller.session:
        raise MemdeskError(f"Session {session.id[:8]} is of another project. Name one of this project's.")
    desk.at(session.folder).require_on()
    return session


def brief_of(desk: Desk, session: Session) -> Brief:
    if _is_anothers(desk, session):
        raise MemdeskError(
            f"Another session's talk is unreviewed. `memdesk summary {session.id[:8]}` shows what it left."
        )
    return read_brief(Path(session.transcript), desk.at(session.folder).checkout.root)


def summary_of(desk: Desk, session: Session) -> Summary:
    require_recall(desk)
    there, c = desk.in_project(session.project), candidates.c
    with desk.queue.read() as db:
        outcomes = db.execute(select(c.status, func.count()).where(c.session == session.id).group_by(c.status)).all()
        served, names = sorted(servings.served_to(db, session.id)), projects.names(db)
    scope = there.scope(statuses=frozenset())
    recalled = filter(None, map(current_index(there, model=False).get, served))
    return Summary(
        session=session.id,
        project=names.get(session.project, ""),
        started_at=iso(session.started_at),
        last_seen_at=iso(session.seen_at),
        ended=session.ended_at is not None,
        prompts=session.prompts,
        spend=round(session.spend, 4),
        brief=None if _is_anothers(desk, session) else brief_of(desk, session),
        recalled=_headlines(filter(scope.admits, recalled)),
        stored=_headlines(listed(there, there.scope(session=session.id), _MOST_LISTED)),
        candidates={row[0]: row[1] for row in outcomes},
    )


def give_feedback(desk: Desk, reference: str, feedback: Feedback | None, session: str | None) -> Record:
    """On the record's latest serving: in the session named, else in the caller's own, else in any."""
    require_recall(desk)
    record = fetch(desk, reference, desk.scope(statuses=frozenset()))
    within = session_of(desk, session).id if session or desk.caller.session else None
    with desk.queue.write() as db:
        if (serving := servings.latest_serving(db, record.id, within)) is None:
            where = f" in session {within[:8]}" if within else ""
            raise MemdeskError(f"Record {record.id} was not served{where}. `memdesk summary` lists those that were.")
        servings.give_feedback(db, serving, feedback)
    return record


def _is_anothers(desk: Desk, session: Session) -> bool:
    return desk.actor == "agent" and desk.caller.session not in (None, session.id)


def _headlines(records: Iterable[Record]) -> list[dict[str, str]]:
    return [{"id": record.id, "title": record.title, "kind": record.kind} for record in records]
