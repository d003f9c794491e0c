"""A text domain's commands as tools with JSON schemas, and calls of them."""

import copy
import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class NotUnderstoodError(Exception):
    """Raised for a reply that can't be read whole. The message says what was not understood."""


def quoted(text: str) -> str:
    """A piece of a reply, as a refusal shows it."""
    return f'"{text}"' if len(text) <= 60 else f'"{text[:57]}..."'


class Call(NamedTuple):
    """A move, however it was written. ``str(call)`` is an action."""

    name: str
    arguments: dict[str, Any]

    def __str__(self) -> str:
        return json.dumps(self._asdict(), ensure_ascii=False)


@dataclass(frozen=True, eq=False)
class Tool:
    """A command. ``parameters`` has a JSON schema for each argument."""

    name: str
    description: str
    parameters: dict[str, dict[str, Any]] = field(default_factory=dict)
    optional: tuple[str, ...] = ()

    def declaration(self) -> dict[str, Any]:
        """The tool as chat endpoints take a function."""
        schema = {
            "type": "object",
            "properties": copy.deepcopy(self.parameters),
            "required": [name for name in self.parameters if name not in self.optional],
            "additionalProperties": False,
        }
        return {"name": self.name, "description": self.description, "parameters": schema}

    def __call__(self, **arguments: Any) -> Call:
        """A call of this tool. Arguments that are None are left out."""
        return Call(self.name, {k: value for k, value in arguments.items() if value is not None})


def string(description: str) -> dict[str, Any]:
    """The schema of a text argument."""
    return {"type": "string", "description": description}


def integer(description: str) -> dict[str, Any]:
    """The schema of a whole number from 1 up."""
    return {"type": "integer", "minimum": 1, "description": description}
