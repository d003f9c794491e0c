"""Tool calls: the action that they are, and how a chat that has them is sent."""

import json
from collections.abc import Sequence
from typing import Any

from clenvs.agents.llm.model import Message, Reply, ToolCall, Tools
from clenvs.core.config.escapes import encodable
from clenvs.core.env.text.calls import calls_in
from clenvs.core.env.text.tools import NotUnderstoodError

#: What answers each call of a reply but the first, which gets the id's answer to them all.
ANSWERED_ABOVE = "See the result of the first call."


class ToolTurn(Message):
    """The model's turn in a chat with tools. ``content`` is the turn as plain text.

    The user's turn after it is sent as its calls' result. So whatever a trim drops or cuts, no
    result is left without its call.
    """

    reply: Reply


def action_of(reply: Reply) -> str:
    """What a reply plays: its calls if it has any, all of them, for the id to judge."""
    if not reply.calls:
        return str(reply.content)
    calls = [_parsed(call) or _as_written(call) for call in reply.calls]
    if reply.cut_off:  # a server may have closed the JSON itself, or left a call out
        calls[-1] = _as_written(reply.calls[-1], " [cut off]")
    action = json.dumps(calls[0] if len(calls) == 1 else calls, ensure_ascii=False)
    return encodable(action)


def turn_of(reply: Reply, tools: Tools) -> Message:
    """A reply as a turn of the chat. Servers reject a broken call there, so that stays text."""
    text = f"{reply.content}\n{action_of(reply)}".strip() if reply.calls else reply.content
    names = [tool["name"] for tool in tools]
    is_sound = all(call.name in names and _parsed(call) for call in reply.calls)
    if not (tools and text and is_sound) or reply.cut_off:
        return Message("assistant", text or "(no reply)")  # some servers reject an empty turn
    turn = ToolTurn("assistant", text)
    turn.reply = reply._replace(usage=None, reasoning="")
    return turn


def echoed(message: Message) -> int:
    """The bytes of reasoning and signatures that are sent with a turn, beyond its content."""
    if not isinstance(message, ToolTurn):
        return 0
    parts = [message.reply.extras, *(call.extras for call in message.reply.calls)]
    return sum(len(json.dumps(part)) for part in parts if part)


def as_functions(tools: Tools) -> list[dict[str, Any]]:
    """Tools as endpoints and chat templates take them."""
    return [{"type": "function", "function": tool} for tool in tools]


def as_dicts(messages: Sequence[Message], parse: bool = False) -> list[dict[str, Any]]:
    """A chat as endpoints take it; or, if its arguments are to ``parse``, as chat templates do."""
    chat: list[dict[str, Any]] = []
    for message in messages:
        if chat and (calls := chat[-1].get("tool_calls")):
            for place, call in enumerate(calls):
                result = ANSWERED_ABOVE if place else message.content
                chat.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        elif isinstance(message, ToolTurn):
            chat.append(_assistant(message.reply, len(chat), parse))
        else:
            chat.append(message._asdict())
    return chat


def _assistant(reply: Reply, place: int, parse: bool) -> dict[str, Any]:
    calls = []
    for number, call in enumerate(reply.calls):
        text = call.arguments.strip() or "{}"
        arguments = json.loads(text, strict=False)
        if not isinstance(arguments, dict):  # such as null, for a tool that takes none
            text, arguments = "{}", {}
        if not parse:  # servers read JSON strictly, and models write line breaks as they are
            arguments = text if text.isprintable() else json.dumps(arguments)
        calls.append(
            {
                **(call.extras or {}),
                "id": call.id or f"call{place:03}{number:02}",  # Mistral wants nine characters
                "type": "function",
                "function": {"name": call.name, "arguments": arguments},
            }
        )
    content = reply.content if parse else reply.content or None
    turn = {"role": "assistant", "content": content, **(reply.extras or {})}
    return {**turn, "tool_calls": calls} if calls else turn


def _as_written(call: ToolCall, remark: str = "") -> dict[str, Any]:
    return {"name": call.name, "arguments": call.arguments.strip() + remark}


def _parsed(call: ToolCall) -> dict[str, Any] | None:
    try:
        return calls_in(_as_written(call), ())[0]._asdict()
    except NotUnderstoodError:
        return None
