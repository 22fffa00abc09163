import marshal
import os
import random
import shutil
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import product
from pathlib import Path

import pytest

from memdesk.config.loading import load_settings
from memdesk.model.records import Scope
from memdesk.recall.search import counted
from memdesk.service import client
from memdesk_hooks import places, wire
from memdesk_hooks.starting import is_turned_off
from tests.support.world import MEMDESK, eventually, is_alive

LESSON = "Stripe redelivers webhooks for three days, so dedupe on the event id."
ASKING = "stripe redelivers webhooks, should we dedupe on the event id?"


def pid(world):
    return client.running_pid(world.caller())


def start(world, **env):
    world.spawn("service", "start", **env)
    return pid(world)


def test_start_status_and_stop(world):
    assert world.json("service", "status") == {"running": False, "pid": None}
    started = start(world)
    assert world.json("service", "status") == {"running": True, "pid": started}
    world.run("service", "stop")
    assert eventually(lambda: not is_alive(started))


def test_many_first_callers_get_one_service(world):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: world.spawn("propose", f"Lesson {number}."), range(8)))
    assert sorted(candidate.number for candidate in world.pending()) == list(range(1, 9))
    listing = subprocess.run(["ps", "-axww", "-o", "args="], capture_output=True, text=True, check=True).stdout
    assert listing.count(f"memdesk.service {world.home}") == 1


def test_a_prompt_that_starts_the_service_still_gets_its_recall(world):
    world.run("init")
    world.store(LESSON)
    talk = world.conversation()
    talk.wired = True
    assert LESSON in talk.ask(ASKING).context
    assert pid(world)


@pytest.mark.parametrize("where", ["variable", "file"])
def test_with_the_service_off_the_loop_runs_in_process(world, where):
    world.set(service="off") if where == "variable" else world.run("config", "set", "service", "off")
    world.run("init")
    world.spawn("remember", LESSON)
    talk = world.conversation(wired=True)
    assert LESSON in talk.ask(ASKING).context
    talk.ask("From now on always use pnpm in this repo, never npm.")
    talk.end()
    assert "pnpm" in eventually(world.pending)[0].draft.body
    assert pid(world) is None


def test_it_ends_when_idle(world):
    world.spawn("pending", MEMDESK_IDLE_EXIT_SECONDS="0.2")
    assert eventually(lambda: pid(world) is None)


def test_it_ends_when_its_home_is_gone(world):
    started = start(world)
    shutil.rmtree(world.home)
    assert eventually(lambda: not is_alive(started))
    assert not world.home.exists()


def test_killing_it_loses_nothing(world):
    world.spawn("propose", LESSON)
    os.kill(pid(world), signal.SIGKILL)
    eventually(lambda: pid(world) is None)
    assert LESSON in world.spawn("pending").out


@pytest.mark.parametrize(
    ("has_hooks", "newer", "same_place", "operation", "reply"),
    [
        (True, True, True, "command", wire.DECLINED),
        (False, False, True, "hook", wire.DECLINED),
        (True, True, False, "command", wire.DECLINED),
        (True, True, False, "hook", wire.RETIRING),
        (True, False, False, "hook", wire.DECLINED),
        (False, False, False, "hook", wire.RETIRING),
        (False, True, False, "command", wire.RETIRING),
    ],
)
def test_it_gives_way_to_the_wired_install_and_then_to_the_newer(world, has_hooks, newer, same_place, operation, reply):
    start(world)
    if has_hooks:
        exchange(world, marshal.dumps((wire.BUILD, "hook", world.env, str(world.repo), ("Other", b"", 0))))
    build = (wire.BUILD[0] + (1 if newer else -1), wire.BUILD[1] if same_place else "/elsewhere")
    assert exchange(world, marshal.dumps((build, operation, world.env, str(world.repo), ())))[0] == reply
    assert eventually(lambda: (pid(world) is None) == (reply == wire.RETIRING))


def test_callers_share_it_and_keep_their_own_settings_and_actor(world):
    start(world, CLAUDECODE="1", MEMDESK_AGENT_REVIEW="true", MEMDESK_VISIBILITY="team", ANTHROPIC_API_KEY="first-key")
    assert "Proposed" in world.spawn("remember", "An agent's.", CLAUDECODE="1").out
    assert '"visibility": "private"' in world.spawn("remember", "A person's.", "--json").out
    if (environment := Path(f"/proc/{pid(world)}/environ")).exists():
        assert b"first-key" not in environment.read_bytes()


def test_everything_is_for_the_owner_alone(world):
    world.run("init")
    mask = os.umask(0o022)
    try:
        talk = world.conversation(wired=True)
        talk.ask("From now on always use pnpm in this repo, never npm.")
        talk.end()
        world.spawn("distill")
        world.spawn("dispose", talk.id, "c1=stored")
    finally:
        os.umask(mask)
    assert [path for path in (world.home, *world.home.rglob("*")) if path.stat().st_mode & 0o077] == []


def exchange(world, message):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(places.socket_path(str(world.home)))
        connection.sendall(message)
        connection.shutdown(socket.SHUT_WR)
        return marshal.loads(connection.makefile("rb").read())


def test_it_survives_malformed_messages(world):
    started, chance = start(world), random.Random(1)
    good = (wire.BUILD, "command", world.env, str(world.repo), (["pending"], 0, b""))
    odd = [None, 5, "", "x", b"x", (), {}, {"HOME": 5}, [[]], ("hook",), (None, None, None)]
    messages = [marshal.dumps((*good[:at], value, *good[at + 1 :])) for at in (0, 1, 4) for value in odd]
    messages += [marshal.dumps(good)[:cut] for cut in range(0, 200, 7)]
    messages += [chance.randbytes(chance.randrange(4)) for _ in range(50)]
    assert {exchange(world, message)[0] for message in messages} == {wire.FAILED}
    assert (exchange(world, marshal.dumps(good))[0], pid(world)) == (wire.OK, started)


def test_running_the_model_leaves_nothing_outside_the_home(world):
    """ONNX Runtime's telemetry would keep a device id and its events in the user's cache."""
    before = set(world.root.iterdir())
    world.spawn("remember", LESSON)
    assert "meaning" in world.spawn("index").out
    assert set(world.root.iterdir()) - before == {world.home}


def test_two_who_ask_at_once_do_not_take_a_dead_services_number_for_a_live_one(world):
    start(world)
    world.run("service", "stop")
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: pid(world), range(2000))) == {None}


def test_a_caller_that_may_not_use_sockets_works_in_process(world, monkeypatch):
    """As in the sandbox of Claude Code's shell."""
    start(world)

    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(wire._socket, "socket", refuse)
    assert client.call(world.caller(), counted, Scope()) == 0


def test_the_launcher_reads_the_service_setting_as_the_settings_do(world):
    world.home.mkdir()
    lines = ["", 'service = "on"', '\ufeffservice = "Off"\r\n', "service = false", "service = true"]
    for line, variable in product(lines, ["", " ", "on", "off", " OFF ", "False", "true"]):
        (world.home / "config.toml").write_bytes(line.encode())
        caller = world.caller(MEMDESK_SERVICE=variable)
        assert is_turned_off(str(world.home), caller.env) == (load_settings(caller).service == "off")


def test_it_makes_room_for_more_files_than_macos_starts_with(world):
    subprocess.run(["/bin/sh", "-c", 'ulimit -Sn 40; exec "$0" service start', MEMDESK], env=world.env, check=True)
    with ExitStack() as held:
        for _ in range(60):
            held.enter_context(socket.socket(socket.AF_UNIX)).connect(places.socket_path(str(world.home)))
        assert (
            wire.request("command", (["pending"], 0, b""), world.env, str(world.repo), wait=8, start=False)[1][0] == 0
        )
