"""memdesk.log in the home: every fault, with the traceback of its cause."""

import os
import time
import traceback
from contextlib import suppress
from pathlib import Path

from memdesk.model.errors import MemdeskError, explain
from memdesk.model.records import format_iso
from memdesk.redact.redaction import redact
from memdesk.text.strings import one_line

_MAX_BYTES = 2_000_000
"""A larger log is renamed to memdesk.log.1, which replaces the one before."""


def write_log(home: Path, area: str, problem: BaseException | str) -> None:
    """Append an entry. An unexpected error is logged by type and frames only: its text may quote a prompt."""
    message = problem if isinstance(problem, str) else explain(problem)
    lines = [f"{format_iso(time.time())} [{os.getpid()}] {area}: {one_line(redact(message[:4000]), 600)}\n"]
    error = problem if isinstance(problem, BaseException) else None
    for _ in range(5):  # Bounded, since a chain of causes can loop.
        if error is None:
            break
        lines += [f"Traceback of {type(error).__name__}:\n", *traceback.format_tb(error.__traceback__)]
        error = error.__cause__
    path = home / "memdesk.log"
    with suppress(OSError):  # The disk may be what failed.
        if path.exists() and path.stat().st_size > _MAX_BYTES:
            path.replace(home / "memdesk.log.1")
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab", buffering=0) as file:
            file.write("".join(lines).encode(errors="replace"))


def explain_and_log(home: Path, area: str, error: BaseException) -> str:
    """Return the error's line for the user. An error that memdesk did not expect is also logged."""
    if not isinstance(error, MemdeskError):
        write_log(home, area, error)
    return explain(error)
