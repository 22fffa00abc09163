"""Calling a use case where the model and the index are warm, and controlling the service."""

import contextlib
import os
import pickle
import signal
import sys
import time
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

from memdesk.config.caller import Caller
from memdesk.model.errors import MemdeskError, UnavailableError
from memdesk_hooks import wire

if TYPE_CHECKING:
    from memdesk.desk import Desk, Resources

P = ParamSpec("P")
T = TypeVar("T")

WAIT = 300.0
_UPGRADED = "memdesk was upgraded while this program ran. Start it again (in Claude Code: /mcp, then reconnect)."


def call(caller: Caller, use_case: "Callable[Concatenate[Desk, P], T]", *arguments: P.args, **options: P.kwargs) -> T:
    """`use_case(desk, ...)` in the service, which is started if need be; without one, in this process.

    The use case is a module-level function, and its arguments and result can be pickled.
    """
    request = (pickle.dumps((use_case, arguments, options)),)
    try:
        status, value = wire.request("call", request, caller.env, str(caller.cwd), wait=WAIT, start=True)
    except wire.NoServiceError:
        with _explaining_upgrade():
            return use_case(open_desk(caller), *arguments, **options)
    except wire.UnansweredError as error:
        raise UnavailableError(str(error)) from None
    result: T = pickle.loads(value) if status == wire.OK else MemdeskError(value)  # type: ignore[assignment]
    if isinstance(result, MemdeskError):
        raise result
    return result


def open_desk(caller: Caller, resources: "Resources | None" = None) -> "Desk":
    """A desk in this process."""
    from memdesk.desk import Desk

    return Desk.open(caller, resources or _resources(caller.home))


def running_pid(caller: Caller) -> int | None:
    if sys.platform == "win32":
        return None
    from memdesk_hooks.starting import service_pid

    return service_pid(str(caller.home))


def stop(caller: Caller) -> int | None:
    """End the service and any workers, by force if need be. Returns the service's process id, if one ran."""
    from memdesk.desk.workers import stop_workers

    stop_workers(caller.home)
    pid = running_pid(caller)
    if sys.platform == "win32" or pid is None:
        return None
    for how in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, how)
        deadline = time.monotonic() + 4
        while time.monotonic() < deadline:
            if running_pid(caller) != pid:
                return pid
            time.sleep(0.01)
    raise MemdeskError(f"The service, process {pid}, does not end. Look at that process.")


@contextlib.contextmanager
def _explaining_upgrade() -> Iterator[None]:
    """A program that outlives its install imports the rest of its code from the next, which need not fit."""
    try:
        yield
    except Exception as error:
        if isinstance(error, MemdeskError) or wire.is_installed():
            raise
        raise MemdeskError(_UPGRADED) from error


@cache
def _resources(home: Path) -> "Resources":
    from memdesk.desk import Resources
    from memdesk.desk.workers import Workers

    return Resources(home, Workers(home))
