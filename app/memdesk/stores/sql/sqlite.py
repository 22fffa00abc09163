"""The embedded store."""

from pathlib import Path

from memdesk.db.migrations import migrate
from memdesk.db.sqlite import Database
from memdesk.stores.protocol import Ability
from memdesk.stores.sql.store import SqlStore
from memdesk.stores.sql.tables import SCHEMA


def open_sqlite(path: Path) -> SqlStore:
    database = Database(path, durable=True)
    migrate(database, SCHEMA)
    abilities: frozenset[Ability] = frozenset(("history", "purge", "privacy"))
    return SqlStore(database, name="sqlite", identity="sqlite", abilities=abilities, poll_seconds=0)
