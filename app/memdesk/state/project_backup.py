"""A copy of the projects' aliases outside the queue. They lead to the records under earlier keys."""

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
    """Call in the transaction that changed them."""
    rows = {table.name: [dict(row) for row in db.execute(select(table)).mappings()] for table in _TABLES}
    write_atomically(home / "projects.json", json.dumps(rows).encode())


def restore(queue: Database, home: Path) -> None:
    """Into a queue that knows no project. A copy that cannot be read is passed over."""
    with queue.read() as db:
        if db.scalar(select(projects.c.id).limit(1)):
            return
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError, StatementError):
        saved = json.loads((home / "projects.json").read_bytes())
        with queue.write() as db:
            for table in _TABLES:
                if saved[table.name]:
                    db.execute(table.insert().prefix_with("OR IGNORE"), saved[table.name])
