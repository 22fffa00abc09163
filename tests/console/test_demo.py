import json
import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

from memdesk.runtime.processes import running_pid


def test_without_a_console_it_leaves_a_home_with_something_on_every_screen(user):
    (scratch := user.root / "tmp").mkdir()
    folders = ("CODEX_HOME", "COPILOT_HOME", "GEMINI_CLI_HOME", "OPENCODE_CONFIG_DIR", "OPENCODE_DB", "XDG_DATA_HOME")
    shell = dict.fromkeys(folders, str(user.root / "own")) | {"MEMDESK_STORE": "vectros", "CLAUDECODE": "1"}
    told = user.spawn("demo", "--no-console", TMPDIR=str(scratch), **shell).out
    _, folder, _, *places, _ = shlex.split(told.splitlines()[-1])
    there = {"cwd": Path(folder), **dict(place.split("=", 1) for place in places)}
    assert running_pid(user.caller(**there).home) is None
    assert not user.claude_dir.exists()
    assert not user.home.exists()
    assert not (user.root / "own").exists()
    assert [there[name] for name in shell] == [""] * len(shell)
    assert Path(there["HOME"]).parent == scratch
    assert user.workspace(**there).at(user.repo).rule.off

    def ask(*words):
        return json.loads(user.spawn(*words, "--json", MEMDESK_SERVICE="off", **there).out)

    pending = ask("pending", "--all")
    assert {one["project"] for one in pending} == {"billing", "fleet"}
    assert all(one["evidence"] for one in pending)
    assert any(one["revises"] for one in pending)
    assert len(ask("list", "--all")) > 10
    assert ask("report", "--served", "--all")
    assert {one["problem"] for one in ask("tidy")} >= {"conflict", "duplicate", "stale"}
    assert ask("history", "charged twice")
    with closing(sqlite3.connect(user.caller(**there).home / "queue.db")) as db:
        reasons = db.execute("SELECT reason FROM servings JOIN recalls ON recalls.id = recall WHERE trigger = 'tools'")
        assert any("git add" in reason for (reason,) in reasons)
        assert db.execute("SELECT excerpt FROM recalls WHERE trigger = 'guard'").fetchall() == [("pnpm db:reset",)]
