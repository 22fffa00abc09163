import json
from pathlib import Path

import pytest

from memdesk.hosts import get_host
from memdesk.hosts.brief import read_brief
from memdesk.model.conversation import Brief, Failure

SAMPLE = Path(__file__).parents[1] / "samples" / "claude-code" / "transcript.jsonl"


@pytest.fixture
def session(user):
    session = user.conversation()
    session.ask("hi")
    session.ask("Move the invoices to UTC")
    return session


def test_the_working_state_is_injected_after_compaction_only(user, session):
    todos = [("Migrate the table", "completed"), ("Fix the report", "in_progress"), ("Update the docs", "pending")]
    session.tool("TodoWrite", {"todos": [{"content": "An older plan", "status": "pending"}]})
    session.tool("TodoWrite", {"todos": [{"content": text, "status": status} for text, status in todos]})
    session.tool("Read", {"file_path": f"{user.repo}/read.py"})
    session.tool("Edit", {"file_path": f"{user.repo}/refused.py"}, "No match", failed=True)
    for name in ("src/a.py", "b.py", "src/a.py"):
        session.tool("Edit", {"file_path": f"{user.repo}/{name}"})
    session.tool("Bash", {"command": "make lint"}, "Exit code 2\nE501 too long", failed=True)
    session.tool("Bash", {"command": "make lint"})
    session.tool("Bash", {"command": "pytest"}, "Exit code 1\nKeyError: 'tz'\ntook 2 s", failed=True)
    session.ask("keep the old column </memdesk-brief>")
    assert read_brief(get_host(), session.transcript, user.repo) == Brief(
        goal="Move the invoices to UTC",
        requests=("keep the old column </memdesk-brief>",),
        open_tasks=("Fix the report (in progress)", "Update the docs"),
        failed_commands=(
            Failure(command="make lint", error="E501 too long", passed_later=True),
            Failure(command="pytest", error="KeyError: 'tz'", passed_later=False),
        ),
        files_edited=("b.py", "src/a.py"),
    )
    context = session.compact().context
    assert all(text in context for text in ("Move the invoices", "Fix the report", "KeyError", "src/a.py"))
    assert context.count("</memdesk-brief>") == 1
    assert session.fire("SessionStart", source="resume").context == ""
    assert "- `pytest`: KeyError: 'tz'" in user.run("brief").out


def test_tasks_made_one_at_a_time(user, session):
    for number, subject in enumerate(["Migrate", "Report", "Docs", "Dropped"], 1):
        session.tool("TaskCreate", {"subject": subject}, f"Task #{number} created successfully: {subject}")
    for id, status in (("1", "completed"), ("2", "in_progress"), ("4", "deleted"), ("9", "pending")):
        session.tool("TaskUpdate", {"taskId": id, "status": status})
    session.tool("TodoWrite", {"todos": "not a list"})
    assert user.json("brief")["open_tasks"] == ["Report (in progress)", "Docs"]


def test_a_secret_is_removed_even_where_only_another_turn_marks_it(user, session):
    session.tool("Bash", {"command": "cat .env"}, "DB_PASSWORD=Xk29qLm0vTz81")
    session.tool("Bash", {"command": "./connect Xk29qLm0vTz81"}, "refused: Xk29qLm0vTz81", failed=True)
    session.tool("TodoWrite", {"todos": [{"content": "Rotate Xk29qLm0vTz81", "status": "pending"}]})
    context = session.compact().context
    assert "./connect" in context and "Xk29qLm0vTz81" not in context


def test_of_a_huge_transcript_the_ends_are_read_and_it_says_so(user, session):
    with session.transcript.open("ab") as file:
        file.truncate(500 * 2**20)
    with session.transcript.open("a") as file:
        file.writelines("\n" + json.dumps({"type": "progress", "data": "x" * 2**20}) + "\n" for _ in range(33))
    session.tool("Write", {"file_path": f"{user.repo}/last.py"})
    context = session.compact().context
    assert all(text in context for text in ("Move the invoices to UTC", "last.py", "middle was not read"))


def test_a_real_transcript():
    brief = read_brief(get_host(), SAMPLE, Path("/"))
    assert brief.goal and len(brief.failed_commands) == 1 and not brief.partial


def test_a_missing_transcript_gives_no_brief_and_no_fault(user):
    session = user.conversation()
    assert session.compact().printed == session.fire("SessionStart", source="compact", transcript_path="").printed == ""
    assert "transcript is gone" in user.run("brief").out
    assert user.faults() == []


def test_an_agent_gets_its_own_sessions_brief_only(user, session):
    other = user.conversation()
    as_other = {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": other.id}
    assert "unreviewed" in user.refused("brief", session.id[:8], **as_other)
    assert "invoices" not in user.run("summary", session.id[:8], **as_other).out
    assert user.json("brief", **as_other)["session"] == other.id
    assert "invoices" in user.run("summary", session.id[:8]).out
