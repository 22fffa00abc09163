"""The MCP server, on standard input and output or inside an SDK program."""

from contextlib import suppress
from functools import partial
from typing import Any

import anyio.to_thread
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from memdesk import __version__
from memdesk.agents import relay
from memdesk.agents.identity import Agent
from memdesk.agents.tools import INSTRUCTIONS, TOOLS, Tool
from memdesk.claude.project_env import without_project_env
from memdesk.claude.servers import NAME
from memdesk.config.caller import Caller
from memdesk.config.loading import load_settings
from memdesk.model.errors import MemdeskError, explain
from memdesk.model.text import one_line, storable
from memdesk.service.client import call


def build_server(caller: Caller, agent: Agent, *, always_loaded: bool = False) -> Server[Any]:
    """Unless `always_loaded`, Claude Code gives the model a tool's description only when it asks."""

    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        reviews = _may_review(caller)
        offered = (tool for tool in TOOLS.values() if reviews or not tool.reviews)
        return types.ListToolsResult(tools=[_listed(tool, always_loaded) for tool in offered])

    async def call_tool(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            if (tool := TOOLS.get(params.name)) is None:
                raise MemdeskError(f'There is no tool "{one_line(params.name, 60)}". List the tools again.')
            text = await ask(caller, agent, tool.module, tool.name, tool.checked(params.arguments or {}))
            failed = False
        except Exception as error:
            text, failed = explain(error), True
        return types.CallToolResult(content=[types.TextContent(type="text", text=storable(text))], is_error=failed)

    return Server(
        NAME, version=__version__, instructions=INSTRUCTIONS, on_list_tools=list_tools, on_call_tool=call_tool
    )


async def ask(caller: Caller, agent: Agent, module: str, function: str, arguments: dict[str, Any]) -> str:
    """Off the event loop. A caller that is cancelled does not wait for the service."""
    request = partial(call, caller, relay.run, agent, module, function, arguments)
    return await anyio.to_thread.run_sync(request, abandon_on_cancel=True)


def serve_stdio(caller: Caller, agent: Agent) -> None:
    """Returns when the client closes standard input. Meanwhile, anything else printed goes to standard error."""
    server = build_server(caller, agent)

    async def serve() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(serve)


def _may_review(caller: Caller) -> bool:
    with suppress(MemdeskError, OSError):  # Every call will name what is wrong with the configuration.
        return load_settings(without_project_env(caller)).agent_review
    return False


def _listed(tool: Tool, always_loaded: bool) -> types.Tool:
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=tool.schema,
        annotations=types.ToolAnnotations(read_only_hint=tool.reads_only, open_world_hint=False),
        _meta={"anthropic/alwaysLoad": True} if always_loaded else None,
    )
