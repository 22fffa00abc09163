import json
import subprocess
import sys
from pathlib import Path

import pytest

import memdesk_hooks
from memdesk.hosts import get_host

LAUNCHER = Path(memdesk_hooks.__file__).with_name("launch.py")
PATIENTLY = (
    "import runpy, sys; from memdesk_hooks import relay; relay.WAIT = 120; "
    "runpy.run_path(sys.argv.pop(1), None, '__main__')"
)


def test_the_launchers_second_argument_names_the_host(user):
    user.run("remember", "Deploy from main.", "--pin")

    def start(session, *host):
        payload = json.dumps({"session_id": session}).encode()
        command = [sys.executable, "-c", PATIENTLY, LAUNCHER, "SessionStart", *host]
        return subprocess.check_output(command, input=payload, cwd=user.repo, env=user.env).decode()

    assert "Deploy from main" in start("one")
    assert "Deploy from main" in start("two", "claude")
    assert "'emacs', which memdesk does not know" in start("three", "emacs")


@pytest.mark.parametrize(
    ("tool", "kind"),
    [("Bash", "shell"), ("PowerShell", "shell"), ("Read", "read"), ("NotebookEdit", "edit"), ("WebFetch", "other")],
)
def test_a_tool_has_the_same_kind_in_its_event_and_in_the_transcript(user, tool, kind):
    host, session = get_host(), user.conversation()
    session.tool(tool, {})

    event = host.parse("PostToolUse", json.dumps({"session_id": "s", "tool_name": tool}).encode(), user.caller())
    [turn] = host.read_turns(session.transcript, 0, 1000).turns

    assert (event.kind, event.calls[0].tool_kind, turn.tool_kind) == ("tool", kind, kind)
