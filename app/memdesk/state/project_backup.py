"""A copy of the project tables in projects.json. Without it, a lost queue would hide records under former keys."""

import json
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection, select
from sqlalchemy.exc import StatementError

from memdesk.db.files import write_atomically
from memdesk.db.sqlite import Database
from memdesk.state.tables import aliases, former_keys, projects

_TABLES = (projects, aliases, former_keys)


def save(db: Connection, home: Path) -> None:
    """Write the copy. Call this in the transaction that changed the tables."""
    rows = {table.name: [dict(row) for row in db.execute(select(table)).mappings()] for table in _TABLES}
    write_atomically(home / "projects.json", json.dumps(rows).encode())


def restore(queue: Database, home: Path) -> None:
    """Load the copy into a queue that has no projects. An unreadable copy is ignored."""
    with queue.read() as db:
        if db.scalar(select(projects.c.id).limit(1)):
            return
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError, StatementError):
        saved = json.loads((home / "projects.json").read_bytes())
        with queue.write() as db:
            for table in _TABLES:
                if saved[table.name]:
                    db.execute(table.insert().prefix_with("OR IGNORE"), saved[table.name])
