"""Many sessions, two consoles and the command line at once, while the service and workers are killed at random.

MEMDESK_SOAK_SECONDS=300 runs the long form, with 32 sessions.
"""

import json
import os
import random
import re
import signal
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from memdesk.service import client
from tests.support.world import MEMDESK, eventually

LONG = int(os.environ.get("MEMDESK_SOAK_SECONDS", "0"))
SECONDS, SESSIONS = (LONG, 32) if LONG else (20, 6)
RULES = [
    "From now on always use pnpm in this repo, never npm.",
    "Never push to the release branch directly, because it deploys at once.",
    "We always store money as integer cents, since floats drifted.",
]


def processes(world):
    """Those that this world's memdesk started: the service names the home, and a worker holds a badge in it."""
    listing = subprocess.run(
        ["ps", "-axww", "-o", "pid=,stat=,args="], capture_output=True, text=True, check=True
    ).stdout
    rows = [line.split(None, 2) for line in listing.splitlines()]
    badges = {path.stem for path in (world.home / "run" / "jobs").glob("*.pid")}
    return [
        int(pid)
        for pid, state, command in rows
        if not state.startswith("Z")
        and (f"memdesk.service {world.home}" in command or (pid in badges and "memdesk.desk.workers" in command))
    ]


def converse(world, number, until):
    """Returns the session's project and its slowest hook. The conversation checks every hook's exit status."""
    chance, repo = random.Random(number), world.new_repo(f"project-{number}")
    talk, slowest = world.conversation(repo, wired=True), 0.0
    said = iter(RULES)
    while (rule := next(said, None)) or time.monotonic() < until:
        steps = (
            lambda rule=rule: talk.ask(rule or "what does this function return?"),
            lambda: talk.tool("Read", {"file_path": str(repo / "a.py")}, "pass"),
            lambda: talk.answer("All right."),
        )
        for step in steps:
            start = time.monotonic()
            step()
            slowest = max(slowest, time.monotonic() - start)
            time.sleep(chance.uniform(0, SESSIONS / 8))
    talk.end()
    return repo, slowest


def review(world, until):
    """Returns the texts whose proposal was acknowledged, and those whose storing was."""
    proposed, stored = [], []
    for number in range(100_000):
        if time.monotonic() >= until:
            break
        text = f"Typed lesson {number}."
        done = world.spawn("propose", text, "--session", "typed", "--json", check=False)
        if done.status == 0:
            proposed.append(text)
            if world.spawn("dispose", "typed", f"{json.loads(done.out)['id']}=stored", check=False).status == 0:
                stored.append(text)
        time.sleep(0.2)
    return proposed, stored


def kill_at_random(world, until):
    chance, kills = random.Random(0), 0
    while time.monotonic() < until - 3:
        time.sleep(chance.uniform(2, 6))
        if running := processes(world):
            with suppress(ProcessLookupError):
                os.kill(chance.choice(running), signal.SIGKILL)
                kills += 1
    return kills


def press_keys(tmux, until):
    """Both consoles store whatever they are looking at."""
    while time.monotonic() < until:
        for name in ("one", "two"):
            tmux("send-keys", "-t", name, "s")
        time.sleep(1)


@pytest.fixture
def tmux(world):
    def run(*words):
        command = ["tmux", "-S", str(world.root / "tmux"), *words]
        return subprocess.run(command, cwd=world.repo, env=world.env, capture_output=True, text=True, check=False)

    yield run
    run("kill-server")


@pytest.mark.timeout(SECONDS + 600)
def test_nothing_acknowledged_is_lost_or_doubled(world, tmux):
    world.set(idle_exit_seconds=5)
    world.run("init")
    world.spawn("propose", "A first lesson.")
    for name in ("one", "two"):
        tmux("new-session", "-d", "-s", name, "-x", "120", "-y", "30", MEMDESK)
        eventually(lambda name=name: "A first lesson" in tmux("capture-pane", "-p", "-t", name).stdout)
    until = time.monotonic() + SECONDS
    with ThreadPoolExecutor(SESSIONS + 3) as pool:
        talks = [pool.submit(converse, world, number, until) for number in range(SESSIONS)]
        typed, kills = pool.submit(review, world, until), pool.submit(kill_at_random, world, until)
        pool.submit(press_keys, tmux, until).result()
    assert kills.result() > 0
    assert all(re.search("Review", tmux("capture-pane", "-p", "-t", name).stdout) for name in ("one", "two"))
    tmux("kill-server")
    eventually(lambda: not processes(world), 120)
    world.run("report")
    world.conversation()
    world.finish_jobs()
    for repo, _ in (talk.result() for talk in talks):
        world.run("distill", cwd=repo)
        lessons = [one["body"] for one in world.json("pending", cwd=repo) + world.json("list", cwd=repo)]
        assert [sum(word in body for body in lessons) for word in ("pnpm", "release branch", "cents")] == [1, 1, 1]
    proposed, stored = typed.result()
    records = Counter(one["body"] for one in world.json("list"))
    everything = records + Counter(one["body"] for one in world.json("pending"))
    assert (set(everything.values()), set(proposed) - set(everything), set(stored) - set(records)) == (
        {1},
        set(),
        set(),
    )
    assert client.running_pid(world.caller()) is None
    print(f"{kills.result()} kills, {len(proposed)} proposals, slowest hook {max(t.result()[1] for t in talks):.2f} s")
