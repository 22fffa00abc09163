"""The ledger, which gives the notes stable ids, version numbers and a change feed."""

import os
import time
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sqlalchemy import Column, Connection, bindparam, select

from memdesk.model.records import Record, derived_id, from_row, to_row
from memdesk.stores.vault.files import NoteFile, fold_path, read_file, read_stamp
from memdesk.stores.vault.tables import clock, files, records, versions
from memdesk.text.strings import one_line

_KEEP_SECONDS = 30 * 86_400

_SPELLINGS = select(files).where(files.c.folded == bindparam("folded"))
_PATHS_WITH_ID = select(files.c.path).where(files.c.id == bindparam("id"))
_RECORD = select(records).where(records.c.id == bindparam("id"))
_COPIES = select(records).where(records.c.digest == bindparam("digest")).order_by(records.c.position.desc()).limit(20)
_PUT_FILE = files.insert().prefix_with("OR REPLACE")
_PUT_RECORD = records.insert().prefix_with("OR REPLACE")
_PUT_VERSION = versions.insert().prefix_with("OR REPLACE")


class Ledger:
    """Updates the ledger's tables within one write transaction. Call `finish` before the commit."""

    def __init__(self, db: Connection, root: Path) -> None:
        self._db, self._root = db, root
        self._position: int = db.execute(select(clock.c.position)).scalar_one()
        self._listings: dict[Path, set[str]] = {}

    def finish(self) -> None:
        self._db.execute(clock.update().values(position=self._position))

    def observe(self, path: str, file: NoteFile | None) -> None:
        """Record the current state of a path. `file` is None if no note is there."""
        spellings = {row.path: row for row in self._db.execute(_SPELLINGS, {"folded": fold_path(path)})}
        known = spellings.pop(path, None)
        if file and spellings:  # On macOS and Windows every spelling opens the same file. Use the listed one.
            file = file if self._is_listed(path) else None
            for other, row in spellings.items():
                if file and not self._is_listed(other):
                    self._update_path(other, None, row)
        self._update_path(path, file, known)

    def observe_all(self, found: Mapping[str, NoteFile | None]) -> None:
        """Observe the files that exist first, so that a rename is not seen as a removal."""
        added = self._add_new([file for file in found.values() if file])
        for path in sorted((path for path in found if path not in added), key=lambda path: found[path] is None):
            self.observe(path, found[path])

    def add_saved(self, file: NoteFile, history: Sequence[Record]) -> None:
        """Record a note that memdesk has just saved, with its earlier versions."""
        record = history[-1]
        for old in history[:-1]:
            self._put_version(old)
        self._put_file(file, record.id, None)
        self._put_record(record.id, path=file.path, digest=file.digest, record=to_row(record))

    def keep_file(self, old: Record, file: NoteFile, replaced_by: NoteFile) -> None:
        """Keep the bytes of the version that memdesk has just replaced, for `file_before`."""
        saved = {"path": file.path, "text": file.data.decode(), "replaced_by": replaced_by.digest}
        self._db.execute(_PUT_VERSION, {"id": old.id, "version": old.version, "record": to_row(old) | {"file": saved}})

    def file_before(self, record: Record, now: NoteFile) -> bytes | None:
        """Return the bytes that this very version had, if the file is still as memdesk left it when replacing them."""
        for row in self._db.scalars(select(versions.c.record).where(versions.c.id == record.id)):
            saved = row.get("file")
            is_same = replace(from_row(row), version=record.version) == record
            if is_same and saved and (saved["path"], saved["replaced_by"]) == (now.path, now.digest):
                return str(saved["text"]).encode()
        return None

    def erase(self, is_erased: Callable[[Record], bool]) -> dict[str, Record]:
        """Drop all that is kept of these records. Return those whose notes were there when last seen, by path."""
        left = {}
        for row in self._db.execute(select(records).where(records.c.record.is_not(None))).all():
            if is_erased(from_row(row.record)):
                if live := live_record(row):
                    left[row.path] = live
                self._db.execute(files.delete().where(files.c.id == row.id))
                self._db.execute(versions.delete().where(versions.c.id == row.id))
                self._put_record(row.id)
        return left

    def is_taken(self, id: str) -> bool:
        return self._db.execute(_PATHS_WITH_ID, {"id": id}).first() is not None

    def forget(self, id: str) -> None:
        """Drop all that is kept of a record whose note has gone."""
        if (row := self._row(id)) and row.gone_at:
            self._db.execute(versions.delete().where(versions.c.id == id))
            self._put_record(id)

    def record_at(self, id: str, path: str) -> Record | None:
        row = self._row(id)
        return live_record(row) if row and row.path == path else None

    def finish_scan(self, folder: str | None) -> None:
        """Remember which folder was scanned, and drop the records of notes that were deleted long ago."""
        # Count from the previous scan, so that a briefly wrong clock drops nothing.
        now = min(time.time(), self._db.execute(select(clock.c.tidied_at)).scalar_one())
        self._db.execute(clock.update().values(folder=folder, tidied_at=time.time()))
        gone = records.c.gone_at < now - _KEEP_SECONDS
        self._db.execute(versions.delete().where(versions.c.id.in_(select(records.c.id).where(gone))))
        self._db.execute(records.update().where(gone).values(record=None, digest=None, path=None, gone_at=None))

    def _update_path(self, path: str, file: NoteFile | None, known: Any) -> None:
        if known and file and known.digest == file.digest:
            self._db.execute(_PUT_FILE, _file_row(file, known.id, known.problem))
            return
        id = self._add_file(file, known) if file else None
        if file is None:
            self._db.execute(files.delete().where(files.c.path == path))
        if known and known.problem:
            self._position += 1
        if known and known.id and known.id != id:
            self._release(known.id, path)

    def _add_new(self, found: Sequence[NoteFile]) -> set[str]:
        """Bulk-insert valid notes whose path, id and bytes are all new: most of a first scan. Returns their paths."""
        names = [fold_path(file.path) for file in found]
        taken = self._select_known(files.c.folded, names)
        digests = self._select_known(records.c.digest, [file.digest for file in found])
        new: dict[str, tuple[NoteFile, Record]] = {}
        for name, file in zip(names, found, strict=True):
            if name not in taken and file.digest not in digests and not file.reading[1] and file.reading[0]:
                record = file.reading[0].record
                new.setdefault(record.id or _id_from_path(file.path), (file, record))
            taken.add(name)
        for id in self._select_known(records.c.id, list(new)):
            del new[id]
        rows = []
        for id, (file, read) in new.items():
            self._position += 1
            row = to_row(read) | {"id": id} | _times(None, read, file.modified)
            rows.append({"id": id, "path": file.path, "digest": file.digest, "position": self._position, "record": row})
        if new:
            self._db.execute(files.insert(), [_file_row(file, id, None) for id, (file, _) in new.items()])
            self._db.execute(records.insert(), rows)
        return {file.path for file, _ in new.values()}

    def _row(self, id: str) -> Any:
        return self._db.execute(_RECORD, {"id": id}).first()

    def _select_known(self, column: Column[str], values: Sequence[str]) -> set[str]:
        return set(self._db.scalars(select(column).where(column.in_(values))))

    def _add_file(self, file: NoteFile, known: Any) -> str | None:
        """Record a new or changed file. Returns its record's id, or None if it gives no record."""
        note, problem = file.reading
        if note is None:
            self._put_file(file, known.id if known and problem else None, problem)
            return None
        id = note.record.id or (known and known.id) or self._choose_id(file)
        row = self._row(id)
        if row and row.path != file.path and self._file_exists(row):
            advice = "Delete one, or remove the `memdesk_id` or `permalink` from the copy."
            self._put_file(file, note.record.id or None, f"It has the id of {one_line(row.path, 500)}. {advice}")
            return None
        self._put_file(file, id, problem)
        before = from_row(row.record) if row and row.record else None
        record = _apply_edit(before, replace(note.record, id=id), file.modified)
        if before and before.version != record.version:
            self._put_version(before)
        self._put_record(id, path=file.path, digest=file.digest, record=to_row(record))
        return id

    def _choose_id(self, file: NoteFile) -> str:
        """Reuse the id of a renamed note with the same bytes, or derive one from the path, as every machine would."""
        for row in self._db.execute(_COPIES, {"digest": file.digest}).all():
            if not self._file_exists(row):
                return str(row.id)
        id = _id_from_path(file.path)
        while (taken := self._row(id)) and taken.path not in (None, file.path):
            id = derived_id(id)
        return id

    def _file_exists(self, row: Any) -> bool:
        return not row.gone_at and bool(row.path) and read_stamp(self._root / row.path) is not None

    def _is_listed(self, path: str) -> bool:
        """Whether the folders' listings spell the path exactly this way."""
        folder = self._root
        for name in path.split("/"):
            if name not in self._listings.get(folder, ()):
                try:
                    self._listings[folder] = set(os.listdir(folder))
                except OSError:
                    return False
            if name not in self._listings[folder]:
                return False
            folder /= name
        return True

    def _release(self, id: str, path: str) -> None:
        """Mark a record as gone from this path. An ignored copy with the same id may now take its place."""
        row = self._row(id)
        if row is None or row.path != path or row.gone_at:
            return
        self._put_record(id, path=path, digest=row.digest, record=row.record, gone_at=time.time())
        for other in self._db.scalars(_PATHS_WITH_ID, {"id": id}).all():
            if other != path:
                self._db.execute(files.update().where(files.c.path == other).values(digest=""))
                self.observe(other, read_file(self._root, other))

    def _put_file(self, file: NoteFile, id: str | None, problem: str | None) -> None:
        self._db.execute(_PUT_FILE, _file_row(file, id, problem))
        if problem:
            self._position += 1

    def _put_version(self, record: Record) -> None:
        self._db.execute(_PUT_VERSION, {"id": record.id, "version": record.version, "record": to_row(record)})

    def _put_record(self, id: str, **columns: object) -> None:
        self._position += 1
        empty = dict.fromkeys(("path", "digest", "record", "gone_at"))
        self._db.execute(_PUT_RECORD, empty | columns | {"id": id, "position": self._position})


def live_record(row: Any) -> Record | None:
    return from_row(row.record) if row and row.record and not row.gone_at else None


def list_problems(db: Connection, root: Path) -> list[str]:
    rows = db.execute(select(files).where(files.c.problem.is_not(None)).order_by(files.c.path))
    return [f"{one_line(str(root / row.path), 500)}: {row.problem}" for row in rows]


def _apply_edit(before: Record | None, read: Record, modified: float) -> Record:
    """A manual edit does not change the note's version or time, so advance them here."""
    read = replace(read, **_times(before, read, modified))
    if before is None or read.version > before.version:
        return read
    if replace(read, version=before.version, updated_at=before.updated_at) == before:
        return before
    return replace(read, version=before.version + 1, updated_at=max(modified, before.updated_at))


def _times(before: Record | None, read: Record, modified: float) -> dict[str, Any]:
    """Prefer the note's own dates: a file's time is that of the last clone or copy."""
    created = read.created_at or (before.created_at if before else read.updated_at or modified)
    return {"created_at": created, "updated_at": read.updated_at or (max(modified, created) if before else created)}


def _id_from_path(path: str) -> str:
    return derived_id("path", unicodedata.normalize("NFC", path))


def _file_row(file: NoteFile, id: str | None, problem: str | None) -> dict[str, object]:
    stamp = file.stamp if file.settled else ""  # An empty stamp makes the next scan read the file again.
    names = {"path": file.path, "folded": fold_path(file.path)}
    return {**names, "stamp": stamp, "digest": file.digest, "id": id, "problem": problem}
