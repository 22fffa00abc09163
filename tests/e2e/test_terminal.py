"""The installed program in a real terminal, with the real service."""

import re
import shlex
import subprocess
import sys

import pytest

from tests.console.driving import statuses, stored
from tests.support.terminal import Terminal
from tests.support.user import eventually

pytestmark = pytest.mark.keywords


@pytest.fixture
def terminal(user):
    with Terminal(user) as opened:
        yield opened


def test_a_review_with_fast_typing_an_editor_and_no_colour(user, terminal):
    for text in ("Tag each release.", "Use pnpm.", "The build is red.", "Images are built for ARM."):
        user.propose(text)
    editor = user.root / "my editor.py"
    editor.write_text(
        "import sys\nopen(sys.argv[2], 'w').write('\\ufeff# From outside\\r\\n\\r\\nWritten there.\\r\\n')"
    )
    terminal.open(NO_COLOR="1", EDITOR=shlex.join([sys.executable, str(editor), "-w"]))
    terminal.sees("Tag each release")
    terminal.types("ssis")
    terminal.sees("c4 stored")
    assert statuses(user) == ["stored", "stored", "ignored", "stored"]

    user.spawn("propose", "A lesson from elsewhere \x1b]0;owned\x07.")
    terminal.sees("A lesson from elsewhere")
    assert "owned" not in terminal.tmux("display-message", "-p", "#{pane_title}")
    assert not re.search(r"\x1b\[(\d+;)*[34]8;", terminal.tmux("capture-pane", "-p", "-e"))
    terminal.types("O")
    terminal.sees("+ Written there.")
    terminal.types("sq")
    terminal.sees("ended with 0")
    assert ("From outside", "Written there.") in [(record.title, record.body) for record in stored(user)]


def test_what_an_editor_saves_in_another_encoding_is_kept(user, terminal):
    user.propose("Tag each release.")
    editor = [sys.executable, "-c", "import sys; open(sys.argv[1], 'w', encoding='utf-16').write('Long work.')"]
    terminal.open(EDITOR=shlex.join(editor), TMPDIR=str(user.root))
    terminal.sees("Tag each release")
    terminal.types("O")
    terminal.sees("did not save it as UTF-8")
    assert [path.read_text("utf-16") for path in user.root.glob("memdesk-*/record.md")] == ["Long work."]


@pytest.mark.parametrize("ending", ["quit", "hang up"])
def test_the_demo_has_traffic_and_leaves_nothing_behind(user, terminal, ending):
    (scratch := user.root / "tmp").mkdir()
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
    assert not user.claude_dir.exists()
    assert not user.home.exists()
