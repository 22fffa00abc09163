"""The SQL stores' tables and migrations."""

import secrets
from pathlib import Path

from sqlalchemy import JSON, BigInteger, Boolean, Column, Connection, Double, Integer, MetaData, Table, Text

from memdesk.db.migrations import Schema
from memdesk.model.codec import to_row
from memdesk.model.records import Record

metadata = MetaData()

records = Table(
    "memdesk_records",
    metadata,
    Column("id", Text, primary_key=True),
    Column("title", Text, nullable=False),
    Column("body", Text, nullable=False),
    Column("kind", Text, nullable=False),
    *(Column(name, JSON, nullable=False) for name in ("tags", "files", "links", "cues")),
    Column("project", Text),
    Column("visibility", Text, nullable=False),
    Column("pinned", Boolean, nullable=False),
    *(Column(name, Text) for name in ("author", "agent", "workflow", "session", "origin")),
    Column("status", Text, nullable=False),
    Column("superseded_by", Text),
    Column("version", Integer, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
)

versions = Table(
    "memdesk_versions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("record", JSON, nullable=False),
)

feed = Table(
    "memdesk_feed",
    metadata,
    Column("id", Text, primary_key=True),
    Column("position", BigInteger, nullable=False, unique=True),
)
"""Each record's latest change. The row of a purged record stays, to tell readers that it is gone."""

clock = Table(
    "memdesk_clock",
    metadata,
    Column("birth", Text, primary_key=True),
    Column("position", BigInteger, nullable=False),
)
"""One row. `birth` tells this database's cursors from another's."""


def version_row(record: Record) -> dict[str, object]:
    return {"id": record.id, "version": record.version, "record": to_row(record)}


def create(connection: Connection) -> None:
    metadata.create_all(connection)
    connection.execute(clock.insert().values(birth=secrets.token_hex(6), position=0))
    if connection.dialect.name == "postgresql":
        rules = Path(__file__).with_name("sharing.sql").read_text("utf-8")
        connection.exec_driver_sql(rules, execution_options={"no_parameters": True})


SCHEMA = Schema("store", create)
