"""The install is replaced while a service, a session and an MCP server run."""

import json
import shutil

import pytest
from mcp import Client, StdioServerParameters

from memdesk.runtime.processes import running_pid
from tests.support.user import eventually, is_alive

pytestmark = pytest.mark.keywords

LESSON = "Stripe redelivers webhooks for three days, so dedupe on the event id."
ASKING = "stripe redelivers webhooks, should we dedupe on the event id?"


def mcp_server(user):
    entry = json.loads((user.claude_dir / ".claude.json").read_text())["mcpServers"]["memdesk"]
    return Client(StdioServerParameters(command=entry["command"], args=entry["args"], env=user.env, cwd=user.repo))


async def test_the_service_is_replaced_once_and_nothing_is_lost(user, install):
    install.run("init")
    install.run("remember", LESSON)
    session = user.conversation(wired=True)
    async with mcp_server(user) as old:
        assert not (await old.call_tool("memory_write", {"content": "Staging is reset every night."})).is_error
        pids = [running_pid(user.home)]
        install.replace("2.0")
        assert install.run("--version") == "memdesk 2.0\n"
        install.run("service", "start")
        assert LESSON in session.ask(ASKING).context
        for lesson in ("Gift cards are never refunded.", "Invoices are numbered by year."):
            assert not (await old.call_tool("memory_write", {"content": lesson})).is_error
            assert lesson in install.run("pending")
            session.fire("Stop")
            pids.append(running_pid(user.home))
        assert LESSON in (await old.call_tool("memory_search", {"query": "webhooks"})).content[0].text
    assert pids[0] != pids[1] == pids[2]
    assert not is_alive(pids[0])
    assert (len(user.pending()), user.faults()) == (3, [])


async def test_a_server_whose_code_no_longer_fits_says_to_restart_it(user, install):
    install.run("init")
    async with mcp_server(user) as old:
        assert not (await old.call_tool("memory_search", {"query": "webhooks"})).is_error
        new_name = [
            ("memdesk/model/errors.py", "def explain", "ADDED = 1\n\n\ndef explain"),
            (
                "memdesk/runtime/runtime.py",
                "from memdesk.model.errors import ",
                "from memdesk.model.errors import ADDED, ",
            ),
        ]
        install.replace("2.0", new_name)
        eventually(lambda: running_pid(user.home) is None)
        refused = await old.call_tool("memory_write", {"content": LESSON})
    assert refused.is_error and "upgraded" in refused.content[0].text
    async with mcp_server(user) as new:
        assert not (await new.call_tool("memory_write", {"content": LESSON})).is_error


def test_the_service_ends_when_its_install_is_removed(user, install):
    install.run("service", "start")
    started = running_pid(user.home)
    shutil.rmtree(install.site / "memdesk_hooks")
    assert eventually(lambda: not is_alive(started))
