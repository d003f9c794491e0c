"""The interface of a memory system."""

import copy
import pprint
import reprlib
from abc import ABC, abstractmethod
from typing import Any, ClassVar

from clenvs.agents.llm.metered import MeteredModel
from clenvs.agents.llm.transcript import Transcript
from clenvs.agents.llm.trimming import KEPT, SHORTEST
from clenvs.core.config.errors import ConfigError
from clenvs.core.config.loading import load


class Memory(ABC):
    """What one world's agent carries between instances. Its attributes are its snapshot."""

    #: Whether an evaluation may call ``recall`` on a blank copy, to find a store outside it.
    check_memory: ClassVar[bool] = True

    @abstractmethod
    def recall(self, observation: str, model: MeteredModel) -> str:
        """The text that follows the instructions in the instance that begins like this."""

    @abstractmethod
    def update(self, transcript: Transcript, model: MeteredModel) -> None:
        """Learn from an instance that is over."""

    def shorten(self, recalled: str) -> str:
        """Less of what was recalled, for a prompt that was too long. By default, its end."""
        return recalled[-int(KEPT * len(recalled)) :] if len(recalled) >= SHORTEST else ""

    def __str__(self) -> str:
        """The memory as a person would read it."""
        return pprint.pformat(vars(self))


def blank_memory(given: Any) -> Memory:
    """The memory that each world gets a copy of, from a class, its entry or an object."""
    found = load(given) if isinstance(given, str) else given
    if not all(callable(getattr(found, name, None)) for name in ("recall", "update", "shorten")):
        raise ConfigError(
            "memory must be a subclass of clenvs.agents.llm.Memory, or 'file.py:Class', "
            f"not {reprlib.repr(given)}"
        )
    try:
        memory: Memory = found() if isinstance(found, type) else copy.deepcopy(found)
    except TypeError as error:
        raise ConfigError(f"the memory can't be built for each world: {error}") from error
    # A list in the class's body would be shared by all worlds and both arms.
    for name in dir(type(memory)):
        value = getattr(type(memory), name, None)
        if isinstance(value, list | dict | set) and not name.startswith("__"):
            vars(memory).setdefault(name, copy.deepcopy(value))
    return memory


def review(transcript: Transcript, memory: str, request: str) -> str:
    """The prompt that asks a model to revise its memory after an instance."""
    return (
        "You play many instances of one task, in a world that may change without notice. "
        "Only your memory is carried from one instance to the next.\n\n"
        f"# The task's rules\n{transcript.instructions}\n\n"
        f"# The instance that you just played\n{transcript}\n\n"
        f"# Your memory\n{memory or '(empty)'}\n\n"
        f"# What to do now\nDon't play. {request}"
    )
