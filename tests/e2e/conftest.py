import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import memdesk
import memdesk_hooks


class Install:
    """An environment with its own copy of memdesk."""

    def __init__(self, user):
        self.user, environment = user, user.root / "environment"
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
        self.python = environment / "bin/python"
        [self.site] = environment.glob("lib/*/site-packages")
        (self.site / "paths.pth").write_text(f"{sysconfig.get_path('purelib')}\n")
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

    def run(self, *words, **env):
        command = [self.python, "-m", "memdesk", *words]
        options = {"cwd": self.user.repo, "env": self.user.env | env, "text": True}
        return subprocess.run(command, stdout=subprocess.PIPE, check=True, **options).stdout


@pytest.fixture
def install(user):
    return Install(user)
