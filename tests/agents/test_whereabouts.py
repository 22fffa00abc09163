"""The tools and the SDK's hook follow the agent into another session or folder."""

import pytest
from mcp import Client

from memdesk.agents.sdk import Memory
from tests.support.vectros_server import VectrosServer

pytestmark = pytest.mark.keywords

RULE = "Refunds over 500 euros need a second approver."
QUESTION = "does a refund of 800 euros need a second approver"


@pytest.fixture
def inner(user):
    (user.repo / "hr").mkdir()
    return user.repo / "hr"


@pytest.fixture
def ada(user):
    return lambda **options: Memory("ada", cwd=user.repo, env=user.env, timeout=120, **options)


def client_env(token):
    """As in two containers, the socket's name is the same."""
    return {"CLAUDE_CODE_MESSAGING_SOCKET": "/nowhere/7.sock", "CLAUDE_CODE_MESSAGING_TOKEN": token} if token else {}


def clear(user, session, env):
    session.fire("SessionEnd", reason="clear")
    return user.conversation(**env)


def prompt(folder, text=QUESTION):
    return {"hook_event_name": "UserPromptSubmit", "session_id": "s1", "prompt": text, "cwd": str(folder)}, None, {}


@pytest.mark.parametrize("tokens", [("one", "two"), ("", "")], ids=["identified", "unidentified"])
def test_each_of_two_clients_writes_to_its_own_current_session(user, new_bot, tokens):
    envs = list(map(client_env, tokens))
    current = [user.conversation(**env) for env in envs]
    bots = [new_bot(env=env | {"CLAUDE_CODE_SESSION_ID": one.id}) for env, one in zip(envs, current, strict=True)]
    for cleared in (0, 1, 0):
        current[cleared] = clear(user, current[cleared], envs[cleared])
        assert [bot("memory_write", content=RULE)["session"] for bot in bots] == [one.id for one in current]
    user.set(agent_review=True)
    assert user.open_store().get(bots[0]("memory_write", content=RULE)["id"]).session == current[0].id


def test_a_client_that_resumes_an_earlier_session_writes_to_that(user, new_bot):
    env = client_env("one")
    first = user.conversation(**env)
    second = clear(user, first, env)
    bot = new_bot(env=env | {"CLAUDE_CODE_SESSION_ID": second.id})
    first.fire("SessionStart", source="resume")
    second.fire("SessionEnd", reason="resume")
    assert bot("memory_write", content=RULE)["session"] == first.id


@pytest.mark.parametrize(("setting", "refusal"), [("off_folders", "is off in"), ("no_recall_folders", "paused")])
def test_the_tools_obey_a_subfolders_rule_while_the_agent_is_there(user, new_bot, inner, setting, refusal):
    user.store(RULE)
    user.set(**{setting: inner})
    session = user.conversation()
    bot = new_bot(env={"CLAUDE_CODE_SESSION_ID": session.id})
    session.tool("Bash", {"command": "cd hr"}, cwd=str(inner))
    assert refusal in bot.refused("memory_search", query="refunds")
    session.tool("Bash", {"command": "cd .."})
    assert bot.found("refunds") == [RULE]


def test_what_is_written_in_a_local_subfolder_stays_out_of_the_store(user, new_bot, inner):
    vault = user.root / "vault"
    vault.mkdir()
    user.set(store=f"vault:{vault}", local_folders=inner)
    reply = new_bot(folder=str(inner))("memory_write", content=RULE)
    user.run("dispose", reply["session"], "c1=stored")
    assert new_bot(folder=str(inner)).found("refunds") == [RULE]
    assert not list(vault.rglob("*.md"))


@pytest.mark.parametrize("setting", ["off_folders", "no_recall_folders"])
async def test_the_sdk_recalls_and_keeps_nothing_in_a_stricter_subfolder(user, ada, inner, setting):
    user.store(RULE)
    user.set(service="off", **{setting: inner})
    memory = ada()
    async with Client(memory.mcp_server()["instance"]) as tools:
        assert await memory.recall_hook(*prompt(inner, f"{QUESTION} for quokka")) == {}
        assert (await tools.call_tool("memory_search", {"query": "refunds"})).is_error
        assert RULE in str(await memory.recall_hook(*prompt(user.repo)))
        found, ignored = (await tools.call_tool("memory_search", {"query": "refunds", "page": 1})).content
    assert RULE in found.text and "Ignored: page" in ignored.text
    assert not user.holds("quokka")


async def test_conversations_that_share_a_memory_each_have_their_own_folder(user, ada, inner):
    user.set(service="off", off_folders=inner)
    memory, call = ada(), {"hook_event_name": "PreToolUse", "tool_name": "mcp__memdesk__scratch_get"}
    for id, folder in (("inside", inner), ("outside", user.repo)):
        assert await memory.recall_hook(call | {"tool_use_id": id, "cwd": str(folder)}, id, {}) == {}
    async with Client(memory.mcp_server()["instance"]) as tools:
        for id in ("inside", "outside"):
            reply = await tools.call_tool("scratch_get", {"key": "k"}, meta={"claudecode/toolUseId": id})
            assert reply.is_error == (id == "inside")


@pytest.mark.parametrize("rerank", [True, False])
async def test_nothing_from_a_local_subfolder_reaches_a_remote_search(user, ada, inner, rerank):
    with VectrosServer() as server:
        user.env |= server.env
        user.set(store="vectros", local_folders=inner)
        memory = ada(rerank=rerank)
        await memory.recall_hook(*prompt(inner, "how is the quokka salary table migrated"))
        async with Client(memory.mcp_server()["instance"]) as tools:
            assert not (await tools.call_tool("memory_search", {"query": "quokka salary"})).is_error
        await memory.recall_hook(*prompt(user.repo, "and that wombat one?"))
        sent = str(server.requests)
    assert "wombat" in sent and "quokka" not in sent
