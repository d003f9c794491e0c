"""What an agent asks of a language model, and the model that is a plain function."""

import reprlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self, cast

from clenvs.core.config.errors import ConfigError

#: Each tool's ``name``, ``description`` and JSON schema of ``parameters``.
Tools = Sequence[dict[str, Any]]


class Message(NamedTuple):
    """One turn of a chat. The role is ``system``, ``user`` or ``assistant``."""

    role: str
    content: str


class _Extended:
    """A named tuple with further attributes, which programs that unpack it don't see."""

    def _replace(self, **changes: Any) -> Self:
        return type(self)(**{**cast(Any, self)._asdict(), **vars(self), **changes})


class _Usage(NamedTuple):
    input: int = 0
    output: int = 0
    #: Input that the server read from its cache.
    cached: int = 0
    embedded: int = 0


class Usage(_Extended, _Usage):
    """The tokens of one call. No token is in two of the tuple's fields.

    ``input`` is the prompt without what the server read from its cache, which is ``cached``.
    ``output`` is the reply, and ``embedded`` is the text given to an embedder.
    """

    #: The part of ``input`` that the server wrote to its cache.
    cache_write: int = 0

    def __new__(
        cls,
        input: int = 0,
        output: int = 0,
        cached: int = 0,
        embedded: int = 0,
        *,
        cache_write: int = 0,
    ) -> Self:
        usage = super().__new__(cls, input, output, cached, embedded)
        usage.cache_write = cache_write
        return usage

    @property
    def prompt(self) -> int:
        """All the input."""
        return self.input + self.cached

    def by_price(self) -> dict[str, int]:
        """The tokens of each kind that has a price of its own."""
        written = self.cache_write
        return {**self._asdict(), "input": self.input - written, "cache_write": written}


class ToolCall(NamedTuple):
    """A call as the model wrote it, so ``arguments`` is a text that should be JSON."""

    name: str
    arguments: str
    id: str = ""
    #: Fields that the server wants back with it, such as a signature.
    extras: dict[str, Any] | None = None


class _Reply(NamedTuple):
    #: A text; or, from an embedder, a vector for each text.
    content: Any
    #: The call's ``Usage``. None is unknown.
    usage: Usage | None = None
    #: Whether the model or its server refused to answer.
    refused: bool = False
    #: Whether the reply ran into the limit on its length.
    cut_off: bool = False
    #: The failed tries before this answer.
    retries: int = 0


class Reply(_Extended, _Reply):
    """What one call gave."""

    #: The tool calls that the model made, each with a ``name`` and its ``arguments`` as text.
    calls: tuple[ToolCall, ...] = ()
    #: The model's reasoning, where it comes apart from the reply.
    reasoning: str = ""
    #: Fields that the server wants back with this turn, in a chat with tools.
    extras: dict[str, Any] | None = None
    #: Whether the server seems to have read only a part of the prompt.
    truncated: bool = False

    def __new__(
        cls,
        content: Any,
        usage: Usage | None = None,
        refused: bool = False,
        cut_off: bool = False,
        retries: int = 0,
        *,
        calls: tuple[ToolCall, ...] = (),
        reasoning: str = "",
        extras: dict[str, Any] | None = None,
        truncated: bool = False,
    ) -> Self:
        reply = super().__new__(cls, content, usage, refused, cut_off, retries)
        vars(reply).update(calls=calls, reasoning=reasoning, extras=extras, truncated=truncated)
        return reply


class OverlongError(Exception):
    """A prompt doesn't fit the model's window. The agent trims it and asks again."""


class Model(ABC):
    """A language model, shared by all worlds. It remembers nothing."""

    #: Whether its answers are worth keeping for a run that stops and resumes.
    paid = True
    #: PyTorch's, for a model that runs here.
    device: Any = None

    @abstractmethod
    def reply(self, messages: Sequence[Message], seed: int) -> Reply:
        """The next turn of a chat. Raises ``OverlongError`` or ``RunStoppedError``."""

    def reply_with_tools(self, messages: Sequence[Message], seed: int, tools: Tools) -> Reply:
        """The same, for a chat in which the model may call tools."""
        raise ConfigError("this model takes no tools: leave out tools=true")

    def close(self) -> None:
        """Release connections."""


class FunctionModel(Model):
    """A function from a text to a text, or to a ``Reply`` if it knows its usage."""

    def __init__(self, function: Callable[[str], str | Reply]) -> None:
        self.function = function

    def reply(self, messages: Sequence[Message], seed: int) -> Reply:
        answer = self.function(messages[0].content if len(messages) == 1 else as_text(messages))
        reply = answer if isinstance(answer, Reply) else Reply(answer)
        if not isinstance(reply.content, str):
            raise ConfigError(f"the model must return a string, not {reprlib.repr(reply.content)}")
        return reply


def as_text(messages: Sequence[Message]) -> str:
    """A chat as one text, which ends where the reply begins."""
    return "".join(f"{role.title()}: {content}\n\n" for role, content in messages) + "Assistant:"


def characters(messages: Sequence[Message]) -> int:
    """A prompt's length."""
    return sum(len(message.content) for message in messages)
