"""Serves tools on stdio through the `mcp` package."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from bot.concurrency.tasks import report
from bot.domain import notices
from bot.domain.errors import BackscrollError
from bot.domain.model_calls import Tool


async def serve(
    tools: Sequence[Tool], call: Callable[[str, Mapping[str, object]], Awaitable[str]], instructions: str
) -> None:
    """Serves until the client closes stdin. The low-level server takes our schemas as they are."""
    hints = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
    listed = [
        types.Tool(name=tool.name, description=tool.description, input_schema=tool.schema, annotations=hints)
        for tool in tools
    ]

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=listed)

    async def call_tool(_: ServerRequestContext[Any], asked: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            text, failed = await call(asked.name, asked.arguments or {}), False
        except BackscrollError as error:
            text, failed = " ".join(str(error).split()), True
        except Exception as error:  # The package would log the error's text, which may quote a message.
            report("A tool call", error)
            text, failed = notices.FAULT, True
        return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=failed)

    server = Server(
        "backscroll",
        version=version("backscroll"),
        instructions=instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())
