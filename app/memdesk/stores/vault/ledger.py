"""Turning what the files say into records with lasting ids, version numbers and a change feed."""

import os
import time
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sqlalchemy import Column, Connection, bindparam, select

from memdesk.model.records import Record, derived_id, from_row, to_row
from memdesk.stores.vault.files import NoteFile, folded, read_file, stamp_at
from memdesk.stores.vault.tables import clock, files, records, versions
from memdesk.text.strings import one_line

_KEEP_SECONDS = 30 * 86_400

_SPELLINGS = select(files).where(files.c.folded == bindparam("folded"))
_CLAIMS = select(files.c.path).where(files.c.id == bindparam("id"))
_RECORD = select(records).where(records.c.id == bindparam("id"))
_ALIKE = select(records).where(records.c.digest == bindparam("digest")).order_by(records.c.position.desc()).limit(20)
_PUT_FILE, _PUT_RECORD, _PUT_VERSION = (
    table.insert().prefix_with("OR REPLACE") for table in (files, records, versions)
)


class Ledger:
    """For the length of one write transaction, which `finish` ends."""

    def __init__(self, db: Connection, root: Path) -> None:
        self._db, self._root = db, root
        self._position: int = db.execute(select(clock.c.position)).scalar_one()
        self._listings: dict[Path, set[str]] = {}

    def finish(self) -> None:
        self._db.execute(clock.update().values(position=self._position))

    def observe(self, path: str, file: NoteFile | None) -> None:
        """Take in the state of one path. None means that there is no note there."""
        spellings = {row.path: row for row in self._db.execute(_SPELLINGS, {"folded": folded(path)})}
        known = spellings.pop(path, None)
        if file and spellings:  # On macOS and Windows each of them opens the one file. The listing's is its name.
            file = file if self._is_listed(path) else None
            for other, row in spellings.items():
                if file and not self._is_listed(other):
                    self._change(other, None, row)
        self._change(path, file, known)

    def observe_all(self, found: Mapping[str, NoteFile | None]) -> None:
        """Those that exist come first, so that a rename is not seen as a removal."""
        added = self._add_strangers([file for file in found.values() if file])
        for path in sorted((path for path in found if path not in added), key=lambda path: found[path] is None):
            self.observe(path, found[path])

    def written(self, file: NoteFile, history: Sequence[Record]) -> None:
        """Take in a note that memdesk has just saved, with the versions that lead up to it."""
        record = history[-1]
        for old in history[:-1]:
            self._keep(old)
        self._put_file(file, record.id, None)
        self._announce(record.id, path=file.path, digest=file.digest, record=to_row(record))

    def is_taken(self, id: str) -> bool:
        return self._db.execute(_CLAIMS, {"id": id}).first() is not None

    def forget(self, id: str) -> None:
        """Drop all that is kept of a record whose note has gone."""
        if (row := self._row(id)) and row.gone_at:
            self._db.execute(versions.delete().where(versions.c.id == id))
            self._announce(id)

    def record_at(self, id: str, path: str) -> Record | None:
        row = self._row(id)
        return live(row) if row and row.path == path else None

    def tidy(self, folder: str | None) -> None:
        """Note which folder was scanned, and drop what was kept of notes that went long ago."""
        # By the time before as well, so that one look at a clock that is wrong drops nothing.
        now = min(time.time(), self._db.execute(select(clock.c.tidied_at)).scalar_one())
        self._db.execute(clock.update().values(folder=folder, tidied_at=time.time()))
        gone = records.c.gone_at < now - _KEEP_SECONDS
        self._db.execute(versions.delete().where(versions.c.id.in_(select(records.c.id).where(gone))))
        self._db.execute(records.update().where(gone).values(record=None, digest=None, path=None, gone_at=None))

    def _change(self, path: str, file: NoteFile | None, known: Any) -> None:
        if known and file and known.digest == file.digest:
            self._db.execute(_PUT_FILE, {**known._mapping, "stamp": _trusted(file)})
            return
        id = self._take(file, known) if file else None
        if file is None:
            self._db.execute(files.delete().where(files.c.path == path))
        if known and known.problem:
            self._position += 1
        if known and known.id and known.id != id:
            self._release(known.id, path)

    def _add_strangers(self, found: Sequence[NoteFile]) -> set[str]:
        """Sound notes that share no path, id or bytes with anything known, in bulk: most of a first scan."""
        names = [folded(file.path) for file in found]
        taken = self._among(files.c.folded, names)
        digests = self._among(records.c.digest, [file.digest for file in found])
        sound: dict[str, tuple[NoteFile, Record]] = {}
        for name, file in zip(names, found, strict=True):
            if name not in taken and file.digest not in digests and not file.reading[1] and file.reading[0]:
                record = file.reading[0].record
                sound.setdefault(record.id or _id_of(file.path), (file, record))
            taken.add(name)
        for id in self._among(records.c.id, list(sound)):
            del sound[id]
        file_rows, record_rows = [], []
        for id, (file, read) in sound.items():
            self._position += 1
            row = to_row(read) | {"id": id} | _times(None, read, file.modified)
            file_rows.append(_file_row(file, id, None))
            record_rows.append(
                {"id": id, "path": file.path, "digest": file.digest, "position": self._position, "record": row}
            )
        if sound:
            self._db.execute(files.insert(), file_rows)
            self._db.execute(records.insert(), record_rows)
        return {file.path for file, _ in sound.values()}

    def _row(self, id: str) -> Any:
        return self._db.execute(_RECORD, {"id": id}).first()

    def _among(self, column: Column[str], values: Sequence[str]) -> set[str]:
        return set(self._db.scalars(select(column).where(column.in_(values))))

    def _take(self, file: NoteFile, known: Any) -> str | None:
        """Returns the id of the record that the file now is."""
        note, problem = file.reading
        if note is None:
            self._put_file(file, known.id if known and problem else None, problem)
            return None
        id = note.record.id or (known and known.id) or self._id_for(file)
        row = self._row(id)
        if row and row.path != file.path and self._holds(row):
            advice = "Delete one, or remove the `memdesk_id` or `permalink` from the copy."
            self._put_file(file, note.record.id or None, f"It has the id of {_shown(row.path)}. {advice}")
            return None
        self._put_file(file, id, problem)
        before = from_row(row.record) if row and row.record else None
        record = _following(before, replace(note.record, id=id), file.modified)
        if before and before.version != record.version:
            self._keep(before)
        self._announce(id, path=file.path, digest=file.digest, record=to_row(record))
        return id

    def _id_for(self, file: NoteFile) -> str:
        """That of a note with the same bytes which has gone; else one from the path, the same on any machine."""
        for row in self._db.execute(_ALIKE, {"digest": file.digest}).all():
            if not self._holds(row):
                return str(row.id)
        id = _id_of(file.path)
        while (taken := self._row(id)) and taken.path not in (None, file.path):
            id = derived_id(id)
        return id

    def _holds(self, row: Any) -> bool:
        """Whether the record's file is still there."""
        return not row.gone_at and bool(row.path) and stamp_at(self._root / row.path) is not None

    def _is_listed(self, path: str) -> bool:
        """Whether its folders list it under that very spelling."""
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
        """The file is no longer that record. A copy that was passed over may now be."""
        row = self._row(id)
        if row is None or row.path != path or row.gone_at:
            return
        self._announce(id, path=path, digest=row.digest, record=row.record, gone_at=time.time())
        for other in self._db.scalars(_CLAIMS, {"id": id}).all():
            if other != path:
                self._db.execute(files.update().where(files.c.path == other).values(digest=""))
                self.observe(other, read_file(self._root, other))

    def _put_file(self, file: NoteFile, id: str | None, problem: str | None) -> None:
        self._db.execute(_PUT_FILE, _file_row(file, id, problem))
        self._position += bool(problem)

    def _keep(self, record: Record) -> None:
        self._db.execute(_PUT_VERSION, {"id": record.id, "version": record.version, "record": to_row(record)})

    def _announce(self, id: str, **columns: object) -> None:
        self._position += 1
        empty = dict.fromkeys(("path", "digest", "record", "gone_at"))
        self._db.execute(_PUT_RECORD, empty | columns | {"id": id, "position": self._position})


def live(row: Any) -> Record | None:
    return from_row(row.record) if row and row.record and not row.gone_at else None


def problems(db: Connection, root: Path) -> list[str]:
    rows = db.execute(select(files).where(files.c.problem.is_not(None)).order_by(files.c.path))
    return [f"{_shown(root / row.path)}: {row.problem}" for row in rows]


def _following(before: Record | None, read: Record, modified: float) -> Record:
    """An edit made by hand leaves the note's version and time as they were, so the ledger moves them on."""
    read = replace(read, **_times(before, read, modified))
    if before is None or read.version > before.version:
        return read
    if replace(read, version=before.version, updated_at=before.updated_at) == before:
        return before
    return replace(read, version=before.version + 1, updated_at=max(modified, before.updated_at))


def _times(before: Record | None, read: Record, modified: float) -> dict[str, Any]:
    created = read.created_at or (before.created_at if before else read.updated_at or modified)
    return {"created_at": created, "updated_at": read.updated_at or max(modified, created)}


def _id_of(path: str) -> str:
    return derived_id("path", unicodedata.normalize("NFC", path))


def _file_row(file: NoteFile, id: str | None, problem: str | None) -> dict[str, object]:
    names = {"path": file.path, "folded": folded(file.path)}
    return {**names, "stamp": _trusted(file), "digest": file.digest, "id": id, "problem": problem}


def _trusted(file: NoteFile) -> str:
    return file.stamp if file.settled else ""


def _shown(path: str | Path) -> str:
    return one_line(str(path), 500)
