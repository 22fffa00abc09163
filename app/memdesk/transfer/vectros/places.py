"""Finding the project of an old session, and giving it to the records that the session made."""

import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from memdesk.claude.transcripts import origin
from memdesk.desk import Desk
from memdesk.model.errors import ConflictError
from memdesk.model.text import count
from memdesk.queue import sessions
from memdesk.recall.library import written
from memdesk.stores.vectros import VectrosStore
from memdesk.stores.vectros.mapping import from_row, is_foreign, mapping
from memdesk.transfer.receipt import Receipt
from memdesk.transfer.vectros.runtime import Json, OldSession


class Places:
    def __init__(self, desk: Desk, old: dict[str, OldSession]) -> None:
        self._desk, self._old = desk, old
        self._desks: dict[str, Desk] = {}

    def transcript(self, session: str) -> Path | None:
        named = self._old[session].transcript if session in self._old else ""
        return Path(named) if os.path.isabs(named) and os.path.isfile(named) else self._transcripts.get(session)

    def desk(self, session: str) -> Desk | None:
        """In the session's folder, or in one of its folders that is off. None when none is known or left."""
        folders = list(self._old[session].folders) if session in self._old else []
        if (transcript := self.transcript(session)) and (began := origin(transcript)):
            folders.append(began.folder)
        with self._desk.queue.read() as db:
            known = sessions.get(db, session)
        if known and known.transcript:
            folders.append(known.folder)
        folders = list(filter(os.path.isabs, folders))
        for folder in folders:
            there = self._at(folder)
            # A worktree or subfolder may be gone while the repository around it is still there.
            enclosed = there.checkout.is_git and there.checkout.root != there.caller.user_home
            if os.path.isdir(folder) or enclosed or there.rule.off:
                return next((self._at(other) for other in folders if there.rule_inside(other).off), there)
        return None

    def _at(self, folder: str) -> Desk:
        return self._desks.setdefault(folder, self._desk.at(folder))

    @cached_property
    def _transcripts(self) -> dict[str, Path]:
        return {path.stem: path for path in self._desk.caller.claude_dir.glob("projects/*/*.jsonl")}


def assign_projects(
    desk: Desk, store: VectrosStore, rows: list[Json], old: dict[str, OldSession], places: Places, receipt: Receipt
) -> None:
    """Only records that memdesk has never tagged, so a later choice stands. What is about the user stays everywhere."""
    citing = {one.ref: session.id for session in old.values() for one in session.proposals if one.status == "stored"}
    unplaced = 0
    for row in rows:
        record = from_row(row)
        if not is_foreign(mapping(row.get("payload"))) or record.status != "active" or record.kind == "preference":
            continue
        desks = map(places.desk, filter(None, (record.session, citing.get(row["id"]))))
        if (there := next(filter(None, desks), None)) is None or there.rule.local:
            unplaced += 1
            continue
        try:
            if not receipt.dry_run:
                written(desk, [store.update(replace(record, project=there.project.key))])
            receipt.updated += 1
        except ConflictError:
            receipt.skip("changed in Vectros meanwhile, so import again to give it a project", record.title)
    if unplaced:
        receipt.notice(
            f"No project could be found for {count(unplaced, 'record')}. Such a record applies everywhere, "
            "until `memdesk edit ID --project NAME` gives it one."
        )
