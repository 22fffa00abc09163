"""The wall clock is set a year forwards or back. What is timed goes by the time that really passes."""

import os
import signal
import time
from contextlib import suppress

import pytest

from memdesk.claude import servers
from memdesk.db.locks import hold
from memdesk.desk.jobs import Threads
from memdesk.desk.workers import Workers, tidy
from memdesk.service.client import running_pid
from memdesk_hooks import starting
from tests.support.world import eventually, is_alive

pytestmark = pytest.mark.parametrize("leap", [365 * 86_400, -365 * 86_400], ids=["forwards", "back"])


@pytest.fixture
def move(monkeypatch):
    """Moves one of this process's clocks."""

    def move(clock, seconds):
        real = getattr(time, clock)
        monkeypatch.setattr(time, clock, lambda: real() + seconds)

    return move


def test_the_service_ends_when_idle_and_no_sooner(world, install, leap):
    install.run("pending")
    started = running_pid(world.caller())
    install.set_clock(leap)
    time.sleep(1.2)  # Two of its ticks.
    assert running_pid(world.caller()) == started
    install.run("pending", MEMDESK_IDLE_EXIT_SECONDS="1")
    install.set_clock(2 * leap)
    assert eventually(lambda: not is_alive(started))


def test_a_service_is_killed_for_hanging_and_not_for_a_leap(world, move, leap):
    world.spawn("pending")
    hung = running_pid(world.caller())
    os.kill(hung, signal.SIGSTOP)
    try:
        starting.note_stall(str(world.home))
        move("time", leap)
        starting.note_stall(str(world.home))
        time.sleep(0.2)
        assert is_alive(hung)
        move("monotonic", 11)
        starting.note_stall(str(world.home))
        assert eventually(lambda: not is_alive(hung), 10)
    finally:
        with suppress(ProcessLookupError):
            os.kill(hung, signal.SIGCONT)


def test_a_chore_of_the_service_keeps_its_interval(move, leap):
    jobs, runs = Threads(), []
    jobs.repeat("poll", 60, lambda: runs.append(1))
    jobs.tick()
    move("time", leap)
    jobs.tick()
    assert len(runs) == 1
    move("monotonic", 60)
    jobs.tick()
    assert len(runs) == 2


def test_a_chore_without_the_service_is_not_put_off(tmp_path, move, leap):
    jobs, runs = Workers(tmp_path), []
    for _ in range(2):
        jobs.repeat("poll", 60, lambda: runs.append(1))
    move("time", leap)
    jobs.repeat("poll", 60, lambda: runs.append(1))
    assert len(runs) == 2


def test_tidying_keeps_what_a_worker_holds_or_is_about_to_take(tmp_path, move, leap):
    folder = tmp_path / "run" / "jobs"
    with hold(folder / "1.pid", 0), hold(folder / "aa.running", 0):
        for name in ("aa-1.job", "bb-1.job", "bb.running", "2.pid"):
            (folder / name).touch()
        move("time", leap)
        tidy(tmp_path)
        assert {path.name for path in folder.iterdir()} == {"1.pid", "aa.running", "aa-1.job"}


def test_a_lock_that_claude_code_abandoned_does_not_hold_up_init(tmp_path, move, leap):
    (tmp_path / ".claude.json.lock").mkdir()
    move("time", leap)
    servers.change_servers(tmp_path / ".claude.json", servers.with_server)
    assert servers.entry(servers.read_servers(tmp_path / ".claude.json"))
