"""The embedded store."""

from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import Connection
from sqlalchemy.dialects.sqlite import insert

from memdesk.db.migrations import migrate
from memdesk.db.sqlite import Database
from memdesk.model.records import Record
from memdesk.stores.sql.store import Reach, SqlStore
from memdesk.stores.sql.tables import SCHEMA, clock, feed, records, version_row, versions


class SqliteStore(SqlStore):
    name = identity = "sqlite"
    poll_seconds = 0.0

    def _log(self, db: Connection, ids: Sequence[str], replaced: Sequence[Record] = ()) -> None:
        if replaced:
            db.execute(versions.insert(), [version_row(old) for old in replaced])
        tick = clock.update().values(position=clock.c.position + len(ids)).returning(clock.c.position)
        first = db.execute(tick).scalar_one() - len(ids) + 1
        db.execute(feed.delete().where(feed.c.id.in_(ids)))
        db.execute(feed.insert(), [{"id": id, "position": at} for at, id in enumerate(ids, first)])


def open_sqlite(path: Path) -> SqliteStore:
    database = Database(path, durable=True)
    migrate(database, SCHEMA)
    return SqliteStore(database, insert(records).on_conflict_do_nothing(), Reach())
