"""Passes one event to the service and prints the reply."""

import _thread
import os
import sys
import time

from memdesk_hooks import paths, wire

WAIT = 3.1
"""Seconds to wait for the reply. The rest of a hook's four seconds is for starting Python and writing the spool."""

_MAX_BYTES = 32_000_000
_OF_CLAUDE_CODE = ("CLAUDE_PROJECT_DIR", "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_MESSAGING_SOCKET")
"""An agent that was started from Claude Code inherits these, but is not in that session."""


def relay(event: str, host: str = paths.DEFAULT_HOST) -> None:
    if host != paths.DEFAULT_HOST:
        os.environ[paths.HOST] = host
        for name in _OF_CLAUDE_CODE:
            os.environ.pop(name, None)
    else:
        os.environ.pop(paths.HOST, None)
    env = dict(os.environ)
    if env.get(paths.NESTED):
        return
    deadline = time.monotonic() + WAIT
    _thread.start_new_thread(_exit_when_late, ())
    payload = sys.stdin.buffer.read(_MAX_BYTES + 1)
    cwd = env.get("CLAUDE_PROJECT_DIR") or os.getcwd()
    status, text = _ask(host, event, payload, deadline, env, cwd)
    if status != wire.OK:
        from memdesk_hooks.fallback import spool_failure

        text = spool_failure(event, payload, text, env, cwd)
    if not text and "CURSOR_VERSION" in env and host in (paths.DEFAULT_HOST, "cursor"):
        text = "{}"  # Cursor is reported to block a tool whose hook prints no JSON.
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()


def _exit_when_late() -> None:
    """End the process in the cases that no timeout covers: input that is never closed, or a hung file system."""
    time.sleep(WAIT + 0.4)
    os._exit(0)


def _ask(host: str, event: str, payload: bytes, deadline: float, env: dict[str, str], cwd: str) -> tuple[str, str]:
    if len(payload) > _MAX_BYTES:
        return wire.FAILED, f"A {event} event was over the limit of {_MAX_BYTES // 1_000_000} MB, and got no recall."
    try:
        hook = (host, event, payload, deadline)
        return wire.request("hook", hook, env, cwd, wait=deadline - time.monotonic(), start=True)
    except wire.HungServiceError as error:
        from memdesk_hooks.start_service import note_stall

        note_stall(paths.home(env, cwd))
        return wire.FAILED, str(error)
    except (wire.NoServiceError, wire.UnansweredError):
        from memdesk_hooks.fallback import run_without_service

        return run_without_service(host, event, payload, deadline)
