"""What each release stored opens, whole, in this one."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from tests.formats.make import REMOTE
from tests.support.postgres import Postgres

FORMATS = sorted(path.parent for path in Path(__file__).parent.glob("*/sqlite"))

pytestmark = pytest.mark.parametrize("fixture", FORMATS, ids=lambda path: path.name)


@pytest.fixture
def world(new_world):
    world = new_world(embedding_model="off")
    world.git(world.repo, "remote", "add", "origin", REMOTE)
    return world


def holds(now, then):
    """Later releases may add fields."""
    if isinstance(then, dict):
        return all(holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def assert_whole(world, folder):
    def records(text):
        return sorted(map(json.loads, text.rstrip("\n").split("\n")), key=lambda record: record["id"])

    assert holds(records(world.run("export").out), records((folder / "export.jsonl").read_text("utf-8")))
    assert [record["body"] for record in world.json("search", "deploy")] == ["Deploy from main, no longer master."]


def test_a_home(world, fixture):
    shutil.copytree(fixture / "sqlite/home", world.home)
    assert_whole(world, fixture / "sqlite")
    expected = json.loads((fixture / "sqlite/pending.json").read_text())
    assert holds(world.json("pending"), expected)
    assert world.json("config")["orphan_cap_days"]["value"] == 10
    assert world.json("report")["dispositions"] == {"person": {"ignored": 1, "stored": 1}}
    assert world.json("report", "--served")[0]["servings"] == 1
    world.run("undo", "--all")
    assert [record["body"] for record in world.json("search", "deploy")] == ["Deploy from master, after the checks."]


def test_an_export(world, fixture):
    world.run("import", fixture / "sqlite/export.jsonl")
    assert_whole(world, fixture / "sqlite")


def test_a_vault(world, fixture):
    (vault := world.root / "vault").mkdir()
    world.set(store=f"vault:{vault}")
    world.run("list")
    world.resources.close()
    [state] = (world.home / "vaults").iterdir()
    for folder in (state, vault, world.home / "index"):
        shutil.rmtree(folder)
    shutil.copytree(fixture / "vault/state", state)
    shutil.copytree(fixture / "vault/notes", vault)
    world.resources = type(world.resources)(world.home, world.jobs)
    assert_whole(world, fixture / "vault")


def test_a_postgresql_database(world, fixture):
    with closing(Postgres()) as server:
        server.start()
        server.set_up_team(tables=False)
        dump = (fixture / "postgresql/dump.sql").read_text("utf-8")
        server.run("psql", "-X", "-v", "ON_ERROR_STOP=1", server.url("postgres"), stdin=dump)
        with closing(server.open("memdesk_admin")) as store:
            store.check()
        world.set(store=server.url("ann"))
        assert_whole(world, fixture / "postgresql")
        world.resources.close()
