"""The client's side of the service's socket: one marshalled request and one reply per connection.

A request is `(build, operation, env, cwd, arguments)` and a reply is `(status, value)`.
"""

import _socket
import marshal
import os
import sys
import time

from memdesk_hooks import paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

OK = "ok"
FAILED = "failed"
"""The value is a message for the user."""
RETIRING = "retiring"
"""The service is stopping and did nothing. Start a new one and ask again."""
DECLINED = "declined"
"""The service did nothing and will not: it belongs to another install, or this caller has turned it off."""

MAX_MESSAGE = 64_000_000
_HUNG = "The service did not answer in time. If that goes on, run `memdesk service stop`."
_LOST = "The service stopped while it was working. What it began is finished or rolled back: check, then try again."


class NoServiceError(Exception):
    """No service took the request, so the caller may do the work itself."""


class UnansweredError(Exception):
    """A service took the request, and may have done some of the work. The message is for the user."""


class HungServiceError(UnansweredError):
    """The service did not reply in time."""


def _read_build() -> tuple[int, str]:
    path = os.path.join(os.path.dirname(os.path.realpath(__file__)), "__init__.py")
    return os.stat(path).st_ctime_ns, path


BUILD = _read_build()
"""Identifies this process's install, by its time and path."""


def is_installed() -> bool:
    """False once this process's install has been replaced or removed."""
    try:
        return _read_build() == BUILD
    except OSError:
        return False


def request(
    operation: str, arguments: "tuple[Any, ...]", env: "Mapping[str, str]", cwd: str, *, wait: float, start: bool
) -> "tuple[str, Any]":
    """Ask the service, starting it if `start`, and wait at most `wait` seconds."""
    home = paths.home(env, cwd)
    message = marshal.dumps((BUILD, operation, dict(env), cwd, arguments))
    deadline = time.monotonic() + wait
    started = False
    while True:
        try:
            reply = _exchange(home, message, deadline)
        except PermissionError:  # As in the sandbox of Claude Code's shell, where a new service would fare no better.
            raise NoServiceError from None
        except TimeoutError:
            raise HungServiceError(_HUNG) from None
        if reply and reply[0] in (OK, FAILED):
            return reply
        if not start or started or (reply and reply[0] == DECLINED):
            raise NoServiceError
        from memdesk_hooks.start_service import is_turned_off, start_service

        if is_turned_off(home, env):
            raise NoServiceError
        try:
            started = start_service(home, env)
        except OSError as error:
            raise NoServiceError from error
        if not started:
            time.sleep(0.01)


def receive(connection: _socket.socket, deadline: float) -> bytes:
    message = bytearray()
    while len(message) <= MAX_MESSAGE:
        connection.settimeout(_seconds_left(deadline))
        if not (part := connection.recv(262144)):
            break
        message += part
    return bytes(message)


def _exchange(home: str, message: bytes, deadline: float) -> "tuple[str, Any] | None":
    """Send the request and return the reply, or None when nothing is listening."""
    if sys.platform == "win32":
        raise NoServiceError
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    try:
        connection.settimeout(_seconds_left(deadline))
        try:
            connection.connect(paths.socket_path(home))
            connection.sendall(message)
            connection.shutdown(_socket.SHUT_WR)
        except (TimeoutError, PermissionError):
            raise
        except OSError:
            return None
        try:
            status, value = marshal.loads(receive(connection, deadline))
        except (ConnectionError, EOFError, ValueError, TypeError):
            raise UnansweredError(_LOST) from None
        return status, value
    finally:
        connection.close()


def _seconds_left(deadline: float) -> float:
    left = deadline - time.monotonic()
    if left <= 0:
        raise TimeoutError
    return left
