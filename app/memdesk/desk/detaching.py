"""Starting a program that outlives its starter and its starter's terminal."""

import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

if sys.platform == "win32":
    _FLAGS = subprocess.CREATE_NO_WINDOW  # A hidden console of its own. With none, each child would open a window.
else:
    _FLAGS = 0


def start_detached(command: Sequence[str], env: Mapping[str, str], cwd: Path) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        command,
        env=env,
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=_FLAGS,
    )
