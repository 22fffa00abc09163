import os
import sqlite3
from contextlib import nullcontext
from itertools import count
from pathlib import Path

import pytest

from memdesk.db import sqlite
from memdesk.db.files import write_atomically


def test_an_sqlite_that_is_too_old_is_refused_before_anything_is_written(user, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    sqlite._require_capable.cache_clear()
    assert "needs SQLite 3.35 or later" in user.refused("remember", "Use pnpm.")
    assert list(user.home.rglob("*.db")) == []


@pytest.mark.parametrize(("refusals", "kept"), [(2, b"new"), (9, b"old")])
def test_a_file_that_windows_has_open_is_replaced_once_it_is_let_go(tmp_path, monkeypatch, refusals, kept):
    def replace(draft, target):
        if next(attempts) < refusals:
            raise PermissionError(13, "Access is denied")
        os.replace(draft, target)

    attempts = count()
    monkeypatch.setattr(Path, "replace", replace)
    (path := tmp_path / "note.md").write_bytes(b"old")
    with nullcontext() if kept == b"new" else pytest.raises(PermissionError):
        write_atomically(path, b"new")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [kept]
