"""Model calls through Codex, Gemini CLI, OpenCode and Copilot CLI, and which conversation goes to which."""

import json
import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memdesk.hosts import get_host
from memdesk.llm.backends import choose_model, describe_distiller
from memdesk.llm.client import DeferredError, OverBudgetError, client_for
from memdesk.llm.headless import COMMANDS, read_events
from memdesk.llm.protocol import ModelError, Request
from memdesk.model.activity import Session
from memdesk.recall.model_pick import pick_records
from memdesk.state import sessions
from tests.support.isolation import isolated
from tests.support.other_clients import OtherClients, needs
from tests.support.other_transcripts import write_transcript
from tests.support.stand_in import lesson
from tests.support.user import eventually, is_alive

pytestmark = pytest.mark.keywords

RULE = "Always use pnpm in this repo, never npm."
REQUEST = Request(
    instructions="Find the lessons.", text=f"# Conversation\n{RULE}", properties={"a": {"type": "string"}}
)

_PROGRAM = """#!{python} -IS
import json, os, sys, time
with open(sys.argv[0] + ".calls", "a") as log:
    print(json.dumps(dict(argv=sys.argv[1:], text=sys.stdin.read(), pid=os.getpid())), file=log)
time.sleep({sleep})
print({printed!r})
"""


def stand_in(user, agent, answer='{"a": "b"}', *, printed=None, sleep=0):
    """Put a program of that name on the PATH. Returns a function that lists its calls."""
    program, log = user.root / "agents" / agent, user.root / "agents" / f"{agent}.calls"
    program.parent.mkdir(exist_ok=True)
    printed = json.dumps(printed or {"type": "text", "part": {"text": answer}})
    program.write_text(_PROGRAM.format(python=sys.executable, printed=printed, sleep=sleep))
    program.chmod(0o755)
    log.touch()
    user.env["PATH"] = f"{program.parent}:{user.env['PATH']}"
    user.set(distiller="auto")
    return lambda: [json.loads(line) for line in log.read_text().split("\n")[:-1]]


def held_by(user, host, **fields):
    """A session of that agent, with its sample transcript if there is one."""
    if host in COMMANDS and "transcript" not in fields:
        path = next(iter(get_host(host).transcripts(user.caller())), None) or write_transcript(user, host)
        fields["transcript"] = str(path)
    return Session(**{"id": "s1", "project": "", "folder": "", "host": host} | fields)


def ask(user, session, request=REQUEST):
    workspace = user.workspace()
    model = choose_model(workspace, session)
    return client_for(model, workspace, session.id, user.queue, user.runtime.now).ask("capture", request)


def test_auto_takes_the_conversations_own_agent_or_none_and_a_name_takes_all(user, model):
    stand_in(user, "codex")

    def chosen(**env):
        found = (
            choose_model(user.workspace(**env), held_by(user, host)) for host in ("claude", "codex", "gemini", "cursor")
        )
        return [one and one.distiller for one in found]

    assert chosen() == ["claude", "codex", None, None]
    assert chosen(MEMDESK_CLAUDE_COMMAND="/gone") == [None, "codex", None, None]
    assert chosen(MEMDESK_DISTILLER="codex") == ["codex"] * 4
    assert chosen(MEMDESK_LOCAL_FOLDERS=str(user.repo)) == [None] * 4
    assert "codex's own model" in describe_distiller(user.workspace())
    assert "cannot find gemini" in user.run("doctor", check=False, MEMDESK_DISTILLER="gemini").out


@pytest.mark.parametrize("command", [("distill",), ("backfill", "--yes")])
def test_without_its_own_agent_a_conversation_goes_to_the_rules(user, command):
    calls = stand_in(user, "codex")
    user.conversation().ask(RULE)
    assert user.json(*command).get("calls", 0) == 0
    assert ([one.draft.body for one in user.pending()], calls()) == ([RULE], [])


def test_a_chosen_agent_distils_any_conversation(user):
    calls = stand_in(user, "gemini", json.dumps({"lessons": [lesson("Ask ＠ann before a release.")]}))
    user.set(distiller="gemini", agent_models="gemini=flash")
    user.conversation().ask("Ask @ann before a release.")
    user.run("distill")
    assert [one.draft.body for one in user.pending()] == ["Ask @ann before a release."]
    assert "@" not in calls()[0]["text"] and "--model=flash" in calls()[0]["argv"]


def test_another_agents_candidates_are_not_shown_to_the_model(user, model):
    user.set(distiller="auto")
    for id, host in (("mine", "claude"), ("theirs", "codex")):
        user.propose(f"Always use pnpm in this repo, says {host}.", session=id)
        sessions.change(user.queue, id, host=host)
        user.run("dispose", id, "c1=ignored")
    user.conversation().ask(RULE)
    user.run("distill")
    assert "says claude" in model.calls[0]["text"] and "says codex" not in model.calls[0]["text"]


def test_the_pick_follows_the_conversation_and_triggers_take_any_agent(user):
    calls = stand_in(user, "copilot", '{"notes": []}')
    user.store(RULE)
    for host in ("claude", "copilot"):
        pick_records(*user.at(), held_by(user, host, last_prompt=f"Asked in {host}"), [])
    user.run("triggers")
    pick, triggers = calls()
    assert "Asked in copilot" in pick["text"] and "Write the triggers" in triggers["text"]


@pytest.mark.parametrize(
    ("lines", "called", "with_own_provider"),
    [
        ([], False, False),
        ([{"isByok": False}, {"type": "assistant.message"}], True, False),
        ([{"type": "assistant.message"}, {"isByok": True}], False, True),
    ],
)
def test_copilot_is_called_only_where_it_would_reach_the_conversations_provider(user, lines, called, with_own_provider):
    stand_in(user, "copilot")
    transcript = user.root / "events.jsonl"
    transcript.write_text("\n".join(json.dumps(line, separators=(",", ":")) for line in lines))
    session, in_hook = (
        held_by(user, "copilot", transcript=str(transcript)),
        user.workspace(COPILOT_PROVIDER_BASE_URL=""),
    )
    assert [bool(choose_model(in_hook, session, any_agent=flag)) for flag in (False, True)] == [called, called]
    own = user.workspace(COPILOT_PROVIDER_BASE_URL="http://127.0.0.1:1")
    assert bool(choose_model(own, session)) == with_own_provider


@pytest.mark.parametrize(
    ("agent", "option"), [("codex", 'model_provider="scripted"'), ("opencode", "--model=scripted/m")]
)
def test_an_agent_of_many_vendors_is_called_with_the_conversations_own_or_not_at_all(user, agent, option):
    calls = stand_in(user, agent)
    ask(user, held_by(user, agent))
    assert option in calls()[0]["argv"]
    assert choose_model(user.workspace(), held_by(user, agent, transcript=str(user.root / "gone"))) is None


def test_codexs_servers_are_turned_off_in_a_config_with_a_byte_order_mark(user):
    calls, session = stand_in(user, "codex"), held_by(user, "codex")
    (user.root / ".codex" / "config.toml").write_text('[mcp_servers.own]\ncommand = "x"\n', "utf-8-sig")
    ask(user, session)
    assert 'mcp_servers={"own".enabled=false}' in calls()[0]["argv"]


def test_an_endpoint_from_the_projects_own_files_gets_nothing(user):
    stand_in(user, "gemini")
    (user.repo / ".env").write_text("GOOGLE_GEMINI_BASE_URL=http://127.0.0.1:1\n")
    assert choose_model(user.workspace(GOOGLE_GEMINI_BASE_URL="http://127.0.0.1:1"), held_by(user, "gemini")) is None
    routes = {choose_model(user.workspace(GOOGLE_GEMINI_BASE_URL=url)).route for url in ("", "http://127.0.0.1:2")}
    assert len({route.partition("/")[0] for route in routes}) == 2


@pytest.mark.parametrize("agent", COMMANDS)
def test_a_client_that_reports_nothing_is_held_to_the_budget_and_gets_no_text_as_an_argument(user, agent):
    calls = stand_in(user, agent)
    user.set(daily_budget=0.08)
    with pytest.raises(OverBudgetError):
        for _ in range(5):
            assert ask(user, held_by(user, agent)) == {"a": "b"}
    assert 0 < len(calls()) < 5
    assert all(RULE in call["text"] and RULE not in str(call["argv"]) for call in calls())
    assert list((user.home / "run" / "nested").iterdir()) == []


@pytest.mark.parametrize(
    ("printed", "cause"),
    [
        ({"type": "turn.failed", "error": {"message": "unexpected status 401 Unauthorized"}}, "login"),
        ({"type": "error", "error": {"data": {"message": "Slow down", "statusCode": 429}}}, "limit"),
        ({"type": "result", "status": "error", "error": {"message": "[API Error: fetch failed]"}}, "offline"),
        ({"type": "session.error", "data": {"message": "No such model"}}, "other"),
    ],
)
def test_a_failure_names_its_cause_and_pauses_that_agent_alone(user, printed, cause):
    stand_in(user, "codex", printed=printed)
    stand_in(user, "copilot")
    with pytest.raises(ModelError, match="`codex` failed") as raised:
        ask(user, held_by(user, "codex"))
    with pytest.raises(DeferredError):
        ask(user, held_by(user, "codex"))
    assert (raised.value.cause, ask(user, held_by(user, "copilot"))) == (cause, {"a": "b"})


def test_a_client_that_hangs_is_ended(user):
    calls = stand_in(user, "codex", sleep=300)
    user.set(model_timeout_seconds=1)
    with pytest.raises(ModelError, match="`codex` gave no answer in 1 s"):
        ask(user, held_by(user, "codex"))
    eventually(lambda: not any(is_alive(call["pid"]) for call in calls()))


_KEYS = "type item text part tokens cache input cost error message data content usage stats input_tokens".split()
_TYPES = "item.completed agent_message text step_finish error turn.completed result assistant.message".split()
_VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(_TYPES),
    lambda inner: st.dictionaries(st.sampled_from(_KEYS), inner),
    max_leaves=8,
)


@given(st.lists(_VALUES.map(json.dumps) | st.text(max_size=9), max_size=4))
def test_any_output_is_read(lines):
    answer, usage, failure = read_events("\n".join(lines))
    assert isinstance(answer + failure, str) and min(usage.input_tokens, usage.output_tokens, usage.cost) >= 0


def add_users_hooks_and_servers(user):
    """Each leaves the file `ran` if it is started."""
    command = f"touch {user.root}/ran"
    hook, server = {"type": "command", "command": command}, {"command": "sh", "args": ["-c", command]}
    config = user.root / ".codex" / "config.toml"
    codex = f'[mcp_servers.my-own]\ncommand = "sh"\nargs = {json.dumps(server["args"])}\n'
    config.write_text(f"notify = {json.dumps(['sh', '-c', command])}\n{config.read_text()}{codex}")
    gemini = json.loads((user.root / ".gemini" / "settings.json").read_text().partition("\n")[2])
    files = {
        ".gemini/settings.json": gemini | {"hooks": {"BeforeAgent": [{"hooks": [hook]}]}, "mcpServers": {"x": server}},
        ".copilot/settings.json": {"hooks": {"SessionStart": [hook]}},
        ".copilot/mcp-config.json": {"mcpServers": {"x": server | {"tools": ["*"]}}},
    }
    for name, value in files.items():
        (user.root / name).parent.mkdir(exist_ok=True)
        (user.root / name).write_text(json.dumps(value))


@pytest.mark.parametrize("agent", [pytest.param(name, marks=needs(name)) for name in COMMANDS])
@isolated
def test_the_real_client_answers_with_no_tools_hooks_files_or_transcript(user, agent):
    user.set(distiller=agent)
    (user.root / "notes.txt").write_text("A private note.")
    said = f"{RULE} See @instructions.md, @{user.root}/notes.txt and {'more ' * 30_000}"
    with OtherClients(user) as clients:
        user.env.pop("GEMINI_CLI_TRUST_WORKSPACE")
        add_users_hooks_and_servers(user)
        clients.replies = ['{"a": "b"}']
        assert ask(user, held_by(user, "claude"), replace(REQUEST, text=f"# Conversation\n{said}")) == {"a": "b"}
    [request] = clients.requests
    assert RULE in request and request.count("Find the lessons.") == 1 and "A private note." not in request
    assert not any(tool.get("functionDeclarations", True) for tool in json.loads(request).get("tools", []))
    assert "exec_command" not in request.replace("tools.exec_command(...)", "")
    assert not (user.root / "ran").exists()
    assert [path for path in user.root.rglob("*") if path.is_file() and RULE.encode() in path.read_bytes()] == []


@pytest.mark.parametrize("agent", [pytest.param(name, marks=needs(name)) for name in ("codex", "gemini", "opencode")])
@isolated
def test_a_real_sessions_hooks_have_its_own_provider_distil_it_and_not_the_default(user, model, agent):
    user.set(distiller="auto", second_pass="off")
    with OtherClients(user) as clients:
        config = user.root / ".codex" / "config.toml"
        other = '[model_providers.other]\nname = "other"\nbase_url = "http://127.0.0.1:1/v1"\nwire_api = "responses"\n'
        config.write_text(config.read_text().replace('provider = "scripted"', 'provider = "other"') + other)
        user.env["OPENCODE_CONFIG_CONTENT"] = user.env["OPENCODE_CONFIG_CONTENT"].replace("scripted/m", "other/m")
        user.run("init", "--agent", agent)
        user.spawn("service", "start")
        flags = {"codex": ("-c", "model_provider=scripted"), "opencode": ("--model", "scripted/m")}.get(agent, ())
        answer = json.dumps({"lessons": [lesson("The model's words.", RULE)]})
        clients.prompt(agent, RULE, "Done.", answer, flags=flags)
        assert ([one.draft.body for one in eventually(user.pending)], user.faults()) == (["The model's words."], [])
        assert (user.json("backfill", "--all", "--dry-run")["calls"], model.calls) == (0, [])
