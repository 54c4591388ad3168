"""The tool as a stdio MCP server, for Claude Code, Codex and any other host. `history-search mcp` runs it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import anyio
import anyio.to_thread
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.context import CallNext, HandlerResult
from mcp.server.stdio import stdio_server

from .. import __version__
from ..chat.messages import Branch, Id
from ..client import HistorySearch
from ..errors import HistorySearchError
from ..formats.fields import Fields
from ..labels import ENGLISH_HISTORY_SEARCH_TITLES, HISTORY_SEARCH_TITLES, TOOL_NAME
from ..retrieval.results import Status
from ..retrieval.sources import Source
from ..tool.arguments import query_text
from ..tool.coding_agents import TELL_THE_USER
from ..transcripts import calling_transcript, read_transcript

_TITLES = {"en": ENGLISH_HISTORY_SEARCH_TITLES, "ru": HISTORY_SEARCH_TITLES}

_NEVER_DEFER = {"anthropic/alwaysLoad": True}
"""Otherwise Claude Code shows the model only the tool's name, until the model thinks of looking it up."""


def serve(pinned: tuple[Source, str] | None, language: str) -> None:
    """Answer on standard input and output until the host hangs up."""
    server = create_server(pinned, language)

    async def run() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(run)


def create_server(pinned: tuple[Source, str] | None, language: str) -> Server[Any]:
    """A server for one chat of a source, or else for whichever transcript each call comes from."""
    source, chat_id = pinned or (_Caller({}), "caller")
    search = HistorySearch(source, language=language)
    definition = types.Tool(
        name=TOOL_NAME,
        title=_TITLES[language][TOOL_NAME],
        description=search.description,
        input_schema=search.parameters,
        annotations=types.ToolAnnotations(read_only_hint=True, open_world_hint=False),
        _meta=_NEVER_DEFER,
    )

    def answer(query: str, meta: Fields) -> types.CallToolResult:
        caller = _Caller(meta)
        # No cache: the transcript has grown by the time of the next call, if only by this one.
        searcher = search if pinned else HistorySearch(caller, language=language, cache_bytes=0)
        result = searcher.search(chat_id, query)
        text = f"{result.text}\n{TELL_THE_USER[language]} {caller.problem}." if caller.problem else result.text
        return types.CallToolResult(
            content=[types.TextContent(text=text)], is_error=result.status is Status.UNAVAILABLE
        )

    async def list_tools(context: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[definition])

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if params.name != TOOL_NAME:
            raise MCPError(types.INVALID_PARAMS, f"unknown tool; the only one is {TOOL_NAME}")
        return await anyio.to_thread.run_sync(answer, query_text(params.arguments), params.meta or {})

    server: Server[Any] = Server(
        "history-search",
        version=__version__,
        instructions=search.instructions,  # Codex may show the model only their first line.
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    server.middleware.append(_take_any_arguments)
    return server


async def _take_any_arguments(ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> HandlerResult:
    """The SDK refuses arguments that are not an object, and a host may pass on whatever a weak model wrote."""
    if ctx.method == "tools/call" and ctx.params and not isinstance(ctx.params.get("arguments"), dict):
        query = query_text(ctx.params.get("arguments"))
        ctx = replace(ctx, params={**ctx.params, "arguments": {"query": query}})
    return await call_next(ctx)


@dataclass
class _Caller:
    """The source of one call: the transcript that it came from, or else the reason why there is none."""

    meta: Fields
    problem: str = ""

    def branch(self, chat_id: Id, head_id: Id | None = None) -> Branch:
        try:
            return read_transcript(calling_transcript(self.meta))
        except (HistorySearchError, OSError) as error:
            self.problem = str(error).encode(errors="replace").decode()
            raise
