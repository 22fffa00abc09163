"""The MCP server, on standard input and output or inside an SDK program."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

import anyio.to_thread
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from memdesk import __version__
from memdesk.api.arguments import parse_call, unknown_arguments
from memdesk.api.client import Client
from memdesk.api.requests import Request
from memdesk.api.tools import INSTRUCTIONS, TOOLS, Agent, Tool, describe_tool, schema_of
from memdesk.config.caller import Caller
from memdesk.config.loading import load_settings
from memdesk.hosts.project_env import without_project_env
from memdesk.model.errors import MemdeskError
from memdesk.text.strings import one_line, storable

NAME = "memdesk"
T = TypeVar("T")


def build_server(
    client: Client,
    agent: Agent,
    *,
    always_loaded: bool = False,
    place_of: Callable[[str], tuple[str, str]] = lambda call: ("", ""),
) -> Server[Any]:
    """Unless `always_loaded`, Claude Code gives the model a tool's description only when it asks.

    `place_of` takes the id of a tool call, and returns the folder and the session in which the agent made it.
    """

    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        may_review = _may_review(client.caller)
        offered = (tool for tool in TOOLS.values() if may_review or not tool.reviews)
        return types.ListToolsResult(tools=[_to_mcp_tool(tool, always_loaded) for tool in offered])

    async def call_tool(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            if (tool := TOOLS.get(params.name)) is None:
                raise MemdeskError(f'There is no tool "{one_line(params.name, 60)}". List the tools again.')
            given, call = params.arguments or {}, str((params.meta or {}).get("claudecode/toolUseId"))
            folder, session = place_of(call)
            request = parse_call(tool, replace(agent, folder=folder, session=session), given)
            texts, failed = [await call_async(client, request)], False
            if unknown := unknown_arguments(tool, given):
                takes = ", ".join(schema_of(tool)["properties"])
                texts.append(f"Ignored: {', '.join(unknown[:10])}. {tool.name} takes: {takes}.")
        except Exception as error:
            texts, failed = [client.explain(error)], True
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=storable(text)) for text in texts], is_error=failed
        )

    return Server(
        NAME, version=__version__, instructions=INSTRUCTIONS, on_list_tools=list_tools, on_call_tool=call_tool
    )


async def call_async(client: Client, request: Request[T]) -> T:
    """Make a request off the event loop. A caller that is cancelled does not wait for the service."""
    return await anyio.to_thread.run_sync(client.call, request, abandon_on_cancel=True)


def serve_stdio(caller: Caller, agent: Agent) -> None:
    """Returns when the client closes standard input. Meanwhile, anything else printed goes to standard error."""
    server = build_server(Client(caller), agent)

    async def serve() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(serve)


def _may_review(caller: Caller) -> bool:
    with suppress(MemdeskError, OSError):  # Every call will name what is wrong with the configuration.
        return load_settings(without_project_env(caller)).agent_review
    return False


def _to_mcp_tool(tool: type[Tool], always_loaded: bool) -> types.Tool:
    return types.Tool(
        name=tool.name,
        description=describe_tool(tool),
        input_schema=schema_of(tool),
        annotations=types.ToolAnnotations(
            read_only_hint=tool.read_only, destructive_hint=tool.destructive, open_world_hint=False
        ),
        _meta={"anthropic/alwaysLoad": True} if always_loaded else None,
    )
