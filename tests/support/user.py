"""A scratch user, driven from inside this process (quick) or from outside it (as users and Claude Code do)."""

import io
import itertools
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from memdesk.cli.invocation import Invocation
from memdesk.cli.main import run
from memdesk.config.caller import Caller
from memdesk.config.settings import Timeouts
from memdesk.model.records import Record
from memdesk.review import propose
from memdesk.runtime.processes import stop_service
from memdesk.runtime.runtime import Runtime
from memdesk.service.jobs import JOBS, run_job
from memdesk.state import candidates, faults
from tests.support.conversation import Conversation

MEMDESK = str(Path(sys.executable).with_name("memdesk"))

PATIENT = Timeouts(write=60, index_lock=60, session_lock=60, spool=60, remote_store=60)
"""So that no test depends on how busy the machine is."""


@dataclass
class Done:
    status: int
    out: str
    err: str


class HeldJobs:
    """Keeps background jobs until a test calls `User.finish_jobs`."""

    in_process = True

    def __init__(self):
        self.held, self.repeating = [], {}

    def start(self, job):
        self.held.append(job)

    def repeat(self, key, seconds, job):
        self.repeating[key] = job


class User:
    def __init__(self, root, **settings):
        self.root = root.resolve()
        self.home = self.root / "memdesk"
        self.claude_dir = self.root / ".claude"
        self.env = {
            "PATH": os.defpath,
            "LANG": "C.UTF-8",
            "HOME": str(self.root),
            "CLAUDE_CONFIG_DIR": str(self.claude_dir),
            "MEMDESK_HOME": str(self.home),
            "HF_HUB_OFFLINE": "1",
            "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
        }
        self.set(
            **{"distiller": "rules", "history": "false", "claude_command": str(self.root / "no-client")} | settings
        )
        self.ahead = 0.0
        """Seconds added to the clock of everything that runs in this process."""
        self.session_numbers = itertools.count()
        """The ids of sessions follow from these, so they are the same in every run."""
        self.jobs = HeldJobs()
        self.runtime = Runtime(self.home, self.jobs, lambda: time.time() + self.ahead, PATIENT)
        self.repo = self.new_repo("app")

    def set(self, **settings):
        """Change settings by their variables. None unsets one."""
        for key, value in settings.items():
            if value is None:
                self.env.pop(f"MEMDESK_{key.upper()}", None)
            else:
                self.env[f"MEMDESK_{key.upper()}"] = str(value)

    def git(self, repo, *arguments):
        identity = ["-c", "user.name=dev", "-c", "user.email=dev@example.com", "-c", "init.defaultBranch=main"]
        command = ["git", *identity, *map(str, arguments)]
        return subprocess.run(command, cwd=repo, env=self.env, check=True, capture_output=True, text=True).stdout

    def new_repo(self, name):
        repo = self.root / name
        repo.mkdir(parents=True)
        self.git(repo, "init")
        self.git(repo, "commit", "--allow-empty", "-m", f"Start {name}")
        return repo

    def caller(self, cwd=None, **env):
        return Caller(self.env | env, cwd or self.repo)

    def workspace(self, cwd=None, **env):
        return self.runtime.for_folder(self.caller(cwd, **env))

    def at(self, cwd=None, **env):
        """The first two arguments of a use case."""
        return self.runtime, self.workspace(cwd, **env)

    def open_store(self, cwd=None):
        return self.runtime.store(self.workspace(cwd))

    def indexed(self, cwd=None):
        return self.runtime.indexed(self.workspace(cwd))

    @property
    def queue(self):
        return self.runtime.queue

    def run(self, *words, cwd=None, stdin=b"", check=True, **env):
        """A command, in this process."""
        out, err = io.StringIO(), io.StringIO()
        shell = Invocation(self.caller(cwd, **env), out, err, io.BytesIO(stdin), runtime=self.runtime)
        return _checked(Done(run(shell, list(map(str, words))), out.getvalue(), err.getvalue()), check)

    def json(self, *words, **options):
        return json.loads(self.run(*words, "--json", **options).out)

    def refused(self, *words, **options):
        """The message of a command that must fail."""
        done = self.run(*words, check=False, **options)
        assert done.status != 0, done.out
        return done.err

    def spawn(self, *words, cwd=None, stdin=b"", check=True, **env):
        """A command, through the installed program and so through the real service."""
        command = [MEMDESK, *map(str, words)]
        done = subprocess.run(
            command, cwd=cwd or self.repo, env=self.env | env, input=stdin, capture_output=True, check=False
        )
        return _checked(Done(done.returncode, done.stdout.decode(), done.stderr.decode()), check)

    def conversation(self, cwd=None, *, wired=False, **env):
        """With `wired`, its hooks are the commands in settings.json, run by a shell. That needs `init` first."""
        return Conversation(self, cwd or self.repo, wired, env)

    def finish_jobs(self):
        while self.jobs.held:
            run_job(self.runtime, self.jobs.held.pop(0))
        self.runtime.flush()

    def run_job(self, name, *arguments, cwd=None, **env):
        """Runs one job now. Unlike in the service, its failure is raised."""
        JOBS[name][0](*self.at(cwd, **env), *arguments)

    def tick(self):
        """Runs the repeating jobs once, as the service does twice a second."""
        for job in list(self.jobs.repeating.values()):
            run_job(self.runtime, job)

    def store(self, body, title=None, cwd=None, **fields):
        """Put a record straight into the store."""
        indexed, fields = self.indexed(cwd), {"project": self.workspace(cwd).project.key} | fields
        record = indexed.store.create(Record(title=title or body[:80], body=body, **fields))
        if indexed.index.synced_at > 0:  # Or the first use of the index reads it.
            indexed.sync_briefly()
            indexed.embed_briefly()
        return record

    def propose(self, body, session="s1", cwd=None, **fields):
        workspace = self.workspace(cwd)
        return propose.propose(self.runtime, workspace, propose.draft(workspace, body, **fields), session=session)

    def pending(self):
        with self.queue.read() as db:
            return candidates.pending(db)

    def faults(self):
        with self.queue.read() as db:
            return faults.uncleared(db)

    def holds(self, text):
        """The files of the home in which the text stands."""
        return [path for path in self.home.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]

    def close(self):
        stop_service(Path(self.env["MEMDESK_HOME"]))
        self.runtime.close()


def eventually(probe, seconds=60):
    """The first true value that `probe` gives."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def is_alive(process):
    state = subprocess.run(
        ["ps", "-o", "stat=", "-p", str(process)], capture_output=True, text=True, check=False
    ).stdout
    return bool(state.strip()) and not state.strip().startswith("Z")


def _checked(done, check):
    assert not check or done.status == 0, done.err
    return done
