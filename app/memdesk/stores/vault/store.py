"""The store protocol on a folder of notes."""

import hashlib
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from sqlalchemy import bindparam, select

from memdesk.db.files import write_atomically
from memdesk.db.migrations import migrate
from memdesk.db.sqlite import WAIT, Database
from memdesk.model.codec import from_row
from memdesk.model.errors import ConflictError, DamagedError, MemdeskError
from memdesk.model.records import Changes, Record
from memdesk.stores.protocol import Ability
from memdesk.stores.vault.files import NoteFile, read_file, stamp_at
from memdesk.stores.vault.following import Follower
from memdesk.stores.vault.ledger import Ledger, live, problems, record_row
from memdesk.stores.vault.tables import SCHEMA, clock, records, versions
from memdesk.stores.vault.writing import file_name, render

_BATCH = 100
_CLOCK = select(clock)
_FEED = (
    select(records).where(records.c.position > bindparam("after")).order_by(records.c.position).limit(bindparam("n"))
)


class Vault:
    name = "vault"
    abilities: frozenset[Ability] = frozenset({"history", "purge"})
    poll_seconds = 0.0

    def __init__(self, root: Path, database: Database) -> None:
        self.identity = f"vault:{root}"
        self._root, self._database = root, database
        self._follower = Follower(root, database)
        self._idle: tuple[int, str] | None = None
        """The ledger's data version and the cursor at its end, when last read."""

    def create(self, record: Record) -> Record:
        self.load([[record]])
        return self.get(record.id) or record

    def get(self, record_id: str) -> Record | None:
        path = self._locate(record_id)
        with self._database.read() as db:
            return live(record_row(db, record_id)) if path else None

    def update(self, record: Record) -> Record:
        path = self._locate(record.id)
        conflict = ConflictError(f"Record {record.id} was changed or removed meanwhile. Look at it again.")
        if path is None:
            raise conflict
        with self._writing() as ledger:
            file = read_file(self._root, path)
            ledger.observe(path, file)
            old, note = ledger.record_at(record.id, path), file and file.reading[0]
            if not (file and note and old and old.version == record.version):
                raise conflict
            new = replace(record, version=old.version + 1, created_at=old.created_at, updated_at=round(time.time(), 3))
            data = render(new, path, note)
            if stamp_at(self._root / path) != file.stamp:
                raise conflict
            ledger.written(self._save(path, data, new), [old, new])
        return new

    def history(self, record_id: str) -> list[Record]:
        if self._locate(record_id) is None:
            return []
        query = select(versions.c.record).where(versions.c.id == record_id).order_by(versions.c.version)
        with self._database.read() as db:
            return [from_row(row) for row in db.scalars(query)]

    def load(self, histories: Sequence[Sequence[Record]]) -> int:
        self._follower.catch_up()
        added = 0
        for start in range(0, len(histories), _BATCH):
            with self._writing() as ledger:
                added += sum(self._add(ledger, history) for history in histories[start : start + _BATCH])
        return added

    def purge(self, record_ids: Sequence[str], *, thorough: bool = False) -> None:
        for id in record_ids:
            path = self._locate(id)
            with self._writing() as ledger:
                if path and ledger.record_at(id, path):
                    (self._root / path).unlink(missing_ok=True)
                    ledger.observe(path, None)
                ledger.forget(id)
        if thorough:
            self._database.erase()

    def changes(self, cursor: str, limit: int) -> Changes:
        behind = self._follower.advance(limit, wait=limit / 2000)
        state = self._database.data_version()
        if self._idle == (state, cursor):
            return Changes(cursor=cursor, more=behind)
        birth, _, position = cursor.partition(":")
        after = int(position) if position.isdecimal() else 0
        with self._database.read() as db:
            db.exec_driver_sql("BEGIN")
            now = db.execute(_CLOCK).one()
            reset = bool(cursor) and (birth != now.birth or after > now.position)
            after = 0 if reset else after
            found = db.execute(_FEED, {"after": after, "n": limit}).all()
            # The page ends before a note that has changed again, or `export` would write what it used to say.
            rows = list(takewhile(lambda row: not self._follower.is_waiting(row.path), found))
            full = len(rows) == limit or len(rows) < len(found)
            reached = f"{now.birth}:{(rows[-1].position if rows else after) if full else now.position}"
            wrong = tuple(problems(db, self._root)) if reached != cursor else None
        if not full:
            self._idle = state, reached
        return Changes(
            records=tuple(filter(None, map(live, rows))),
            removed=tuple(row.id for row in rows if row.gone_at or not row.record),
            cursor=reached,
            more=full or behind,
            reset=reset,
            problems=wrong,
        )

    def check(self) -> list[str]:
        self._follower.catch_up(scan=True)
        with self._database.read() as db:
            return problems(db, self._root)

    def close(self) -> None:
        self._follower.close()
        self._database.close()

    def _locate(self, id: str) -> str | None:
        """The path of a record's note, with the ledger level with that file."""
        for attempt in range(2):
            if attempt:
                self._follower.catch_up()
            if path := self._path(id):
                self._follower.reread(path)
                if path := self._path(id):
                    return path
        return None

    def _path(self, id: str) -> str | None:
        with self._database.read() as db:
            row = record_row(db, id)
        return row.path if row and not row.gone_at else None

    def _add(self, ledger: Ledger, history: Sequence[Record]) -> bool:
        record = history[-1]
        if ledger.is_taken(record.id):
            return False
        created = record.created_at or record.updated_at or round(time.time(), 3)
        record = replace(record, created_at=created, updated_at=record.updated_at or created)
        for digits in (6, 12, 64):
            path = file_name(record, digits=digits)
            if not os.path.lexists(self._root / path):
                ledger.forget(record.id)
                ledger.written(self._save(path, render(record, path), record), [*history[:-1], record])
                return True
            ledger.observe(path, read_file(self._root, path))  # Perhaps this very record, saved just before a crash.
            if ledger.is_taken(record.id):
                return False
        raise MemdeskError(f"{self._root / path} is in the way of a new note. Rename it.")

    def _save(self, path: str, data: bytes, record: Record) -> NoteFile:
        place = self._root / path
        if place.parent.is_symlink():
            raise MemdeskError(f"{place.parent} is a link, and memdesk follows none in a vault. Make it a folder.")
        write_atomically(place, data)
        # No edit will leave the file with this very time, so its stamp can be trusted at once.
        os.utime(place, (record.updated_at, record.updated_at))
        file = read_file(self._root, path)
        return NoteFile(path, file.stamp if file and file.data == data else "", data=data)

    @contextmanager
    def _writing(self) -> Iterator[Ledger]:
        try:
            with self._follower.writing(WAIT) as ledger:
                yield ledger
        except OSError as error:
            raise MemdeskError(
                f"Cannot write to the vault at {self._root}: {error.strerror}. Check that it has room and is writable."
            ) from error


def open_vault(folder: Path, home: Path) -> Vault:
    """The folder is made by the first write."""
    root = Path(os.path.realpath(folder))
    state = home.resolve() / "vaults" / hashlib.sha256(bytes(root)).hexdigest()[:12]
    try:
        database = Database(state / "ledger.db")
        migrate(database, SCHEMA)
    except DamagedError:
        raise MemdeskError(
            f"memdesk's ledger of the vault is damaged. Run `memdesk service stop` and delete {state}: "
            "the notes are read again, and only their earlier versions are lost."
        ) from None
    return Vault(root, database)
