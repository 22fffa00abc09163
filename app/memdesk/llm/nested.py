"""Runs a coding agent's own program for one model call, and tells its failures apart."""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from memdesk.db.files import make_private_folder
from memdesk.llm.protocol import MAX_BYTES, ModelError
from memdesk_hooks.paths import NESTED

LOGIN = re.compile(r"(?i)/login|not logged in|invalid api key|authenticat|token (has )?(expired|revoked)")
LIMIT = re.compile(r"(?i)(usage|rate|weekly|session|your|hour).limit|limit reached|credit balance|quota")
OFFLINE = re.compile(r"(?i)unable to connect|connection ?(error|refused|dropped)|ENOTFOUND|EAI_AGAIN|ECONN|ENETUNREACH")

_SESSION_VARIABLE = re.compile(r"CLAUDE_(PROJECT_DIR|ENV_FILE|CODE_(SESSION_|MESSAGING_|SSE_PORT))|(OLD)?PWD$")


def run_nested(
    command: Sequence[str], text: str, env: Mapping[str, str], folder: Path, timeout: float, trial: str
) -> tuple[str, str]:
    """Run the command in the folder, under the watchdog, and return what it wrote to its output and its errors.

    The text goes to its input, since other users can read arguments. `trial` is a command by which the user can test
    the program.
    """
    env = {name: value for name, value in env.items() if not _SESSION_VARIABLE.match(name)} | {NESTED: "1"}
    make_private_folder(folder)
    with tempfile.TemporaryFile(dir=folder) as out, tempfile.TemporaryFile(dir=folder) as err:
        watchdog = subprocess.Popen(
            [sys.executable, "-I", "-S", str(Path(__file__).with_name("watchdog.py")), *command],
            stdin=subprocess.PIPE,
            stdout=out,
            stderr=err,
            cwd=folder,
            env=env,
            start_new_session=True,
        )
        # Leaving the block closes the watchdog's input, and waits for it.
        with suppress(BrokenPipeError), watchdog:
            assert watchdog.stdin
            watchdog.stdin.write(json.dumps(text).encode() + b"\n")
            watchdog.stdin.flush()
            try:
                watchdog.wait(timeout)
            except subprocess.TimeoutExpired:
                raise ModelError(
                    f"`{trial.split()[0]}` gave no answer in {timeout:g} s and was stopped. "
                    f"Check that `{trial}` works, or raise `model_timeout_seconds`.",
                    "timeout",
                ) from None
        out.seek(0)
        err.seek(0)
        return out.read(MAX_BYTES).decode(errors="replace"), err.read(4000).decode(errors="replace")
