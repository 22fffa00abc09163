"""The tables of the ledger: what memdesk knows about a vault, kept outside it."""

import os
import secrets
from typing import Any

import sqlalchemy as sa

from memdesk.db.migrations import Schema


class _Path(sa.TypeDecorator[str]):
    """A file's name need not be valid Unicode."""

    impl = sa.LargeBinary
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> bytes | None:
        return None if value is None else os.fsencode(value)

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> str | None:
        return None if value is None else os.fsdecode(value)


metadata = sa.MetaData()

clock = sa.Table(
    "clock",
    metadata,
    sa.Column("birth", sa.Text, nullable=False),
    sa.Column("position", sa.Integer, nullable=False),
    sa.Column("folder", sa.Text, comment="The device and inode that the vault's folder last had."),
    sa.Column("tidied_at", sa.Float, nullable=False),
)

files = sa.Table(
    "files",
    metadata,
    sa.Column("path", _Path, primary_key=True),
    sa.Column("folded", _Path, nullable=False, index=True, comment="Finds the other spellings of a path."),
    sa.Column("stamp", sa.Text, nullable=False),
    sa.Column("digest", sa.Text, nullable=False),
    sa.Column("id", sa.Text, index=True, comment="Its record's id. Kept while the file is unreadable."),
    sa.Column("problem", sa.Text),
)
sa.Index("files_with_problems", files.c.path, sqlite_where=files.c.problem.is_not(None))

records = sa.Table(
    "records",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("position", sa.Integer, nullable=False, unique=True),
    sa.Column("path", _Path),
    sa.Column("digest", sa.Text, index=True, comment="Finds a note that has no id after a rename."),
    sa.Column("record", sa.JSON(none_as_null=True), comment="Kept for a while in case its deleted note returns."),
    sa.Column("gone_at", sa.Float),
)
sa.Index("records_gone", records.c.gone_at, sqlite_where=records.c.gone_at.is_not(None))

versions = sa.Table(
    "versions",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True),
    sa.Column("record", sa.JSON, nullable=False),
)


def _create(db: sa.Connection) -> None:
    metadata.create_all(db)
    db.execute(clock.insert().values(birth=secrets.token_hex(6), position=0, tidied_at=0))


def _read_notes_again(db: sa.Connection) -> None:
    """Format 1 passed over the keys `commands`, `errors` and `guard`, so an edit would have emptied them."""
    db.execute(files.update().values(stamp="", digest=""))


SCHEMA = Schema("vault's ledger", _create, (_read_notes_again,))
