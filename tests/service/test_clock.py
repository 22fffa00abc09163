"""The wall clock is set a year forwards or back. What is timed goes by the time that really passes."""

import os
import signal
import time
from contextlib import suppress

import pytest

from memdesk.db.files import hold_lock
from memdesk.hosts.claude_code import mcp_config
from memdesk.runtime.jobs import Job, ThreadRunner
from memdesk.runtime.processes import ProcessRunner, jobs_folder, remove_old_job_files, running_pid
from memdesk_hooks import start_service
from tests.support.user import eventually, is_alive

pytestmark = pytest.mark.parametrize("leap", [365 * 86_400, -365 * 86_400], ids=["forwards", "back"])


@pytest.fixture
def move(monkeypatch):
    """Moves one of this process's clocks."""

    def move(clock, seconds):
        real = getattr(time, clock)
        monkeypatch.setattr(time, clock, lambda: real() + seconds)

    return move


def test_a_service_is_killed_for_hanging_and_not_for_a_leap(user, move, leap):
    user.spawn("pending")
    hung = running_pid(user.home)
    os.kill(hung, signal.SIGSTOP)
    try:
        start_service.note_stall(str(user.home))
        move("time", leap)
        start_service.note_stall(str(user.home))
        time.sleep(0.2)
        assert is_alive(hung)
        move("monotonic", 11)
        start_service.note_stall(str(user.home))
        assert eventually(lambda: not is_alive(hung), 10)
    finally:
        with suppress(ProcessLookupError):
            os.kill(hung, signal.SIGCONT)


def test_tidying_keeps_what_a_worker_holds_or_is_about_to_take(tmp_path, move, leap):
    folder = jobs_folder(tmp_path)
    with hold_lock(folder / "1.pid", 0), hold_lock(folder / "aa.running", 0):
        for name in ("aa-1.job", "bb-1.job", "bb.running", "2.pid"):
            (folder / name).touch()
        move("time", leap)
        remove_old_job_files(tmp_path)
        assert {path.name for path in folder.iterdir()} == {"1.pid", "aa.running", "aa-1.job"}


def test_a_lock_that_claude_code_abandoned_does_not_hold_up_init(tmp_path, move, leap):
    (tmp_path / ".claude.json.lock").mkdir()
    move("time", leap)
    mcp_config.change_servers(tmp_path / ".claude.json", mcp_config.with_server)
    assert mcp_config.entry(mcp_config.read_servers(tmp_path / ".claude.json"))


def test_a_repeating_job_of_the_service_keeps_its_interval(user, move, leap, monkeypatch):
    jobs, runs = ThreadRunner(print, lambda: time.monotonic()), []  # noqa: PLW0108 (`move` replaces the function)
    monkeypatch.setattr(jobs, "start", runs.append)
    jobs.repeat("index", 60, Job("sync", user.workspace()))
    jobs.tick()
    move("time", leap)
    jobs.tick()
    assert len(runs) == 1
    move("monotonic", 60)
    jobs.tick()
    assert len(runs) == 2


def test_a_repeating_job_without_the_service_is_not_put_off(user, move, leap, monkeypatch):
    jobs, job, runs = ProcessRunner(user.home), Job("sync", user.workspace()), []
    monkeypatch.setattr(jobs, "start", runs.append)
    for _ in range(2):
        jobs.repeat("index", 60, job)
    move("time", leap)
    jobs.repeat("index", 60, job)
    assert len(runs) == 2
