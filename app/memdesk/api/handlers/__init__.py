"""Answering requests. A handler finds what the request names and calls the use cases, which check permissions.

A handler is a function `(runtime, workspace, request)` in one of these modules. The type of `request` says which
request it answers.
"""

from collections.abc import Callable, Iterator
from inspect import isfunction
from types import NoneType
from typing import Any, TypeVar

from msgspec import ValidationError

from memdesk.api.encoding import decode, encode
from memdesk.api.handlers import candidates, history, recall, records, sessions, tidy, tools, worth
from memdesk.api.requests import Request, result_type
from memdesk.api.tools import Tool
from memdesk.events.whereabouts import follow_agent
from memdesk.model.errors import MemdeskError
from memdesk.runtime.runtime import Runtime
from memdesk.state.database import sync_writes
from memdesk.workspace import Workspace

T = TypeVar("T")


def _find_handlers() -> Iterator[tuple[type[Request[Any]], Callable[..., Any]]]:
    for module in (candidates, history, recall, records, sessions, tidy, tools, worth):
        for function in filter(isfunction, vars(module).values()):
            if function.__module__ == module.__name__ and (kind := function.__annotations__.get("request")):
                returned = function.__annotations__["return"] or NoneType
                assert returned == result_type(kind), f"{function.__name__} must return what {kind.__name__} declares"
                yield kind, function


HANDLERS = dict(_find_handlers())
_BY_NAME = {kind.__name__: kind for kind in HANDLERS if not kind.in_process}


def answer(runtime: Runtime, workspace: Workspace, request: Request[T]) -> T:
    try:
        if isinstance(request, Tool):  # The agent may have left the session and the folder in which its server started.
            workspace = follow_agent(runtime, workspace, request.agent.folder)
        result: T = HANDLERS[type(request)](runtime, workspace, request)
    except OverflowError as error:
        raise MemdeskError("A number or a date is too large. Give a smaller one.") from error
    except ValueError as error:
        if isinstance(error, UnicodeEncodeError) or "embedded null" in str(error):
            raise MemdeskError("A name or an id holds a NUL, or is not UTF-8 text. Type it again.") from error
        raise
    sync_writes()
    return result


def answer_encoded(runtime: Runtime, workspace: Workspace, name: str, fields: object) -> tuple[str, Any]:
    """Answer a request from the socket. Returns "" and the result, or the name of an error and its message."""
    try:
        return "", encode(answer(runtime, workspace, decode(fields, _BY_NAME[name])))
    except (MemdeskError, ValidationError) as error:
        return type(error).__name__, str(error)
