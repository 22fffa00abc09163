"""Each hook, through the command that `init` wires."""

import json
import os
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice

from benchmarks.quality.rig import Conversation, HookRun, Rig
from benchmarks.speed.corpus import prompts, records
from benchmarks.speed.harness import Row, against_node, empty_node, medians, megabytes, service_pid, user
from memdesk.hosts.claude_code.settings import MATCHERS


def measure(size: int) -> list[Row]:
    with user(size) as rig:
        return [*_warm(rig, size), *_cold(rig, size), *_under_load(rig, size)]


def _hook(rig: Rig, session: Conversation, event: str, fields):
    """The event's command, looked up once. `fields` makes each call's own part of the payload."""
    [command] = rig.hook_commands(event)
    common = {"session_id": session.id, "transcript_path": str(session.transcript), "cwd": str(session.cwd)}
    return lambda: rig.shell(command, json.dumps(common | {"hook_event_name": event} | fields()).encode())


def _prompt_hook(rig: Rig, size: int):
    asked = prompts(size)
    return _hook(rig, Conversation(rig), "UserPromptSubmit", lambda: {"prompt": next(asked)})


def _prompt_goal(size: int) -> float:
    return 0.9 if size > 10_000 else 0.7


def _bash(command: str) -> dict:
    return {"tool_name": "Bash", "tool_input": {"command": command}}


def _events(rig: Rig, size: int) -> list[tuple[str, Callable[[], HookRun], float | None]]:
    """A name, the call and a goal for each kind of hook."""
    session, asked = Conversation(rig), prompts(size)
    long = "\n".join(next(asked) for _ in range(12_000))[:1_000_000]
    files = cycle([record["files"][0] for record in records(100)])
    failure = "Exit code 1\nTraceback (most recent call last):\nValueError: "
    events = [
        ("prompt with no transcript", "UserPromptSubmit", lambda: {"prompt": next(asked)}, _prompt_goal(size)),
        ("prompt of 1 MB", "UserPromptSubmit", lambda: {"prompt": f"{next(asked)}\n{long}"}, 3),
        ("tool with nothing to say", "PostToolBatch", lambda: {"tool_calls": [_read(rig, "zq/unknown.xq")]}, 0.45),
        ("tool on a file with records", "PostToolBatch", lambda: {"tool_calls": [_read(rig, next(files))]}, 0.7),
        ("command that is searched for", "PostToolBatch", lambda: {"tool_calls": [_bash(next(asked))]}, 0.7),
        ("before a command, with no guards", "PreToolUse", lambda: _bash("git push origin main"), 0.5),
        (
            "failed command",
            "PostToolUseFailure",
            lambda: _bash("make") | {"error": failure + next(asked)},
            None,
        ),
        ("subagent start", "SubagentStart", lambda: {"agent_id": "a1"}, None),
        ("stop", "Stop", lambda: {"last_assistant_message": next(asked)}, 0.5),
        ("before compaction", "PreCompact", dict, None),
        ("session start", "SessionStart", lambda: {"source": "startup"}, 1),
        ("session end", "SessionEnd", dict, None),
    ]
    if untimed := MATCHERS.keys() - {event for _, event, _, _ in events}:
        raise SystemExit(f"No benchmark times {', '.join(untimed)}.")
    return [(name, _hook(rig, session, event, fields), goal) for name, event, fields, goal in events]


def _warm(rig: Rig, size: int) -> list[Row]:
    session, events, prompt = Conversation(rig), _events(rig, size), _prompt_hook(rig, size)
    time.sleep(2)  # A person takes longer than this to type the first prompt.
    rows = [against_node(rig, name, call, goal, runs=41) for name, call, goal in events]
    rows.insert(1, _mid_session(rig, size))
    memory = megabytes(service_pid(rig))
    for _ in range(500):
        prompt()
    rows.append(Row("service memory", memory, "MB", goal=250 if size > 10_000 else 161))
    rows.append(Row("after 500 more prompts", megabytes(service_pid(rig)), "MB", memory, "before", 1.1))
    with session.transcript.open("w") as file:
        file.writelines(json.dumps({"type": "progress", "data": "word " * 200_000}) + "\n" for _ in range(200))
    stop = _hook(rig, session, "Stop", lambda: {"last_assistant_message": "Done."})
    return [*rows, against_node(rig, "stop, with 200 MB of new transcript", stop, 0.5)]


def _mid_session(rig: Rig, size: int) -> Row:
    """Each prompt follows a whole turn, so the hook also reads the end of a transcript, as it does in real use."""
    session, asked = Conversation(rig), prompts(size)
    bodies = (str(record["body"]) for record in records(1000))

    def turn() -> None:
        session.tool("Bash", {"command": "make test"}, "\n".join(islice(bodies, 6)))
        session.answer(" ".join(islice(bodies, 4)))

    for _ in range(8):
        turn()
    pause = partial(time.sleep, 0.3)  # While the person reads. The floor wakes from the same rest.
    _, _, took, _, node = medians(turn, pause, lambda: session.ask(next(asked)), pause, empty_node(rig), runs=41)
    return Row("prompt in mid-session", took, floor=node, floor_name="empty node", goal=_prompt_goal(size))


def _under_load(rig: Rig, size: int) -> list[Row]:
    path = rig.root / "more.jsonl"
    path.write_text(
        "".join(json.dumps(record | {"title": f"Also: {record['title']}"}) + "\n" for record in records(20_000))
    )
    rig.run("service", "start")
    prompt = _prompt_hook(rig, size)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([rig.command, "import", str(path)], cwd=rig.repo, env=rig.env, **quiet):
        time.sleep(1)
        row = against_node(rig, "prompt during an import of 20,000", prompt, 1, runs=41)
    return [row, against_node(rig, "prompt while they are embedded", prompt, 1, runs=41)]


def _cold(rig: Rig, size: int) -> list[Row]:
    """The floor is a Python that only imports the libraries which every hook needs."""
    events, rows = _events(rig, size), []

    def stopped(call: Callable[[], HookRun]) -> float:
        rig.run("service", "stop")
        return call().seconds * 1000

    def bare() -> HookRun:
        return rig.shell(f"{sys.executable} -c 'import sqlalchemy, numpy'", b"")

    for name, call, _ in events:
        took, floor = map(statistics.median, zip(*[(stopped(call), stopped(bare)) for _ in range(3)], strict=True))
        rows.append(Row(f"cold: {name}", took, floor=floor, floor_name="the imports"))
    prompt = events[0][1]
    prompt()
    os.kill(pid := service_pid(rig), signal.SIGSTOP)
    rows.append(Row("prompt while the service hangs", prompt().seconds * 1000, goal=4000))
    os.kill(pid, signal.SIGCONT)
    rig.run("service", "stop")
    rig.env["MEMDESK_SERVICE"] = "off"
    for name, call, _ in (events[0], events[2]):
        took, floor = medians(call, bare, runs=3)
        rows.append(Row(f"service off: {name}", took, floor=floor, floor_name="the imports"))
    del rig.env["MEMDESK_SERVICE"]
    return rows


def _read(rig: Rig, name: str) -> dict[str, object]:
    return {
        "tool_name": "Read",
        "tool_input": {"file_path": str(rig.repo / name)},
        "tool_response": {"content": "x" * 4000},
    }
