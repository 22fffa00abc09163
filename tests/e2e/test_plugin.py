"""The plugin: its files, its script, and the real clients that install it."""

import json
import os
import runpy
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import memdesk
import memdesk_hooks
from memdesk.hosts import get_host
from tests.support.client import BINARY, Call, Client, isolated, steps
from tests.support.other_clients import OtherClients, needs
from tests.support.user import MEMDESK, eventually

pytestmark = pytest.mark.keywords

ROOT = Path(__file__).parents[2]
PLUGIN = ROOT / "hooks" / "plugin"
RULE = "Refunds over 500 euros need a second approver."
SAID = "From now on, always use pnpm in this repo, never npm."
SKILL = "Look up and propose cross-session memories"


def put_on_path(user, program=MEMDESK):
    """Where uv and pipx put it."""
    folder = user.root / ".local" / "bin"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "memdesk").symlink_to(program)


def install_plugin(client, source=ROOT, *flags):
    client.run(BINARY, "plugin", "marketplace", "add", source)
    client.run(BINARY, "plugin", "install", "memdesk@memdesk", *flags)


def findings(user, *checks):
    found = json.loads(user.run("doctor", "--json", check=False).out)["checks"]
    return [(one["state"], one["detail"]) for one in found if one["check"] in checks]


def run_hook(user, event, host="claude", **env):
    folder = {"claude": "hooks"}.get(host, host)
    command = json.loads((PLUGIN / folder / "hooks.json").read_text())["hooks"][event][0]["hooks"][0]["command"]
    env = user.env | {"CLAUDE_PLUGIN_ROOT": str(PLUGIN), "CLAUDE_PLUGIN_DATA": str(user.root / "its data")} | env
    done = subprocess.run(command, shell=True, input=b"{}", cwd=user.repo, env=env, capture_output=True, check=True)
    return done.stdout.decode()


def stand_in(user, name):
    """A memdesk that counts how often it is asked, with a launcher that prints its arguments."""
    folder = user.root / name
    folder.mkdir()
    (folder / "launch.py").write_text(f"import sys; print({name!r}, *sys.argv[1:], end='')")
    (folder / "memdesk").write_text(
        f"#!/bin/sh\necho $@ >> '{folder}/asked'; printf '%s\\n' '{sys.executable}' '{folder}'/launch*.py"
    )
    (folder / "memdesk").chmod(0o755)
    user.env["PATH"] = f"{folder}:{user.env['PATH']}"
    return folder


def test_the_files_are_those_that_the_script_writes():
    for name, text in runpy.run_path(str(ROOT / "scripts" / "plugin"))["files"]().items():
        assert (ROOT / name).read_text("utf-8") == text, "Run scripts/plugin."


def test_every_manifest_has_the_packages_version():
    assert [json.loads(path.read_text())["version"] for path in PLUGIN.glob(".*/plugin.json")] == [
        memdesk.__version__
    ] * 3


def test_the_program_names_its_launcher(user):
    python, launcher = user.spawn("--launcher").out.splitlines()
    assert os.path.samefile(python, sys.executable)
    assert Path(launcher) == Path(memdesk_hooks.__file__).with_name("launch.py")


def test_the_program_is_asked_once_and_again_when_it_has_moved(user):
    first = stand_in(user, "an install")
    assert [run_hook(user, "Stop") for _ in range(3)] == ["an install Stop claude"] * 3
    assert (first / "asked").read_text() == "--launcher\n"
    (first / "launch.py").rename(first / "launch2.py")
    assert run_hook(user, "Stop") == "an install Stop claude"
    stand_in(user, "another")
    assert run_hook(user, "Stop", CLAUDE_PLUGIN_DATA="/dev/null/unwritable") == "another Stop claude"


@pytest.mark.parametrize("host", ["claude", "codex", "copilot"])
def test_without_the_program_only_the_start_says_so_and_a_repositorys_own_is_never_run(user, host):
    shutil.copy(stand_in(user, "elsewhere") / "memdesk", user.repo)
    user.env["PATH"], key = f".::{os.defpath}", "message" if host == "copilot" else "systemMessage"
    assert "uv tool install" in json.loads(run_hook(user, "SessionStart", host))[key]
    assert [run_hook(user, event, host) for event in ("UserPromptSubmit", "PreToolUse", "Stop")] == ["", "", ""]
    assert run_hook(user, "PreToolUse", host, CLAUDE_PLUGIN_ROOT="/gone") == ""


@pytest.mark.parametrize(
    ("host", "file"),
    [("claude", ".claude/settings.json"), ("codex", ".codex/hooks.json"), ("copilot", ".copilot/hooks/memdesk.json")],
)
def test_a_hook_stands_aside_only_in_the_host_that_init_has_wired(user, host, file):
    stand_in(user, "it")
    (user.root / file).parent.mkdir(parents=True)
    (user.root / file).write_text(json.dumps({"command": "python -I -S /x/memdesk_hooks/launch.py Stop"}))
    for one in ("claude", "codex", "copilot"):
        assert run_hook(user, "Stop", one) == ("" if one == host else f"it Stop {one}")


@isolated
def test_from_a_folder_it_wires_everything_without_init(user):
    put_on_path(user)
    user.store(RULE, cues=("refund",))
    user.store("Ask before a wipe.", commands=("echo wipe",), guard=True)
    search = Call("mcp__plugin_memdesk_memdesk__memory_search", {"query": "refunds"})
    task = {"description": "G", "prompt": "Go", "subagent_type": "memdesk:memory-keeper", "run_in_background": False}
    main, keeper = steps(Call("Bash", {"command": "echo wipe"}), Call("Agent", task), "Done."), steps(search, "Found.")

    def is_keeper(request):
        return "You keep this project's memory" in json.dumps(request.body["system"])

    with Client(user) as client:
        for folder in (ROOT, PLUGIN):
            client.run(BINARY, "plugin", "validate", "--strict", folder)
        install_plugin(client)
        user.spawn("service", "start")
        client.api.script = lambda request: (keeper if is_keeper(request) else main)(request)
        requests = client.prompt(f"Fix the refund. {SAID}", "--allowedTools", "Bash,Agent,mcp__plugin_memdesk_memdesk")
        kept = list(filter(is_keeper, requests))
        assert RULE in requests[0].text and requests[0].text.count(SKILL) == 1
        assert "Ask before a wipe." in requests[1].results[0]
        assert RULE in kept[-1].results[0] and "## Keep the bank current" in kept[0].text
        assert "pnpm" in eventually(user.pending)[0].draft.body

        assert get_host().detect(user.caller())
        [(hooks, where), (rest, _)] = findings(user, "hooks", "agents")
        assert (hooks, rest, "in the plugin" in where) == ("ok", "ok", True)
        assert "claude plugin uninstall" in user.run("uninstall").out
        client.api.script = lambda request: "Done."
        assert "memdesk" not in client.prompt("Fix the refund.")[0].text.replace(str(user.root), "")
        assert not get_host().detect(user.caller())


@isolated
def test_from_git_and_beside_init_nothing_comes_twice(user):
    put_on_path(user)
    user.store(RULE, cues=("refund",))
    clone = user.new_repo("served/memdesk")
    for folder in (".claude-plugin", "hooks/plugin"):
        shutil.copytree(ROOT / folder, clone / folder)
    user.git(clone, "add", "-A")
    user.git(clone, "commit", "-m", "Add the plugin")
    with Client(user) as client, ThreadingHTTPServer(("127.0.0.1", 0), partial(_GitHandler, user)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        user.spawn("init")
        user.spawn("service", "start")
        install_plugin(client, f"http://127.0.0.1:{server.server_port}/memdesk/.git")
        server.shutdown()

        printed = client.run(
            BINARY, "-p", "--output-format", "stream-json", "--verbose", stdin=f"Fix the refund. {SAID}"
        )
        text = client.api.requests[0].text
        assert (text.count("<memdesk-index"), text.count("</memdesk-"), "here twice" in printed) == (1, 2, True)
        assert len(eventually(user.pending)) == 1
        assert [state for state, _ in findings(user, "hooks", "agents")] == ["ok", "warning", "warning", "warning"]

        assert "come from the plugin" in user.spawn("init").out
        [request] = client.prompt("Fix the refund.")
        assert (request.text.count(SKILL), request.text.count("<memdesk-index")) == (1, 1)
        assert "mcp__memdesk__" not in json.dumps(request.body)
        assert [state for state, _ in findings(user, "hooks", "agents")] == ["ok", "ok"]


@isolated
def test_without_memdesk_a_session_goes_on_and_says_how_to_install_it(user):
    with Client(user) as client:
        install_plugin(client, ROOT, "--scope", "local")
        client.api.script = steps(Call("Bash", {"command": "echo fine"}), "Done.")
        flags = ("--output-format", "stream-json", "--verbose", "--allowedTools", "Bash")
        printed = client.run(BINARY, "-p", *flags, stdin="Go on")
        assert "uv tool install" in printed and client.api.requests[-1].results == ["fine"]
    assert not user.home.exists()
    assert [get_host().detect(user.caller(folder)) for folder in (user.repo, user.root)] == [True, False]
    [(state, detail)] = findings(user, "hooks")
    assert state == "broken" and "The plugin cannot find memdesk" in detail


@pytest.mark.parametrize("host", [pytest.param(name, marks=needs(name)) for name in ("codex", "copilot")])
@isolated
def test_in_another_agent_it_recalls_captures_and_is_known_to_the_commands(user, host):
    put_on_path(user)
    user.store(RULE, cues=("refund",))
    with OtherClients(user) as clients:
        for words in (["marketplace", "add", ROOT], ["add" if host == "codex" else "install", "memdesk@memdesk"]):
            subprocess.run([host, "plugin", *words], env=user.env, cwd=user.repo, capture_output=True, check=True)
        user.spawn("service", "start")
        [request] = clients.prompt(host, f"Fix the refund. {SAID}")
        assert RULE in request and {"codex": "memdesk:memdesk", "copilot": SKILL}[host] in request
        assert {"codex": "mcp__memdesk", "copilot": "memdesk-memory_search"}[host] in request
        eventually(user.pending)
        assert [(one["agent"], "pnpm" in one["body"]) for one in user.json("pending")] == [(host, True)]
        assert "needs no `init`" in user.run("init", "--agent", host).out
        states = [state for state, _ in findings(user, "hooks")]
        assert states == (["ok", "warning"] if host == "codex" else ["ok"])  # Codex has not been told to trust them.
        assert "also has memdesk's plugin" in user.run("uninstall").out


class _GitHandler(BaseHTTPRequestHandler):
    """Serves the repositories in `served` through `git http-backend`."""

    def __init__(self, user, *arguments):
        self.user = user
        super().__init__(*arguments)

    def do_GET(self):
        path, _, query = self.path.partition("?")
        env = {
            "GIT_PROJECT_ROOT": str(self.user.root / "served"),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = subprocess.check_output(["git", "http-backend"], input=body, env=self.user.env | env)
        self.wfile.write(b"HTTP/1.0 200 OK\r\n" + reply)

    def do_POST(self):
        self.do_GET()
