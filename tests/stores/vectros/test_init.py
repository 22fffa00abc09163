import io
import json

import pytest

from memdesk.cli.invocation import Invocation
from memdesk.cli.main import run
from memdesk.config.loading import load_settings
from tests.stores.vectros.node_package import NodeInstall
from tests.support.vectros_cli import install_cli
from tests.support.vectros_server import KEY

KEYS = {"work": KEY, "trial": "ssk_test_invalid_trial"}


@pytest.fixture
def member(user, server):
    user.env |= server.env
    return user


def files(user):
    return {path: path.is_file() and path.read_bytes() for path in user.root.rglob("*")}


def on_terminal(user, answers, *words):
    out = io.StringIO()
    shell = Invocation(user.caller(), out, out, io.BytesIO(answers), interactive=True, runtime=user.runtime)
    assert run(shell, list(words)) == 0, out.getvalue()
    return out.getvalue()


def test_a_key_brings_a_suggestion_and_no_request(member, server):
    said = member.run("init").out
    assert "init --store vectros" in said and "each prompt less its secrets" in said and KEY not in said
    assert (load_settings(member.caller()).store, server.requests) == ("sqlite", [])


def test_a_vault_is_suggested(user):
    (user.root / "basic-memory").mkdir()
    (user.root / "basic-memory" / "note.md").write_text("A note.")
    said = user.run("init").out
    assert f"--store vault:{user.root}/basic-memory" in said and "Vectros" not in said


def test_a_vault_s_folder_is_saved_as_an_absolute_path(user):
    user.run("init", "--store", "vault:notes")
    assert load_settings(user.caller()).store == f"vault:{user.repo}/notes"


def test_the_pin_stays_until_it_is_moved(member):
    def pin_after(active, *words):
        member.run("init", *words, PATH=install_cli(member.root / "bin", active, KEYS), check=False)
        return load_settings(member.caller()).vectros_alias

    assert [pin_after("work"), pin_after("trial"), pin_after("trial", "--pin", "nobody")] == ["work"] * 3
    assert [pin_after("trial", "--pin", "active"), pin_after("trial", "--pin", "work")] == ["trial", "work"]


def test_the_node_package_s_pin_beats_the_active_identity(member, server):
    NodeInstall(member, server).write("credentials.json", {"VECTROS_KEYRING_ALIAS": "work"})
    path = install_cli(member.root / "bin", "trial", KEYS)
    assert "identity work" in member.run("init", "--store", "vectros", PATH=path, VECTROS_API_KEY="").out


@pytest.mark.parametrize(
    ("store", "env", "cause"),
    [
        ("mysql", {}, "must be sqlite"),
        ("vectros", {"VECTROS_API_KEY": ""}, "no Vectros key"),
        ("vectros", {"VECTROS_API_KEY": "ssk_test_invalid_revoked"}, "revoked"),
        ("vectros", {}, "vectros bootstrap"),
    ],
)
def test_a_bad_store_changes_nothing(member, server, store, env, cause):
    server.schemas.clear()
    before = files(member)
    assert cause in member.refused("init", "--store", store, **env)
    assert files(member) == before


def test_broken_client_settings_leave_the_store_as_it_was(member):
    member.claude_dir.mkdir()
    (member.claude_dir / "settings.json").write_text("{")
    member.refused("init", "--store", "vectros")
    assert load_settings(member.caller()).store == "sqlite"


def test_a_dry_run_writes_nothing_at_all(member, server):
    NodeInstall(member, server).wire()
    before = files(member)
    said = member.spawn("init", "--dry-run", "--store", "vectros", "--copy-from", "sqlite", "--replace-node").out
    assert all(part in said for part in ("Would copy", "Would set store", "Would remove"))
    assert (files(member), server.seen("POST")) == (before, [])


def test_records_are_copied_only_when_asked(member, server):
    record = member.store("Prices are whole cents.")
    assert "init --copy-from sqlite" in member.run("init", "--store", "vectros").out
    assert server.stored() == []
    member.run("init", "--copy-from", "sqlite")
    assert [one["id"] for one in member.json("list")] == [record.id] == [row["externalId"] for row in server.stored()]


def test_a_copy_that_fails_leaves_the_store_unchanged_and_can_be_run_again(member, server):
    member.store("Prices are whole cents.")
    server.fail("POST", status=403)
    member.refused("init", "--store", "vectros", "--copy")
    assert load_settings(member.caller()).store == "sqlite"
    assert "Copy the records" in on_terminal(member, b"y\n", "init", "--store", "vectros")
    assert (load_settings(member.caller()).store, len(server.stored())) == ("vectros", 1)


def test_the_node_package_is_replaced_only_when_asked(member, server):
    node = NodeInstall(member, server)
    memory = node.wire()
    node.write("config.json", {"EXCLUDED_DIRECTORIES": ["/srv/client"]})
    old = memory.read_bytes()

    def scripts():
        hooks = json.loads((member.claude_dir / "settings.json").read_text())["hooks"]["Stop"]
        return [block["hooks"][0]["command"] for block in hooks if ".mjs" in block["hooks"][0]["command"]]

    assert "--replace-node" in member.run("init").out
    on_terminal(member, b"\n", "init")
    assert (len(scripts()), memory.read_bytes()) == (2, old)
    assert f"memdesk import {node.folder}" in on_terminal(member, b"yes\n", "init")
    assert (scripts(), memory.read_bytes()) == (['node "/opt/mine/stop.mjs"'], b"Mine\r\nToo\r\n")
    assert [backup.read_bytes() for backup in memory.parent.glob("*.bak")] == [old]
    assert load_settings(member.caller()).off_folders == ("/srv/client",)
    assert "Node package" not in member.run("init").out


def test_the_node_package_s_exclusions_bind_while_it_is_still_installed(member, server):
    node = NodeInstall(member, server)
    node.wire()
    node.write("config.json", {"EXCLUDED_DIRECTORIES": ["/srv/client"], "RECALL_TOP_K": 9})
    member.run("init")
    settings = load_settings(member.caller())
    assert (settings.off_folders, settings.recall_limit == 9) == (("/srv/client",), False)
