"""What differs on macOS and Windows, as far as it can be provoked on any system."""

import json
import subprocess
import sys
from contextlib import contextmanager

import pytest

from memdesk.hosts import get_host
from memdesk.hosts.brief import read_brief
from memdesk.hosts.claude_code import settings as claude_settings
from memdesk.hosts.claude_code.settings import MATCHERS
from memdesk.hosts.project_env import without_project_env
from tests.support.client import Client, isolated, steps

pytestmark = pytest.mark.keywords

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
def test_the_real_client_runs_the_hooks_as_they_are_wired_on_windows(user):
    user.store(LESSON)
    user.spawn("service", "start")
    with on_windows():
        settings = claude_settings.with_hooks({})
    with Client(user) as client:
        client.api.script = steps("Done.")
        claude_settings.write_settings(user.claude_dir / "settings.json", settings)
        assert "dedupe on the event id. " in client.prompt(ASKING)[0].text
        gone = json.loads(json.dumps(settings).replace("launch.py", "gone.py"))
        claude_settings.write_settings(user.claude_dir / "settings.json", gone)
        assert ASKING in client.prompt(ASKING)[0].text


def test_hooks_wired_on_windows_are_added_once_and_removed():
    theirs = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "node", "args": ["done.js", 5]}]}]}}
    with on_windows():
        settings = claude_settings.with_hooks(theirs)
        assert claude_settings.with_hooks(settings) == settings
        assert claude_settings.installed_commands(settings) == {
            event: [claude_settings.hook_command(event)] for event in MATCHERS
        }
        [hook] = settings["hooks"]["SessionEnd"][0]["hooks"]
        assert claude_settings.hook_arguments(claude_settings.hook_command("SessionEnd")) == [
            hook["command"],
            *hook["args"],
        ]
    assert claude_settings.without_hooks(settings) == theirs


@pytest.mark.parametrize("service", ["on", "off"])
def test_a_pipe_gets_utf8_whatever_the_code_page(user, service):
    user.store(LESSON)
    assert LESSON in user.spawn("list", PYTHONIOENCODING="cp1252", MEMDESK_SERVICE=service).out


def test_the_launcher_needs_no_module_that_windows_lacks(user):
    user.run("remember", LESSON, "--pin")
    with on_windows():
        command = claude_settings.hook_arguments(claude_settings.hook_command("SessionStart"))
    command[4] = f"import sys,subprocess;sys.platform='win32';sys.modules['fcntl']=None;{command[4]}"
    event = json.dumps({"session_id": "s1", "source": "startup"}).encode()
    done = subprocess.run(command, input=event, env=user.env, cwd=user.repo, capture_output=True, check=True)
    assert LESSON in json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"]
    assert not user.json("service", "status")["running"]


def test_on_windows_the_home_is_the_profile_and_a_variable_has_no_case(user):
    set_env(user.repo, memdesk_store="vectros")
    caller = user.caller(CLAUDECODE="1", MEMDESK_STORE="vectros", USERPROFILE=str(user.root / "profile"))
    with on_windows():
        assert caller.user_home == user.root / "profile"
        assert "MEMDESK_STORE" not in without_project_env(caller).env


def test_a_home_behind_a_link_is_not_taken_for_a_project(user):
    set_env(user.root, MEMDESK_LOCAL_FOLDERS=str(user.repo))
    (link := user.root / "link").symlink_to(user.root)
    caller = user.caller(CLAUDECODE="1", HOME=str(link), MEMDESK_LOCAL_FOLDERS=str(user.repo))
    assert without_project_env(caller) == caller


def test_powershell_counts_as_the_shell(user):
    session = user.conversation()
    session.tool("PowerShell", {"command": "dotnet test"}, "Exit code 1\nerror CS0246", failed=True)
    assert [one.error for one in read_brief(get_host(), session.transcript, user.repo).failed_commands] == [
        "error CS0246"
    ]
