"""Runs a command, and ends it with all its children when memdesk closes our input or dies.

It is run as a script that leads its own process group. The first line of input is the command's input, as JSON.
"""

import json
import os
import signal
import subprocess
import sys
import threading


def _kill_process_group() -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(os.getpid())], capture_output=True, check=False)
    else:
        os.killpg(os.getpid(), signal.SIGKILL)


def _run(text: str) -> None:
    try:
        subprocess.run(sys.argv[1:], input=text.encode(), check=False)
    except OSError as error:
        print(error.strerror, file=sys.stderr, flush=True)
    finally:
        _kill_process_group()


if __name__ == "__main__":
    threading.Thread(target=_run, args=(json.loads(sys.stdin.buffer.readline()),), daemon=True).start()
    sys.stdin.buffer.read()
    _kill_process_group()
