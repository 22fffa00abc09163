import sqlite3
from contextlib import closing

import pytest

from memdesk.db.migrations import Schema, migrate
from memdesk.db.sqlite import Database
from memdesk.model.errors import MemdeskError


def run(*statements):
    return lambda db: [db.exec_driver_sql(statement) for statement in statements]


FIRST = Schema("notes", run("CREATE TABLE notes (body)", "INSERT INTO notes VALUES ('kept')"))
STEPS = (run("ALTER TABLE notes ADD kind DEFAULT 'fact'"), run("ALTER TABLE notes ADD version DEFAULT 1"))


def rows(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("SELECT * FROM notes").fetchall()


@pytest.fixture
def database(tmp_path):
    with closing(Database(tmp_path / "notes.db")) as database:
        migrate(database, FIRST)
        yield database


def test_an_upgrade_backs_up_first_and_keeps_every_row(database, tmp_path):
    migrate(database, Schema("notes", run(), STEPS))
    assert rows(database.path) == [("kept", "fact", 1)]
    assert rows(tmp_path / "notes.db.format-1.backup") == [("kept",)]
    assert (tmp_path / "notes.db.format-1.backup").stat().st_mode & 0o077 == 0


def test_an_upgrade_that_fails_changes_nothing(database):
    with pytest.raises(ZeroDivisionError):
        migrate(database, Schema("notes", run(), (STEPS[0], lambda db: 1 / 0)))
    migrate(database, FIRST)
    assert rows(database.path) == [("kept",)]


def test_a_newer_format_is_refused(database):
    migrate(database, Schema("notes", run(), STEPS))
    with pytest.raises(MemdeskError, match=r"newer memdesk.*Upgrade"):
        migrate(database, FIRST)
