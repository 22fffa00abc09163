"""Answering requests. A handler finds what the request names and calls the use cases, which check permissions."""

from typing import Any, TypeVar

from memdesk.api.handlers import candidates, records, sessions, tools  # noqa: F401 (they fill the table)
from memdesk.api.handlers.table import HANDLERS
from memdesk.api.requests import Request, decode, encode
from memdesk.model.errors import MemdeskError
from memdesk.runtime.runtime import Runtime
from memdesk.workspace import Workspace

T = TypeVar("T")

_BY_NAME = {kind.__name__: kind for kind in HANDLERS if not kind.in_process}


def answer(runtime: Runtime, workspace: Workspace, request: Request[T]) -> T:
    result: T = HANDLERS[type(request)](runtime, workspace, request)
    return result


def answer_encoded(runtime: Runtime, workspace: Workspace, name: str, fields: object) -> tuple[str, Any]:
    """Answer a request from the socket. Returns "" and the result, or the name of an error and its message."""
    try:
        return "", encode(answer(runtime, workspace, decode(fields, _BY_NAME[name])))
    except MemdeskError as error:
        return type(error).__name__, str(error)
