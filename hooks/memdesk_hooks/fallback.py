"""What the launcher does without a service: run the hook in a child process or, if that fails, spool it."""

import contextlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Mapping

from memdesk_hooks import paths, spool, wire


def run_without_service(host: str, event: str, payload: bytes, deadline: float) -> tuple[str, str]:
    command = [sys.executable, "-P", "-E", "-m", "memdesk.service.hook", host, event, str(deadline)]
    seconds = deadline - time.monotonic()
    try:
        done = subprocess.run(command, input=payload, capture_output=True, timeout=seconds, check=False)
    except subprocess.TimeoutExpired:
        return wire.FAILED, "The hook ran out of time without the service. Run `memdesk doctor`."
    except OSError as error:
        return wire.FAILED, f"Python could not be started ({error.strerror}). Run `memdesk init` again."
    text = done.stdout.decode(errors="replace")
    if done.returncode:
        return wire.FAILED, text or "memdesk could not be started. Install it again, then run `memdesk init`."
    return wire.OK, text


def spool_failure(event: str, payload: bytes, cause: str, env: Mapping[str, str], cwd: str) -> str:
    """Spool a failed hook for the next sweep, without any of the session's text. Returns what the hook prints."""
    entry = {"event": event, "folder": cwd, "cause": cause}
    entry |= {name: env[name] for name in (*paths.SESSION_VARIABLES, paths.HOST) if name in env}
    with contextlib.suppress(ValueError, AttributeError, RecursionError):
        fields = json.loads(payload)
        entry |= {key: fields[key] for key in ("session_id", "transcript_path") if isinstance(fields.get(key), str)}
    with contextlib.suppress(OSError):  # By these, another container knows that the folder is not its own.
        entry |= {"namespace": paths.namespace(), "inode": str(os.stat(cwd).st_ino)}
    if event == "SessionEnd":
        entry["ended"] = "yes"
    spool.write(paths.home(env, cwd), entry)
    if event == "SessionStart":
        return user_message(env.get(paths.HOST, ""), f"memdesk is not working: {cause}")
    return ""


def user_message(host: str, text: str) -> str:
    """Return what a hook prints to have the agent show the text to the user."""
    return json.dumps({"type": "progress", "message": text} if host == "copilot" else {"systemMessage": text})
