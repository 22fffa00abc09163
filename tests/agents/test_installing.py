import json
import os
import sys
import threading
import time

import pytest
import yaml

from memdesk.api.tools import TOOLS
from memdesk.config.caller import Caller
from memdesk.hosts.claude_code.install import SkillFile, install, is_installed, problems, skill_files, uninstall
from memdesk.model.errors import MemdeskError

FOREIGN = {"userID": "ü", "projects": {"/p": {"mcpServers": {"memdesk": {}}}}, "mcpServers": {"db": {"command": "db"}}}


@pytest.fixture
def caller(tmp_path):
    """With a space in the home, and no `claude` on the PATH."""
    home = tmp_path / "my home"
    (home / ".claude").mkdir(parents=True)
    return Caller({"HOME": str(home), "PATH": ""}, tmp_path)


def files(caller):
    return {path: path.read_bytes() for path in caller.user_home.rglob("*") if path.is_file()}


def config(caller, new=None):
    path = caller.user_home / ".claude.json"
    return path.write_text(json.dumps(new)) if new else json.loads(path.read_text("utf-8"))


def test_install_is_repeatable_and_uninstall_leaves_what_was_there(caller):
    config(caller, FOREIGN)
    before = files(caller)
    assert all(line.startswith("Would add") for line in install(caller, dry_run=True))
    assert files(caller) == before and len(problems(caller)) == 3

    install(caller)
    assert is_installed(caller) and problems(caller) == []
    assert config(caller)["mcpServers"].keys() == {"db", "memdesk"}
    once = files(caller)
    assert all("already" in line for line in install(caller))
    assert files(caller) == once

    assert all(line.startswith("Removed") for line in uninstall(caller))
    assert config(caller) == FOREIGN and not is_installed(caller)
    assert not list(caller.claude_dir.rglob("*.md")) and not (caller.claude_dir / "skills" / "memdesk").exists()
    assert not any(line.startswith("Removed") for line in uninstall(caller))


def test_the_entry_is_repaired_after_a_move_and_keeps_the_users_additions(caller):
    install(caller)
    entry = config(caller)["mcpServers"]["memdesk"]
    entry |= {"args": [*entry["args"], "--agent", "me"], "env": {"A": "1"}}
    config(caller, {"mcpServers": {"memdesk": entry | {"command": "/old place/python"}}})
    assert ["memdesk init" in problem for problem in problems(caller)] == [True]
    install(caller)
    assert config(caller)["mcpServers"]["memdesk"] == entry | {"command": sys.executable}


def test_the_users_own_and_edited_entries_are_left_alone_and_named(caller):
    install(caller)
    skill, agent = skill_files(caller)
    skill.path.write_text(skill.path.read_text().replace("# memdesk", "# my memdesk"))
    agent.path.write_text("My own keeper.")
    own = {"mcpServers": {"memdesk": {"command": "uvx", "args": ["memdesk", "mcp"]}}}
    config(caller, own)
    for action in (install, uninstall):
        assert sum(line.startswith("Left") for line in action(caller)) == 3
        assert "# my memdesk" in skill.path.read_text() and agent.path.read_text() == "My own keeper."
        assert config(caller) == own


def test_an_untouched_guide_of_an_older_version_is_updated(caller, tmp_path):
    skill = skill_files(caller)[0]
    (tmp_path / "old.md").write_text("An older skill.\n")
    skill.path.parent.mkdir(parents=True)
    skill.path.write_bytes(SkillFile("skill", tmp_path / "old.md", skill.path).text.replace("\n", "\r\n").encode())
    assert any(line.startswith("Updated the skill") for line in install(caller))
    assert skill.state == "current"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".claude.json", "{oops"),
        (".claude.json", '{"mcpServers": []}'),
        (".claude/settings.json", "["),
        (".claude/agents", ""),
    ],
)
def test_one_obstacle_stops_everything_before_any_write(caller, name, text):
    (caller.user_home / name).write_text(text)
    before = files(caller)
    with pytest.raises(MemdeskError, match=name):
        install(caller)
    assert files(caller) == before


def test_a_running_clients_write_is_waited_for_and_kept(caller):
    lock = caller.user_home / ".claude.json.lock"
    lock.mkdir()
    client = threading.Timer(0.3, lambda: (config(caller, FOREIGN), lock.rmdir()))
    client.start()
    install(caller)
    client.join()
    assert config(caller)["mcpServers"].keys() == {"db", "memdesk"}
    lock.mkdir()
    os.utime(lock, (time.time() - 60,) * 2)
    uninstall(caller)
    assert config(caller) == FOREIGN and not lock.exists()


def test_the_guides_have_front_matter_and_name_real_tools(caller):
    skill, agent = (yaml.safe_load(guide.text.split("---\n")[1]) for guide in skill_files(caller))
    assert (skill["name"], agent["name"]) == ("memdesk", "memory-keeper")
    assert {name.split("__")[2] for name in agent["tools"].split(", ") if "__" in name} <= TOOLS.keys()
    assert all(name in skill_files(caller)[0].text for name in TOOLS.keys() - {"workflow_summarize"})
