"""A seat as an MCP server: its tools, and their results in words and as JSON."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from gymnasium import Space, spaces
from mcp import types
from mcp.server.lowlevel import Server

from clenvs.core.config.errors import IncompatibleError
from clenvs.core.config.escapes import encodable
from clenvs.core.env.text.revealed import revealed_sentences
from clenvs.core.env.text.space import Text
from clenvs.core.env.text.tools import Call, Tool, string
from clenvs.serve.refusals import Refusals
from clenvs.serve.seat import BEGIN, ONLY_CALLS, RefusedError, Seat, View
from clenvs.version import __version__

NAME = "clenvs"

_BEGIN = Tool(
    BEGIN,
    "Begin the next instance, and get its instructions and first observation. While an instance "
    "is unfinished, this shows it again as far as it has got, and costs nothing.",
)
_REPLY = Tool("reply", "Reply to the last observation.", {"text": string("the reply")})


def commands_of(observation_space: Space[Any], action_space: Space[Any]) -> list[dict[str, Any]]:
    """An id's commands, if it has any. Refuses an id that can't be played over MCP."""
    if not all(isinstance(space, spaces.Text) for space in (observation_space, action_space)):
        raise IncompatibleError("only text ids are played over MCP, such as CL/SpectrumText-v0")
    commands = list(action_space.tools) if isinstance(action_space, Text) else []
    if any(command["name"] == BEGIN for command in commands):
        raise IncompatibleError(f"the id has a command {BEGIN}, which is the server's: rename it")
    return commands


def make_server(seat: Seat, commands: Sequence[dict[str, Any]], instructions: str) -> Server[Any]:
    """The server of an id with these commands."""
    tools = [
        types.Tool(
            name=each["name"], description=each["description"], input_schema=each["parameters"]
        )
        for each in (_BEGIN.declaration(), *(commands or [_REPLY.declaration()]))
    ]
    # One thread plays calls in the order of their arrival, and finishes one that is cancelled.
    in_turn = ThreadPoolExecutor(1)
    refusals = Refusals(commands)

    def call(name: str, arguments: dict[str, Any]) -> View:
        if name == BEGIN:
            return refusals.in_history(seat.begin())
        if commands:  # the domain judges the name and the arguments, as it does in process
            move = str(Call(name, arguments))
        elif name == _REPLY.name and isinstance(arguments.get("text"), str):
            move = arguments["text"]
        else:
            raise RefusedError(f'Not played: call {_REPLY.name}, with a string as "text".')
        move = encodable(move)  # Parquet holds no surrogate
        return refusals.after_move(seat.play(move), move)

    async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
        seat.was_reached = True
        return types.ListToolsResult(tools=tools)

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        seat.was_reached = True
        try:
            job = in_turn.submit(call, params.name, params.arguments or {})
            view = await asyncio.wrap_future(job)
        except RefusedError as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
        content = types.TextContent(text=_in_words(view))
        return types.CallToolResult(content=[content], structured_content=view)

    return Server(
        NAME,
        version=__version__,
        instructions=instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _in_words(view: View) -> str:
    if view.get("finished"):
        return "Nothing is left to play."
    if "done" in view:
        return str(view["observation"]) + "\n\nThe instance is over." * view["done"]
    parts = []
    if view.get("forget"):
        parts.append(
            f"A new memory begins, {view['namespace']}. Forget all earlier instances, and use "
            "nothing that you kept of them."
        )
    elif "namespace" in view:
        parts.append(f"Go on with the memory {view['namespace']}.")
        parts.append(f"The last instance ended with:\n{view['last_feedback']}")
    parts += [view["instructions"], ONLY_CALLS, *revealed_sentences(view)]
    for turn in view["history"]:
        parts += [turn["observation"], f"You played: {turn['move']}"]
    return "\n\n".join(filter(None, [*parts, view["observation"]]))
