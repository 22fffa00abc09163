"""A purge reaches every store that has a copy, or fails and names it."""

import json
import shutil

import pytest

from tests.support.vectros_server import VectrosServer

SECRET = "The quince ledger is under the stairs."


@pytest.fixture
def user(new_user):
    return new_user(embedding_model="off")


def switch(user, name, *words):
    user.run("init", "--store", name if name == "sqlite" else f"vault:{user.root / name}", *words)


def remember(user, text=SECRET, **options):
    user.run("remember", text, **options)
    return user.json("search", text, **options)[0]["id"]


def traces(user):
    return [path for path in user.root.rglob("*") if path.is_file() and b"quince" in path.read_bytes()]


@pytest.mark.parametrize("stores", [["a"], ["a", "b"], ["a", "sqlite"]])
def test_every_earlier_store_is_purged(user, stores):
    id = remember(user)
    remember(user, "Releases are cut from main.")
    for number, name in enumerate(stores):
        switch(user, name, "--copy")
        user.run("edit", id, "--body", f"The quince ledger has moved {number} times.")
    user.run("forget", id, "--purge", "--yes")
    assert traces(user) == []
    assert len(user.json("list", MEMDESK_STORE="sqlite")) == 1


def test_another_record_with_the_same_id_stays(user):
    user.run("import", "-", stdin=json.dumps({"id": "1", "body": "Ours.", "created_at": "2020-01-01"}).encode())
    switch(user, "a", "--no-copy")
    user.run("import", "-", stdin=json.dumps({"id": "1", "body": SECRET}).encode())
    user.run("forget", "1", "--purge", "--yes")
    assert traces(user) == [] and user.json("list", MEMDESK_STORE="sqlite")[0]["body"] == "Ours."


def test_a_projects_purge_takes_what_its_local_subfolder_kept(user):
    (clients := user.repo / "clients").mkdir()
    user.run("config", "set", "local_folders", clients)
    switch(user, "a")
    remember(user, cwd=clients)
    remember(user, "Releases are cut from main.")
    user.run("forget", "--project", ".", "--purge", "--yes")
    assert traces(user) == []


def test_a_second_file_with_the_same_id_goes_too(user):
    switch(user, "a")
    id = remember(user)
    [note] = (user.root / "a").rglob("*.md")
    shutil.copy(note, note.with_stem(f"{note.stem} copy"))
    user.run("index")
    user.run("forget", id, "--purge", "--yes")
    assert list((user.root / "a").rglob("*.md")) == user.holds(SECRET) == []


def test_a_vault_out_of_reach_is_named_and_can_be_purged_later(user):
    switch(user, "a")
    id = remember(user)
    switch(user, "sqlite", "--copy")
    (user.root / "a").rename(user.root / "unmounted")
    assert f"vault:{user.root / 'a'}" in user.refused("forget", id, "--purge", "--yes")
    assert user.holds("quince") == []
    (user.root / "unmounted").rename(user.root / "a")
    user.run("forget", id, "--purge", "--yes", MEMDESK_STORE=f"vault:{user.root / 'a'}")
    assert traces(user) == []


def test_vectros_is_named_only_for_what_it_has(user):
    id = remember(user)
    with VectrosServer() as server:
        user.env |= server.env
        user.run("init", "--store", "vectros", "--copy")
        switch(user, "sqlite", "--no-copy")
        user.run("forget", remember(user, "Made since."), "--purge", "--yes")
        assert "left in vectros" in user.refused("forget", id, "--purge", "--yes")
    assert user.holds("quince") == []


def test_an_earlier_postgresql_store_is_purged(user, postgres_server):
    postgres_server.set_up_team()
    id, url = remember(user), postgres_server.url("ann", password=False)
    user.env["PGPASSWORD"] = "ann-password"
    user.run("init", "--store", url, "--copy")
    switch(user, "sqlite", "--no-copy")
    user.run("forget", id, "--purge", "--yes")
    assert user.holds("quince") == [] and user.json("list", MEMDESK_STORE=url) == []


def test_a_prompt_that_was_kept_with_feedback_on_another_record_goes_too(user):
    id = remember(user)
    other = user.store("Mind the gap.", cues=("stairs", "platform"))
    for prompt in (f"Is this so? {SECRET}", "which platform"):
        user.conversation().ask(prompt)
        user.run("feedback", other.id, "noise")
    user.run("forget", id, "--purge", "--yes")
    assert user.holds("quince") == []
    assert "Mind the gap" not in user.conversation().ask("which platform").context
