import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import memdesk
import memdesk_hooks

_CLOCK = """
import time

def _shifted(real=time.time):
    with open({path!r}) as file:
        return real() + float(file.read())

time.time = _shifted
"""


class Install:
    """An environment with its own copy of memdesk, and a wall clock that a test can set."""

    def __init__(self, user):
        self.user, environment = user, user.root / "environment"
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
        self.python = environment / "bin/python"
        [self.site] = environment.glob("lib/*/site-packages")
        self.set_clock(0)
        (self.site / "clock.py").write_text(_CLOCK.format(path=str(self.site / "shift")))
        (self.site / "paths.pth").write_text(f"{sysconfig.get_path('purelib')}\nimport clock\n")
        self.replace("1.0")

    def replace(self, version, edits=()):
        """As an installer does it: every file goes, and new ones come. An edit is `(file, old, new)`."""
        for package in (memdesk, memdesk_hooks):
            shutil.rmtree(self.site / package.__name__, ignore_errors=True)
            shutil.copytree(Path(package.__file__).parent, self.site / package.__name__)
        for name, old, new in [("memdesk_hooks/__init__.py", memdesk.__version__, version), *edits]:
            text = (self.site / name).read_text()
            assert old in text
            (self.site / name).write_text(text.replace(old, new))

    def set_clock(self, ahead):
        (self.site / "next").write_text(str(ahead))
        (self.site / "next").replace(self.site / "shift")

    def run(self, *words, **env):
        command = [self.python, "-m", "memdesk", *words]
        options = {"cwd": self.user.repo, "env": self.user.env | env, "text": True}
        return subprocess.run(command, stdout=subprocess.PIPE, check=True, **options).stdout


@pytest.fixture
def install(user):
    return Install(user)
