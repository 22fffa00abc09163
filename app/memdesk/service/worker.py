"""`python -m memdesk.service.worker`: runs the background jobs of callers that have no service, then ends."""

import time
from contextlib import closing

from memdesk.config.caller import Caller
from memdesk.model.errors import MemdeskError
from memdesk.runtime.jobs import Job, ThreadRunner
from memdesk.runtime.processes import ProcessRunner, take_jobs
from memdesk.runtime.runtime import Runtime
from memdesk.service.jobs import JOBS, run_job

_IDLE_SECONDS = 5.0
"""How long to wait for another job. Starting a worker costs more than most jobs do."""


def work(runtime: Runtime, caller: Caller) -> None:
    threads = ThreadRunner(lambda job: run_job(runtime, job))
    last_busy, idle_seconds = time.monotonic(), 0.0

    def is_done() -> bool:
        nonlocal last_busy
        if threads.busy:
            last_busy = time.monotonic()
            return False
        return time.monotonic() - last_busy >= idle_seconds

    for name, folder, arguments in take_jobs(caller, is_done):
        if name not in JOBS:  # Another version of memdesk left it.
            continue
        try:
            workspace = runtime.for_folder(Caller({**caller.env, "CLAUDE_PROJECT_DIR": str(folder)}, folder))
        except MemdeskError as error:
            runtime.report("service", error)
            continue
        last_busy, idle_seconds = time.monotonic(), min(workspace.settings.idle_exit_seconds, _IDLE_SECONDS)
        threads.start(Job(name, workspace, arguments))


if __name__ == "__main__":
    here = Caller.here()
    with closing(Runtime(here.home, ProcessRunner(here.home, is_worker=True))) as opened:
        work(opened, here)
