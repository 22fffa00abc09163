"""Creating a database's tables, and upgrading them to the format that this release reads."""

from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import Column, Connection, Integer, MetaData, Table, Text, inspect, select

from memdesk.db.sqlite import Database
from memdesk.model.errors import MemdeskError

Step = Callable[[Connection], None]

formats = Table(
    "memdesk_formats",
    MetaData(),
    Column("name", Text, primary_key=True),
    Column("version", Integer, nullable=False),
)


@dataclass(frozen=True)
class Schema:
    name: str
    create: Step
    """Makes the newest format in an empty database."""
    upgrades: tuple[Step, ...] = ()
    """`upgrades[0]` takes format 1 to format 2, and so on. A released step never changes."""

    @property
    def version(self) -> int:
        return len(self.upgrades) + 1


def migrate(database: Database, schema: Schema) -> None:
    """Create or upgrade an SQLite file in one transaction. An old one is first copied to `NAME.format-N.backup`."""
    with database.read() as connection:
        if read_version(connection, schema) == schema.version:
            return
    with database.write() as connection:
        if 0 < (found := read_version(connection, schema)) < schema.version:
            database.back_up(database.path.with_name(f"{database.path.name}.format-{found}.backup"))
        upgrade(connection, schema)


def upgrade(connection: Connection, schema: Schema) -> None:
    """Create or upgrade the tables. The caller's transaction must keep other migrations out."""
    found = read_version(connection, schema)
    if found == 0:
        formats.create(connection, checkfirst=True)
        schema.create(connection)
        connection.execute(formats.insert().values(name=schema.name, version=schema.version))
    elif found < schema.version:
        for step in schema.upgrades[found - 1 :]:
            step(connection)
        connection.execute(formats.update().where(formats.c.name == schema.name).values(version=schema.version))


def read_version(connection: Connection, schema: Schema) -> int:
    if not inspect(connection).has_table(formats.name):
        return 0
    found: int = connection.scalar(select(formats.c.version).where(formats.c.name == schema.name)) or 0
    if found > schema.version:
        raise MemdeskError(
            f"The {schema.name} has format {found}, from a newer memdesk; this one reads up to {schema.version}. "
            "Nothing was changed. Upgrade memdesk."
        )
    return found
