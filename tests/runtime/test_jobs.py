import json
import subprocess
import sys
from typing import get_args

from memdesk.db.files import make_private_folder
from memdesk.runtime.jobs import JobName
from memdesk.service.jobs import JOBS


def test_every_declared_job_is_in_the_table():
    assert set(get_args(JobName)) == set(JOBS)


def test_a_worker_drops_jobs_that_it_does_not_know_and_runs_the_rest(user):
    session = user.conversation()
    session.ask("From now on always use pnpm in this repo, never npm.")
    session.answer("Done.")
    folder, repo = make_private_folder(user.home / "run" / "jobs"), str(user.repo)
    jobs = [
        ["memdesk.capture.jobs", "capture_all", repo, [session.id]],
        ["a later version's job", repo, []],
        ["capture all", repo, [session.id]],
    ]
    for number, job in enumerate(jobs):
        (folder / f"aa-{number}.job").write_text(json.dumps(job))

    env = user.env | {"MEMDESK_WORKER": "aa"}
    subprocess.run([sys.executable, "-m", "memdesk.service.worker"], env=env, cwd=user.home, check=True)

    assert ["pnpm" in candidate.draft.body for candidate in user.pending()] == [True]
    assert (list(folder.glob("*.job")), user.faults()) == ([], [])
