"""Other agents that run the hooks in Claude Code's settings. Cursor's payloads follow its documents."""

import json
import subprocess
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memdesk.events.dispatch import handle
from memdesk.hosts import get_host
from memdesk.hosts.claude_code.settings import installed_commands, read_settings
from memdesk.state import sessions
from tests.support.conversation import with_deadline

pytestmark = pytest.mark.keywords

RULE = "Refunds over 500 euros need a second approver."
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=9),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["output", "command"]), inner),
    max_leaves=4,
)


def payload(user, **fields):
    common = {"conversation_id": "c1", "cursor_version": "3.9.16", "workspace_roots": [str(user.repo)]}
    return json.dumps(common | {"transcript_path": str(user.root / "c1.jsonl")} | fields).encode()


def fire(user, event, **fields):
    """A user's hooks run in the folder of their settings, and not in the project."""
    printed = handle(*user.at(user.root), get_host(), event, payload(user, **fields), time.monotonic() + 120)
    return json.loads(printed or "{}")


def shell(command, **more):
    return {"tool_name": "Shell", "tool_input": {"command": command}} | more


def test_lessons_reach_cursor_in_its_own_format_and_nothing_goes_to_a_model(user, model):
    user.set(distiller="auto")
    user.store("Deploy from main.", pinned=True)
    user.store(RULE, cues=("refund limit",))
    user.store("Migrations are never edited.", files=("db/*.sql",))
    user.store("Start the database first.", errors=("connection refused",))
    failed = json.dumps({"output": "psql: connection refused", "exitCode": 2})

    replies = {
        "Deploy from main.": fire(user, "SessionStart"),
        RULE: fire(user, "UserPromptSubmit", prompt="Raise the refund limit in the billing service"),
        "never edited": fire(user, "PostToolUse", tool_name="Read", tool_input={"file_path": f"{user.repo}/db/1.sql"}),
        "database first": fire(user, "PostToolUse", **shell("make seed", tool_output=failed)),
    }
    assert [fire(user, event) for event in ("PreCompact", "Stop", "SessionEnd")] == [{}, {}, {}]
    user.finish_jobs()

    for text, reply in replies.items():
        assert list(reply) == ["additional_context"] and text in reply["additional_context"]
    assert (sessions.get(user.queue, "c1").host, user.faults()) == ("cursor", [])
    assert not any("billing service" in call["text"] for call in model.calls)


def test_a_guard_holds_a_command_back_once_and_never_allows_one(user):
    user.store(RULE, commands=("make refund",), guard=True)
    first, second = (fire(user, "PreToolUse", **shell("make refund")) for _ in range(2))
    assert (first["permission"], RULE in first["agent_message"], second) == ("deny", True, {})


def test_init_adds_the_hook_after_tools_only_where_cursor_is_and_only_cursor_runs_it(user):
    def wired():
        return installed_commands(read_settings(user.claude_dir / "settings.json"))

    def run(event, **env):
        command, given = with_deadline(wired()[event][0], 120), payload(user, **shell("make refund"))
        return subprocess.check_output(command, shell=True, input=given, cwd=user.repo, env=user.env | env).decode()

    user.store(RULE, commands=("make refund",))
    user.run("init")
    assert "PostToolUse" not in wired()
    (user.root / ".cursor").mkdir()
    user.run("init")
    assert "already" in user.run("init").out.splitlines()[0]

    assert run("PostToolUse") == ""
    assert RULE in json.loads(run("PostToolUse", CURSOR_VERSION="3.9.16"))["additional_context"]
    assert run("PreToolUse", CURSOR_VERSION="3.9.16") == "{}"
    user.run("uninstall")
    assert wired() == {}


def test_cursors_shell_commands_are_an_agents(user):
    user.run("remember", RULE, CURSOR_AGENT="1")
    assert [candidate.draft.body for candidate in user.pending()] == [RULE]
    assert user.json("list") == []


def test_copilot_gets_nothing_from_a_projects_claude_settings_but_a_claude_inside_it_does(user):
    user.store(RULE, pinned=True)

    def start(**fields):
        return handle(
            *user.at(COPILOT_CLI="1"), get_host(), "SessionStart", json.dumps(fields).encode(), time.monotonic() + 120
        )

    assert start(session_id="theirs", timestamp="2027-01-02T16:29:48.245Z") == ""
    assert sessions.get(user.queue, "theirs") is None
    assert RULE in start(session_id="nested", tool_input={"timestamp": 1, "conversation_id": 2})


def test_any_value_in_a_field_is_read(user):
    names = st.sampled_from(["workspace_roots", "cwd", "tool_name", "tool_input", "tool_output", "prompt"])

    @given(st.dictionaries(names, JSON | JSON.map(json.dumps)))
    def check(fields):
        event = get_host("cursor").parse("PostToolUse", payload(user, **fields), user.caller())
        assert (event.session, event.transcript, event.folder.is_absolute()) == ("c1", "", True)

    check()
