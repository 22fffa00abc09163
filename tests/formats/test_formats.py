"""What each release stored opens, whole, in this one."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from tests.formats.make import REMOTE
from tests.support.postgres import Postgres

FORMATS = sorted(path.parent for path in Path(__file__).parent.glob("*/sqlite"))

pytestmark = pytest.mark.parametrize("fixture", FORMATS, ids=lambda path: path.name)


@pytest.fixture
def user(new_user):
    user = new_user(embedding_model="off")
    user.git(user.repo, "remote", "add", "origin", REMOTE)
    return user


def holds(now, then):
    """Later releases may add fields."""
    if isinstance(then, dict):
        return all(holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def assert_whole(user, folder):
    def records(text):
        return sorted(map(json.loads, text.rstrip("\n").split("\n")), key=lambda record: record["id"])

    assert holds(records(user.run("export").out), records((folder / "export.jsonl").read_text("utf-8")))
    assert [record["body"] for record in user.json("search", "deploy")] == ["Deploy from main, no longer master."]


def test_a_home(user, fixture):
    shutil.copytree(fixture / "sqlite/home", user.home)
    assert_whole(user, fixture / "sqlite")
    expected = json.loads((fixture / "sqlite/pending.json").read_text())
    assert holds(user.json("pending"), expected)
    assert user.json("config")["orphan_cap_days"]["value"] == 10
    assert user.json("report")["dispositions"] == {"person": {"ignored": 1, "stored": 1}}
    assert user.json("report", "--served")[0]["servings"] == 1
    user.run("undo", "--all")
    assert [record["body"] for record in user.json("search", "deploy")] == ["Deploy from master, after the checks."]


def test_an_export(user, fixture):
    user.run("import", fixture / "sqlite/export.jsonl")
    assert_whole(user, fixture / "sqlite")


def restore_vault(user, fixture):
    (vault := user.root / "vault").mkdir()
    user.set(store=f"vault:{vault}")
    user.run("list")
    user.runtime.close()
    [state] = (user.home / "vaults").iterdir()
    for folder in (state, vault, user.home / "index"):
        shutil.rmtree(folder)
    shutil.copytree(fixture / "vault/state", state)
    shutil.copytree(fixture / "vault/notes", vault)
    user.runtime = type(user.runtime)(user.home, user.jobs)
    return vault


def test_a_vault(user, fixture):
    restore_vault(user, fixture)
    assert_whole(user, fixture / "vault")
    user.run("edit", "Deploy from main, no longer master", "--command", "make ship", "--guard")
    user.run("undo")
    assert "make ship" not in user.json("show", "Deploy from main, no longer master")["commands"]


def test_a_postgresql_database(user, fixture):
    with closing(Postgres()) as server:
        server.start()
        server.set_up_team(tables=False)
        dump = (fixture / "postgresql/dump.sql").read_text("utf-8")
        server.run("psql", "-X", "-v", "ON_ERROR_STOP=1", server.url("postgres"), stdin=dump)
        user.set(store=server.url("ann"))
        if fixture.name == "1":
            assert "Have memdesk_admin connect once" in user.refused("export")
        user.run("list", MEMDESK_STORE=server.url("memdesk_admin"))
        assert_whole(user, fixture / "postgresql")
        user.run("edit", "Deploy from main, no longer master", "--command", "make ship", "--guard")
        edited = user.json("edit", "Deploy from main, no longer master", "--no-guard")
        assert user.json("show", edited["id"])["history"][-1]["guard"]
        with pytest.raises(psycopg.errors.CheckViolation):
            server.sql("ann", "UPDATE memdesk_records SET commands = '[1]'")
        user.runtime.close()
