"""Running a test in a network namespace of its own, where only loopback exists."""

import fcntl
import functools
import os
import shutil
import socket
import struct
import subprocess
import sys
from pathlib import Path

import pytest

INSIDE = "TESTS_IN_NAMESPACE"
_UNSHARE = ["unshare", "-n", *(["--map-root-user"] if os.geteuid() else [])]
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


def isolated(test):
    """Runs the test again under `unshare -n`. Where that is refused it is skipped, or in CI fails."""

    @functools.wraps(test)
    def run(*arguments, **fixtures):
        if INSIDE in os.environ:
            with socket.socket() as probe:
                fcntl.ioctl(probe, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
            test(*arguments, **fixtures)
            return
        if (
            not shutil.which("unshare")
            or subprocess.run([*_UNSHARE, "true"], capture_output=True, check=False).returncode
        ):
            (pytest.fail if os.environ.get("CI") else pytest.skip)("The real client needs a network namespace.")
        node = os.environ["PYTEST_CURRENT_TEST"].rpartition(" ")[0]
        done = subprocess.run(
            [*_UNSHARE, sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", node],
            cwd=Path(__file__).parents[2],
            env={name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
            | {INSIDE: "1", "HF_HUB_OFFLINE": "1"},
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            pytest.fail(done.stdout + done.stderr, pytrace=False)

    return run
