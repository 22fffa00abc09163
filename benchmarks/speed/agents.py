"""The MCP server, the SDK's hook, the status line, and a session's start with a bank and a brief."""

import asyncio
import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.quality.rig import Conversation, Rig
from benchmarks.speed.corpus import prompts
from benchmarks.speed.harness import Row, against_node, medians, megabytes, user
from memdesk.agents.sdk import Memory
from memdesk.claude.bank import FILES, FOLDER
from memdesk_hooks import wire

_HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}


def measure(size: int) -> list[Row]:
    with user(size) as rig:
        return [*_mcp(rig, size), *_each_turn(rig, size), *_starts(rig, size)]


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


@contextmanager
def _server(rig: Rig) -> Iterator[_Server]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([rig.command, "mcp"], cwd=rig.repo, env=rig.env, **pipes) as process:
        server = _Server(process)
        server.ask("initialize", **_HELLO)
        server.send(method="notifications/initialized")
        server.ask("tools/list")
        yield server


def _mcp(rig: Rig, size: int) -> list[Row]:
    """The floor is the same search sent straight to the service's socket, with no process started for it."""
    asked = prompts(size)

    def own_search() -> None:
        words = ["search", next(asked), "--limit", "5", "--json"]
        status, (code, _, _) = wire.request("command", (words, 0, b""), rig.env, str(rig.repo), wait=60, start=False)
        assert (status, code) == (wire.OK, 0)

    def start() -> None:
        with _server(rig):
            pass

    def library_alone() -> None:
        subprocess.run([sys.executable, "-c", "import mcp"], check=True)

    with _server(rig) as server:
        search, floor = medians(
            lambda: server.ask("tools/call", name="memory_search", arguments={"query": next(asked)}),
            own_search,
            runs=201,
        )
        memory = megabytes(server.process.pid)
    started, library = medians(start, library_alone, runs=5)
    return [
        Row("MCP search round trip", search, floor=floor, floor_name="the service's search", goal=1.5),
        Row("MCP server, from start to exit", started, floor=library, floor_name="importing mcp"),
        Row("MCP server memory", memory, "MB"),
    ]


def _each_turn(rig: Rig, size: int) -> list[Row]:
    talk, asked = Conversation(rig), prompts(size)
    status = json.dumps({"session_id": talk.id, "workspace": {"project_dir": str(rig.repo)}}).encode()
    [command] = rig.hook_commands("UserPromptSubmit")
    memory = Memory("benchmark", cwd=rig.repo, env=rig.env)

    def event(session: str) -> dict[str, str]:
        return {"hook_event_name": "UserPromptSubmit", "session_id": session, "prompt": next(asked)}

    with asyncio.Runner() as runner:
        line, sdk, hook = medians(
            lambda: rig.shell(f"{rig.command} statusline", status),
            lambda: runner.run(memory.recall_hook(event("sdk"), None, {})),
            lambda: rig.shell(command, json.dumps(event(talk.id)).encode()),
            runs=41,
        )
    return [
        Row("status line", line, floor=hook, floor_name="prompt hook", goal=1),
        Row("SDK recall hook", sdk, floor=hook, floor_name="prompt hook"),
    ]


def _starts(rig: Rig, size: int) -> list[Row]:
    talk, asked = Conversation(rig), prompts(size)
    rig.run("bank")
    for name in FILES:
        (rig.repo / FOLDER / name).write_text("\n".join(f"- {next(asked)}" for _ in range(80)))
    rows = [against_node(rig, "session start with a bank of 30 KB", lambda: talk.fire("SessionStart", source="resume"))]
    work = "".join(_exchange(number, next(asked)) for number in range(1000))
    for megabytes_wanted in (2, 500):
        with talk.transcript.open("w") as file:
            file.writelines(work for _ in range(max(megabytes_wanted * 10**6 // len(work), 1)))
        name = f"after compaction, with {megabytes_wanted} MB of transcript"
        rows.append(against_node(rig, name, lambda: talk.fire("SessionStart", source="compact"), runs=7))
    assert "<memdesk-brief>" in talk.fire("SessionStart", source="compact").context
    return rows


def _exchange(number: int, prompt: str) -> str:
    call = {"type": "tool_use", "id": str(number), "name": "Bash", "input": {"command": f"make part{number}"}}
    result = {"type": "tool_result", "tool_use_id": str(number), "content": prompt * 20, "is_error": number % 9 == 0}
    lines = (("user", prompt), ("assistant", [call]), ("user", [result]))
    return "".join(json.dumps({"type": role, "message": {"content": content}}) + "\n" for role, content in lines)
