"""What differs on macOS and Windows, as far as it can be provoked on any system."""

import json
import subprocess
import sys
from contextlib import contextmanager

import pytest

from memdesk.claude import wiring
from memdesk.claude.brief import read_brief
from memdesk.claude.events import MATCHERS
from memdesk.claude.project_env import without_project_env
from tests.support.client import Client, isolated, steps

LESSON = "Stripe redelivers webhooks for three days → dedupe on the event id. 部署"
ASKING = "stripe redelivers webhooks, should we dedupe on the event id?"


@contextmanager
def on_windows():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        yield


def set_env(folder, **env):
    (folder / ".claude").mkdir(exist_ok=True)
    (folder / ".claude" / "settings.json").write_text(json.dumps({"env": env}))


@isolated
def test_the_real_client_runs_the_hooks_as_they_are_wired_on_windows(world):
    world.store(LESSON)
    world.spawn("service", "start")
    with on_windows():
        settings = wiring.with_hooks({})
    with Client(world) as client:
        client.api.script = steps("Done.")
        wiring.write_settings(world.claude_dir / "settings.json", settings)
        assert "dedupe on the event id. " in client.prompt(ASKING)[0].text
        gone = json.loads(json.dumps(settings).replace("launch.py", "gone.py"))
        wiring.write_settings(world.claude_dir / "settings.json", gone)
        assert ASKING in client.prompt(ASKING)[0].text


def test_hooks_wired_on_windows_are_added_once_and_removed():
    theirs = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "node", "args": ["done.js", 5]}]}]}}
    with on_windows():
        settings = wiring.with_hooks(theirs)
        assert wiring.with_hooks(settings) == settings
        assert wiring.wired(settings) == {event: [wiring.hook_command(event)] for event in MATCHERS}
        [hook] = settings["hooks"]["SessionEnd"][0]["hooks"]
        assert wiring.invocation(wiring.hook_command("SessionEnd")) == [hook["command"], *hook["args"]]
    assert wiring.without_hooks(settings) == theirs


@pytest.mark.parametrize("service", ["on", "off"])
def test_a_pipe_gets_utf8_whatever_the_code_page(world, service):
    world.store(LESSON)
    assert LESSON in world.spawn("list", PYTHONIOENCODING="cp1252", MEMDESK_SERVICE=service).out


def test_the_launcher_needs_no_module_that_windows_lacks(world):
    world.run("remember", LESSON, "--pin")
    with on_windows():
        command = wiring.invocation(wiring.hook_command("SessionStart"))
    command[4] = f"import sys,subprocess;sys.platform='win32';sys.modules['fcntl']=None;{command[4]}"
    event = json.dumps({"session_id": "s1", "source": "startup"}).encode()
    done = subprocess.run(command, input=event, env=world.env, cwd=world.repo, capture_output=True, check=True)
    assert LESSON in json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"]
    assert not world.json("service", "status")["running"]


def test_on_windows_the_home_is_the_profile_and_a_variable_has_no_case(world):
    set_env(world.repo, memdesk_store="vectros")
    caller = world.caller(CLAUDECODE="1", MEMDESK_STORE="vectros", USERPROFILE=str(world.root / "profile"))
    with on_windows():
        assert caller.user_home == world.root / "profile"
        assert "MEMDESK_STORE" not in without_project_env(caller).env


def test_a_home_behind_a_link_is_not_taken_for_a_project(world):
    set_env(world.root, MEMDESK_LOCAL_FOLDERS=str(world.repo))
    (link := world.root / "link").symlink_to(world.root)
    caller = world.caller(CLAUDECODE="1", HOME=str(link), MEMDESK_LOCAL_FOLDERS=str(world.repo))
    assert without_project_env(caller) == caller


def test_powershell_counts_as_the_shell(world):
    talk = world.conversation()
    talk.tool("PowerShell", {"command": "dotnet test"}, "Exit code 1\nerror CS0246", failed=True)
    assert [one.error for one in read_brief(talk.transcript, world.repo).failed_commands] == ["error CS0246"]
