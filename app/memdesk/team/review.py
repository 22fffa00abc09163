"""Putting what teammates wrote before the user, and working out which version of a record the user stands behind.

A teammate's version is a candidate whose key holds a fingerprint of its content. Storing that candidate accepts the
content, so the queue's own undo, reopen and log apply, and any other content waits again.
"""

import re
from dataclasses import replace

from memdesk.model.activity import Project, Session
from memdesk.model.candidates import TEAM, Candidate
from memdesk.model.records import FIELDS, Record, digest
from memdesk.state import candidates, projects, sessions
from memdesk.state.database import Queue, Transaction
from memdesk.state.team import Entry
from memdesk.text.strings import one_line
from memdesk.workspace import Workspace

_PLAIN_ID = re.compile(r"m?[0-9a-f-]{1,36}")
_REVIEWED = tuple(
    name for name in FIELDS if name not in ("author", "status", "superseded_by", "version", "created_at", "updated_at")
)


def fingerprint(record: Record) -> str:
    """Hash the fields that the user reviews: all but the status, the author and what the store counts or dates."""
    return digest([getattr(record, name) for name in _REVIEWED], 32)


def key_prefix(store: str, id: str) -> str:
    return f"{store} {digest(id, 32)} "


def decide(transaction: Transaction, store: str, entry: Entry, inbox: "Inbox | None", *, trusted: bool = False) -> None:
    """Set the version that the entry shows, and make its latest version the only one that waits for review.

    While a change waits or is ignored, the last accepted version stays. An archiving or a deletion applies at once.
    """
    latest, prefix = entry.latest, key_prefix(store, entry.record)
    queued = {one.key: one for one in candidates.with_key_prefix(transaction, prefix)}
    accepted = [*entry.known, *(one.draft for one in queued.values() if one.status == "stored")]
    accepted = sorted((one for one in accepted if one.visibility == "team"), key=lambda one: one.version)
    last, key = accepted[-1] if accepted else None, latest and prefix + fingerprint(latest)
    same = next((one for one in reversed(accepted) if prefix + fingerprint(one) == key), None)
    if key and latest and same and latest.status == "active" and same.status != "active":
        # Only the user revives what they retired.
        key, same = f"{key} after {same.version}", None
    is_settled = key in queued and queued[key].status != "pending"
    needs_yes = any(one.pinned or one.guard for one in (latest, last) if one)
    if latest and trusted and not (same or is_settled or needs_yes):
        entry.known, same = (*entry.known, latest), latest
    entry.shown = None
    if latest and (base := same or last):
        # The author and the successor are free text too, so only the accepted author and a plain id pass.
        successor = latest.superseded_by if _PLAIN_ID.fullmatch(latest.superseded_by or "") else base.superseded_by
        status = latest.status if same or latest.status != "active" else base.status
        entry.shown = replace(latest if same else base, author=base.author, status=status, superseded_by=successor)
    entry.waiting = bool(latest and not same and latest.status == "active")
    outdated = (one for one in queued.values() if one.status == "pending" and not (entry.waiting and one.key == key))
    candidates.withdraw(transaction, outdated)
    if inbox and latest and key and entry.waiting and key not in queued:
        inbox.add(transaction, key, latest, last)


class Inbox:
    """Queues teammates' records under their projects. One of a project that is not on this machine is passed over."""

    def __init__(self, queue: Queue, workspace: Workspace, here: Project, now: float) -> None:
        self._now = now
        usable = (one for one in projects.list_all(queue) if not workspace.at(one.main).rule.local)
        self.projects: dict[str | None, Project] = {key: one for one in usable for key in one.keys}
        self.projects[None] = here

    def add(self, transaction: Transaction, key: str, record: Record, before: Record | None) -> None:
        if not (project := self.projects.get(record.project)):
            return
        now, id = self._now, f"{digest((TEAM, project.id), 8)}-{TEAM}"
        session = Session(id=id, project=project.id, folder=str(project.main), started_at=now, seen_at=now)
        sessions.add(transaction, replace(session, ended_at=now))
        candidate = Candidate(session=id, project=project.id, draft=record, source=TEAM, key=key, created_at=now)
        candidates.add(
            transaction, replace(candidate, evidence=diff(before, record), revises=before.id if before else None)
        )


def diff(old: Record | None, new: Record) -> str:
    """List the lines that were removed and added, of every field that an agent could be shown."""
    from rapidfuzz.distance import Indel  # difflib is quadratic, and a teammate chooses the text.

    before, after = _lines(old) if old else [], _lines(new)
    changes = Indel.editops(before, after)
    removed = (f"- {before[one.src_pos]}" for one in changes if one.tag == "delete")
    return "\n".join([*removed, *(f"+ {after[one.dest_pos]}" for one in changes if one.tag == "insert")])


def _lines(record: Record) -> list[str]:
    fields = {name: getattr(record, name) for name in _REVIEWED if name not in ("body", "visibility")}
    fields["status"] = record.status != "active" and record.status
    texts = {name: ", ".join(value) if isinstance(value, tuple) else value for name, value in fields.items() if value}
    return [*record.body.splitlines(), *(f"{name}: {one_line(str(text), 10**6)}" for name, text in texts.items())]
