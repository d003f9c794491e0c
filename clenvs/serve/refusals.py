"""Rewords an id's refusals for a client that can only call tools."""

import json
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from clenvs.core.env.text import calls
from clenvs.core.env.text.domain import REFUSAL
from clenvs.core.env.text.tools import Call, NotUnderstoodError, Tool
from clenvs.serve.seat import View

ADVICE = "Only tool calls are played. Call a tool with the arguments that its schema gives."


class Refusals:
    """An id ends a refusal with how to write a move as text, which is of no use here.

    That is cut where a call doesn't fit its schema, since the reason is then known word for word.
    The transcripts keep the id's words.
    """

    def __init__(self, commands: Sequence[dict[str, Any]]) -> None:
        self._tools = tuple(map(_tool, commands))

    def after_move(self, view: View, move: str) -> View:
        return view | {"observation": self._reworded(view["observation"], move)}

    def in_history(self, view: View) -> View:
        """An instance as far as it has got, in the words that the client was given."""
        if not view.get("history"):
            return view
        turns: list[View] = [*view["history"], view]
        later = [self.after_move(turn, before["move"]) for before, turn in pairwise(turns)]
        return later[-1] | {"history": [turns[0], *later[:-1]]}

    def _reworded(self, observation: str, move: str) -> str:
        if not (self._tools and observation.startswith(f"{REFUSAL}. ")):
            return observation
        try:
            calls.checked(Call(**json.loads(move)), self._tools)
        except NotUnderstoodError as error:
            if observation.startswith(reason := f"{REFUSAL}. {error}"):
                return f"{reason} {ADVICE}"
        return f"{observation}\n{ADVICE}"


def _tool(command: dict[str, Any]) -> Tool:
    schema = command["parameters"]
    parameters = schema.get("properties", {})
    optional = tuple(name for name in parameters if name not in schema.get("required", ()))
    return Tool(command["name"], command["description"], parameters, optional)
