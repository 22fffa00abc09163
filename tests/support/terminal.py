"""The installed program in a tmux server of its own."""

import shlex
import shutil
import subprocess
import uuid

from tests.support.availability import unavailable
from tests.support.user import MEMDESK, eventually

TMUX = shutil.which("tmux")


class Terminal:
    def __init__(self, user):
        if not TMUX:
            unavailable("tmux is not installed.")
        self.user, self.name = user, f"memdesk-test-{uuid.uuid4().hex[:8]}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.tmux("kill-server")

    def tmux(self, *words, **env):
        command = [TMUX, "-u", "-L", self.name, "-f", "/dev/null", *words]
        done = subprocess.run(command, env=self.user.env | env, cwd=self.user.repo, capture_output=True, check=False)
        return done.stdout.decode()

    def open(self, *words, **env):
        script = f'{shlex.join([MEMDESK, *words])}; echo "ended with $?"; read line'
        self.tmux("new-session", "-d", "-x", "120", "-y", "30", "sh", "-c", script, **env)

    def sees(self, text):
        try:
            eventually(lambda: text in self.tmux("capture-pane", "-p"), 90)
        except AssertionError:
            raise AssertionError(f"{text!r} never showed in:\n{self.tmux('capture-pane', '-p')}") from None

    def types(self, *keys):
        self.tmux("send-keys", *keys)
