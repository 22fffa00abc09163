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

from memdesk.api.client import Client
from memdesk.api.requests import CountRecords
from memdesk.config.loading import load_settings
from memdesk.runtime.processes import running_pid
from memdesk_hooks import paths, wire
from memdesk_hooks.start_service import is_turned_off
from tests.support.user import MEMDESK, eventually, is_alive

pytestmark = pytest.mark.keywords

LESSON = "Stripe redelivers webhooks for three days, so dedupe on the event id."
ASKING = "stripe redelivers webhooks, should we dedupe on the event id?"


def pid(user):
    return running_pid(user.home)


def start(user, **env):
    user.spawn("service", "start", **env)
    return pid(user)


def test_start_status_and_stop(user):
    assert user.json("service", "status") == {"running": False, "pid": None}
    started = start(user)
    assert user.json("service", "status") == {"running": True, "pid": started}
    user.run("service", "stop")
    assert eventually(lambda: not is_alive(started))


def test_many_first_callers_get_one_service(user):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: user.spawn("propose", f"Lesson {number}."), range(8)))
    assert sorted(candidate.number for candidate in user.pending()) == list(range(1, 9))
    listing = subprocess.run(["ps", "-axww", "-o", "args="], capture_output=True, text=True, check=True).stdout
    assert listing.count(f"memdesk.service {user.home}") == 1


def test_a_prompt_that_starts_the_service_still_gets_its_recall(user, model_path):
    user.set(embedding_model=model_path)
    user.run("init")
    user.store(LESSON)
    session = user.conversation()
    session.wired = True
    assert LESSON in session.ask(ASKING).context
    assert pid(user)


@pytest.mark.parametrize("where", ["variable", "file"])
def test_with_the_service_off_the_loop_runs_in_process(user, where):
    user.set(service="off") if where == "variable" else user.run("config", "set", "service", "off")
    user.run("init")
    user.spawn("remember", LESSON)
    session = user.conversation(wired=True)
    assert LESSON in session.ask(ASKING).context
    session.ask("From now on always use pnpm in this repo, never npm.")
    session.end()
    assert "pnpm" in eventually(user.pending)[0].draft.body
    assert pid(user) is None


def test_it_ends_when_idle(user):
    user.spawn("pending", MEMDESK_IDLE_EXIT_SECONDS="0.2")
    assert eventually(lambda: pid(user) is None)


def test_it_ends_when_its_home_is_gone(user):
    started = start(user)
    shutil.rmtree(user.home)
    assert eventually(lambda: not is_alive(started))
    assert not user.home.exists()


def test_killing_it_loses_nothing(user):
    user.spawn("propose", LESSON)
    os.kill(pid(user), signal.SIGKILL)
    eventually(lambda: pid(user) is None)
    assert LESSON in user.spawn("pending").out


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
def test_it_gives_way_to_the_wired_install_and_then_to_the_newer(user, has_hooks, newer, same_place, operation, reply):
    start(user)
    if has_hooks:
        exchange(user, marshal.dumps((wire.BUILD, "hook", user.env, str(user.repo), ("Other", b"", 0))))
    build = (wire.BUILD[0] + (1 if newer else -1), wire.BUILD[1] if same_place else "/elsewhere")
    assert exchange(user, marshal.dumps((build, operation, user.env, str(user.repo), ())))[0] == reply
    assert eventually(lambda: (pid(user) is None) == (reply == wire.RETIRING))


def test_callers_share_it_and_keep_their_own_settings_and_actor(user):
    start(user, CLAUDECODE="1", MEMDESK_AGENT_REVIEW="true", MEMDESK_VISIBILITY="team", ANTHROPIC_API_KEY="first-key")
    assert "Proposed" in user.spawn("remember", "An agent's.", CLAUDECODE="1").out
    assert '"visibility": "private"' in user.spawn("remember", "A person's.", "--json").out
    if (environment := Path(f"/proc/{pid(user)}/environ")).exists():
        assert b"first-key" not in environment.read_bytes()


def test_everything_is_for_the_owner_alone(user):
    user.run("init")
    mask = os.umask(0o022)
    try:
        session = user.conversation(wired=True)
        session.ask("From now on always use pnpm in this repo, never npm.")
        session.end()
        user.spawn("distill")
        user.spawn("dispose", session.id, "c1=stored")
    finally:
        os.umask(mask)
    assert [path for path in (user.home, *user.home.rglob("*")) if path.stat().st_mode & 0o077] == []


def exchange(user, message):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(paths.socket_path(str(user.home)))
        connection.sendall(message)
        connection.shutdown(socket.SHUT_WR)
        return marshal.loads(connection.makefile("rb").read())


def test_it_survives_malformed_messages(user):
    started, chance = start(user), random.Random(1)
    good = (wire.BUILD, "command", user.env, str(user.repo), (["pending"], 0, b""))
    odd = [None, 5, "", "x", b"x", (), {}, {"HOME": 5}, [[]], ("hook",), (None, None, None)]
    messages = [marshal.dumps((*good[:at], value, *good[at + 1 :])) for at in (0, 1, 4) for value in odd]
    messages += [marshal.dumps(good)[:cut] for cut in range(0, 200, 7)]
    messages += [chance.randbytes(chance.randrange(4)) for _ in range(50)]
    assert {exchange(user, message)[0] for message in messages} == {wire.FAILED}
    assert (exchange(user, marshal.dumps(good))[0], pid(user)) == (wire.OK, started)


def test_running_the_model_leaves_nothing_outside_the_home(user, model_path):
    """ONNX Runtime's telemetry would keep a device id and its events in the user's cache."""
    user.set(embedding_model=model_path)
    before = set(user.root.iterdir())
    user.spawn("remember", LESSON)
    assert "meaning" in user.spawn("index").out
    assert set(user.root.iterdir()) - before == {user.home}


def test_two_who_ask_at_once_do_not_take_a_dead_services_number_for_a_live_one(user):
    start(user)
    user.run("service", "stop")
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: pid(user), range(2000))) == {None}


def test_a_caller_that_may_not_use_sockets_works_in_process(user, monkeypatch):
    """As in the sandbox of Claude Code's shell."""
    start(user)

    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(wire._socket, "socket", refuse)
    assert Client(user.caller()).call(CountRecords()) == ("sqlite", 0)


def test_the_launcher_reads_the_service_setting_as_the_settings_do(user):
    user.home.mkdir()
    lines = ["", 'service = "on"', '\ufeffservice = "Off"\r\n', "service = false", "service = true"]
    for line, variable in product(lines, ["", " ", "on", "off", " OFF ", "False", "true"]):
        (user.home / "config.toml").write_bytes(line.encode())
        caller = user.caller(MEMDESK_SERVICE=variable)
        assert is_turned_off(str(user.home), caller.env) == (load_settings(caller).service == "off")


def test_it_makes_room_for_more_files_than_macos_starts_with(user):
    subprocess.run(["/bin/sh", "-c", 'ulimit -Sn 40; exec "$0" service start', MEMDESK], env=user.env, check=True)
    with ExitStack() as held:
        for _ in range(60):
            held.enter_context(socket.socket(socket.AF_UNIX)).connect(paths.socket_path(str(user.home)))
        assert wire.request("command", (["pending"], 0, b""), user.env, str(user.repo), wait=8, start=False)[1][0] == 0


def test_the_hook_before_a_command_starts_python_only_once_there_is_a_guard(user):
    user.run("init")
    user.run("remember", LESSON)
    session, call = user.conversation(), {"tool_name": "Bash", "tool_input": {"command": "make wipe"}}
    session.wired = True
    assert (session.fire("PreToolUse", **call).printed, pid(user)) == ("", None)

    user.run("remember", "Ask first.", "--command", "make wipe", "--guard")
    assert '"deny"' in session.fire("PreToolUse", **call).printed
