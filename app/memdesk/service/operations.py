"""What the service can be asked: to handle a hook, run a command, or call a use case."""

import io
import pickle
from collections.abc import Callable
from functools import partial
from typing import Any

from memdesk.cli.commands import SERVED
from memdesk.desk import Desk
from memdesk.hooks.dispatch import PROBE, SILENT, handle
from memdesk.model.errors import MemdeskError, explain
from memdesk.privacy.redaction import redact
from memdesk_hooks.fallback import give_up


class Afterwards(partial[None]):
    """In place of a result: the reply is empty, and this is called once it has been sent."""


def _hook(desk: Desk, event: str, payload: bytes, deadline: float) -> str | Afterwards:
    """A hook that never has anything to say need not wait for its handler."""
    if event in SILENT and PROBE not in desk.caller.env:
        return Afterwards(_handle_unwatched, desk, event, payload, deadline)
    return handle(desk, event, payload, deadline)


def _handle_unwatched(desk: Desk, event: str, payload: bytes, deadline: float) -> None:
    try:
        handle(desk, event, payload, deadline)
    except Exception as error:
        give_up(event, payload, redact(explain(error)), desk.caller.env, str(desk.caller.cwd))


def _command(desk: Desk, words: list[str], columns: int, stdin: bytes) -> tuple[int, str, str] | None:
    """The exit status and the two outputs, or None to hand it back. `columns` is zero without a terminal."""
    from memdesk.cli.running import run
    from memdesk.cli.shell import NeedsTerminalError, Shell

    if words[0] not in SERVED:
        return None
    out, err = io.StringIO(), io.StringIO()
    shell = Shell(
        desk.caller, out=out, err=err, stdin=io.BytesIO(stdin), columns=columns, resources=desk.resources, served=True
    )
    try:
        return run(shell, words), out.getvalue(), err.getvalue()
    except NeedsTerminalError:
        return None


def _call(desk: Desk, request: bytes) -> bytes:
    """See `client.call`. Only the socket's owner can send this, from this same install."""
    function, arguments, options = pickle.loads(request)
    try:
        return pickle.dumps(function(desk, *arguments, **options))
    except MemdeskError as error:
        return pickle.dumps(error)


OPERATIONS: dict[str, Callable[..., Any]] = {"hook": _hook, "command": _command, "call": _call}
