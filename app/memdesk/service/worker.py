"""`python -m memdesk.service.worker`: runs the background jobs of callers that have no service, then ends."""

from contextlib import closing

from memdesk.config.caller import Caller
from memdesk.runtime.jobs import Job
from memdesk.runtime.processes import ProcessRunner, take_jobs
from memdesk.runtime.runtime import Runtime
from memdesk.service.jobs import JOBS, run_job

if __name__ == "__main__":
    caller = Caller.here()
    with closing(Runtime(caller.home, ProcessRunner(caller.home, is_worker=True))) as runtime:
        for name, folder, arguments in take_jobs(caller):
            if name in JOBS:  # Another version of memdesk may have left a job that this one does not have.
                run_job(runtime, Job(name, runtime.for_folder(Caller(caller.env, folder)), arguments))
