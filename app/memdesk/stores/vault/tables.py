"""What memdesk keeps about a vault, outside it."""

import os
import secrets
from typing import Any

from sqlalchemy import (
    JSON,
    Column,
    Connection,
    Dialect,
    Float,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)

from memdesk.db.migrations import Schema


class _Path(TypeDecorator[str]):
    """A file's name need not be valid Unicode."""

    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> bytes | None:
        return None if value is None else os.fsencode(value)

    def process_result_value(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else os.fsdecode(value)


metadata = MetaData()

clock = Table(
    "clock",
    metadata,
    Column("birth", Text, nullable=False),
    Column("position", Integer, nullable=False),
    Column("folder", Text, comment="The device and inode that the vault's folder last had."),
    Column("tidied_at", Float, nullable=False),
)

files = Table(
    "files",
    metadata,
    Column("path", _Path, primary_key=True),
    Column("folded", _Path, nullable=False, index=True, comment="Finds the other spellings of a path."),
    Column("stamp", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("id", Text, index=True, comment="The record that it is or, while it is bad, last was."),
    Column("problem", Text),
)
Index("files_with_problems", files.c.path, sqlite_where=files.c.problem.is_not(None))

records = Table(
    "records",
    metadata,
    Column("id", Text, primary_key=True),
    Column("position", Integer, nullable=False, unique=True),
    Column("path", _Path),
    Column("digest", Text, index=True, comment="Finds a note that has no id after a rename."),
    Column("record", JSON(none_as_null=True), comment="Kept a while after its note has gone, in case that returns."),
    Column("gone_at", Float),
)
Index("records_gone", records.c.gone_at, sqlite_where=records.c.gone_at.is_not(None))

versions = Table(
    "versions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("record", JSON, nullable=False),
)


def _create(db: Connection) -> None:
    metadata.create_all(db)
    db.execute(clock.insert().values(birth=secrets.token_hex(6), position=0, tidied_at=0))


SCHEMA = Schema("vault's ledger", _create)
