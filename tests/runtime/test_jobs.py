import json
import os
import subprocess
import sys
import time
from types import SimpleNamespace
from typing import get_args

import pytest

from memdesk.db.files import hold_lock, make_private_folder
from memdesk.runtime import processes
from memdesk.runtime.jobs import Job, JobName
from memdesk.runtime.processes import ProcessRunner, jobs_folder, remove_old_job_files, take_jobs
from memdesk.service.jobs import JOBS


def test_every_declared_job_is_in_the_table():
    assert set(get_args(JobName)) == set(JOBS)


def test_a_worker_drops_jobs_that_it_does_not_know_and_runs_the_rest(user):
    session = user.conversation()
    session.ask("From now on always use pnpm in this repo, never npm.")
    session.answer("Done.")
    folder, repo = make_private_folder(jobs_folder(user.home)), str(user.repo)
    jobs = [
        ["memdesk.capture.jobs", "capture_all", repo, [session.id]],
        ["a later version's job", repo, []],
        ["capture all", repo, [session.id]],
    ]
    for number, job in enumerate(jobs):
        (folder / f"aa-{number}.job").write_text(json.dumps(job))

    env = user.env | {"MEMDESK_WORKER": "aa", "MEMDESK_IDLE_EXIT_SECONDS": "0.1"}
    subprocess.run([sys.executable, "-m", "memdesk.service.worker"], env=env, cwd=user.home, check=True)

    assert ["pnpm" in candidate.draft.body for candidate in user.pending()] == [True]
    assert (list(folder.glob("*.job")), user.faults()) == ([], [])


@pytest.fixture
def workers(monkeypatch):
    """The environment of each worker that would have been started."""
    started = []
    alive = SimpleNamespace(pid=os.getpid(), poll=lambda: None)
    monkeypatch.setattr(processes, "spawn", lambda _, env, cwd: started.append(env) or alive)
    monkeypatch.setattr(processes, "_START_SECONDS", 3600)
    return started


def stop(user, session, **env):
    own = dict.fromkeys(("CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_MESSAGING_TOKEN", "PWD", "TMUX_PANE"), session)
    ProcessRunner(user.home).start(Job("capture", user.workspace(**own, **env), (session,)))


def test_sessions_share_a_worker_while_it_starts_and_while_it_waits(user, workers):
    stop(user, "a")
    stop(user, "b")
    jobs = take_jobs(user.caller(**workers[0]), lambda: True)
    assert {next(jobs)[2], next(jobs)[2]} == {("a",), ("b",)}
    stop(user, "c")
    assert ([arguments for _, _, arguments in jobs], len(workers)) == ([("c",)], 1)
    stop(user, "d")
    assert len(workers) == 2


def test_a_worker_that_died_while_it_started_is_replaced(user, workers):
    stop(user, "a")
    with subprocess.Popen(["true"]) as dead:
        next(jobs_folder(user.home).glob("*.starting")).write_text(str(dead.pid))
    stop(user, "a")
    assert len(workers) == 2


def test_sessions_with_different_credentials_share_no_worker(user, workers):
    for key in "aab":
        stop(user, key, AWS_SESSION_TOKEN=key)
    assert [env["AWS_SESSION_TOKEN"] for env in workers] == ["a", "b"]


def test_the_files_of_a_container_go_once_it_has_gone(user, monkeypatch):
    gone, running = (make_private_folder(user.home / "run" / name) for name in ("ns-1", "ns-2"))
    (gone / "service.lock").touch()
    later = time.time() + 2 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    with hold_lock(running / "service.lock", 0):
        remove_old_job_files(user.home)
    assert (gone.exists(), running.exists()) == (False, True)
