"""The table from each type of request to the function that answers it."""

from collections.abc import Callable
from typing import Any, TypeVar

from memdesk.api.requests import Request
from memdesk.runtime.runtime import Runtime
from memdesk.workspace import Workspace

T = TypeVar("T")
Handler = Callable[[Runtime, Workspace, Any], T]

HANDLERS: dict[type[Request[Any]], Handler[Any]] = {}


def handles(kind: type[Request[T]]) -> Callable[[Handler[T]], Handler[T]]:
    """Put the function in the table. mypy checks that it returns what the request declares."""

    def register(handler: Handler[T]) -> Handler[T]:
        HANDLERS[kind] = handler
        return handler

    return register
