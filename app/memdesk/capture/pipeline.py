"""Capturing one session."""

import hashlib
from dataclasses import replace
from functools import partial
from pathlib import Path

from sqlalchemy import Connection

from memdesk.capture.by_rules import by_rules
from memdesk.capture.reading import STRETCH, Reading, prepare
from memdesk.claude.transcripts import read_turns
from memdesk.db.locks import hold
from memdesk.desk import Desk
from memdesk.model.activity import Capture
from memdesk.queue import progress, projects, sessions


def capture(desk: Desk, id: str) -> list[Capture]:
    name = hashlib.sha256(id.encode()).hexdigest()[:3]
    with hold(desk.home / "run" / "capture" / f"{name}.lock", 3600):
        with desk.queue.read() as db:
            session = sessions.get(db, id)
            project = session and projects.get(db, session.project)
        if not session or not project or not session.transcript:
            return []
        desk = desk.at(session.folder).as_project(project)
        path, offset, done = Path(session.transcript), session.offset, []
        while (stretch := read_turns(path, offset, STRETCH)).end != offset:
            reading = prepare(desk, path, offset, stretch)
            if reading.excerpt.turns and desk.rule.capture:
                done.append(by_rules(desk, id, reading.excerpt, partial(_advance, id, reading), whole=reading.whole))
            else:
                with desk.queue.write() as db:
                    progress.add_lines(db, (turn.uuid for turn in stretch.turns), skipped=True)
                    _advance(id, reading, db)
            offset = stretch.end
        return done


def _advance(session: str, reading: Reading, db: Connection) -> None:
    progress.add_lines(db, reading.skipped, skipped=True)
    progress.add_lines(db, (turn.uuid for turn in reading.excerpt.turns), skipped=False)
    progress.put(db, session, replace(progress.get(db, session), scanned=reading.end, gathered=0))
    sessions.change(db, session, offset=reading.end)
