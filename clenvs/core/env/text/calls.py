"""Finds the JSON in a reply, and holds a call to its tool's schema."""

import functools
import json
import re
from collections.abc import Iterator
from typing import Any

from clenvs.core.env.text.tools import Call, NotUnderstoodError, Tool

_OPENING = re.compile(r'(?:\[\s*)?\{\s*"')
_IN_CODE = re.compile(r"(?:[=(']|\breturn) ?$")
#: What the providers call a tool's name and its arguments.
_NAMES, _ARGUMENTS = ("name", "tool"), ("arguments", "input", "parameters", "args")
_ENVELOPE = {"id", "call_id", "type", "index", *_NAMES}


def json_values(text: str) -> Iterator[tuple[Any, int, int]]:
    """Each object, or list of objects, in a text, with its start and its end."""
    at = 0
    while opening := _OPENING.search(text, at):
        if _IN_CODE.search(text, max(opening.start() - 8, 0), opening.start()):
            at = opening.end()
            continue
        try:
            value, at = _DECODER.raw_decode(text, opening.start())
        except json.JSONDecodeError as error:  # no part of a broken value is a value
            at = max(error.pos, opening.end())
        except (ValueError, RecursionError):
            return
        else:
            yield value, opening.start(), at


def calls_in(value: Any, tools: tuple[Tool, ...]) -> list[Call]:
    """The tool calls that a JSON value is, in the shape of any provider."""
    if isinstance(value, list):
        return [call for each in value for call in calls_in(each, tools)]
    if not isinstance(value, dict):
        return []
    for outer in ("tool_calls", "function", "functionCall"):
        if isinstance(value.get(outer), dict | list):
            return calls_in(value[outer], tools)
    name = next((value[key] for key in _NAMES if key in value), None)
    key = next((key for key in _ARGUMENTS if key in value), None)
    if not isinstance(name, str) or (key is None and all(name != tool.name for tool in tools)):
        return []
    arguments = value[key] if key else {k: v for k, v in value.items() if k not in _ENVELOPE}
    if isinstance(arguments, str) and arguments.strip():
        try:
            arguments = _DECODER.decode(arguments)
        except (ValueError, RecursionError):
            raise NotUnderstoodError(f"The arguments of {name} are no valid JSON.") from None
    if not isinstance(arguments := arguments or {}, dict):
        raise NotUnderstoodError(f"The arguments of {name} must be an object.")
    return [Call(name, {k: v for k, v in arguments.items() if v is not None})]


def fields_of(value: Any) -> dict[str, Any]:
    """A JSON object's fields, by their keys in lower case. Any other value has none."""
    return {key.lower(): each for key, each in value.items()} if isinstance(value, dict) else {}


def checked(call: Call, tools: tuple[Tool, ...]) -> Call:
    """A call that fits its tool's schema. Raises ``NotUnderstoodError``."""
    from jsonschema.exceptions import best_match  # slow to import, and plain text needs none

    tool = next((tool for tool in tools if tool.name == call.name), None)
    if tool is None:
        names = ", ".join(tool.name for tool in tools)
        raise NotUnderstoodError(f"There is no tool {call.name[:40]!r}. The tools are {names}.")
    if error := best_match(_validator(tool).iter_errors(call.arguments)):
        where = "".join(f" {part}" for part in error.absolute_path)
        raise NotUnderstoodError(f"In {call.name}{where}: {error.message[-200:]}.")
    return call


@functools.cache
def _validator(tool: Tool) -> Any:
    from jsonschema import Draft202012Validator

    return Draft202012Validator(tool.declaration()["parameters"])


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    for key, value in pairs:
        if fields[key] != value:
            raise NotUnderstoodError(f"The JSON gives {key[:40]!r} twice.")
    return fields


def _number(text: str) -> int | float:
    """JSON has one kind of number, so 3.0 is the integer 3."""
    if not abs(value := float(text)) < 1e300:
        raise NotUnderstoodError(f"{text[:20]} is no number that can be played.")
    return int(value) if value.is_integer() else value


_DECODER = json.JSONDecoder(
    object_pairs_hook=_without_repeats,
    parse_float=_number,
    parse_int=_number,
    parse_constant=_number,
    strict=False,  # models write line breaks in strings as they are
)
