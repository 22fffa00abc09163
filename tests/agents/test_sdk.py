import asyncio
import json
import os
import signal
import time

import pytest
from mcp import Client

from memdesk.agents.sdk import Memory
from memdesk.api.client import Client as ApiClient
from memdesk.api.tools import Agent, RecallForPrompt
from memdesk.model.errors import MemdeskError
from memdesk.runtime.processes import running_pid
from tests.support.user import eventually
from tests.support.vectros_server import VectrosServer

RULE = "Refunds over 500 euros need a second approver."
QUESTION = "does a refund of 800 euros need a second approver"


def memory(user, id="ada", **options):
    return Memory(id, cwd=user.repo, env=user.env, **{"timeout": 120} | options)


async def fire(memory, prompt=QUESTION, session="s1", event="UserPromptSubmit"):
    [matcher] = memory.hooks()[event]
    reply = await matcher.hooks[0]({"hook_event_name": event, "session_id": session, "prompt": prompt}, None, {})
    return reply and reply["hookSpecificOutput"]["additionalContext"]


async def test_a_record_is_served_once_in_a_context_and_the_serving_is_recorded(user):
    record, ada = user.store(RULE), memory(user, prefix="From the handbook:")
    context = await fire(ada)
    assert "From the handbook:" in context and RULE in context
    assert await fire(ada) == {}
    assert await fire(ada, event="PreCompact") == {}
    assert RULE in await fire(ada)
    assert [one["id"] for one in user.json("summary", "s1")["recalled"]] == [record.id]
    user.run("feedback", record.id, "helpful")


async def test_the_options_decide_what_is_injected(user):
    user.store(RULE, workflow="refunds")
    user.store("Ada thinks that refunds of 800 euros need no approver.", visibility="agent", agent="ada")
    user.store("The logo is teal.", project=None)
    assert await fire(memory(user), "what is the tallest mountain on the moon", "s0") == {}
    cases = [
        ("ada", {"rerank": False}, ["Refunds over", "Ada thinks", "teal"]),
        ("bob", {"rerank": False}, ["Refunds over", "teal"]),
        ("bob", {"rerank": False, "top_k": 1}, ["Refunds over"]),
        ("bob", {"rerank": False, "min_score": 0.3}, ["Refunds over"]),
        ("bob", {"min_score": 1}, []),
        ("ada", {"scope": "private"}, ["Ada thinks"]),
        ("ada", {"scope": "global", "rerank": False}, ["teal"]),
        ("ada", {"workflow_id": "refunds", "rerank": False}, ["Refunds over"]),
    ]
    for number, (id, options, expected) in enumerate(cases):
        context = await fire(memory(user, id, **options), session=f"case{number}") or ""
        assert [text for text in ("Refunds over", "Ada thinks", "teal") if text in context] == expected, options
    titles = [one["title"] for one in user.json("summary", "case0", CLAUDECODE="1")["recalled"]]
    assert len(titles) == 2 and "Ada" not in str(titles)
    for setting in ("off_folders", "no_recall_folders"):
        user.set(**{setting: user.repo})
        assert await fire(memory(user), session=setting) == {}
        user.set(**{setting: None})
    assert not list(user.home.glob("spool/*"))


async def test_the_in_process_server_writes_with_the_agents_defaults(user):
    async with Client(memory(user, scope="private", workflow_id="w").mcp_server()["instance"]) as tools:
        await tools.call_tool("memory_write", {"content": RULE})
    [draft] = [candidate.draft for candidate in user.pending()]
    assert (draft.visibility, draft.agent, draft.workflow) == ("agent", "ada", "w")


async def test_a_failure_lets_the_prompt_go_on_and_is_told_later(user, caplog):
    assert await fire(Memory("ada", cwd=user.repo, env=user.env | {"MEMDESK_RECALL_LIMIT": "many"}, timeout=120)) == {}
    assert "MEMDESK_RECALL_LIMIT" in caplog.text
    assert await memory(user).recall_hook({}, None, {}) == {}
    assert "had a fault" in eventually(lambda: user.conversation().opening.message)


async def test_a_service_that_hangs_holds_up_neither_the_prompt_nor_the_event_loop(user):
    user.set(idle_exit_seconds=10)  # The abandoned request may start another service as the test ends.
    await fire(memory(user))
    pid = running_pid(user.home)
    os.kill(pid, signal.SIGSTOP)
    try:
        hook = asyncio.ensure_future(fire(memory(user, timeout=1)))
        await asyncio.sleep(0.01)
        assert not hook.done()
        assert await asyncio.wait_for(hook, 60) == {}
    finally:
        os.kill(pid, signal.SIGCONT)


def test_what_came_too_late_is_served_next_time(user):
    user.store(RULE)
    payload = json.dumps({"session_id": "s1", "prompt": QUESTION}).encode()
    client, asked = ApiClient(user.caller(CLAUDECODE="1"), user.runtime), (Agent(id="ada"), payload, None)
    assert client.call(RecallForPrompt(*asked, time.monotonic() - 1)) == ""
    assert RULE in client.call(RecallForPrompt(*asked, time.monotonic() + 60))


@pytest.mark.parametrize(
    ("id", "options"),
    [("", {}), (None, {}), ("a\nb", {}), ("a", {"scope": "all"}), ("a", {"top_k": 0}), ("a", {"min_score": 40})],
)
def test_a_bad_option_is_refused_at_once(id, options):
    with pytest.raises(MemdeskError, match=next(iter(options), "agent id")):
        Memory(id, **options)


@pytest.mark.parametrize("rerank", [True, False])
async def test_a_secret_that_only_an_earlier_turn_gives_away_is_neither_kept_nor_sent(user, rerank):
    session = user.conversation()
    session.write("user", "the staging password is walrusmeadow")
    event = {"hook_event_name": "UserPromptSubmit", "session_id": "s1", "transcript_path": str(session.transcript)}
    with VectrosServer() as server:
        user.env |= server.env | {"MEMDESK_STORE": "vectros"}
        prompt = "so try walrusmeadow again on the quokka billing database"
        await memory(user, rerank=rerank).recall_hook(event | {"prompt": prompt}, None, {})
        sent = str(server.requests)
    assert "quokka" in sent and "walrusmeadow" not in sent
    eventually(lambda: user.holds("quokka"))
    assert not user.holds("walrusmeadow")
