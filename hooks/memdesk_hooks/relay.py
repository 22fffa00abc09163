"""Passes one event to the service and prints the reply."""

import _thread
import os
import sys
import time

from memdesk_hooks import places, wire

WAIT = 3.1
"""Seconds for the answer. The rest of a hook's four is for starting Python and for the spool."""

_MAX_EVENT = 32_000_000


def relay(event: str) -> None:
    env = dict(os.environ)
    if env.get(places.NESTED):
        return
    deadline = time.monotonic() + WAIT
    _thread.start_new_thread(_end_in_time, ())
    payload = sys.stdin.buffer.read(_MAX_EVENT + 1)
    cwd = env.get("CLAUDE_PROJECT_DIR") or os.getcwd()
    status, text = _ask(event, payload, deadline, env, cwd)
    if status != wire.OK:
        from memdesk_hooks.fallback import give_up

        text = give_up(event, payload, text, env, cwd)
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()


def _end_in_time() -> None:
    """For what no timeout covers: an input that is never closed, or a file system that hangs."""
    time.sleep(WAIT + 0.4)
    os._exit(0)


def _ask(event: str, payload: bytes, deadline: float, env: dict[str, str], cwd: str) -> tuple[str, str]:
    if len(payload) > _MAX_EVENT:
        return wire.FAILED, f"A {event} event was over the limit of {_MAX_EVENT // 1_000_000} MB, and got no recall."
    try:
        return wire.request("hook", (event, payload, deadline), env, cwd, wait=deadline - time.monotonic(), start=True)
    except (wire.NoServiceError, wire.LostServiceError):
        from memdesk_hooks.fallback import handle_apart

        return handle_apart(event, payload, deadline)
    except wire.HungServiceError as error:
        from memdesk_hooks.starting import note_stall

        note_stall(places.home(env, cwd))
        return wire.FAILED, str(error)
