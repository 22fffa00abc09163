"""The store protocol on a folder of notes."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any

from sqlalchemy import bindparam, select

from memdesk.config.caller import Caller
from memdesk.db import batches
from memdesk.db.disk import sync_to_disk
from memdesk.db.files import write_atomically
from memdesk.db.migrations import migrate
from memdesk.db.sqlite import LOCK_TIMEOUT, Database
from memdesk.model.errors import DamagedError, MemdeskError
from memdesk.model.records import Changes, Record, digest, from_row
from memdesk.stores.protocol import (
    Ability,
    IdsTakenError,
    Store,
    conflict_error,
    initial_times,
    next_version,
    read_cursor,
)
from memdesk.stores.vault.authors import Reader, may_read, written_under
from memdesk.stores.vault.files import NoteFile, read_file, read_stamp
from memdesk.stores.vault.ledger import Ledger, list_problems, live_record
from memdesk.stores.vault.notes import file_name, render
from memdesk.stores.vault.sync import Syncer
from memdesk.stores.vault.tables import SCHEMA, clock, records, versions

_BATCH = 100
_FOLDER_FILE = "folder"
_CLOCK = select(clock)
_LIVE = select(records).where(
    records.c.id.in_(bindparam("ids")), records.c.record.is_not(None), records.c.gone_at.is_(None)
)
_FEED = select(records).where(records.c.position > bindparam("last")).order_by(records.c.position).limit(bindparam("n"))


class Vault(Store):
    """The ledger knows every note. Other people's private ones are left out of whatever is read from it."""

    name = "vault"
    abilities: frozenset[Ability] = frozenset({"history", "purge"})
    poll_seconds = 0.0
    edited_outside = True

    def __init__(self, root: Path, database: Database, reader: Reader, *, team: bool, in_repository: bool) -> None:
        self.identity = f"vault:{root}"
        self._root, self._database, self._reader = root, database, reader
        self._syncer = Syncer(root, database, may_vanish=in_repository)
        self._stamped = not team
        self._last_read: tuple[int, frozenset[str], str] | None = None
        """The ledger's data version, the reader's addresses and the cursor at its end, when last read."""
        self._changed_folders: set[Path] = set()

    def get_all(self, record_ids: Collection[str]) -> dict[str, Record]:
        return {id: from_row(row.record) for ids in batches(record_ids) for id, row in self._locate(ids).items()}

    def update_all(self, records: Sequence[Record]) -> list[Record]:
        stored, author = [], self._reader.author()
        for batch in batches(records, _BATCH):
            rows = self._locate([record.id for record in batch])
            with self._writing() as ledger:
                for record in batch:
                    if record.id not in rows:
                        raise conflict_error(record)
                    stored.append(self._rewrite(ledger, rows[record.id].path, record, author))
        return stored

    def history(self, record_id: str) -> list[Record]:
        if not self._locate([record_id]):
            return []
        query = select(versions.c.record).where(versions.c.id == record_id).order_by(versions.c.version)
        with self._database.read() as db:
            earlier = [from_row(row) for row in db.scalars(query)]
        addresses = self._reader.addresses()
        return [record for record in earlier if may_read(record, addresses)]

    def writers(self, record: Record) -> list[str]:
        row = self._locate([record.id]).get(record.id)
        found = self._reader.committers(row.path) if row and from_row(row.record).version == record.version else []
        return found if found and self._locate([record.id]).get(record.id) == row else []

    def load(self, histories: Sequence[Sequence[Record]]) -> int:
        self._syncer.catch_up()
        added, author, addresses = 0, self._reader.author(), self._reader.addresses()
        rows = (row for batch in batches(histories) for row in self._rows([one[-1].id for one in batch]).values())
        if hidden := {row.id for row in rows if not may_read(from_row(row.record), addresses)}:
            raise IdsTakenError(hidden)
        for batch in batches(histories, _BATCH):
            with self._writing() as ledger:
                added += sum(self._add(ledger, [_signed(one, author) for one in history]) for history in batch)
        return added

    def purge(self, record_ids: Sequence[str], *, thorough: bool = False) -> None:
        for ids in batches(record_ids, _BATCH):
            rows = self._locate(ids)
            with self._writing() as ledger:
                for id in ids:
                    if (row := rows.get(id)) and ledger.record_at(id, row.path):
                        (self._root / row.path).unlink(missing_ok=True)
                        self._changed_folders.add((self._root / row.path).parent)
                        ledger.observe(row.path, None)
                    ledger.forget(id)
            if thorough and (copies := self._locate(ids)):  # A copy of the file takes the place of the original.
                self.purge(list(copies), thorough=True)
        if thorough:
            self._database.erase()

    def changes(self, cursor: str, limit: int) -> Changes:
        more_pending = self._syncer.advance(limit, wait=limit / 2000)
        state, addresses = self._database.data_version(), self._reader.addresses()
        if self._last_read == (state, addresses, cursor):
            return Changes(cursor=cursor, more=more_pending)
        with self._database.read() as db:
            db.exec_driver_sql("BEGIN")
            now = db.execute(_CLOCK).one()
            birth = f"{now.birth}-{digest(sorted(addresses), 8)}"  # With other addresses, the reader starts over.
            after, reset = read_cursor(cursor, birth, now.position)
            found = db.execute(_FEED, {"last": after, "n": limit}).all()
            # The page ends before a note that has changed again, or `export` would write what it used to say.
            rows = list(takewhile(lambda row: row.path not in self._syncer.pending, found))
            full = len(rows) == limit or len(rows) < len(found)
            reached = f"{birth}:{(rows[-1].position if rows else after) if full else now.position}"
            problems = tuple(list_problems(db, self._root)) if reached != cursor else None
        if not full:
            self._last_read = state, addresses, reached
        readable = {record.id: record for record in map(live_record, rows) if record and may_read(record, addresses)}
        return Changes(
            records=tuple(readable.values()),
            removed=tuple(row.id for row in rows if row.id not in readable),
            cursor=reached,
            more=full or more_pending,
            reset=reset,
            problems=problems,
        )

    def check(self) -> list[str]:
        self._syncer.catch_up(scan=True)
        with self._database.read() as db:
            return list_problems(db, self._root)

    def close(self) -> None:
        self._syncer.close()
        self._database.close()

    def _locate(self, ids: Sequence[str]) -> dict[str, Any]:
        """Return the ledger's row for each record that has a note and may be read, up to date with that file."""
        rows = self._reread(ids)
        if missing := [id for id in ids if id not in rows]:
            self._syncer.catch_up()
            rows |= self._reread(missing)
        addresses = self._reader.addresses()
        return {id: row for id, row in rows.items() if may_read(from_row(row.record), addresses)}

    def _reread(self, ids: Sequence[str]) -> dict[str, Any]:
        rows = self._rows(ids)
        return self._rows(ids) if self._syncer.reread({row.path: row.digest for row in rows.values()}) else rows

    def _rows(self, ids: Sequence[str]) -> dict[str, Any]:
        with self._database.read() as db:
            return {row.id: row for row in db.execute(_LIVE, {"ids": ids})}

    def _rewrite(self, ledger: Ledger, path: str, record: Record, author: str | None) -> Record:
        file = read_file(self._root, path)
        ledger.observe(path, file)
        old, note = ledger.record_at(record.id, path), file and file.reading[0]
        if not (file and note and old and old.version == record.version):
            raise conflict_error(record)
        if data := ledger.file_before(record, file):  # An undo, which leaves git with nothing to commit.
            new = next_version(old, record)
        else:
            new = next_version(old, replace(record, author=self._author_after(old, record, author)))
            data = render(new, path, note, stamped=self._stamped)
        if read_stamp(self._root / path) != file.stamp:
            raise conflict_error(record)
        saved = self._save(path, data, new)
        ledger.add_saved(saved, [new])
        ledger.keep_file(old, file, saved)
        return new

    def _author_after(self, old: Record, new: Record, editor: str | None) -> str | None:
        """An edit keeps the author, except that a note that is no longer shared becomes its editor's."""
        if old.visibility != "team" or new.visibility == "team":
            return old.author
        if not may_read(replace(new, author=old.author), self._reader.addresses()):
            raise MemdeskError(f"Record {old.id} is another person's, who alone can make it private. Ask them.")
        return _signed(new, editor).author

    def _add(self, ledger: Ledger, history: Sequence[Record]) -> bool:
        record = replace(history[-1], **initial_times(history[-1]))
        if ledger.is_taken(record.id):
            return False
        for digits in (6, 12, 64):
            path = file_name(record, digits=digits)
            if not os.path.lexists(self._root / path):
                ledger.forget(record.id)
                data = render(record, path, stamped=self._stamped)
                ledger.add_saved(self._save(path, data, record), [*history[:-1], record])
                return True
            ledger.observe(path, read_file(self._root, path))  # Perhaps this very record, saved just before a crash.
            if ledger.is_taken(record.id):
                return False
        raise MemdeskError(f"{self._root / path} is in the way of a new note. Rename it.")

    def _save(self, path: str, data: bytes, record: Record) -> NoteFile:
        target = self._root / path
        if target.parent.is_symlink():
            raise MemdeskError(f"{target.parent} is a link, which memdesk does not follow. Make it a folder.")
        self._changed_folders.add(target.parent)
        if not target.parent.exists():
            self._changed_folders |= {self._root, self._root.parent}
        write_atomically(target, data)
        # No later edit will leave the file with exactly this time, so its stamp can be trusted at once.
        try:
            os.utime(target, (record.updated_at, record.updated_at))
        except PermissionError:  # Only its owner may set the time.
            return NoteFile(path, "", data=data)
        file = read_file(self._root, path)
        return NoteFile(path, file.stamp if file and file.data == data else "", data=data)

    @contextmanager
    def _writing(self) -> Iterator[Ledger]:
        try:
            with self._syncer.writing(LOCK_TIMEOUT) as ledger:
                yield ledger
                while self._changed_folders:
                    sync_to_disk(self._changed_folders.pop())
        except OSError as error:
            raise MemdeskError(
                f"Cannot write to the vault at {self._root}: {error.strerror}. Check that it has room and is writable."
            ) from error


def open_vault(
    folder: Path, home: Path, caller: Caller | None = None, *, team: bool = False, in_repository: bool = False
) -> Vault:
    """Open a vault. Its folder is created by the first write. Without a caller, there is no git address.

    A `team` vault's notes hold no version or time of change, which every two edits would conflict over. One that is
    `in_repository` is empty on a branch that lacks its folder.
    """
    root = Path(os.path.realpath(folder))
    state = home.resolve() / "vaults" / digest(str(root), 12)
    database = _open_ledger(state)
    if not (state / _FOLDER_FILE).exists():
        write_atomically(state / _FOLDER_FILE, os.fsencode(root))
    return Vault(root, database, Reader(root, state, caller), team=team, in_repository=in_repository)


def used_vaults(home: Path) -> list[str]:
    """Return the `store` setting of each vault that this home has opened."""
    return [f"vault:{os.fsdecode(path.read_bytes())}" for path in home.glob(f"vaults/*/{_FOLDER_FILE}")]


def erase_from_ledgers(home: Path, is_erased: Callable[[Record], bool]) -> list[str]:
    """Erase records from every ledger, even one whose vault is out of reach. Name the notes that were left behind."""
    left = []
    for path in home.glob("vaults/*/ledger.db"):
        with closing(_open_ledger(path.parent)) as database:
            with database.write() as db:
                ledger = Ledger(db, path.parent)
                found = ledger.erase(is_erased)
                ledger.finish()
            database.erase()
        if notes := [name for name, record in found.items() if may_read(record, written_under(home))]:
            named = path.with_name(_FOLDER_FILE)
            vault = f"vault:{os.fsdecode(named.read_bytes())}" if named.exists() else "an earlier vault"
            left.append(f"{vault} ({', '.join(notes[:3])}{', …' if notes[3:] else ''})")
    return left


def _signed(record: Record, author: str | None) -> Record:
    """Give a record its writer's address. A shared one keeps the author that it has, and none hides from its writer."""
    if record.visibility == "team":
        return replace(record, author=record.author or author)
    return replace(record, author=author or (record.author if may_read(record, ()) else None))


def _open_ledger(state: Path) -> Database:
    try:
        database = Database(state / "ledger.db")
        migrate(database, SCHEMA)
    except DamagedError:
        raise MemdeskError(
            f"memdesk's ledger of the vault is damaged. Run `memdesk service stop` and delete {state}: "
            "the notes are read again, and only their earlier versions are lost."
        ) from None
    return database
