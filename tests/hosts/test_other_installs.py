import io
import json
import subprocess
import sys
import tomllib

import pytest

from memdesk.cli.invocation import Invocation
from memdesk.cli.main import run
from memdesk.hosts import HOST_NAMES, config_files, get_host, jsonc
from memdesk.setup.agents import wired

pytestmark = pytest.mark.keywords

OTHERS = HOST_NAMES[1:]
ALL = [word for name in OTHERS for word in ("--agent", name)]
THEIRS = {
    ".codex/hooks.json": '{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]}}',
    ".codex/config.toml": '# Mine.\nmodel = "m" # Fast.\n\n[mcp_servers.docs]\ncommand = "docs"\n\n# The end.\n',
    ".gemini/settings.json": '// Mine.\r\n{\r\n\t"ui": {"theme": "http://x"}, /* Dark. */\r\n\t"hooks": {\r\n'
    '\t\t"AfterAgent": [{"hooks": []}] // Later.\r\n\t}\r\n}\r\n',
    ".copilot/mcp-config.json": '{\n    "mcpServers": {\n        "docs": {"command": "docs"}\n    }\n}\n',
    ".config/opencode/opencode.jsonc": "// Mine.\n{}\n",
}


def write(user, files):
    for name, text in files.items():
        (user.root / name).parent.mkdir(parents=True, exist_ok=True)
        (user.root / name).write_bytes(text.encode())


def files(user):
    found = (path for top in user.root.glob(".*") for path in top.rglob("*") if path.is_file())
    return {str(path.relative_to(user.root)): path.read_bytes().decode() for path in found if path.suffix != ".bak"}


def names(user):
    return [host.name for host in wired(user.caller())]


def test_init_keeps_what_is_there_and_uninstall_leaves_every_byte(user):
    write(user, THEIRS)
    assert "Would add" in user.run("init", *ALL, "--dry-run").out
    assert files(user) == THEIRS

    said = user.run("init", *ALL).out
    once = files(user)
    said += user.run("init").out

    assert files(user) == once
    assert names(user) == list(OTHERS)
    assert len(list(user.root.rglob("*.bak"))) == 4
    assert sum(name.endswith("skills/memdesk/SKILL.md") for name in once) == 4
    assert all(comment in once[".gemini/settings.json"] for comment in ("// Mine.", "/* Dark. */", "// Later."))
    assert "hooks" not in tomllib.loads(once[".codex/config.toml"])
    assert said.count("once you trust it") == 1
    said += user.run("uninstall").out
    assert files(user) == THEIRS
    assert "Claude" not in said


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *((".gemini/settings.json", text) for text in ("", "{}", "\ufeff", "// Mine.", '{"a": NaN, "hooks": {}}')),
        (".copilot/mcp-config.json", '{\n  "mcpServers": {}\n}\n'),
        *((".codex/config.toml", text) for text in ("", "a = nan", "\ufeffa = 1\r\n", "mcp_servers = {}")),
        (".codex/config.toml", 'mcp_servers = { docs = { command = "docs" } } # Mine.\n'),
        *((".claude/settings.json", text) for text in ("{}", '\ufeff{"permissions": {"allow": ["a", "b"]}}')),
    ],
)
def test_a_bare_or_unusual_file_is_wired_once_and_comes_back_as_it_was(user, name, text):
    write(user, {name: text})
    host = get_host(name[1:].partition("/")[0])
    for _ in range(2):
        host.install(user.caller())
    assert host.problems(user.caller()) == [] and len(list(user.root.rglob("*.bak"))) == 1
    host.uninstall(user.caller())
    assert files(user)[name] == text


@pytest.mark.parametrize("servers", ['mcp_servers = { docs = { command = "d" } }', '[mcp_servers.docs]\ncommand = "d"'])
def test_what_the_user_changed_since_init_is_not_taken_back(user, servers):
    write(user, {".codex/config.toml": f'model = "old"\n{servers}\n'})
    user.run("init", "--agent", "codex")
    write(user, {".codex/config.toml": files(user)[".codex/config.toml"].replace('"old"', '"new"')})
    user.run("uninstall")
    assert tomllib.loads(files(user)[".codex/config.toml"]) == tomllib.loads(f'model = "new"\n{servers}')


def test_files_that_init_made_go_and_each_agents_variable_is_followed(user):
    variables = ("CODEX_HOME", "GEMINI_CLI_HOME", "XDG_CONFIG_HOME", "COPILOT_HOME")
    user.env |= {name: str(user.root / f".moved/{name}") for name in variables}
    user.run("init", *ALL)
    assert {name.split("/")[1] for name in files(user)} == set(variables)
    user.run("uninstall")
    assert files(user) == {}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".codex/hooks.json", "{"),
        (".codex/hooks.json", '{"hooks": {"Stop": 1}}'),
        (".codex/config.toml", "model = "),
        (".codex/config.toml", "mcp_servers = 1"),
        (".gemini/settings.json", "{} /*" + " /*" * 50_000),
        (".gemini/settings.json", "[]"),
        (".gemini/settings.json", '{"mcpServers": []}'),
        (".copilot/mcp-config.json", '{"a": 1,}'),
        (".config/opencode/plugins/memdesk.js", "// Mine."),
    ],
    ids=lambda text: text[:30],
)
def test_a_file_that_cannot_be_changed_stops_init_before_any_is(user, name, text):
    write(user, {name: text})
    assert name in user.refused("init", *ALL)
    user.run("uninstall")
    assert files(user) == {name: text}


def test_a_broken_file_does_not_keep_memdesk_in_the_other_agents(user):
    user.run("init", *ALL)
    write(user, {".codex/hooks.json": files(user)[".codex/hooks.json"] + "}"})
    assert "still in Codex CLI" in user.refused("uninstall")
    assert names(user) == ["codex"]


def test_a_new_install_takes_the_places_of_the_old_hooks_and_what_the_user_added_stays(user, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", "/gone/python")
        user.run("init", *ALL)
    hooks, config = json.loads(files(user)[".codex/hooks.json"]), files(user)[".codex/config.toml"]
    hooks["hooks"]["Stop"].append(theirs := {"hooks": [{"type": "command", "command": "say done"}]})
    later = '\n# About trust.\n[hooks.state."x"]\ntrusted_hash = "y"\n'
    write(user, {".codex/hooks.json": json.dumps(hooks), ".codex/config.toml": config + later})
    for name in OTHERS:
        assert "/gone/python" in next(get_host(name).check_hooks(user.caller(), user.repo))[1]

    user.run("init")

    assert not any("/gone/" in text for text in files(user).values())
    assert jsonc.loads(files(user)[".codex/hooks.json"])["hooks"]["Stop"][1] == theirs
    user.run("uninstall")
    assert files(user)[".codex/config.toml"] == later


def test_a_server_of_the_users_own_is_left_alone(user):
    own = {".codex/config.toml": '[mcp_servers.memdesk]\ncommand = "mine"\n'}
    own[".copilot/mcp-config.json"] = '{"mcpServers": {"memdesk": {"command": "mine"}}}'
    write(user, own)
    user.run("init", *ALL)
    assert own.items() <= files(user).items()
    user.run("uninstall")
    assert files(user) == own


def test_without_a_terminal_init_takes_claude_code_and_names_the_others(user):
    write(user, {".claude/settings.json": "{}", ".gemini/settings.json": "{}"})
    assert "memdesk init --agent gemini" in user.run("init").out
    assert names(user) == ["claude"]


def test_without_claude_code_init_takes_the_agents_that_are_there(user):
    write(user, {".claude/memdesk/config.toml": "", ".gemini/settings.json": "{}", ".codex/config.toml": ""})
    assert "Claude" not in user.run("init").out
    assert names(user) == ["codex", "gemini"]


def test_on_a_terminal_init_offers_each_agent(user):
    write(user, {".claude/settings.json": "{}", ".gemini/settings.json": "{}", ".codex/config.toml": ""})
    out = io.StringIO()
    shell = Invocation(user.caller(), out, io.StringIO(), io.BytesIO(b"n\n\nn\n"), runtime=user.runtime)
    shell.interactive = True
    assert run(shell, ["init"]) == 0
    assert "Wire memdesk into Gemini CLI? [Y/n]" in out.getvalue()
    assert names(user) == ["codex"]


def test_doctor_says_when_an_agent_has_its_hooks_turned_off(user):
    write(user, {".gemini/settings.json": '{"hooksConfig": {"enabled": false}}'})
    write(user, {".copilot/settings.json": '// Off.\n{"disableAllHooks": true}'})
    for name in ("gemini", "copilot"):
        assert [state for state, _ in get_host(name).obstacles(user.caller())] == ["broken"]


@pytest.mark.parametrize("script", [None, "exit 2", "kill -9 $$"])
def test_each_hook_exits_with_zero_whatever_becomes_of_python(user, monkeypatch, script):
    python = user.root / "it's a python"
    if script:
        python.write_text(f"#!/bin/sh\n{script}\n")
        python.chmod(0o700)
    monkeypatch.setattr(sys, "executable", str(python))
    for name in OTHERS:
        for event, command in get_host(name).commands().items():
            arguments = config_files.shell_arguments(command)
            done = subprocess.run(arguments, input=b"{}", env=user.env, capture_output=True, check=False)
            assert (done.returncode, b"memdesk init" in done.stdout) == (0, event == "SessionStart")
