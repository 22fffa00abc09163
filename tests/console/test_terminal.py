"""The installed program in a real terminal, with the real service."""

import re
import shlex
import shutil
import subprocess
import sys
import uuid

import pytest

from tests.console.driving import statuses, stored
from tests.support.world import MEMDESK, eventually

TMUX = shutil.which("tmux")
pytestmark = pytest.mark.skipif(not TMUX, reason="tmux is not installed")


class Terminal:
    def __init__(self, world):
        self.world, self.name = world, f"memdesk-test-{uuid.uuid4().hex[:8]}"

    def tmux(self, *words, **env):
        command = [TMUX, "-u", "-L", self.name, "-f", "/dev/null", *words]
        done = subprocess.run(command, env=self.world.env | env, cwd=self.world.repo, capture_output=True, check=False)
        return done.stdout.decode()

    def open(self, *words, **env):
        script = f'{shlex.join([MEMDESK, *words])}; echo "ended with $?"; read line'
        self.tmux("new-session", "-d", "-x", "120", "-y", "30", "sh", "-c", script, **env)

    def sees(self, text):
        eventually(lambda: text in self.tmux("capture-pane", "-p"), 120)

    def types(self, *keys):
        self.tmux("send-keys", *keys)


@pytest.fixture
def terminal(world):
    opened = Terminal(world)
    yield opened
    opened.tmux("kill-server")


def test_a_review_with_fast_typing_an_editor_and_no_colour(world, terminal):
    for text in ("Tag each release.", "Use pnpm.", "The build is red.", "Images are built for ARM."):
        world.propose(text)
    editor = world.root / "my editor.py"
    editor.write_text(
        "import sys\nopen(sys.argv[2], 'w').write('\\ufeff# From outside\\r\\n\\r\\nWritten there.\\r\\n')"
    )
    terminal.open(NO_COLOR="1", EDITOR=shlex.join([sys.executable, str(editor), "-w"]))
    terminal.sees("Tag each release")
    terminal.types("ssis")
    terminal.sees("c4 stored")
    assert statuses(world) == ["stored", "stored", "ignored", "stored"]

    world.spawn("propose", "A lesson from elsewhere \x1b]0;owned\x07.")
    terminal.sees("A lesson from elsewhere")
    assert "owned" not in terminal.tmux("display-message", "-p", "#{pane_title}")
    assert not re.search(r"\x1b\[(\d+;)*[34]8;", terminal.tmux("capture-pane", "-p", "-e"))
    terminal.types("O")
    terminal.sees("+ Written there.")
    terminal.types("sq")
    terminal.sees("ended with 0")
    assert ("From outside", "Written there.") in [(record.title, record.body) for record in stored(world)]


@pytest.mark.parametrize("ending", ["quit", "hang up"])
def test_the_demo_has_traffic_and_leaves_nothing_behind(world, terminal, ending):
    (scratch := world.root / "tmp").mkdir()
    terminal.open("demo", TMPDIR=str(scratch))
    terminal.sees("Evidence")
    if ending == "quit":
        terminal.types("5")
        terminal.sees("│▌ ● ")  # A session that has not ended.
        terminal.types("q")
        terminal.sees("ended with 0")
    else:
        terminal.tmux("kill-server")
    eventually(lambda: not list(scratch.glob("memdesk*")), 30)
    eventually(
        lambda: (
            str(scratch)
            not in subprocess.run(["ps", "-Aww", "-o", "args"], capture_output=True, text=True, check=True).stdout
        )
    )
    assert not world.claude_dir.exists()
    assert not world.home.exists()
