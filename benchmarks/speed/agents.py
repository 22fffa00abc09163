"""Every tool over MCP and in the SDK, the SDK's hook, and a session's start with a bank and a brief."""

import asyncio
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from anyio.from_thread import start_blocking_portal
from mcp import Client

from benchmarks.quality.rig import Conversation, Rig
from benchmarks.speed.commands import Action, Scene, warm_and_cold
from benchmarks.speed.corpus import prompts
from benchmarks.speed.harness import Row, against_node, empty_node, medians, megabytes, user
from memdesk.agents.sdk import Memory
from memdesk.api.tools import TOOLS
from memdesk.model.kinds import BANK_FOLDER
from memdesk.repo.bank import FILES
from memdesk_hooks import wire

CALLS: dict[str, Callable[[Scene], dict[str, object]]] = {
    "memory_search": lambda scene: {"query": scene.text()},
    "history_search": lambda scene: {"query": scene.text()},
    "memory_get": lambda scene: {"id": scene.record},
    "memory_check_conflicts": lambda scene: {"content": scene.text()},
    "memory_write": lambda scene: {"content": scene.text(), "workflow_id": "w"},
    "memory_delete": lambda scene: {"id": scene.note()},
    "scratch_set": lambda scene: {"key": "step", "value": scene.text()},
    "scratch_get": lambda scene: {"key": "step"},
    "workflow_summarize": lambda scene: {"workflow_id": "w"},
    "bank_write": lambda scene: {"file": "progress.md", "content": scene.text()},
    "candidates_list": lambda scene: {},
    "candidates_dispose": lambda scene: {"session": scene.session.id, "verdicts": [f"{scene.candidate()}=stored"]},
}
"""Each does, untimed, what its tool needs, and gives the arguments."""

_HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}


def measure(size: int) -> list[Row]:
    with user(size) as rig:
        scene = Scene(rig, size)
        rig.run("bank")
        return [*_tools(scene), *_sdk_hook(scene), *_server_start(rig), *_starts(rig, size)]


class _Server:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self.process = process

    def send(self, **message: object) -> None:
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")
        self.process.stdin.flush()

    def ask(self, method: str, **params: object) -> dict:
        self.send(id=1, method=method, params=params)
        result = json.loads(self.process.stdout.readline())["result"]
        assert not result.get("isError"), result
        return result

    def call(self, name: str, arguments: dict[str, object]) -> None:
        self.ask("tools/call", name=name, arguments=arguments)


@contextmanager
def _server(rig: Rig, env: dict[str, str]) -> Iterator[_Server]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([rig.command, "mcp"], cwd=rig.repo, env=env, **pipes) as process:
        server = _Server(process)
        server.ask("initialize", **_HELLO)
        server.send(method="notifications/initialized")
        server.ask("tools/list")
        yield server


@contextmanager
def _in_process(rig: Rig, env: dict[str, str]) -> Iterator[Callable[[str, dict[str, object]], None]]:
    client = Client(Memory("benchmark", cwd=rig.repo, env=env).mcp_server()["instance"])
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):

        def call(name: str, arguments: dict[str, object]) -> None:
            result = portal.call(client.call_tool, name, arguments)
            assert not result.is_error, result

        yield call


def _tools(scene: Scene) -> list[Row]:
    """The warm floor is a search sent straight to the service's socket, with no process started for it."""
    rig, rows = scene.rig, []

    def own_search() -> None:
        words = ["search", scene.text(), "--limit", "5", "--json"]
        status, (code, _, _) = wire.request("command", (words, 0, b""), rig.env, str(rig.repo), wait=60, start=False)
        assert (status, code) == (wire.OK, 0)

    def prepare(call: Callable[..., None], name: str) -> Action:
        return partial(call, name, CALLS[name](scene))

    for reviews in (False, True):
        env = rig.env | {"MEMDESK_AGENT_REVIEW": str(reviews)}
        with _server(rig, env) as server, _in_process(rig, env) as in_process:
            for name in (name for name in CALLS if TOOLS[name].reviews == reviews):
                for way, call in (("MCP", server.call), ("SDK", in_process)):
                    floor = ("the service's search", own_search)
                    rows += warm_and_cold(rig, f"{way} {name}", partial(prepare, call, name), floor)
            memory = megabytes(server.process.pid)
    return [*rows, Row("MCP server memory", memory, "MB")]


def _sdk_hook(scene: Scene) -> list[Row]:
    rig = scene.rig
    [command] = rig.hook_commands("UserPromptSubmit")
    memory = Memory("benchmark", cwd=rig.repo, env=rig.env, timeout=60)

    def event(session: str) -> dict[str, str]:
        return {"hook_event_name": "UserPromptSubmit", "session_id": session, "prompt": scene.text()}

    floor = ("prompt hook", lambda: rig.shell(command, json.dumps(event(scene.session.id)).encode()))
    with asyncio.Runner() as runner:
        return warm_and_cold(
            rig, "SDK recall hook", lambda: partial(runner.run, memory.recall_hook(event("sdk"), None, {})), floor
        )


def _server_start(rig: Rig) -> list[Row]:
    """It needs no service until a tool is called."""

    def python(code: str) -> Action:
        return lambda: subprocess.run([sys.executable, "-c", f"import os, {code}; os._exit(0)"], check=True)

    with ExitStack() as servers:
        started, library = medians(lambda: servers.enter_context(_server(rig, rig.env)), python("mcp"), runs=5)
    imported, sdk = medians(python("memdesk.agents.sdk"), python("claude_agent_sdk"), runs=3)
    return [
        Row("MCP server, from start to its list of tools", started, floor=library, floor_name="importing mcp"),
        Row("importing memdesk.agents.sdk", imported, floor=sdk, floor_name="importing the SDK"),
    ]


def _starts(rig: Rig, size: int) -> list[Row]:
    session, asked = Conversation(rig), prompts(size)
    rig.run("bank")
    for name in FILES:
        (rig.repo / BANK_FOLDER / name).write_text("\n".join(f"- {next(asked)}" for _ in range(80)))
    rows = [
        against_node(rig, "session start with a bank of 30 KB", lambda: session.fire("SessionStart", source="resume"))
    ]
    work = "".join(_exchange(number, next(asked)) for number in range(1000))
    for megabytes_wanted in (2, 500):
        with session.transcript.open("w") as file:
            file.writelines(work for _ in range(max(megabytes_wanted * 10**6 // len(work), 1)))
        name = f"after compaction, with {megabytes_wanted} MB of transcript"
        summarizing, start = partial(time.sleep, 0.3), partial(session.fire, "SessionStart", source="compact")
        *_, took, node = medians(partial(session.fire, "PreCompact"), summarizing, start, empty_node(rig), runs=7)
        rows.append(Row(name, took, floor=node, floor_name="empty node", goal=1))
    assert "<memdesk-brief>" in session.fire("SessionStart", source="compact").context
    return rows


def _exchange(number: int, prompt: str) -> str:
    call = {"type": "tool_use", "id": str(number), "name": "Bash", "input": {"command": f"make part{number}"}}
    result = {"type": "tool_result", "tool_use_id": str(number), "content": prompt * 20, "is_error": number % 9 == 0}
    lines = (("user", prompt), ("assistant", [call]), ("user", [result]))
    return "".join(json.dumps({"type": role, "message": {"content": content}}) + "\n" for role, content in lines)
