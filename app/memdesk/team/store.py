"""The personal store and the team store, presented as one. A record's visibility decides which of them gets it.

Reads never reach the team store. They go to this home's copy of it, which holds only what the user wrote, accepted or
trusts. That is the one gate for hooks, tools, commands and model calls, and it lets the team store be away.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Protocol

from memdesk.config.settings import Timeouts
from memdesk.db import batches
from memdesk.db.files import hold_lock
from memdesk.local_records import LocalRecords
from memdesk.model.activity import Project
from memdesk.model.errors import ConflictError, MemdeskError
from memdesk.model.records import Changes, Record, new_id
from memdesk.repo.checkout import git
from memdesk.state import candidates, key_values, team
from memdesk.state.database import Queue, sync_writes
from memdesk.state.team import Entry
from memdesk.stores.protocol import Store, conflict_error, initial_times, next_version, read_cursor
from memdesk.team.choice import Team
from memdesk.team.review import decide, fingerprint, key_prefix
from memdesk.workspace import Workspace


class Process(Protocol):
    """What the team's modules need from the `Runtime`."""

    home: Path
    timeouts: Timeouts
    now: Callable[[], float]

    @property
    def queue(self) -> Queue: ...

    def team_store(self, workspace: Workspace, team: Team) -> Store: ...

    def last_known_project(self, workspace: Workspace) -> Project: ...

    def enqueue(self, workspace: Workspace, job: Literal["team"]) -> None: ...

    def report(
        self, area: str, problem: BaseException | str, *, quiet: bool = False, repeating: bool = False
    ) -> None: ...

    def clear_faults(self, area: str) -> None: ...


class BothStores(Store):
    def __init__(self, process: Process, workspace: Workspace, personal: Store, team: Team) -> None:
        self.process, self._workspace, self.personal, self.team = process, workspace, personal, team
        self.name, self.identity, self.abilities = f"{personal.name}+{team.name}", personal.identity, personal.abilities
        self.poll_seconds, self.edited_outside = personal.poll_seconds, personal.edited_outside
        self._queue, self._key = process.queue, team.identity

    @cached_property
    def shared(self) -> Store:
        """The team store itself. Opening it can fail, so that waits until it is needed."""
        return self.process.team_store(self._workspace, self.team)

    def next_poll(self) -> float:
        return self.personal.next_poll()

    def team_records(self, ids: Collection[str]) -> dict[str, Record]:
        return {id: one.shown for id, one in team.get_all(self._queue, self._key, ids).items() if one.shown}

    def get_all(self, record_ids: Collection[str]) -> dict[str, Record]:
        if any(one.record in record_ids for one in team.being_written(self._queue, self._key)):
            self.finish_writes()
        return self.team_records(record_ids) | _present(self.personal.get_all(record_ids).values())

    def history(self, record_id: str) -> list[Record]:
        """Of a team record, only the versions that the user wrote or accepted."""
        entry = team.get_all(self._queue, self._key, [record_id]).get(record_id)
        if not (entry and entry.shown):
            return self.personal.history(record_id)
        queued = candidates.with_key_prefix(self._queue, key_prefix(self._key, record_id))
        versions = {one.version: one for one in (*entry.known, *(c.draft for c in queued if c.status == "stored"))}
        return [versions[number] for number in sorted(versions) if number < entry.shown.version]

    def load(self, histories: Sequence[Sequence[Record]]) -> int:
        present = self.get_all([one[-1].id for one in histories])
        new = {one[-1].id: one for one in reversed(histories) if one[-1].id not in present}
        shared = {id: one for id, one in new.items() if one[-1].visibility == "team" and one[-1] not in self.local}
        self.personal.load([one for id, one in reversed(new.items()) if id not in shared])
        for batch in batches(shared.values()):
            self._write([(*one[:-1], replace(one[-1], **initial_times(one[-1]))) for one in batch])
        return len(new)

    def update_all(self, records: Sequence[Record]) -> list[Record]:
        ids = [record.id for record in records]
        before, in_team = self.get_all(ids), self.team_records(ids)
        personal, shared = [], list[Sequence[Record]]()
        for record in records:
            if (old := before.get(record.id)) is None or old.version != record.version:
                raise conflict_error(record)
            if record.id not in in_team and (record.visibility != "team" or old.visibility == "team"):
                personal.append(record)
                continue
            self._check_shareable(old, record)
            moves = old.visibility != record.visibility
            shared.append([*self.history(old.id), old, next_version(old, record)] if moves else [record])
        self.personal.update_all(personal)
        for batch in batches(shared):
            self._write(batch)
        after = self.get_all(ids)
        return [after.get(record.id, record) for record in records]

    def share(self, records: Iterable[Record]) -> None:
        """Move `team` records out of the personal store."""
        for batch in batches(records):
            self._write([[*self.personal.history(one.id), one] for one in batch])

    def purge(self, record_ids: Sequence[str], *, thorough: bool = False) -> None:
        entries = team.get_all(self._queue, self._key, record_ids)
        if shared := [id for id, one in entries.items() if one.latest]:
            if thorough:
                self.shared.purge(shared, thorough=True)
            else:
                _remove(self.shared, self.shared.get_all(shared).values())
        self._save([Entry(record=id) for id in entries])
        self.personal.purge(record_ids, thorough=thorough)
        if entries and thorough:
            self._queue.erase()

    def changes(self, cursor: str, limit: int) -> Changes:
        first, _, second = cursor.partition("\n")  # An index copied from the personal store's has only the first.
        if not (birth := key_values.get(self._queue, "team birth", 0)):
            key_values.put(self._queue, "team birth", birth := new_id())
        after, reset = read_cursor(second, birth, team.position(self._queue, self._key))
        page = self.personal.changes(first, limit)
        if reset or page.reset:
            return replace(self.changes("", limit), reset=True)
        entries = team.changed(self._queue, self._key, after, limit)
        # A record that has left one store may be in the other.
        ids = {*page.removed, *(one.id for one in page.records), *(one.record for one in entries)}
        left_team = [one.record for one in entries if not one.shown and not one.waiting]
        found = self.team_records(ids) | _present([*page.records, *self.personal.get_all(left_team).values()])
        reached = f"{page.cursor}\n{birth}:{entries[-1].position if entries else after}"
        more, removed = page.more or len(entries) == limit, tuple(ids - found.keys())
        return replace(page, records=tuple(found.values()), removed=removed, cursor=reached, more=more)

    def check(self) -> list[str]:
        try:
            problems = self.shared.check()
        except MemdeskError as error:
            problems = [f"The team store cannot be used, so its last copy is recalled. {error}"]
        return [*self.personal.check(), *problems]

    def close(self) -> None:
        """The `Runtime` closes each store."""

    def as_latest(self, records: Iterable[Record]) -> dict[str, Record | None]:
        """Return what counts of the team store's records, by id. None can stand in for a personal record."""
        found: dict[str, Any] = {one.id: self._as_team(one) for one in records}
        return found | dict.fromkeys(_present(self.personal.get_all(list(found)).values()))

    def finish_writes(self) -> None:
        """Find out what became of the writes that a killed process or an outage left unchecked."""
        with self._lock():
            self._read_back()

    def _write(self, histories: Sequence[Sequence[Record]]) -> None:
        """Save each history's last version in the store for its visibility. Earlier ones never reach the team.

        A move adds the record to one store before it removes it from the other.
        """
        with self._lock():
            self._read_back()
            records = {one[-1].id: one[-1] for one in histories}
            stored, entries = self.shared.get_all(records), team.get_all(self._queue, self._key, records)
            for *earlier, record in histories:
                entry = entries.setdefault(record.id, Entry(record=record.id))
                theirs = self._as_team(stored[record.id]) if record.id in stored else None
                _check_unchanged(entry, theirs, record)
                entry.writing, entry.own = record, entry.own or theirs is None
                entry.known += tuple(one for one in earlier if one not in entry.known and not entry.shown)
            team.save(self._queue, self._key, entries.values())
            sync_writes()
            shared = [one for one in records.values() if one.visibility == "team"]
            try:
                _put(self.shared, [[one if one.id in stored else self._signed(one)] for one in shared])
                private = [one for one in histories if one[-1].visibility != "team"]
                _put(self.personal, private)
                _remove(self.shared, [stored[one[-1].id] for one in private if one[-1].id in stored])
            except MemdeskError:
                with suppress(MemdeskError):
                    self._read_back()
                raise
            self._read_back()

    def _read_back(self) -> None:
        """Settle the unchecked writes by what the stores hold. A record that is in both stays the team's."""
        if not (entries := team.being_written(self._queue, self._key)):
            return
        ids = [one.record for one in entries]
        stored, personal = self.shared.get_all(ids), _present(self.personal.get_all(ids).values())
        for entry in entries:
            theirs = entry.latest = self._as_team(stored[entry.record]) if entry.record in stored else None
            if theirs and entry.writing and fingerprint(theirs) == fingerprint(entry.writing):
                entry.known += (theirs,)
            elif entry.record in personal and not (theirs and entry.shown):
                del personal[entry.record]
                entry.latest, entry.known = None, ()
            entry.writing = None
        _remove(self.personal, personal.values())
        self._save(entries)

    def _save(self, entries: Sequence[Entry]) -> None:
        with self._queue.transaction() as transaction:
            for entry in entries:
                decide(transaction, self._key, entry, None)
            team.save(transaction, self._key, entries)
            if any(one.waiting for one in entries):  # So that the next read queues them.
                key_values.remove(transaction, f"{self._key} state")

    def _check_shareable(self, old: Record, new: Record) -> None:
        if new.visibility != "team":
            return
        if old.visibility != "team" and new in self.local:
            raise MemdeskError(f"Record {new.id} comes from a folder that is local or off, so it cannot be shared.")
        if new.superseded_by not in (None, old.superseded_by) and not self.team_records([new.superseded_by or ""]):
            raise MemdeskError(
                f"The team reads record {new.id}, so a private record cannot supersede it. "
                "Store yours for the team, or as a new record."
            )

    def _as_team(self, record: Record) -> Record | None:
        """A note that someone wrote by hand in a team vault is the team's without saying so."""
        if self.team.folder and record.visibility == "private" and not record.author:
            return replace(record, visibility="team")
        return record if record.visibility == "team" and _present([record]) else None

    def _signed(self, record: Record) -> Record:
        """Whoever shares a record is its author. A vault and PostgreSQL fill that in themselves."""
        return replace(record, author=self._address if self.team.name == "vectros" else None)

    @cached_property
    def _address(self) -> str | None:
        return git(self._workspace.caller, self._workspace.root, "config", "user.email")

    @cached_property
    def local(self) -> LocalRecords:
        return LocalRecords(self._queue, self._workspace)

    def _lock(self) -> AbstractContextManager[None]:
        return hold_lock(self.process.home / "run" / "team.lock", 30, "The team store is being written. Try again.")


def is_shared(store: Store, record: Record) -> bool:
    """Whether teammates read a record. One from before the team store, or from a `local` folder, is not in it."""
    return bool(store.team_records([record.id])) if isinstance(store, BothStores) else record.visibility == "team"


def _check_unchanged(entry: Entry, theirs: Record | None, record: Record) -> None:
    """Refuse to overwrite what the user has not accepted, or to take a teammate's record from the team."""
    if theirs is None and entry.shown and record.visibility == "team":
        raise conflict_error(record)
    if theirs and fingerprint(theirs) not in map(fingerprint, (record, entry.shown or record)):
        raise ConflictError(
            f"The team store has a version of record {record.id} that you have not accepted. "
            "Accept it in `memdesk` first, after reopening it if you ignored it."
        )
    if theirs and record.visibility != "team" and not entry.own:
        raise MemdeskError(
            f"Record {record.id} was shared from another home, which alone can make it private. Ask there."
        )


def _put(store: Store, histories: Sequence[Sequence[Record]]) -> None:
    """Add each record, or save it over the one that has its id."""
    if histories:
        present = store.get_all([one[-1].id for one in histories])
        store.load([one for one in histories if one[-1].id not in present])
        store.update_all([replace(new, version=present[new.id].version) for *_, new in histories if new.id in present])


def _remove(store: Store, records: Collection[Record]) -> None:
    """A store that cannot erase keeps the record archived, and superseded by itself as a sign that it has left."""
    if "purge" in store.abilities:
        store.purge([one.id for one in records])
    else:
        store.update_all([replace(one, status="archived", superseded_by=one.id) for one in records])


def _present(records: Iterable[Record]) -> dict[str, Record]:
    return {one.id: one for one in records if one.superseded_by != one.id}
