"""Making a request: over the service's socket, where the model and the index are loaded, or in this process."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from memdesk.api.encoding import decode, encode
from memdesk.api.requests import Request, result_type
from memdesk.config.caller import Caller
from memdesk.model.errors import ConflictError, MemdeskError, UnavailableError
from memdesk_hooks import wire

if TYPE_CHECKING:
    from memdesk.runtime.runtime import Runtime
    from memdesk.workspace import Workspace

T = TypeVar("T")

_TIMEOUT = 300.0

_ERRORS = {kind.__name__: kind for kind in (ConflictError, UnavailableError)}
"""The errors that callers tell apart. Any other arrives as a plain `MemdeskError`."""
_UPGRADED = "memdesk was upgraded while this program ran. Start it again (in most agents: /mcp, then reconnect)."


class Client:
    """Makes requests as one caller. Given a `runtime`, it makes them all in this process."""

    def __init__(self, caller: Caller, runtime: "Runtime | None" = None) -> None:
        self.caller, self._given_runtime = caller, runtime

    @property
    def runtime(self) -> "Runtime":
        """This process's runtime. The first use imports the database libraries."""
        return self._given_runtime or local_runtime(self.caller.home)

    def workspace(self) -> "Workspace":
        """Make a new workspace for the caller, with the current settings."""
        return self.runtime.for_folder(self.caller)

    def call(self, request: Request[T]) -> T:
        """Send the request to the service, which is started if need be. Without a service, answer it here."""
        if not (self._given_runtime or request.in_process):
            with suppress(wire.NoServiceError):
                return self._send(request)
        try:
            return self.call_here(request, self.workspace())
        except Exception as error:
            # After an upgrade, a running program's lazy imports load new code, which may not fit the old.
            if isinstance(error, MemdeskError) or wire.is_installed():
                raise
            raise MemdeskError(_UPGRADED) from error

    def call_here(self, request: Request[T], workspace: "Workspace") -> T:
        from memdesk.api.handlers import answer

        return answer(self.runtime, workspace, request)

    def explain(self, error: BaseException) -> str:
        """Return the error's line for the user, and log the traceback of an unexpected one."""
        from memdesk.runtime.log import explain_and_log

        return explain_and_log(self.caller.home, "client", error)

    def _send(self, request: Request[T]) -> T:
        message = (type(request).__name__, encode(request))
        try:
            status, reply = wire.request(
                "request", message, self.caller.env, str(self.caller.cwd), wait=_TIMEOUT, start=True
            )
        except wire.UnansweredError as error:
            raise UnavailableError(str(error)) from None
        if status != wire.OK:
            raise MemdeskError(reply)
        error_name, value = reply
        if error_name:
            raise _ERRORS.get(error_name, MemdeskError)(value)
        result: T = decode(value, result_type(type(request)))
        return result


@cache
def local_runtime(home: Path) -> "Runtime":
    from memdesk.runtime.processes import ProcessRunner
    from memdesk.runtime.runtime import Runtime

    return Runtime(home, ProcessRunner(home))
