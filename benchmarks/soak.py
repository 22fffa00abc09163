"""Sessions of every agent, two consoles and the command line at once, while the service and workers are killed.

`python -m benchmarks.soak` is the short form, which CI runs. `python -m benchmarks.speed soak` adds times and memory.
"""

import json
import os
import random
import signal
import subprocess
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from itertools import count, cycle
from pathlib import Path

from memdesk.api.client import Client
from memdesk.api.tidy import ListItems
from memdesk.config.settings import Settings
from memdesk.hosts import HOST_NAMES
from memdesk.model.errors import MemdeskError
from memdesk.search.embeddings import fetch_model, model_folder
from tests.support.conversation import Conversation
from tests.support.other_conversation import OtherConversation
from tests.support.user import MEMDESK, User, eventually

RULES = {
    "pnpm": "From now on always use pnpm in this repo, never npm.",
    "release branch": "Never push to the release branch directly, because it deploys at once.",
    "cents": "We always store money as integer cents, since floats drifted.",
}
CONSOLES = ("one", "two")
WITHOUT_THE_SERVICE = 16
"""One session in so many has the service off, so that its jobs go to workers."""


class Soak:
    """Use it in a `with`, which opens the consoles. Then `run` it, and check what became of the lessons."""

    def __init__(self, user, sessions):
        self.user, self.sessions = user, sessions
        self.repos, self.hook_seconds, self.proposed, self.stored = [], [], [], []
        self.kills, self.upkeep = Counter(), Counter()
        self._numbers = count()

    def __enter__(self):
        self.user.set(idle_exit_seconds=5, history=True)
        self.user.run("init", *(f"--agent={name}" for name in HOST_NAMES))
        self.user.spawn("propose", "A first lesson.")
        for name in CONSOLES:
            self._tmux("new-session", "-d", "-s", name, "-x", "120", "-y", "30", MEMDESK)
            eventually(lambda name=name: "A first lesson" in self.screen(name))
        return self

    def __exit__(self, *_):
        self._tmux("kill-server")

    def run(self, seconds, *, killing=True):
        """With `killing`, it goes on until both kinds of process have been killed."""
        until = time.monotonic() + seconds

        def going():
            late = time.monotonic() - until
            return late < 0 or (killing and len(self.kills) < 2 and late < 120)

        with ThreadPoolExecutor(self.sessions + 4) as pool:
            parts = [pool.submit(self._converse, number, going) for number in range(self.sessions)]
            others = (self._review, self._keep_up, self._press_keys, *[self._kill] * killing)
            parts += [pool.submit(part, going) for part in others]
        for part in parts:
            part.result()

    def screen(self, console):
        return self._tmux("capture-pane", "-p", "-t", console)

    def console_pids(self):
        return [int(self._tmux("display-message", "-p", "-t", name, "#{pane_pid}")) for name in CONSOLES]

    def processes(self):
        """Those that this user's memdesk started: the service names the home, and a worker holds a badge in it."""
        command = ["ps", "-axww", "-o", "pid=,stat=,args="]
        rows = [line.split(None, 2) for line in subprocess.check_output(command, text=True).splitlines()]
        living = {pid: arguments for pid, state, arguments in rows if not state.startswith("Z")}
        badges = {path.stem for path in self.user.home.glob("run/*/jobs/*.pid")}
        return {
            "service": [int(pid) for pid, line in living.items() if f"memdesk.service {self.user.home}" in line],
            "worker": [int(pid) for pid in badges if "memdesk.service.worker" in living.get(pid, "")],
        }

    def mistakes(self):
        """Each lesson or turn of history that is not there exactly once, with its count. Only a sweep helps capture."""
        user, counts = self.user, {}
        user.ahead += 3600
        user.conversation()
        user.finish_jobs()
        user.run("index")
        for repo in self.repos:
            lessons = [one["body"] for one in user.json("pending", cwd=repo) + user.json("list", cwd=repo)]
            counts |= {f"{repo.name}: {word}": sum(word in body for body in lessons) for word in RULES}
            turns = [one["text"] for one in user.json("history", " ".join(RULES), cwd=repo)]
            counts |= {f"{repo.name}, in history: {word}": turns.count(text) for word, text in RULES.items()}
        records = Counter(one["body"] for one in user.json("list"))
        everything = records + Counter(one["body"] for one in user.json("pending"))
        counts |= {text: everything[text] for text in {*everything, *self.proposed}}
        counts |= {f"stored: {text}": records[text] for text in self.stored}
        return {name: number for name, number in counts.items() if number != 1}

    def _converse(self, number, going):
        """Each session has a project of its own, so that none makes up for another's loss. It checks exit statuses."""
        chance, host = random.Random(number), HOST_NAMES[number % len(HOST_NAMES)]
        env = {} if number % WITHOUT_THE_SERVICE else {"MEMDESK_SERVICE": "off"}

        def timed(step, *arguments, **options):
            time.sleep(chance.uniform(0, self.sessions / 8))
            start = time.monotonic()
            result = step(*arguments, **options)
            self.hook_seconds.append(time.monotonic() - start)
            return result

        while True:
            self.repos.append(repo := self.user.new_repo(f"{host}-{next(self._numbers)}"))
            if host == "claude":
                session = timed(self.user.conversation, repo, wired=True, **env)
            else:
                session = timed(OtherConversation, host, self.user.env | env, repo)
            for prompt in (*RULES.values(), f"what does handler {next(self._numbers)} return?"):
                timed(session.ask, prompt)
                timed(session.tool, "Read", {"file_path": str(repo / "a.py")}, "pass")
                timed(session.answer, "All right.")
            timed(session.end)
            if not going():
                return

    def _review(self, going):
        while going():
            text = f"Typed lesson {next(self._numbers)}."
            done = self.user.spawn("propose", text, "--session", "typed", "--json", check=False)
            if done.status == 0:
                self.proposed.append(text)
                verdict = f"{json.loads(done.out)['id']}=stored"
                service = ("on", "off")[len(self.proposed) % 4 == 1]
                if self.user.spawn("dispose", "typed", verdict, check=False, MEMDESK_SERVICE=service).status == 0:
                    self.stored.append(text)
            time.sleep(0.2)

    def _keep_up(self, going):
        """Search the history that jobs are adding to, and start the tidy job as the console does."""
        while going():
            self.upkeep["history"] += self.user.spawn("history", "pnpm", "--all", check=False).status == 0
            with suppress(MemdeskError):
                Client(self.user.caller()).call(ListItems(limit=50))
                self.upkeep["tidy"] += 1
            time.sleep(2)

    def _press_keys(self, going):
        """Both consoles store whatever they are looking at."""
        while going():
            for name in CONSOLES:
                self._tmux("send-keys", "-t", name, "s")
            time.sleep(1)

    def _kill(self, going):
        chance, kinds = random.Random(0), cycle(("service", "worker"))
        while going():
            time.sleep(chance.uniform(1, 4))
            kind, patience = next(kinds), time.monotonic() + 5
            while not (running := self.processes()[kind]) and time.monotonic() < patience:
                time.sleep(0.1)
            time.sleep(chance.uniform(0, 0.2))
            with suppress(ProcessLookupError, IndexError):
                os.kill(chance.choice(running), signal.SIGKILL)
                self.kills[kind] += 1

    def _tmux(self, *words):
        command = ["tmux", "-S", str(self.user.root / "tmux"), *words]
        options = {"cwd": self.user.repo, "env": self.user.env, "capture_output": True, "text": True}
        return subprocess.run(command, check=False, **options).stdout


@contextmanager
def scratch_user():
    Conversation.seconds = None
    with tempfile.TemporaryDirectory() as root:
        models, name = Path(root, "models"), Settings().embedding_model
        fetch_model(name, models, dict(os.environ))
        with closing(User(Path(root), embedding_model=model_folder(name, models))) as user:
            yield user


def main():
    with scratch_user() as user:
        with Soak(user, sessions=6) as soak:
            soak.run(15)
            assert all("Review" in soak.screen(name) for name in CONSOLES), "A console has ended."
        eventually(lambda: not any(soak.processes().values()), 120)
        assert set(soak.kills) == {"service", "worker"} and soak.stored and len(+soak.upkeep) == 2, (
            "Too little was done."
        )
        mistakes = soak.mistakes()
        assert not mistakes, mistakes
    print(f"Nothing was lost or doubled in {len(soak.hook_seconds)} hooks and {soak.kills.total()} kills.")


if __name__ == "__main__":
    main()
