"""Searching past sessions and reading their turns, as far as the caller may. Catch up first: see `following`."""

import json
import math
import shlex
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from functools import cache
from pathlib import PurePath
from typing import NamedTuple

from memdesk.config.zones import zone_of
from memdesk.history import index, pruning
from memdesk.history.index import SPAN
from memdesk.history.questions import Question, read_days, read_question
from memdesk.history.ranking import TurnFilter, list_turns, rank
from memdesk.hosts import get_host
from memdesk.model.errors import MemdeskError
from memdesk.model.history import MAX_QUERY, Filters, Found, Passage, PastSession
from memdesk.model.session_ids import is_named, short_id
from memdesk.runtime.runtime import Runtime
from memdesk.state import projects
from memdesk.text.strings import one_line
from memdesk.workspace import Workspace

WHOLE_SESSION = 10**6
"""So many `turns` around any one are all of them."""


class SessionRow(NamedTuple):
    number: int
    id: str
    host: str
    folder: str
    main: str
    project: str


def search(
    runtime: Runtime, workspace: Workspace, query: str, filters: Filters, limit: int, *, typing: bool = False
) -> Found:
    """A date in the query narrows the search, unless nothing matches then."""
    if len(query) > MAX_QUERY:
        raise MemdeskError(f"The query is over the limit of {MAX_QUERY:,} characters. Shorten it.")
    zone = zone_of(workspace.caller)
    undated, meanings = read_days(query, datetime.fromtimestamp(runtime.now(), zone).date())
    with _open(runtime, workspace, filters) as (db, sessions, among):
        among = replace(among, left_out=_asking_exchange(db, workspace))
        question, ids, notes = read_question(undated), [], []
        for days in meanings:
            since, until = (datetime.combine(max(day, date(1971, 1, 1)), time(), zone).timestamp() for day in days)
            then = replace(among, since=max(since, among.since), until=min(until, among.until))
            ids = rank(db, question, then, limit, typing=typing) if question.terms else list_turns(db, "", then, limit)
            if ids:
                notes.append(f"Searched {_describe(*days)}.")
                break
        if meanings and not ids and question.text and not question.terms:  # It asked about that time and nothing else.
            notes.append(f"Searched {_describe(*meanings[0])}.")
        elif not ids:
            if meanings:
                notes.append(f"Nothing matches {_describe(*meanings[0])}, so every date was searched.")
            question = read_question(query)
            ids = rank(db, question, among, limit, typing=typing)
            if not question.terms:
                ids = list_turns(db, question.text, among, limit)
        passages = _passages(db, sessions, ids)
    return Found([replace(one, marks=_marks(one.text, question)) for one in passages], notes)


def around(runtime: Runtime, workspace: Workspace, reference: str, turns: int) -> tuple[list[Passage], int]:
    """Return so many turns on each side of `SESSION:NUMBER`, or of a session's start, and the place of that one."""
    name, _, number = reference.rpartition(":")
    if not (name and number.isdecimal() and len(number) < 9):
        name, number = reference, ""
    with _open(runtime, workspace, Filters(session=name)) as (db, sessions, among):
        [session] = sessions.values()
        query = "SELECT id FROM turns WHERE id BETWEEN ? AND ? AND at >= ? ORDER BY at, id"
        ids = [id for (id,) in db.execute(query, (*index.id_range(session.number), among.since))]
        if (wanted := session.number * SPAN + int(number) if number else next(iter(ids), 0)) not in ids:
            raise MemdeskError(f"History no longer has that turn of session {short_id(session.id)}. Search again.")
        place = ids.index(wanted)
        near = ids[max(place - turns, 0) : place + turns + 1]
        return _passages(db, sessions, near), near.index(wanted)


def session_spans(runtime: Runtime, workspace: Workspace, filters: Filters) -> dict[str, tuple[float, float]]:
    """Return the times of each session's first and last turn."""
    query = "SELECT at FROM turns WHERE id BETWEEN ? AND ? AND at >= ? ORDER BY id {} LIMIT 1"
    with _open(runtime, workspace, filters) as (db, sessions, among):
        ends = {
            row.id: [
                at
                for order in ("ASC", "DESC")
                for (at,) in db.execute(query.format(order), (*index.id_range(number), among.since))
            ]
            for number, row in sessions.items()
        }
    return {id: (min(times), max(times)) for id, times in ends.items() if times}


def turns_with(
    runtime: Runtime, workspace: Workspace, filters: Filters, role: str, words: Sequence[str]
) -> Iterator[Passage]:
    """Yield a speaker's turns that failed or have a text, and hold one of the lower-case words, session by session."""
    holds = "EXISTS (SELECT 1 FROM json_each(?) WHERE instr(lower(command || ' ' || text), value))"
    condition = f"id BETWEEN ? AND ? AND at >= ? AND role = ? AND (failed OR text != '') AND {holds}"
    with _open(runtime, workspace, filters) as (db, sessions, among):
        for number, row in sessions.items():
            turns = index.read_turns(db, condition, [*index.id_range(number), among.since, role, json.dumps(words)])
            shown = _show(row) if turns else None
            yield from (Passage(session=shown, number=id % SPAN, turn=turn) for id, turn in turns.items() if shown)


def select_sessions(
    runtime: Runtime, workspace: Workspace, db: sqlite3.Connection, filters: Filters
) -> list[SessionRow]:
    """Apply the filters for a project and for a session. An agent gets only its own project's."""
    if workspace.actor == "agent" and (filters.widen or filters.project):
        raise MemdeskError("An agent may search only this project's history. Ask the user to search the others.")
    rows = list(map(SessionRow._make, db.execute("SELECT * FROM sessions")))
    if not filters.widen and (filters.project or not filters.session or workspace.actor == "agent"):
        keys, main = project_of(runtime, workspace, filters.project, rows)
        rows = [row for row in rows if (row.project in keys if row.project else row.main == main)]
    if (start := filters.session) is not None:
        rows = [row for row in rows if row.id == start] or [row for row in rows if start and is_named(row.id, start)]
        if len(rows) > 1:
            raise MemdeskError(f'Several sessions start with "{one_line(start)}". Give more of the id.')
    return rows


def project_of(
    runtime: Runtime, workspace: Workspace, name: str | None, rows: list[SessionRow]
) -> tuple[frozenset[str], str]:
    """Return a project's keys and main folder. One in which memdesk never ran is known by the name of its folder."""
    try:
        project = projects.find_by_name(runtime.queue, name) if name else workspace.project
    except MemdeskError:
        named = {(row.project, row.main) for row in rows if name in (PurePath(row.main).name, row.project)}
        if len({main for _, main in named}) != 1:
            raise
        return frozenset(key for key, _ in named), named.pop()[1]
    return project.keys, str(project.main if name else workspace.main)


def require_history(workspace: Workspace) -> None:
    workspace.require_recall()
    if not workspace.settings.history:
        raise MemdeskError("History is turned off. `memdesk config set history true` turns it on.")


@contextmanager
def _open(
    runtime: Runtime, workspace: Workspace, filters: Filters
) -> Iterator[tuple[sqlite3.Connection, dict[int, SessionRow], TurnFilter]]:
    require_history(workspace)
    with index.reading(runtime) as db:
        rows = select_sessions(runtime, workspace, db, filters)
        if rows and index.get_state(db)["rules"] != pruning.rules(workspace.settings):
            raise MemdeskError("A changed folder rule is still being applied to history. Try again in a moment.")
        if workspace.actor != "person" and workspace.has_stricter_folders:
            rules = {folder: workspace.at(folder).rule for folder in {row.folder for row in rows}}
            rows = [row for row in rows if rules[row.folder].recall and rules[row.folder].local <= workspace.rule.local]
        if filters.session is not None and not rows:
            raise MemdeskError(f'History has no session "{one_line(filters.session)}". It may have been erased.')
        sessions = {row.number: row for row in rows}
        if filters.file:
            sessions = {number: sessions[number] for number in _touching(db, filters.file) & sessions.keys()}
        since = max(filters.since or 0, runtime.now() - workspace.settings.history_days * pruning.DAY)
        until = math.inf if filters.until is None else filters.until
        yield db, sessions, TurnFilter(sessions, since, until, filters.speaker)


def _touching(db: sqlite3.Connection, file: str) -> set[int]:
    fits = "instr('/' || file || '/', '/' || ?1 || '/') OR '/' || file GLOB '*/' || ?1"
    rows = db.execute(f"SELECT DISTINCT id / {SPAN} FROM turns WHERE file != '' AND ({fits})", [file.strip("/")])
    return {number for (number,) in rows}


def _asking_exchange(db: sqlite3.Connection, workspace: Workspace) -> tuple[int, int]:
    """Return the ids from the caller's own latest prompt on, which would be the best match for its own question."""
    row = db.execute("SELECT number FROM sessions WHERE id = ?", [workspace.caller.session]).fetchone()
    first, last = index.id_range(row[0] if row else 0)
    query = "SELECT max(id) FROM turns WHERE id BETWEEN ? AND ? AND role = 'user'"
    return db.execute(query, (first, last)).fetchone()[0] or last, last


def _show(row: SessionRow) -> PastSession:
    resume = f"cd {shlex.quote(row.folder)} && {shlex.join(get_host(row.host).resume_command(row.id))}"
    return PastSession(id=row.id, host=row.host, folder=row.folder, project=PurePath(row.main).name, resume=resume)


def _passages(db: sqlite3.Connection, sessions: dict[int, SessionRow], ids: list[int]) -> list[Passage]:
    turns, show = index.read_turns(db, f"id {index.IN_LIST}", [str(ids)]), cache(_show)
    return [Passage(session=show(sessions[id // SPAN]), number=id % SPAN, turn=turns[id]) for id in ids]


def _marks(text: str, question: Question) -> tuple[str, ...]:
    """A term is a stem, and so nearly always the start of the word that it came from."""
    text, terms = text.lower(), question.terms or [question.text.lower()]
    starts = (term if term in text or len(term) < 4 else term[:-1] for term in terms)
    return tuple(start for start in starts if start and start in text)


def _describe(first: date, after: date) -> str:
    return f"{first:%A} {first}" if (after - first).days == 1 else f"{first} to {after - timedelta(1)}"
