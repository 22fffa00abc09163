"""Containers that share a home, each with its own mounts and process ids."""

import json
import shlex
import subprocess
from contextlib import ExitStack

import pytest

from memdesk.hosts.claude_code.settings import hook_command
from tests.support.availability import unavailable
from tests.support.conversation import with_deadline
from tests.support.user import MEMDESK

pytestmark = pytest.mark.keywords

_UNSHARE = ["unshare", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"]
_END = "end of output"
ASKING = "stripe redelivers webhooks, should we dedupe on the event id?"


class Container:
    """A shell that is process 1. When its input is closed, everything in the container ends."""

    def __init__(self, shell):
        self.shell = shell

    def sh(self, command):
        print(f"{command}\nprintf '\\n{_END}\\n'", file=self.shell.stdin, flush=True)
        return "".join(iter(lambda: self.shell.stdout.readline() or f"{_END}\n", f"{_END}\n")).strip()

    def json(self, *words):
        return json.loads(self.sh(shlex.join([MEMDESK, *words, "--json"])))

    def hook(self, event, session, **fields):
        payload = shlex.quote(json.dumps({"session_id": session, "cwd": self.sh("pwd"), **fields}))
        return self.sh(f"echo {payload} | {with_deadline(hook_command(event), 120)}")


@pytest.fixture
def container(user):
    if subprocess.run([*_UNSHARE, "true"], capture_output=True, check=False).returncode:
        unavailable("namespaces cannot be made here")
    (work := user.root / "work").mkdir()
    with ExitStack() as running:

        def start(folder):
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            made = Container(running.enter_context(subprocess.Popen([*_UNSHARE, "sh"], env=user.env, **pipes)))
            assert made.sh(f"mount --bind {folder} {work} && cd {work} && echo mounted") == "mounted"
            return made

        yield start


@pytest.mark.parametrize("kind", ["unrelated", "forks", "plain"])
def test_each_has_only_its_own_memory(user, container, kind):
    inside = {}
    for name in ("alpha", "beta"):
        if kind == "unrelated":
            user.new_repo(name)
        elif kind == "forks":
            user.git(user.root, "clone", user.repo, name)
            user.git(user.root / name, "remote", "set-url", "origin", f"https://example.com/{name}/app")
        else:
            (user.root / name).mkdir()
        inside[name] = container(user.root / name)
        inside[name].json("remember", f"Stripe redelivers webhooks, so {name} must dedupe on the event id.")
        inside[name].hook("SessionStart", name)
    for name, other in (("alpha", "beta"), ("beta", "alpha")):
        given = inside[name].hook("UserPromptSubmit", name, prompt=ASKING)
        assert (name in given, other in given) == (True, False)
    for name, one in inside.items():
        assert [name in record["body"] for record in one.json("list")] == [True]


@pytest.mark.parametrize("process", ["service", "worker"])
def test_no_process_of_another_container_is_signalled(user, container, process):
    first, second = container(user.repo), container(user.repo)
    if process == "service":
        pid = first.json("service", "start")["pid"]
    else:
        first.sh("export MEMDESK_SERVICE=off")
        first.hook("Stop", "s1")
        pid = int(first.sh("until ls $MEMDESK_HOME/run/*/jobs 2>&1 | grep -o '^[0-9]*[.]pid'; do sleep 0.1; done")[:-4])
    first.sh(f"kill -STOP {pid}")
    assert second.sh(f"sleep 600 & while [ $! -lt {pid} ]; do sleep 600 & done; echo $!") == str(pid)
    assert second.json("service", "stop") == {"running": False, "pid": None}
    assert second.sh(f"cat /proc/{pid}/cmdline").startswith("sleep")
    assert "memdesk" in first.sh(f"cat /proc/{pid}/cmdline")


def test_a_failed_hook_is_left_to_the_container_that_it_is_from(user, container):
    first, second = container(user.repo), container(user.new_repo("other"))
    message = {"role": "user", "content": "From now on always use pnpm in this repo, never npm."}
    line = {"type": "user", "message": message, "uuid": "1", "sessionId": "missed", "cwd": str(user.root / "work")}
    (transcript := user.root / "missed.jsonl").write_text(json.dumps(line) + "\n")
    user.home.mkdir(0o700)
    (user.home / "config.toml").write_text("store = = 1")
    first.hook("SessionEnd", "missed", transcript_path=str(transcript))
    (user.home / "config.toml").unlink()
    for one in (second, first):
        one.json("distill")
    assert [len(one.json("pending")) for one in (first, second)] == [1, 0]
