"""Automatic session notes: a summary of a working session, from its trace and with no model call."""

from pathlib import Path

from memdesk.claude.brief import read_brief
from memdesk.claude.transcripts import tail_turns
from memdesk.desk import Desk
from memdesk.model.activity import Session
from memdesk.model.candidates import Candidate
from memdesk.model.text import one_line
from memdesk.queue import candidates, marks, progress
from memdesk.review.intake import draft

_TAIL_BYTES = 2**20


def propose_note(desk: Desk, session: Session) -> None:
    """At most one for a session, and none for one of which capture passed over any part."""
    settings, path = desk.settings, Path(session.transcript)
    if not settings.auto_notes or not desk.rule.capture:
        return
    key, mark = f"note of {session.id}", f"last note in {desk.project.id}"
    last = max([session.seen_at, *(turn.at for turn in tail_turns(path, _TAIL_BYTES))])
    with desk.queue.read() as db:
        due = marks.is_due(db, mark, last, settings.auto_note_gap_minutes * 60)
        if not due or candidates.with_key(db, key) or progress.get(db, session.id).was_paused:
            return
    minutes = (last - session.started_at) / 60
    if minutes < settings.auto_note_minutes:
        return
    brief = read_brief(path, desk.checkout.root)
    if not brief.goal or any(words.casefold() in brief.goal.casefold() for words in settings.auto_note_excludes):
        return
    parts = {
        "Goal": [brief.goal],
        "Then asked": brief.requests,
        "Files edited": brief.files_edited,
        "Still failing": [f"{one.command} ({one.error})" for one in brief.failed_commands if not one.passed_later],
        "Open": brief.open_tasks,
        "Length": [f"{minutes:.0f} minutes"],
    }
    body = "\n".join(f"{label}: {'; '.join(items)}" for label, items in parts.items() if items)
    record = draft(desk, body, title=f"Session: {one_line(brief.goal, 80)}", kind="session", session=session.id)
    note = Candidate(
        session=session.id,
        project=desk.project.id,
        draft=record,
        evidence=brief.goal,
        source="notes",
        key=key,
        created_at=desk.now(),
    )
    with desk.queue.write() as db:
        candidates.add(db, note)
        marks.put(db, mark, last)
