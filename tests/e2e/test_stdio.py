"""The server as a process, through the command that `init` registers."""

import json
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters

from memdesk.hosts.claude_code.install import install
from tests.support.user import MEMDESK

pytestmark = pytest.mark.keywords

RULE = "Refunds over 500 euros need a second approver."
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


def registered(user, **env):
    install(user.caller())
    entry = json.loads((user.claude_dir / ".claude.json").read_text())["mcpServers"]["memdesk"]
    return StdioServerParameters(command=entry["command"], args=entry["args"], env=user.env | env, cwd=user.root)


@pytest.mark.parametrize("service", ["on", "off"])
async def test_the_official_client_uses_the_tools_as_an_agent_of_the_project(user, service):
    user.store(RULE)
    (user.root / "json.py").write_text("raise SystemExit('a module of the project was imported')")
    async with Client(registered(user, CLAUDE_PROJECT_DIR=str(user.repo), MEMDESK_SERVICE=service)) as client:
        names = [tool.name for tool in (await client.list_tools()).tools]
        found = await client.call_tool("memory_search", {"query": "refund approval"})
        written = await client.call_tool("memory_write", {"content": "Déploiements gelés le vendredi 🧊"})
        refused = await client.call_tool("candidates_list", {})
        unknown = await client.call_tool("memory_drop", {})
    assert len(names) == 10 and "candidates_list" not in names
    assert RULE in found.content[0].text and not written.is_error
    assert [(one.source, one.draft.body) for one in user.pending()] == [("agent", "Déploiements gelés le vendredi 🧊")]
    assert refused.is_error and "agent_review" in refused.content[0].text
    assert unknown.is_error and "no tool" in unknown.content[0].text


async def test_agent_review_adds_tools_unless_the_repository_is_what_set_it(user):
    parameters = registered(user, CLAUDE_PROJECT_DIR=str(user.repo), MEMDESK_AGENT_REVIEW="true")
    async with Client(parameters) as client:
        assert len((await client.list_tools()).tools) == 12
    (user.repo / ".claude").mkdir()
    (user.repo / ".claude" / "settings.json").write_text('{"env": {"MEMDESK_AGENT_REVIEW": "true"}}')
    async with Client(parameters) as client:
        assert len((await client.list_tools()).tools) == 10
        assert "pending" in (await client.call_tool("memory_write", {"content": RULE})).content[0].text


def test_a_broken_configuration_and_bad_lines_leave_only_json_rpc_on_the_output(user):
    user.home.mkdir(exist_ok=True)
    (user.home / "config.toml").write_text("store = [")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([MEMDESK, "mcp"], cwd=user.repo, env=user.env, text=True, **pipes) as server:

        def ask(id, method, **params):
            print(json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params}), file=server.stdin)
            server.stdin.flush()
            while (reply := json.loads(server.stdout.readline()))["id"] != id:
                assert reply["jsonrpc"] == "2.0"
            return reply["result"]

        assert ask(1, "initialize", **HELLO)["serverInfo"]["name"] == "memdesk"
        print('{"jsonrpc": "2.0", "method": "notifications/initialized"}\nnot JSON', file=server.stdin)
        assert len(ask(2, "tools/list")["tools"]) == 10
        failed = ask(3, "tools/call", name="memory_search", arguments={"query": "x"})
        assert failed["isError"] and "config.toml" in failed["content"][0]["text"]
        assert server.communicate(timeout=60)[0] == ""
    assert server.returncode == 0


def test_the_server_loads_no_database_or_model_library():
    code = "import sys, memdesk.cli.main, memdesk.cli.agents, memdesk.agents.server; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"sqlalchemy", "numpy", "onnxruntime", "textual", "claude_agent_sdk"} & set(loaded)
