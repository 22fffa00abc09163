import json
import sys
from pathlib import Path

import pytest

from memdesk.hosts.claude_code import settings as claude_settings
from memdesk.hosts.claude_code.settings import MATCHERS
from tests.support.user import eventually, is_alive

pytestmark = pytest.mark.keywords

THEIRS = {
    "model": "opus",
    "env": {"GREETING": "héllo"},
    "hooks": {
        "Stop": [{"hooks": [{"type": "command", "command": "say done"}]}],
        "PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "prompt", "prompt": "Is it safe?"}]}],
        "Notification": [],
    },
}


@pytest.fixture
def settings(user):
    user.claude_dir.mkdir()
    return user.claude_dir / "settings.json"


def broken(user):
    done = user.spawn("doctor", "--json", check=False)
    found = {one["check"]: one["detail"] for one in json.loads(done.out)["checks"] if one["state"] == "broken"}
    assert done.status == bool(found)
    return found


def test_init_adds_its_hooks_once_and_uninstall_leaves_the_file_as_it_was(user, settings):
    settings.write_text(original := json.dumps(THEIRS, indent=4, ensure_ascii=False) + "\n")
    user.run("init")
    once = settings.read_text()
    user.run("init")
    assert settings.read_text() == once
    assert claude_settings.installed_commands(json.loads(once)) == {
        event: [claude_settings.hook_command(event)] for event in MATCHERS
    }
    assert [backup.read_text() for backup in user.claude_dir.glob("*.bak")] == [original]
    user.run("remember", "Kept.")
    user.spawn("service", "start")
    assert str(user.home) in user.run("uninstall").out
    assert settings.read_text() == original
    assert (user.json("service", "status")["running"], len(user.json("list"))) == (False, 1)


def test_a_dry_run_writes_nothing(user):
    before = set(user.root.rglob("*"))
    assert "Would" in user.run("init", "--dry-run").out
    assert set(user.root.rglob("*")) == before


@pytest.mark.parametrize("text", ['{"model": "opus",}', "[]", '{"hooks": []}', '{"hooks": {"Stop": 5}}'])
def test_settings_that_cannot_be_read_are_left_alone(user, settings, text):
    settings.write_text(text)
    assert "settings.json" in user.refused("init")
    assert settings.read_text() == text


def test_linked_settings_stay_linked_and_keep_their_line_ends(user, settings):
    real = user.root / "dotfiles.json"
    real.write_bytes(b'\xef\xbb\xbf{\r\n\t"model": "opus"\r\n}')
    settings.symlink_to(real)
    user.run("init")
    assert settings.is_symlink()
    assert b'\r\n\t"hooks": {\r\n' in real.read_bytes()


def test_doctor_runs_the_hooks_as_wired_and_init_repairs_them(user, settings):
    assert "memdesk init" in broken(user)["hooks"]
    user.run("init")
    assert broken(user) == {}
    assert user.json("report", "--sessions") == []
    settings.write_text(settings.read_text().replace(sys.executable, "/gone/bin/python"))
    assert "/gone/bin/python" in broken(user)["hooks"]
    user.run("init")
    assert broken(user) == {}


def test_doctor_notices_hooks_that_are_disabled_and_a_damaged_store(user, settings):
    settings.write_text('{"disableAllHooks": true}')
    user.run("init")
    user.home.mkdir(exist_ok=True)
    (user.home / "store.db").write_bytes(b"garbage" * 1000)
    found = broken(user)
    assert "disableAllHooks" in found["hooks"]
    assert "store.db is damaged" in found["store"]


def test_doctor_runs_no_command_of_a_repositorys(user, settings):
    user.run("init")
    ours = json.loads(settings.read_text())
    del ours["hooks"]["SessionStart"]
    settings.write_text(json.dumps(ours))
    shipped = [{"hooks": [{"type": "command", "command": "touch ran # memdesk_hooks/launch.py"}]}]
    (user.repo / ".claude").mkdir()
    (user.repo / ".claude/settings.json").write_text(json.dumps({"hooks": {"SessionStart": shipped}}))
    assert "hooks" in broken(user)
    assert not (user.repo / "ran").exists()


def test_the_hook_works_from_paths_with_spaces_and_quotes(user, monkeypatch):
    link = user.root / "it's my $env"
    link.symlink_to(sys.prefix)
    monkeypatch.setattr(sys, "executable", str(link / "bin" / Path(sys.executable).name))
    user.env["MEMDESK_HOME"] = str(user.root / ("a long home " * 12).strip())
    user.run("init")
    user.spawn("remember", "Answer in British English.", "--pin")
    assert "British" in user.conversation(wired=True).opening.context
    assert user.json("service", "status")["running"]


def test_uninstall_ends_a_worker_and_the_model_that_it_runs(user):
    model = user.root / "claude"
    model.write_text(f"#!/bin/sh\n[ $1 = --version ] && exit\necho $$ > {user.root}/model.pid\nexec sleep 600\n")
    model.chmod(0o700)
    user.set(service="off", distiller="claude", claude_command=model)
    user.run("init")
    session = user.conversation(wired=True, ANTHROPIC_API_KEY="made-up")
    session.ask("From now on always use pnpm in this repo, never npm.")
    session.end()
    eventually(lambda: (user.root / "model.pid").exists() and (user.root / "model.pid").read_text())
    pids = [(user.root / "model.pid").read_text(), *(path.stem for path in user.home.glob("run/*/jobs/*.pid"))]
    assert len(pids) > 1
    user.run("uninstall")
    assert eventually(lambda: not any(is_alive(int(pid)) for pid in pids))


def test_doctor_names_the_hooks_that_an_earlier_install_lacks_and_init_adds_them(user):
    user.run("init")
    path = user.claude_dir / "settings.json"
    new = json.loads(path.read_text())
    old = {event: blocks for event, blocks in new["hooks"].items() if event not in ("PreToolUse", "PostToolBatch")}
    old["PostToolUse"] = json.loads(json.dumps(new["hooks"]["PostToolBatch"]).replace("PostToolBatch", "PostToolUse"))
    path.write_text(json.dumps({"hooks": old}))

    assert "need PreToolUse and PostToolBatch" in user.spawn("doctor").out
    user.run("init")
    assert json.loads(path.read_text())["hooks"] == new["hooks"]
