"""Asking git about a folder."""

import os
import subprocess
from pathlib import Path

from memdesk.config.caller import Caller
from memdesk.model.errors import MemdeskError


def git(caller: Caller, folder: Path, *arguments: str, seconds: float = 30) -> str | None:
    """Its output, or None when git says no or is not installed."""
    program = caller.which("git")
    if program is None:
        return None
    # GIT_DIR and its kin would answer for another repository. fsmonitor would run a command of the repository's.
    env = {name: value for name, value in caller.env.items() if not name.startswith("GIT_")}
    command = [program, "-C", str(folder), "-c", "core.fsmonitor=false", "--no-optional-locks", *arguments]
    try:
        done = subprocess.run(
            command, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds, check=False
        )
    except subprocess.TimeoutExpired:
        raise MemdeskError(f"`git {arguments[0]}` hangs in {folder}. Check that repository.") from None
    return None if done.returncode else os.fsdecode(done.stdout).rstrip("\n")
