"""The real Claude Code and the real Agent SDK, against a scripted API."""

import json
import sys
import uuid
from pathlib import Path

import pytest

from tests.support.client import BINARY, Call, Client, isolated, steps

pytestmark = pytest.mark.keywords

RULE = "Refunds over 500 euros need a second approver."
EXAMPLE = Path(__file__).parents[2] / "examples" / "sdk_agent.py"


def tool(name, **arguments):
    return Call(f"mcp__memdesk__{name}", arguments)


def wire(user):
    """With a warm service, so that a slow machine does not time the hooks out."""
    user.spawn("init")
    user.spawn("service", "start")


@isolated
def test_the_client_calls_every_tool(user):
    record, session = user.store(RULE, workflow="refunds"), str(uuid.uuid4())
    with Client(user) as client:
        wire(user)
        client.api.script = steps(
            tool("memory_search", query="who approves refunds"),
            tool("memory_get", id=record.id),
            tool("memory_check_conflicts", content=RULE.replace("500", "900")),
            tool("workflow_summarize", workflow_id="refunds"),
            tool("memory_write", content="Staging is reset every night."),
            tool("scratch_set", key="step", value="three"),
            tool("scratch_get", key="step"),
            tool("memory_delete", id=record.id),
            "Done.",
        )
        results = client.prompt("Go on", "--allowedTools", "mcp__memdesk", "--session-id", session)[-1].results
    expected = [RULE, RULE, "may conflict", RULE, "candidate", "kept", "three", "archived"]
    assert all(text in result for text, result in zip(expected, results, strict=True)), results
    assert [(one.source, one.session) for one in user.pending()] == [("agent", session)]


@isolated
def test_the_client_loads_the_skill_and_runs_the_memory_keeper(user):
    user.store(RULE)
    task = {"description": "Gather", "prompt": "Refunds?", "subagent_type": "memory-keeper", "run_in_background": False}
    main = steps(Call("Skill", {"skill": "memdesk"}), Call("Agent", task), "Done.")
    keeper = steps(tool("memory_search", query="refunds"), "Found it.")

    def is_keeper(request):
        return "You keep this project's memory" in json.dumps(request.body["system"])

    with Client(user) as client:
        wire(user)
        client.api.script = lambda request: (keeper if is_keeper(request) else main)(request)
        requests = client.prompt("Go on", "--allowedTools", "Skill,Agent,mcp__memdesk")
    assert "Look up and propose cross-session memories" in requests[0].text
    assert "## Keep the bank current" not in requests[0].text
    assert "## Keep the bank current" in requests[1].text
    kept = list(filter(is_keeper, requests))
    assert RULE in kept[-1].results[0] and "Bash" not in kept[0].tools


@isolated
def test_the_bank_and_the_brief_arrive_after_compaction(user):
    session = str(uuid.uuid4())
    user.run("bank")
    bank = user.repo / ".claude" / "memory" / "activeContext.md"
    bank.write_text("Invoices are half moved.")
    with Client(user) as client:
        wire(user)
        client.api.script = steps(
            Call("TaskCreate", {"subject": "Backfill old invoices", "description": "All of them"}),
            Call("TaskCreate", {"subject": "Write the module", "description": "utc.py"}),
            Call("Write", {"file_path": str(user.repo / "utc.py"), "content": "pass\n"}),
            Call("TaskUpdate", {"taskId": "2", "status": "completed"}),
            Call("Bash", {"command": "ls no-such-report"}),
            "Done.",
        )
        flags = ("--allowedTools", "Bash,Write,TaskCreate,TaskUpdate", "--session-id", session)
        first = client.prompt("Move the invoices to UTC", *flags, CLAUDE_CODE_ENABLE_TASKS="1")
        assert "Invoices are half moved." in first[0].text

        # One process, so that what arrives is from the compaction and not from a later resume.
        client.api.script = lambda request: "<summary>Some work was done.</summary>"
        lines = [{"type": "user", "message": {"role": "user", "content": text}} for text in ("/compact", "Go on")]
        streaming = ("--input-format", "stream-json", "--output-format", "stream-json", "--verbose")
        client.run(
            BINARY, "-p", *streaming, "--resume", session, stdin="".join(f"{json.dumps(one)}\n" for one in lines)
        )
        after = client.api.requests[-1].text
    assert "Some work was done." in after and after.count("Invoices are half moved.") == 1
    brief = after.split("<memdesk-brief>")[1].split("</memdesk-brief>")[0]
    for text in ("Move the invoices to UTC", "- Backfill old invoices", "`ls no-such-report`", "- utc.py"):
        assert text in brief, (brief, first[-1].results)
    assert "Write the module" not in brief


@isolated
def test_after_clear_the_tools_are_in_the_new_session_and_write_the_bank_without_asking(user):
    user.run("bank")
    with Client(user) as client:
        wire(user)
        client.api.script = steps(
            tool("memory_write", content=RULE), tool("bank_write", file="progress.md", content="Login works."), "Done."
        )
        lines = [{"type": "user", "message": {"role": "user", "content": text}} for text in ("Go", "/clear", "Go")]
        flags = ("--input-format", "stream-json", "--output-format", "stream-json", "--verbose")
        stdin = "".join(f"{json.dumps(one)}\n" for one in lines)
        printed = client.run(BINARY, "-p", *flags, "--allowedTools", "mcp__memdesk", stdin=stdin)
    results = [one["session_id"] for one in map(json.loads, printed.splitlines()) if one["type"] == "result"]
    assert [one.session for one in user.pending()] == [results[0], results[-1]]
    assert (user.repo / ".claude" / "memory" / "progress.md").read_text() == "Login works.\n"


@isolated
def test_the_sdks_tools_obey_the_rule_of_the_folder_that_the_agent_moves_to(user):
    user.store(RULE)
    (user.repo / "hr").mkdir()
    user.set(off_folders=user.repo / "hr")
    program = """if True:
        import anyio
        from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient
        from memdesk.agents.sdk import Memory

        async def main(memory):
            tools = dict(mcp_servers=dict(memdesk=memory.mcp_server()), allowed_tools=["Bash", "mcp__memdesk"])
            async with ClaudeSDKClient(ClaudeAgentOptions(hooks=memory.hooks(), **tools)) as client:
                await client.query("Go on")
                [message async for message in client.receive_response()]

        anyio.run(main, Memory("bot", timeout=60))"""
    with Client(user) as client:
        search = tool("memory_search", query="refunds")
        client.api.script = steps(search, Call("Bash", {"command": "cd hr"}), search, "Done.")
        client.run(sys.executable, "-c", program)
        before, _, after = client.api.requests[-1].results
    assert RULE in before and "is off in" in after


@isolated
def test_the_sdk_runs_the_example(user):
    user.store(RULE)
    question = "does a refund of 800 euros need a second approver"
    with Client(user) as client:
        user.spawn("service", "start")
        client.api.script = steps(tool("memory_write", content="Gift cards are never refunded."), "Ask a colleague.")
        printed = client.run(sys.executable, EXAMPLE, question, question, "/compact", question)
        turns = [request for request in client.api.requests if "mcp__memdesk__memory_write" in request.tools]
    assert printed.startswith("Ask a colleague.\nAsk a colleague.\n")
    assert RULE in turns[0].text and "candidate" in turns[1].results[0]
    assert turns[2].text.count(RULE) == 1
    assert RULE in turns[-1].text and "continued from a previous conversation" in turns[-1].text
    assert [(one.draft.agent, one.draft.body) for one in user.pending()] == [
        ("support-bot", "Gift cards are never refunded.")
    ]


@isolated
def test_a_files_lesson_comes_with_the_read_and_a_guard_holds_a_command_back_once(user):
    (user.repo / "pay.py").write_text("pass\n")
    user.store("Amounts are integer cents.", "Money", files=("*.py",))
    user.store("Tell the quartermaster first.", "Stamps", commands=("touch stamp",), guard=True)
    stamp = Call("Bash", {"command": "touch stamp && echo x >> runs"})
    with Client(user) as client:
        user.spawn("init")
        user.spawn("service", "start")
        client.api.script = steps(Call("Read", {"file_path": str(user.repo / "pay.py")}), stamp, stamp, "Done.")

        first, read, held, ran = client.prompt("Go ahead", "--allowedTools", "Bash")

    assert "- Money" in first.text and "integer cents" not in first.text
    assert "integer cents" in read.latest
    assert "quartermaster" in held.results[-1] and "quartermaster" not in ran.results[-1]
    assert (user.repo / "runs").read_text() == "x\n"
