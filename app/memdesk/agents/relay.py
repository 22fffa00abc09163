"""The one use case that the MCP server and the SDK send to the service.

A use case is sent by reference, so naming the real ones would load the database and ranking libraries here too.
"""

import importlib
import json
from typing import TYPE_CHECKING, Any

from memdesk.agents.identity import Agent

if TYPE_CHECKING:
    from memdesk.desk import Desk


def run(desk: "Desk", agent: Agent, module: str, function: str, arguments: dict[str, Any]) -> str:
    """The function's text, or its data as JSON."""
    result = getattr(importlib.import_module(f"memdesk.agents.{module}"), function)(desk, agent, **arguments)
    return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
