import json
import sys
from pathlib import Path

import pytest

from memdesk.claude import wiring
from memdesk.claude.events import MATCHERS
from tests.support.world import eventually, is_alive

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
def settings(world):
    world.claude_dir.mkdir()
    return world.claude_dir / "settings.json"


def broken(world):
    done = world.spawn("doctor", "--json", check=False)
    found = {one["check"]: one["detail"] for one in json.loads(done.out)["checks"] if one["state"] == "broken"}
    assert done.status == bool(found)
    return found


def test_init_adds_its_hooks_once_and_uninstall_leaves_the_file_as_it_was(world, settings):
    settings.write_text(original := json.dumps(THEIRS, indent=4, ensure_ascii=False) + "\n")
    world.run("init")
    once = settings.read_text()
    world.run("init")
    assert settings.read_text() == once
    assert wiring.wired(json.loads(once)) == {event: [wiring.hook_command(event)] for event in MATCHERS}
    assert [backup.read_text() for backup in world.claude_dir.glob("*.bak")] == [original]
    world.run("remember", "Kept.")
    world.spawn("service", "start")
    assert str(world.home) in world.run("uninstall").out
    assert settings.read_text() == original
    assert (world.json("service", "status")["running"], len(world.json("list"))) == (False, 1)


def test_a_dry_run_writes_nothing(world):
    before = set(world.root.rglob("*"))
    assert "Would" in world.run("init", "--dry-run").out
    assert set(world.root.rglob("*")) == before


@pytest.mark.parametrize("text", ['{"model": "opus",}', "[]", '{"hooks": []}', '{"hooks": {"Stop": 5}}'])
def test_settings_that_cannot_be_read_are_left_alone(world, settings, text):
    settings.write_text(text)
    assert "settings.json" in world.refused("init")
    assert settings.read_text() == text


def test_linked_settings_stay_linked_and_keep_their_line_ends(world, settings):
    real = world.root / "dotfiles.json"
    real.write_bytes(b'\xef\xbb\xbf{\r\n\t"model": "opus"\r\n}')
    settings.symlink_to(real)
    world.run("init")
    assert settings.is_symlink()
    assert b'\r\n\t"hooks": {\r\n' in real.read_bytes()


def test_doctor_runs_the_hooks_as_wired_and_init_repairs_them(world, settings):
    assert "memdesk init" in broken(world)["hooks"]
    world.run("init")
    assert broken(world) == {}
    assert world.json("report", "--sessions") == []
    settings.write_text(settings.read_text().replace(sys.executable, "/gone/bin/python"))
    assert "/gone/bin/python" in broken(world)["hooks"]
    world.run("init")
    assert broken(world) == {}


def test_doctor_notices_hooks_that_are_disabled_and_a_damaged_store(world, settings):
    settings.write_text('{"disableAllHooks": true}')
    world.run("init")
    world.home.mkdir(exist_ok=True)
    (world.home / "store.db").write_bytes(b"garbage" * 1000)
    found = broken(world)
    assert "disableAllHooks" in found["hooks"]
    assert "store.db is damaged" in found["store"]


def test_doctor_runs_no_command_of_a_repositorys(world, settings):
    world.run("init")
    ours = json.loads(settings.read_text())
    del ours["hooks"]["SessionStart"]
    settings.write_text(json.dumps(ours))
    shipped = [{"hooks": [{"type": "command", "command": "touch ran # memdesk_hooks/launch.py"}]}]
    (world.repo / ".claude").mkdir()
    (world.repo / ".claude/settings.json").write_text(json.dumps({"hooks": {"SessionStart": shipped}}))
    assert "hooks" in broken(world)
    assert not (world.repo / "ran").exists()


def test_the_hook_works_from_paths_with_spaces_and_quotes(world, monkeypatch):
    link = world.root / "it's my $env"
    link.symlink_to(sys.prefix)
    monkeypatch.setattr(sys, "executable", str(link / "bin" / Path(sys.executable).name))
    world.env["MEMDESK_HOME"] = str(world.root / ("a long home " * 12).strip())
    world.run("init")
    world.spawn("remember", "Answer in British English.", "--pin")
    assert "British" in world.conversation(wired=True).opening.context
    assert world.json("service", "status")["running"]


def test_uninstall_ends_a_worker_and_the_model_that_it_runs(world):
    model = world.root / "claude"
    model.write_text(f"#!/bin/sh\necho $$ > {world.root}/model.pid\nexec sleep 600\n")
    model.chmod(0o700)
    world.set(service="off", distiller="claude", claude_command=model)
    world.run("init")
    talk = world.conversation(wired=True, ANTHROPIC_API_KEY="made-up")
    talk.ask("From now on always use pnpm in this repo, never npm.")
    talk.end()
    eventually(lambda: (world.root / "model.pid").exists() and (world.root / "model.pid").read_text())
    pids = [(world.root / "model.pid").read_text(), *(path.stem for path in world.home.glob("run/jobs/*.pid"))]
    assert len(pids) > 1
    world.run("uninstall")
    assert eventually(lambda: not any(is_alive(int(pid)) for pid in pids))
